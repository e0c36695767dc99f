//! What a reconciler does for its Handler's webhooks, beyond listing them.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::PatchType;
use trimtab_core::{Error, json, reason};

use super::Reconciler;
use crate::status::{is_recent, status_patch};
use trimtab_cluster::timestamp;
use trimtab_cluster::watch::pause_after;
use trimtab_engine::Program;
use trimtab_webhooks::inject;

/// The configurations and their RBAC are applied together with the Handler, and may come a moment after it.
const QUIET_FAILURES: u32 = 6;
/// A webhook's failure shows for so many polls after it was last met.
const POLLS_SHOWN: u32 = 4;

#[derive(Default)]
pub struct Injection {
    pub is_wanted: bool,
    pub problem: watch::Sender<Option<Error>>,
    task: Option<(Arc<Program>, AbortOnDropHandle<()>)>,
    /// When this replica last wrote a webhook's failure into the status.
    failure_recorded: Option<Instant>,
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
    pub(super) fn record_webhook_failure(&mut self, failure: Option<Error>) {
        let engine = &self.context.serve.loader.engine;
        let is_due = self.injection.failure_recorded.is_none_or(|last| last.elapsed() >= engine.poll_interval());
        let Some(Error { reason, message, .. }) = failure.filter(|_| is_due) else { return };
        self.injection.failure_recorded = Some(Instant::now());
        let patch = json!({"status": {"webhookFailure": {"reason": reason, "message": message, "time": timestamp()}}});
        let (api, request) = (engine.api().clone(), status_patch(&self.wanted.object, PatchType::Merge, patch));
        tokio::spawn(async move { api.send(&request).await });
    }

    pub(super) fn webhook_failure(&self) -> Option<Error> {
        let failure: Value = json::parse(json::member(self.wanted.object.status(), "webhookFailure")?).ok()?;
        let shown_for = self.context.serve.loader.engine.poll_interval() * POLLS_SHOWN;
        let error = Error::new(failure["reason"].as_str()?, failure["message"].as_str()?);
        is_recent(&failure["time"], shown_for).then_some(error)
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
