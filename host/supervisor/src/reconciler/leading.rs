//! What a reconciler has only while this replica holds its Handler's shard.

use std::sync::Arc;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tokio_util::task::task_tracker::TaskTrackerToken;
use trimtab_core::Object;

use super::Reconciler;
use super::lifecycle::Event;
use crate::election::Tenure;
use crate::status::{Publisher, Report, has_webhooks};
use trimtab_cluster::Api;
use trimtab_engine::{ControllerSet, Engine};

pub struct Leading {
    tenure: Tenure,
    /// As the host, while the tenure lasts.
    pub api: Api,
    reports: watch::Sender<Option<(Arc<Object>, Arc<Report>)>>,
    _publisher: AbortOnDropHandle<()>,
    enlisted: TaskTrackerToken,
}

impl Leading {
    pub fn publish(&self, handler: &Arc<Object>, report: Report) {
        self.reports.send_replace(Some((handler.clone(), Arc::new(report))));
    }
}

pub fn deploy(engine: &Arc<Engine>, name: &trimtab_core::Name, tenure: Option<&Tenure>) -> ControllerSet {
    let shard = tenure.and_then(|tenure| tenure.shard.clone());
    engine.deploy(name.to_string(), name.namespace().unwrap_or_default().into(), shard)
}

impl Reconciler {
    /// Each tenure starts with a new handler, so that nothing from before another replica's turn is believed.
    pub(super) async fn follow(&mut self, tenure: Option<Tenure>) {
        match (&self.leading, &tenure) {
            (None, None) => return,
            (Some(leading), Some(tenure)) if leading.tenure.is(tenure) => return,
            _ => {}
        }
        let engine = self.context.serve.loader.engine.clone();
        let enlisted = self.leading.take().map(|leading| leading.enlisted);
        std::mem::replace(&mut self.controllers, deploy(&engine, &self.name, tenure.as_ref())).drain().await;
        drop(enlisted);
        self.claimed = false;
        self.context.overlaps.set(&self.name, None, &self.rivals_changed);
        self.leading = tenure.map(|tenure| {
            let api = engine.api().fenced(tenure.shard.clone().map(|shard| shard.fence));
            let (reports, _publisher) = Publisher::start(api.clone());
            Leading { enlisted: tenure.enlist(), tenure, api, reports, _publisher }
        });
        self.step(Event::LeadershipChanged);
    }

    /// With one shard a standby loads every module, to take over at once. With more, it loads only its own and
    /// those with webhooks.
    pub(super) fn is_standby(&self) -> bool {
        self.leading.is_none() && self.context.serve.leadership.is_sharded() && !has_webhooks(&self.wanted.object)
    }
}
