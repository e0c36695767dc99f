//! Leader election on a Lease, compatible with client-go's.
//!
//! Invariant: the fence closes `renew_deadline` after the last renewal was *sent*, and no rival takes the
//! Lease before `duration` after it *saw* that renewal. Only local clocks are compared.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use trimtab_core::Name;
use trimtab_core::access::{Request, Rule, Verb};

use super::{Api, ApiError, builtin, hostname, micro_timestamp};

/// Open while this replica may write.
#[derive(Default)]
pub struct Fence(Mutex<Option<Instant>>);

impl Fence {
    pub fn is_open(&self) -> bool {
        self.0.lock().is_some_and(|until| Instant::now() < until)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

pub struct Lease {
    api: Api,
    name: Name,
    identity: String,
    timing: Timing,
    fence: Arc<Fence>,
    /// The Lease as last read or written, and when its spec was first seen so.
    seen: Option<(Value, Instant)>,
}

impl Lease {
    pub fn new(api: &Api, name: Name, timing: Timing, fence: Arc<Fence>) -> Self {
        let api = api.acting_as(None, vec![Rule::new("coordination.k8s.io", "leases", &["get", "create", "update"])]);
        let identity = format!("{}_{:016x}", hostname(), fastrand::u64(..));
        Self { api, name, identity, timing, fence, seen: None }
    }

    pub async fn acquire(&mut self) {
        let mut reported = String::new();
        loop {
            let news = match timeout(self.timing.renew_deadline, self.attempt()).await {
                Ok(Ok(true)) => return,
                Ok(Ok(false)) => format!("waiting for the lease {}, which {} holds", self.name, self.holder()),
                Ok(Err(failure)) if failure.code == 409 => reported.clone(),
                Ok(Err(failure)) => format!("cannot take the lease {}: {failure}", self.name),
                Err(_) => format!("cannot take the lease {}: the API server does not answer", self.name),
            };
            if news != reported {
                tracing::info!("{news}");
                reported = news;
            }
            sleep(self.timing.retry_period.mul_f64(1.0 - fastrand::f64() / 5.0)).await;
        }
    }

    /// Renews the Lease for as long as it can, and says why it no longer could.
    pub async fn hold(&mut self) -> String {
        let mut why = String::from("the API server did not answer");
        loop {
            let Some(deadline) = *self.fence.0.lock() else { return why };
            let renewal = async {
                sleep(self.timing.retry_period).await;
                // One hung request must not use up all the time that is left.
                timeout(self.timing.renew_deadline / 2, self.attempt()).await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(Ok(true)) | Err(_)) => {}
                Ok(Ok(Err(failure))) => why = failure.to_string(),
                Ok(Ok(Ok(false))) => {
                    *self.fence.0.lock() = None;
                    return format!("{} holds it now", self.holder());
                }
                Err(_) => return why,
            }
        }
    }

    /// Closes the fence, and lets a rival take over at once.
    pub async fn release(&mut self) {
        if self.fence.0.lock().take().is_none() {
            return;
        }
        let patience = self.timing.renew_deadline / 2;
        let released = async {
            // A renewal may have been cut off after it landed.
            self.read().await?;
            let Some((lease, _)) = self.seen.clone().filter(|_| self.holder() == self.identity) else { return Ok(()) };
            self.write(lease, json!({"holderIdentity": "", "leaseDurationSeconds": 1})).await
        };
        match timeout(patience, released).await {
            Ok(Ok(())) => tracing::info!("released the lease {}", self.name),
            _ => tracing::warn!("could not release the lease {}; a rival takes it when it runs out", self.name),
        }
    }

    fn holder(&self) -> &str {
        self.seen.as_ref().and_then(|(lease, _)| lease["spec"]["holderIdentity"].as_str()).unwrap_or_default()
    }

    /// Takes or renews the Lease, unless another holds it.
    async fn attempt(&mut self) -> Result<bool, ApiError> {
        if self.holder() == self.identity {
            match self.claim().await {
                Err(failure) if matches!(failure.code, 404 | 409) => {}
                renewed => return renewed.map(|()| true),
            }
        }
        self.read().await?;
        let current = self.seen.as_ref().is_some_and(|(lease, since)| {
            since.elapsed()
                < lease["spec"]["leaseDurationSeconds"].as_u64().map_or(self.timing.duration, Duration::from_secs)
        });
        if current && !self.holder().is_empty() && self.holder() != self.identity {
            return Ok(false);
        }
        self.claim().await.map(|()| true)
    }

    async fn claim(&mut self) -> Result<(), ApiError> {
        let (sent, now) = (Instant::now(), micro_timestamp());
        let mut lease = self.seen.as_ref().map_or(Value::Null, |(lease, _)| lease.clone());
        let seconds = self.timing.duration.as_secs_f64().ceil() as u64;
        let mut spec = json!({"holderIdentity": self.identity, "leaseDurationSeconds": seconds, "renewTime": now});
        if self.holder() != self.identity {
            spec["acquireTime"] = now.into();
            spec["leaseTransitions"] = lease["spec"]["leaseTransitions"].as_u64().map_or(0, |count| count + 1).into();
        }
        if lease["metadata"]["resourceVersion"].is_null() {
            lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name.name()}});
        }
        self.write(lease, spec).await?;
        *self.fence.0.lock() = Some(sent + self.timing.renew_deadline);
        Ok(())
    }

    async fn read(&mut self) -> Result<(), ApiError> {
        match self.api.send(&self.request(Verb::Get)).await {
            Ok(reply) => self.note(&reply.body),
            // If it was deleted, its holder may write on until its own deadline, so what was seen still counts.
            Err(failure) if failure.code == 404 => {
                self.seen.iter_mut().for_each(|(lease, _)| lease["metadata"] = Value::Null)
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }

    async fn write(&mut self, mut lease: Value, spec: Value) -> Result<(), ApiError> {
        json_patch::merge(&mut lease, &json!({"spec": spec}));
        let request = match lease["metadata"]["resourceVersion"] {
            Value::Null => Request { name: None, ..self.request(Verb::Create) },
            _ => self.request(Verb::Update),
        };
        let reply = self.api.send(&request.body(lease)).await?;
        self.note(&reply.body);
        Ok(())
    }

    fn note(&mut self, text: &str) {
        let lease = Value::Object(serde_json::from_str(text).unwrap_or_default());
        let unchanged = self.seen.take().filter(|(known, _)| known["spec"] == lease["spec"]);
        self.seen = Some((lease, unchanged.map_or_else(Instant::now, |(_, since)| since)));
    }

    fn request(&self, verb: Verb) -> Request {
        Request::object(verb, builtin::known("coordination.k8s.io/v1", "Lease"), &self.name)
    }
}
