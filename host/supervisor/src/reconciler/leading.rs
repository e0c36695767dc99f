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
        let controllers = self.registration.deploy(tenure.as_ref().and_then(|tenure| tenure.shard.clone()));
        std::mem::replace(&mut self.controllers, controllers).drain().await;
        drop(enlisted);
        self.claim.set(None);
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
