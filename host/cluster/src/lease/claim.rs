//! Takes, renews and releases one Lease.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use trimtab_core::access::{Request, Verb};

use super::{Board, Fence, Sighting};
use crate::{ApiError, micro_timestamp};

pub struct Lease {
    board: Arc<Board>,
    name: String,
    fence: Arc<Fence>,
    annotations: Value,
}

impl Lease {
    pub fn new(board: &Arc<Board>, name: &str, fence: Arc<Fence>) -> Self {
        Self { board: board.clone(), name: name.into(), fence, annotations: json!({}) }
    }

    pub fn annotated(self, annotations: Value) -> Self {
        Self { annotations, ..self }
    }

    /// Takes the Lease, unless another holds it. The error says why it could not ask.
    pub async fn take(&self) -> Result<bool, String> {
        match timeout(self.board.timing.renew_deadline, self.attempt()).await {
            Ok(Err(failure)) if failure.code == 409 => Ok(false),
            Ok(taken) => taken.map_err(|failure| failure.to_string()),
            Err(_) => Err("the API server does not answer".into()),
        }
    }

    /// Renews the Lease for as long as it can, and says why it no longer could.
    pub async fn hold(&self) -> String {
        let (timing, mut why) = (self.board.timing, String::from("the API server did not answer"));
        loop {
            let Some(deadline) = self.fence.until.lock().filter(|deadline| Instant::now() < *deadline) else {
                return why;
            };
            let renewal = async {
                sleep(timing.retry_period).await;
                // After a pause of the process both timers are due, and the fence must not open again.
                if Instant::now() >= deadline {
                    std::future::pending::<()>().await;
                }
                // One hung request must not use up all the time that is left.
                timeout(timing.renew_deadline / 2, self.attempt()).await
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(Ok(true)) | Err(_)) => continue,
                Ok(Ok(Err(failure))) => {
                    why = failure.to_string();
                    continue;
                }
                Ok(Ok(Ok(false))) => {
                    why = format!("{} holds it now", self.seen().as_ref().map_or("another", Sighting::holder))
                }
                Err(_) => {}
            }
            self.fence.close();
        }
    }

    /// Closes the fence, and lets a rival take over at once.
    pub async fn release(&self) {
        self.fence.close();
        let released = async {
            loop {
                let Some(seen) = self.ours() else { return Ok(()) };
                match self.write(Some(seen), json!({"holderIdentity": "", "leaseDurationSeconds": 1})).await {
                    // A renewal may have been cut off after it landed.
                    Err(failure) if matches!(failure.code, 404 | 409) => self.board.read(&self.name).await?,
                    written => return written,
                }
            }
        };
        let name = self.board.full_name(&self.name);
        match timeout(self.board.timing.renew_deadline / 2, released).await {
            Ok(Ok(())) => tracing::info!("released the lease {name}"),
            _ => tracing::warn!("could not release the lease {name}; a rival takes it when it runs out"),
        }
    }

    fn seen(&self) -> Option<Sighting> {
        self.board.leases().get(&self.name).cloned()
    }

    fn ours(&self) -> Option<Sighting> {
        self.seen().filter(|seen| seen.holder() == self.board.identity() && !seen.deleted)
    }

    async fn attempt(&self) -> Result<bool, ApiError> {
        if let Some(seen) = self.ours() {
            match self.claim(Some(seen)).await {
                Err(failure) if matches!(failure.code, 404 | 409) => {}
                renewed => return renewed.map(|()| true),
            }
        }
        self.board.read(&self.name).await?;
        let seen = self.seen();
        if seen.as_ref().and_then(Sighting::live_holder).is_some_and(|holder| holder != self.board.identity()) {
            return Ok(false);
        }
        self.claim(seen).await.map(|()| true)
    }

    async fn claim(&self, seen: Option<Sighting>) -> Result<(), ApiError> {
        let (sent, now, timing, identity) =
            (Instant::now(), micro_timestamp(), self.board.timing, self.board.identity());
        let seconds = timing.duration.as_secs_f64().ceil() as u64;
        let mut spec = json!({"holderIdentity": identity, "leaseDurationSeconds": seconds, "renewTime": now});
        if seen.as_ref().is_none_or(|seen| seen.holder() != identity) {
            let transitions = seen.as_ref().and_then(|seen| seen.lease["spec"]["leaseTransitions"].as_u64());
            (spec["acquireTime"], spec["leaseTransitions"]) =
                (now.into(), transitions.map_or(0, |count| count.saturating_add(1)).into());
        }
        self.write(seen, spec).await?;
        *self.fence.until.lock() = Some(sent + timing.renew_deadline);
        Ok(())
    }

    /// It lands only on the very state that was `seen`.
    async fn write(&self, seen: Option<Sighting>, spec: Value) -> Result<(), ApiError> {
        let (mut lease, request) = match seen.filter(|seen| !seen.deleted) {
            Some(seen) => (seen.lease, self.board.request(Verb::Update, &self.name)),
            None => (
                json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}}),
                Request { name: None, ..self.board.request(Verb::Create, &self.name) },
            ),
        };
        json_patch::merge(&mut lease, &json!({"metadata": {"annotations": self.annotations}, "spec": spec}));
        self.board.send(request.body(lease)).await
    }
}
