//! Takes, renews and releases one Lease.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use trimtab_core::access::{Request, Verb};

use super::state::{Attempt, Holder, LeaseState, claimed, released, state_of};
use super::{Fence, LeaseCache, ObservedLease};
use crate::ApiError;

pub struct LeaseLock {
    cache: Arc<LeaseCache>,
    name: String,
    fence: Arc<Fence>,
    annotations: BTreeMap<String, String>,
}

impl LeaseLock {
    pub fn new(cache: &Arc<LeaseCache>, name: &str, fence: Arc<Fence>) -> Self {
        Self { cache: cache.clone(), name: name.into(), fence, annotations: BTreeMap::new() }
    }

    pub fn annotated(self, annotations: Value) -> Self {
        Self { annotations: serde_json::from_value(annotations).unwrap_or_default(), ..self }
    }

    /// Takes the Lease, unless another holds it. The error says why it could not ask.
    pub async fn take(&self) -> Result<bool, String> {
        match timeout(self.cache.timing.renew_deadline, self.try_claim()).await {
            Ok(Ok(attempt)) => Ok(matches!(attempt, Attempt::Held)),
            Ok(Err(failure)) if failure.is_conflict() => Ok(false),
            Ok(Err(failure)) => Err(failure.to_string()),
            Err(_) => Err("the API server does not answer".into()),
        }
    }

    /// Renews the Lease for as long as it can, and says why it no longer could.
    pub async fn hold(&self) -> String {
        let mut holder = Holder::Renewing(None);
        loop {
            let deadline = self.fence.until.lock().unwrap_or_else(Instant::now);
            holder = holder.step(timeout_at(deadline, self.renew(deadline)).await.ok());
            if let Holder::Lost(why) = holder {
                self.fence.close();
                return why;
            }
        }
    }

    /// Closes the fence, and lets a rival take over at once.
    pub async fn release(&self) {
        self.fence.close();
        let release = async {
            loop {
                let Some(seen) = self.ours() else { return Ok(()) };
                match self.write(released(&seen), Some(seen)).await {
                    // A renewal may have been cut off after it landed.
                    Err(failure) if failure.is_stale() => self.cache.read(&self.name).await?,
                    written => return written,
                }
            }
        };
        let name = self.cache.full_name(&self.name);
        match timeout(self.request_timeout(), release).await {
            Ok(Ok(())) => tracing::info!("released the lease {name}"),
            _ => tracing::warn!("could not release the lease {name}; a rival takes it when it runs out"),
        }
    }

    /// One hung request must not use up all the time that is left.
    fn request_timeout(&self) -> Duration {
        self.cache.timing.renew_deadline / 2
    }

    async fn renew(&self, deadline: Instant) -> Attempt {
        sleep(self.cache.timing.retry_period).await;
        // After a pause of the process both timers are due, and the fence must not open again.
        if Instant::now() >= deadline {
            std::future::pending::<()>().await;
        }
        let Ok(answered) = timeout(self.request_timeout(), self.try_claim()).await else { return Attempt::Unanswered };
        answered.unwrap_or_else(|failure| Attempt::Failed(failure.to_string()))
    }

    fn seen(&self) -> Option<ObservedLease> {
        self.cache.leases().get(&self.name).cloned()
    }

    fn state<'a>(&self, seen: Option<&'a ObservedLease>) -> LeaseState<'a> {
        state_of(seen, self.cache.identity(), Instant::now())
    }

    fn ours(&self) -> Option<ObservedLease> {
        self.seen().filter(|seen| self.state(Some(seen)) == LeaseState::Ours)
    }

    async fn try_claim(&self) -> Result<Attempt, ApiError> {
        if let Some(seen) = self.ours() {
            match self.claim(Some(seen)).await {
                Err(failure) if failure.is_stale() => {}
                renewed => return renewed,
            }
        }
        self.cache.read(&self.name).await?;
        let seen = self.seen();
        match self.state(seen.as_ref()) {
            LeaseState::HeldBy(rival) => Ok(Attempt::HeldBy(rival.into())),
            LeaseState::Free | LeaseState::Ours => self.claim(seen).await,
        }
    }

    async fn claim(&self, seen: Option<ObservedLease>) -> Result<Attempt, ApiError> {
        let (sent, timing) = (Instant::now(), self.cache.timing);
        let spec = claimed(seen.as_ref(), self.cache.identity(), timing.duration, MicroTime(jiff::Timestamp::now()));
        self.write(spec, seen).await?;
        *self.fence.until.lock() = Some(sent + timing.renew_deadline);
        Ok(Attempt::Held)
    }

    /// It lands only on the very state that was `seen`.
    async fn write(&self, spec: LeaseSpec, seen: Option<ObservedLease>) -> Result<(), ApiError> {
        let (mut lease, request) = match seen.filter(|seen| !seen.deleted) {
            Some(seen) => (seen.lease, self.cache.request(Verb::Update, &self.name)),
            None => (Lease::default(), Request { name: None, ..self.cache.request(Verb::Create, &self.name) }),
        };
        lease.metadata.name = Some(self.name.clone());
        lease.metadata.annotations.get_or_insert_default().extend(self.annotations.clone());
        lease.spec = Some(spec);
        self.cache.send(request.body(json!(lease))).await
    }
}
