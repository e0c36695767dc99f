//! One request to a webhook: its memory, its slot and its deadline.

use std::sync::Arc;
use std::time::{Duration, Instant};

use trimtab_core::descriptor::{Webhook, WebhookType};
use trimtab_core::text::clip;
use trimtab_core::units::show_duration;
use trimtab_core::{Error, Name, Result};
use trimtab_sandbox::{Answer, Judgement, Limits};

use super::calls::Calls;
use super::{SLOTS, SLOTS_OF_A_TENANT, Served};
use crate::engine::Engine;

const LARGE_WORK: usize = 1 << 20;

pub struct Invocation {
    pub(super) engine: Arc<Engine>,
    pub(super) served: Arc<Served>,
    pub(super) deadline: Instant,
    pub(super) bytes: usize,
}

impl Invocation {
    pub fn new(engine: &Arc<Engine>, served: &Arc<Served>, deadline: Instant) -> Self {
        Self { engine: engine.clone(), served: served.clone(), deadline, bytes: 0 }
    }

    /// One for the same request, whose memory can be given back sooner.
    pub fn sibling(&self) -> Self {
        Self::new(&self.engine, &self.served, self.deadline)
    }

    pub fn served(&self) -> &Arc<Served> {
        &self.served
    }

    /// Charges what the host holds for it to its tenant, until it is dropped.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if !self.engine.hooks.memory.lock().take(&self.served.tenant, bytes) {
            return Err(Error::limit(
                "the request needs more than its tenant's share of the webhooks' memory (--max-total-webhook-memory)",
            ));
        }
        self.bytes += bytes;
        Ok(())
    }

    /// Does the host's own work on a guest's answer, in so many bytes of memory. Nothing interrupts such work, so if it
    /// is large it gets a thread of its own.
    pub async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let mut room = self.sibling();
        room.reserve(bytes)?;
        if bytes < LARGE_WORK {
            return Ok(work());
        }
        let done = tokio::task::spawn_blocking(move || (work(), drop(room)).0).await;
        done.map_err(|error| Error::unavailable(error.to_string()))
    }

    /// `request` is an AdmissionRequest about `object`.
    pub async fn admit(&self, webhook: &Webhook, request: &str, object: Name) -> Result<Judgement> {
        let (program, turns) = (&self.served.plan.program, &self.served.share.webhooks.turns);
        let arguments = (webhook.name.as_str(), request, program.config.as_str());
        let calls = Calls::new(self, webhook.webhook_type.function(), &webhook.name, object);
        self.enter(calls, async |host, limits| match webhook.webhook_type {
            WebhookType::Validating => program.module.validate(arguments, host, limits, turns).await,
            WebhookType::Mutating => program.module.mutate(arguments, host, limits, turns).await,
        })
        .await
        .map_err(Failure::report)
    }

    pub async fn convert(&self, object: &str, api_version: &str, name: Name) -> Result<String, Failure> {
        let (program, turns) = (&self.served.plan.program, &self.served.share.webhooks.turns);
        let arguments = (object, api_version, program.config.as_str());
        let calls = Calls::new(self, "convert", "convert", name);
        self.enter(calls, async |host, limits| program.module.convert(arguments, host, limits, turns).await).await
    }

    async fn enter<T>(
        &self,
        calls: Calls,
        call: impl AsyncFnOnce(Arc<Calls>, Limits) -> Answer<T>,
    ) -> Result<T, Failure> {
        let calls = Arc::new(calls);
        let (own, all) = (&self.served.share.webhooks.slots, &self.engine.hooks.slots);
        let take = async |pool: usize| (own[pool].acquire().await, all[pool].acquire().await);
        let slots = async {
            tokio::select! {
                biased;
                slots = take(0) => slots,
                slots = take(1) => slots,
            }
        };
        let Ok(_slots) = tokio::time::timeout_at(self.deadline.into(), slots).await else {
            let why = format!(
                "no slot came free in time: a tenant may run {SLOTS_OF_A_TENANT} webhooks at once, and all {SLOTS}"
            );
            return Err(Failure { error: Error::limit(why), trace: String::new(), calls });
        };
        let (limits, left) = (self.served.plan.program.limits, self.deadline.saturating_duration_since(Instant::now()));
        let timeout = limits.timeout.min(left);
        let (error, trace) = match call(calls.clone(), Limits { timeout, ..limits }).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(message)) => {
                let message = clip(message.trim(), 16 << 10);
                let (first, rest) = message.split_once('\n').unwrap_or((&message, ""));
                (Error::new("Failed", clip(first, 2048)), rest.to_owned())
            }
            Err(fault) if fault.reason == "Timeout" && timeout == left => {
                let shown = show_duration(Duration::from_millis(left.as_millis() as u64));
                let message =
                    format!("it did not answer in the {shown} that it had. Do less in it, or raise --webhook-timeout");
                (Error::new(fault.reason, message), fault.trace)
            }
            Err(fault) => {
                let message = fault.message.replace("--max-total-memory", "--max-total-webhook-memory");
                (Error::new(fault.reason, clip(&message, 2048)), fault.trace)
            }
        };
        Err(Failure { error, trace, calls })
    }
}

/// A call that gave no answer, and has yet to be logged.
pub struct Failure {
    error: Error,
    trace: String,
    calls: Arc<Calls>,
}

impl Failure {
    pub fn report(self) -> Error {
        self.calls.report(&self.error, &self.trace);
        self.error
    }
}

impl Drop for Invocation {
    fn drop(&mut self) {
        self.engine.hooks.memory.lock().give_back(&self.served.tenant, self.bytes);
    }
}
