//! What a reconciler does for its Handler's webhooks, beyond listing them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::PatchType;
use trimtab_core::failing::Summary;
use trimtab_core::{Error, json, reason};

use super::Reconciler;
use crate::status::{is_recent, status_patch};
use trimtab_cluster::watch::pause_after;
use trimtab_engine::{POLLS_SHOWN, Program, WebhookFailure};
use trimtab_webhooks::inject;

/// The configurations and their RBAC are applied together with the Handler, and may come a moment after it.
const QUIET_FAILURES: u32 = 6;
/// The shortest time between two writes of a webhook's failure.
const FAILURE_PACE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Injection {
    pub is_wanted: bool,
    pub problem: watch::Sender<Option<Error>>,
    task: Option<(Arc<Program>, AbortOnDropHandle<()>)>,
    /// The webhooks' failure that this replica last wrote into the status, and when.
    recorded: Option<(Option<WebhookFailure>, Instant)>,
}

impl Reconciler {
    /// Keeps `caBundle` current while this replica holds the Handler, if the Handler asks for that.
    pub(super) fn inject(&mut self) {
        let (serve, injection) = (&self.context.serve, &mut self.injection);
        let is_wanted = injection.is_wanted && self.leading.is_some() && self.access.is_ok();
        let program = self.lifecycle.current().map(|good| &good.program).filter(|_| is_wanted);
        let Some((program, bundle)) = program.zip(serve.webhook_ca.as_ref()) else { return injection.task = None };
        if injection.task.as_ref().is_some_and(|(known, _)| Arc::ptr_eq(known, program)) {
            return;
        }
        let (engine, name, problem) = (serve.loader.engine.clone(), self.name.clone(), injection.problem.clone());
        let (injected, mut bundle, mut failures) = (program.clone(), bundle.clone(), 0);
        let task = tokio::spawn(async move {
            loop {
                let pem = bundle.borrow_and_update().clone();
                let outcome = match pem.is_empty() {
                    true => {
                        Err(Error::invalid("the host knows no CA for its certificate. Put a ca.crt beside its tls.crt"))
                    }
                    false => inject(engine.api(), &name, &injected, &pem).await,
                };
                failures = if outcome.is_ok() { 0 } else { failures + 1 };
                let lasting = outcome.err().filter(|error| failures > QUIET_FAILURES && !error.is(reason::UNAVAILABLE));
                let lasting = lasting.map(|error| Error::new("CANotInjected", error.message));
                problem.send_if_modified(|known| std::mem::replace(known, lasting.clone()) != lasting);
                let pause =
                    if failures > 0 { pause_after(failures, Duration::from_secs(10)) } else { engine.poll_interval() };
                tokio::select! {
                    () = tokio::time::sleep(pause) => {}
                    Ok(()) = bundle.changed() => {}
                }
            }
        });
        injection.task = Some((program.clone(), AbortOnDropHandle::new(task)));
    }

    /// Any replica may meet a failure, so it goes through the status to the one that writes the conditions.
    /// Returns when to call this again, if it had to wait.
    pub(super) fn record_webhook_failure(&mut self) -> Option<Instant> {
        let (engine, failure) = (&self.context.serve.loader.engine, self.registration.webhook_failures.current());
        let is_news = match (&failure, self.injection.recorded.as_ref().and_then(|(last, _)| last.as_ref())) {
            (Some(now), Some(last)) => {
                let is_renewed = now.time.duration_since(last.time).is_ok_and(|since| since >= engine.poll_interval());
                now.summary != last.summary || is_renewed || self.webhook_failure().is_none()
            }
            (now, last) => now.is_some() || last.is_some(),
        };
        let next = self.injection.recorded.as_ref().map(|(_, at)| *at + FAILURE_PACE).filter(|it| Instant::now() < *it);
        if !is_news || next.is_some() {
            return next.filter(|_| is_news);
        }
        let stored = failure.as_ref().map(|WebhookFailure { error, time, summary }| {
            let time = format!("{:.0}", jiff::Timestamp::try_from(*time).unwrap_or_default());
            json!({"reason": error.reason, "message": error.message, "time": time, "objects": summary.objects})
        });
        let patch = json!({"status": {"webhookFailure": stored}});
        let (api, request) = (engine.api().clone(), status_patch(&self.wanted.object, PatchType::Merge, patch));
        tokio::spawn(async move { api.send(&request).await });
        self.injection.recorded = Some((failure, Instant::now()));
        None
    }

    /// As the status has it.
    pub(super) fn webhook_failure(&self) -> Option<(Error, Summary)> {
        let failure: Value = json::parse(json::member(self.wanted.object.status(), "webhookFailure")?).ok()?;
        // The time is cut to the second.
        let shown_for = self.context.serve.loader.engine.poll_interval() * POLLS_SHOWN + Duration::from_secs(1);
        let error = Error::new(failure["reason"].as_str()?, failure["message"].as_str()?);
        let objects = failure["objects"].as_u64().unwrap_or(1) as usize;
        let summary = Summary { objects, reason: error.reason.clone(), with_reason: objects };
        is_recent(&failure["time"], shown_for).then_some((error, summary))
    }

    pub(super) fn webhook_problem(&self) -> Option<Error> {
        self.lifecycle.current().filter(|good| good.program.descriptor.has_webhooks())?;
        if self.context.serve.webhook_ca.is_none() {
            let why = "the module has webhooks, and the host serves none. Apply `trimtab install` again, or give the host \
                       --webhook-cert-path or --webhook-cert-secret";
            return Some(Error::new("WebhooksNotServed", why));
        }
        self.injection.task.as_ref().and_then(|_| self.injection.problem.borrow().clone())
    }
}
