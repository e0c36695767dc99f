//! One request to a webhook: its memory, its slot and its deadline.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use trimtab_core::descriptor::{Webhook, WebhookType};
use trimtab_core::text::{clip, one_line};
use trimtab_core::units::show_duration;
use trimtab_core::{Error, Name, Result};
use trimtab_sandbox::{Answer, Judgement, Limits};

use super::calls::Calls;
use super::{SLOTS, SLOTS_OF_A_TENANT, Served};
use crate::client::ScopedClient;
use crate::{Account, Engine, Reservation, Share};

const LARGE_WORK: usize = 1 << 20;
pub(super) const CANNOT_READ: &str = "a webhook may read only for a caller that the host can identify, and this \
    request's path lacks the Handler's token. Apply `trimtab manifests` again";

pub struct Invocation {
    pub(super) engine: Arc<Engine>,
    pub(super) served: Arc<Served>,
    pub(super) deadline: Instant,
    /// Whether the caller is known to be the API server. Only then may the guest read.
    pub(super) is_identified: bool,
    pub(super) could_not_read: Arc<AtomicBool>,
    pub(super) account: Arc<Account>,
    pub(super) memory: Reservation,
}

impl Invocation {
    pub fn new(engine: &Arc<Engine>, served: &Arc<Served>, is_identified: bool, deadline: Instant) -> Self {
        let callers = if is_identified { &served.identified } else { &served.unidentified };
        let account = engine.hooks.memory.open(&callers.tenant, served.plan.program.limits.memory);
        let (engine, served, memory) = (engine.clone(), served.clone(), account.reservation());
        Self { engine, served, deadline, is_identified, could_not_read: Arc::default(), account, memory }
    }

    /// One for the same request, whose memory can be given back sooner.
    pub fn sibling(&self) -> Self {
        let (engine, served, account) = (self.engine.clone(), self.served.clone(), self.account.clone());
        Self {
            engine,
            served,
            memory: account.reservation(),
            account,
            could_not_read: self.could_not_read.clone(),
            ..*self
        }
    }

    pub fn served(&self) -> &Arc<Served> {
        &self.served
    }

    pub fn account(&self) -> &Arc<Account> {
        &self.account
    }

    pub(super) fn share(&self) -> &Share {
        if self.is_identified { &self.served.identified.share } else { &self.served.unidentified.share }
    }

    /// Its reads may wait for their turn for half of the time that is left.
    pub(super) fn client(&self) -> ScopedClient<'_> {
        let Served { api, gate, api_rate, .. } = &*self.served;
        let rates = [api_rate.as_ref(), Some(&self.share().webhooks.api_rate), Some(&self.engine.hooks.api_rate)];
        let patience = self.deadline.saturating_duration_since(Instant::now()) / 2;
        ScopedClient { engine: &self.engine, api, gate, rates, patience, revoked: None }
    }

    /// Charges what the host holds for it to its tenant, until it is dropped.
    pub async fn reserve(&mut self, bytes: usize) -> Result<()> {
        self.memory.grow_by(bytes, self.deadline).await
    }

    /// Does the host's own work on a guest's answer, in so many bytes of memory. Nothing interrupts such work, so if it
    /// is large it gets a thread of its own.
    pub async fn compute<T: Send + 'static>(
        &self,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        let mut room = self.sibling();
        room.reserve(bytes).await?;
        if bytes < LARGE_WORK {
            return Ok(work());
        }
        let done = tokio::task::spawn_blocking(move || (work(), drop(room)).0).await;
        done.map_err(|error| Error::unavailable(error.to_string()))
    }

    /// `request` is an AdmissionRequest about `object`.
    pub async fn admit(&self, webhook: &Webhook, request: &str, object: Name) -> Result<Judgement> {
        let (program, turns) = (&self.served.plan.program, &self.share().webhooks.turns);
        let arguments = (webhook.name.as_str(), request, program.config.as_str());
        let calls = Calls::new(self, webhook.webhook_type.function(), &webhook.name, object.clone());
        let answer = self.enter(calls, async |host, limits| match webhook.webhook_type {
            WebhookType::Validating => program.module.validate(arguments, host, limits, turns).await,
            WebhookType::Mutating => program.module.mutate(arguments, host, limits, turns).await,
        });
        let answer = answer.await.map_err(Failure::report);
        self.note_admission(webhook, &object, answer.as_ref().err());
        answer
    }

    fn note_admission(&self, webhook: &Webhook, object: &Name, failure: Option<&Error>) {
        // If the Handler has a token, the API server uses it, and this caller is someone else.
        if !self.is_identified && self.engine.has_webhook_token(&self.served.name) {
            return;
        }
        let failed = |Error { reason, .. }: &Error| {
            let (name, object) = (&webhook.name, one_line(&object.to_string()).into_owned());
            let what = format!("webhook {name} gave no verdict on {} {object} ({reason})", webhook.admits.kind);
            Error::new(&format!("Webhook{reason}"), format!("{what}. The host's log has the module's message"))
        };
        let unread = self.could_not_read.load(Ordering::Relaxed).then(|| Error::new("WebhookCannotRead", CANNOT_READ));
        self.served
            .failures
            .set((webhook.webhook_type.function(), &webhook.name, object), unread.or(failure.map(failed)));
    }

    pub async fn convert(&self, object: &str, api_version: &str, name: Name) -> Result<String, Failure> {
        let (program, turns) = (&self.served.plan.program, &self.share().webhooks.turns);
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
        let (own, all) = (&self.share().webhooks.slots, &self.engine.hooks.slots);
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
            Err(fault) => (Error::new(fault.reason, clip(&fault.message, 2048)), fault.trace),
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
