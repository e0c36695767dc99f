//! What the engine can tell people, as the JSON of the console's API. It changes nothing.

mod handlers;
mod objects;
mod relatives;
mod why;
mod words;

use std::sync::Arc;

use bytes::Bytes;
use trimtab_core::Tenant;
use trimtab_core::failing::Summary;

pub use why::Question;
pub(super) use words::{cause_text, effect_name};

use super::Engine;
use super::handler::{Controller, Handler, Installation};
use super::registry::HandlerRecord;

/// One handler, as it is at this moment.
struct Look {
    name: String,
    entry: HandlerRecord,
    handler: Option<Arc<Handler>>,
    /// Absent unless it runs here.
    installation: Option<Arc<Installation>>,
    controllers: Vec<Arc<Controller>>,
}

impl Engine {
    /// Every listed handler, in order.
    pub fn handler_names(&self) -> Vec<(String, Tenant)> {
        self.registry.handlers.lock().iter().map(|(name, entry)| (name.clone(), entry.tenant.clone())).collect()
    }

    /// Runs are numbered afresh after a restart, so `began` says which one is meant.
    pub fn recording(&self, handler: &str, run: u64, began: Option<&str>) -> Option<Bytes> {
        let handler = self.registry.handlers.lock().get(handler)?.running.upgrade()?;
        let recordings = handler.past.recordings.lock();
        let recorded = recordings.iter().find(|it| it.run == run && began.is_none_or(|at| at == words::time(it.began)));
        recorded.map(|recorded| recorded.file.clone())
    }

    pub(super) fn failing(&self, handler: &str) -> Summary {
        self.look(handler).map(|look| look.failing()).unwrap_or_default()
    }

    fn look(&self, name: &str) -> Option<Look> {
        let entry = self.registry.handlers.lock().get(name).cloned()?;
        let handler = entry.running.upgrade();
        let locked = self.locked.lock();
        let installation = handler.as_ref().and_then(|handler| locked.installations.get(&handler.id)).cloned();
        let ids = handler.as_ref().map(|handler| handler.controllers.lock().clone()).unwrap_or_default();
        let controllers = ids.iter().filter_map(|id| locked.controllers.get(id)).cloned().collect();
        Some(Look { name: name.into(), entry, handler, installation, controllers })
    }
}
