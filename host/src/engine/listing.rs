//! Every handler that this replica knows of, whether or not it runs its controllers.
//!
//! Invariant: a listed handler's webhooks are served whatever Leases the replica holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use trimtab_core::{Error, Tenant};

use super::{Access, Engine, Plan, Program, Served};
use crate::telemetry::metrics::WebhookSeries;

#[derive(Clone, Default)]
pub struct Standing {
    /// The last that loaded.
    pub program: Option<Arc<Program>>,
    /// Absent while it must not run at all.
    pub access: Option<Access>,
    /// Why its spec is not what runs.
    pub trouble: Option<Error>,
    /// What goes wrong while it runs, beyond what its runs meet.
    pub problems: Vec<Error>,
    pub is_loading: bool,
    /// Its last module had webhooks, so the API server may be calling them already.
    pub had_webhooks: bool,
}

impl From<&Plan> for Standing {
    fn from(plan: &Plan) -> Self {
        Self { program: Some(plan.program.clone()), access: Some(plan.access.clone()), ..Self::default() }
    }
}

#[derive(Clone)]
pub(super) struct Entry {
    serial: u64,
    pub tenant: Tenant,
    pub standing: Arc<Standing>,
    pub served: Option<Arc<Served>>,
    pub series: Arc<WebhookSeries>,
}

#[derive(Default)]
pub(super) struct Listings {
    pub entries: Mutex<BTreeMap<String, Entry>>,
    pub changed: Notify,
}

/// Dropping it takes the handler off the list.
pub struct Listing {
    engine: Arc<Engine>,
    name: String,
    serial: u64,
}

impl Engine {
    pub fn list(self: &Arc<Self>, name: String, tenant: Tenant, standing: Standing) -> Listing {
        let serial = fastrand::u64(..);
        let entry = Entry { serial, tenant, standing: Arc::default(), served: None, series: Arc::default() };
        self.listings.entries.lock().insert(name.clone(), entry);
        let listing = Listing { engine: self.clone(), name, serial };
        listing.set(standing);
        listing
    }

    /// Whether a handler whose webhooks may be called has yet to load.
    pub fn is_loading_webhooks(&self) -> bool {
        let entries = self.listings.entries.lock();
        entries.values().any(|entry| entry.standing.had_webhooks && entry.standing.is_loading && entry.served.is_none())
    }

    pub fn serves_webhooks(&self) -> bool {
        self.listings.entries.lock().values().any(|entry| entry.served.is_some())
    }
}

impl Listing {
    /// Requests under way finish on the old module.
    pub fn set(&self, standing: Standing) {
        let mut entries = self.engine.listings.entries.lock();
        let Some(entry) = entries.get_mut(&self.name).filter(|entry| entry.serial == self.serial) else { return };
        let wanted = standing.program.as_ref().filter(|program| program.descriptor.has_webhooks());
        entry.served = wanted.zip(standing.access.as_ref()).map(|(program, access)| {
            let is_current =
                |served: &Arc<Served>| Arc::ptr_eq(&served.plan.program, program) && served.plan.access == *access;
            entry.served.take().filter(is_current).unwrap_or_else(|| {
                let plan = Plan { program: program.clone(), access: access.clone() };
                Arc::new(Served::new(&self.engine, &self.name, &entry.tenant, plan, entry.series.clone()))
            })
        });
        entry.standing = Arc::new(standing);
        self.engine.listings.changed.notify_waiters();
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut entries = self.engine.listings.entries.lock();
        if entries.get(&self.name).is_some_and(|entry| entry.serial == self.serial) {
            entries.remove(&self.name);
        }
    }
}
