//! Whether this replica is the one that runs handlers.
//!
//! A replica watches nothing of its handlers until it leads, so its caches hold all that the last leader
//! wrote. One that loses the Lease exits.

use std::sync::Arc;

use tokio::sync::watch;
use trimtab_core::Name;

use crate::cluster::Api;
use crate::cluster::lease::{Fence, Lease, Timing};
use crate::telemetry::metrics;

/// Turns true once, and stays so.
#[derive(Clone)]
pub struct Leadership(watch::Receiver<bool>);

impl Leadership {
    pub fn leads(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn won(&self) {
        if self.0.clone().wait_for(|leads| *leads).await.is_err() {
            std::future::pending().await
        }
    }
}

pub struct Election {
    lease: Option<(Lease, Name)>,
    leads: watch::Sender<bool>,
}

impl Election {
    /// For a host that has no rivals.
    pub fn uncontested() -> Self {
        Self { lease: None, leads: watch::Sender::new(true) }
    }

    pub fn on_lease(api: &Api, name: Name, timing: Timing, fence: Arc<Fence>) -> Self {
        metrics::LEADER.with_label_values(&[name.name()]).set(0);
        Self { lease: Some((Lease::new(api, name.clone(), timing, fence), name)), leads: watch::Sender::new(false) }
    }

    pub fn leadership(&self) -> Leadership {
        Leadership(self.leads.subscribe())
    }

    /// Takes the Lease and holds it. Returns only if it is lost.
    pub async fn contest(&mut self) -> anyhow::Error {
        let Some((lease, name)) = &mut self.lease else { return std::future::pending().await };
        lease.acquire().await;
        tracing::info!("took the lease {name}");
        metrics::LEADER.with_label_values(&[name.name()]).set(1);
        self.leads.send_replace(true);
        let why = lease.hold().await;
        metrics::LEADER.with_label_values(&[name.name()]).set(0);
        anyhow::anyhow!("lost the lease {name}: {why}. Exiting, so that two replicas never write")
    }

    pub async fn resign(&mut self) {
        if let Some((lease, _)) = &mut self.lease {
            lease.release().await;
        }
    }
}
