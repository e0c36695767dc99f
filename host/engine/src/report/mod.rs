//! What the engine can tell people, as the JSON of the console's API. It changes nothing.

mod handlers;
mod relatives;
mod why;
mod words;

use std::sync::Arc;

use bytes::Bytes;
use trimtab_core::Tenant;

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

    pub fn recording(&self, handler: &str, run: u64) -> Option<Bytes> {
        let handler = self.registry.handlers.lock().get(handler)?.running.upgrade()?;
        handler.past.recordings.lock().iter().find(|recorded| recorded.run == run).map(|recorded| recorded.file.clone())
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
