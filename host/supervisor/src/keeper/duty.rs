//! What a keeper has only while this replica holds its Handler's shard.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tokio_util::task::task_tracker::TaskTrackerToken;
use trimtab_core::Object;

use super::Keeper;
use crate::election::Tenure;
use crate::status::{Publisher, Report, has_webhooks};
use trimtab_cluster::Api;
use trimtab_engine::{Deployment, Engine};

pub struct Duty {
    tenure: Tenure,
    /// As the host, while the tenure lasts.
    pub api: Api,
    reports: watch::Sender<Option<(Arc<Object>, Arc<Report>)>>,
    _publisher: AbortOnDropHandle<()>,
    enlisted: TaskTrackerToken,
}

impl Duty {
    pub fn publish(&self, handler: &Arc<Object>, report: Report) {
        self.reports.send_replace(Some((handler.clone(), Arc::new(report))));
    }
}

pub fn deploy(engine: &Arc<Engine>, name: &trimtab_core::Name, tenure: Option<&Tenure>) -> Deployment {
    let shard = tenure.and_then(|tenure| tenure.shard.clone());
    engine.deploy(name.to_string(), name.namespace().unwrap_or_default().into(), shard)
}

impl Keeper {
    /// Each tenure starts with a new handler, so that nothing from before another replica's turn is believed.
    pub(super) async fn follow(&mut self, tenure: Option<Tenure>) {
        match (&self.duty, &tenure) {
            (None, None) => return,
            (Some(duty), Some(tenure)) if duty.tenure.is(tenure) => return,
            _ => {}
        }
        let (engine, was_resting) = (self.context.serve.loader.engine.clone(), self.is_resting());
        let enlisted = self.duty.take().map(|duty| duty.enlisted);
        std::mem::replace(&mut self.deployment, deploy(&engine, &self.name, tenure.as_ref())).drain().await;
        drop(enlisted);
        self.claimed = false;
        self.context.overlaps.set(&self.name, None, &self.rivals_changed);
        self.duty = tenure.map(|tenure| {
            let api = engine.api().fenced(tenure.shard.clone().map(|shard| shard.fence));
            let (reports, _publisher) = Publisher::start(api.clone());
            Duty { enlisted: tenure.enlist(), tenure, api, reports, _publisher }
        });
        self.changed_at = tokio::time::Instant::now();
        if was_resting {
            self.next_check = self.changed_at;
        }
    }

    /// With one shard a standby loads every module, to take over at once. With more, it loads only its own and
    /// those with webhooks.
    pub(super) fn is_resting(&self) -> bool {
        self.duty.is_none() && self.context.serve.leadership.is_sharded() && !has_webhooks(&self.wanted.object)
    }
}
