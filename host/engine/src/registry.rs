//! The one record of each handler that this replica knows of, whether or not it runs its controllers.
//!
//! Invariant: a registered handler's webhooks are served whatever Leases the replica holds.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use tokio::sync::Notify;
use tokio::sync::futures::Notified;
use trimtab_core::access::Scope;
use trimtab_core::failing::Summary;
use trimtab_core::{Error, Tenant};

use super::handler::Handler;
use super::{Access, ControllerSet, Engine, Plan, Program, Served, Shard, WebhookFailures};
use trimtab_telemetry::metrics::WebhookSeries;

/// A Handler and its webhook configurations do not change in one step, so its last token holds for this long.
const TOKEN_OVERLAP: Duration = Duration::from_secs(60);

/// What a Handler holds in place of the token in its webhooks' paths.
pub fn token_hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

#[derive(Clone, Default)]
pub struct HandlerState {
    /// The last that loaded.
    pub program: Option<Arc<Program>>,
    /// Absent while it must not run at all.
    pub access: Option<Access>,
    /// Why its spec is not what runs.
    pub trouble: Option<Error>,
    /// What goes wrong while it runs, beyond what its runs meet.
    pub problems: Vec<Error>,
    /// What its module asks for and is not granted, a line each.
    pub lacks: Vec<String>,
    /// What its status says of all replicas' webhooks. Absent if it has no status.
    pub failing_webhooks: Option<Summary>,
    pub is_loading: bool,
    /// A converter of the platform's. Each has a tenant's share of the webhooks' slots and memory.
    pub is_converter: bool,
    /// Its last module had webhooks, so the API server may be calling them already.
    pub had_webhooks: bool,
    pub token_hash: Option<String>,
    /// Its module's name and its namespaces, whether or not it runs.
    pub territory: Option<(String, Scope)>,
}

/// What is known of a handler's webhooks.
pub enum Lookup {
    /// This host has no such handler, and another may.
    Unknown,
    /// The cluster has no such Handler.
    Gone,
    Listed {
        served: Option<Arc<Served>>,
        state: Arc<HandlerState>,
        accepts_token: bool,
    },
}

impl From<&Plan> for HandlerState {
    fn from(plan: &Plan) -> Self {
        Self { program: Some(plan.program.clone()), access: Some(plan.access.clone()), ..Self::default() }
    }
}

#[derive(Clone)]
pub(super) struct HandlerRecord {
    serial: u64,
    pub tenant: Tenant,
    pub state: Arc<HandlerState>,
    pub served: Option<Arc<Served>>,
    /// What its controllers share, while it has a [`ControllerSet`].
    pub running: Weak<Handler>,
    pub series: Arc<WebhookSeries>,
    pub failures: Arc<WebhookFailures>,
    /// The hash of its last token, and until when that holds.
    old_token: Option<(String, Instant)>,
}

#[derive(Default)]
pub(super) struct Registry {
    pub handlers: Mutex<BTreeMap<String, HandlerRecord>>,
    /// The Handlers that are left to other hosts. Absent unless every Handler of the cluster is known.
    elsewhere: Mutex<Option<HashSet<String>>>,
    changed: Notify,
}

/// Dropping it removes the handler's record.
pub struct Registration {
    engine: Arc<Engine>,
    name: String,
    tenant: Tenant,
    serial: u64,
    pub webhook_failures: Arc<WebhookFailures>,
}

impl Engine {
    pub fn register(self: &Arc<Self>, name: String, tenant: Tenant, state: HandlerState) -> Registration {
        let serial = fastrand::u64(..);
        let failures = Arc::new(WebhookFailures::new(self.settings.poll_interval));
        let entry = HandlerRecord {
            serial,
            tenant: tenant.clone(),
            running: Weak::new(),
            state: Arc::default(),
            served: None,
            series: Arc::default(),
            failures: failures.clone(),
            old_token: None,
        };
        self.registry.handlers.lock().insert(name.clone(), entry);
        let registration = Registration { engine: self.clone(), name, tenant, serial, webhook_failures: failures };
        registration.set(state);
        registration
    }

    /// Says that the cluster has the listed Handlers and these, and no others; or that this is no longer known.
    pub fn set_handlers_elsewhere(&self, names: Option<HashSet<String>>) {
        *self.registry.elsewhere.lock() = names;
    }

    /// The first of these handlers that is listed. `token` is the one in the request's path.
    pub fn look_up(&self, names: &[&str], token: Option<&str>) -> Lookup {
        let hash = token.map(token_hash);
        let entries = self.registry.handlers.lock();
        let Some(entry) = names.iter().find_map(|name| entries.get(*name)) else {
            let elsewhere = self.registry.elsewhere.lock();
            let is_gone = elsewhere.as_ref().is_some_and(|others| !names.iter().any(|name| others.contains(*name)));
            return if is_gone { Lookup::Gone } else { Lookup::Unknown };
        };
        let old = entry.old_token.as_ref().filter(|(_, until)| Instant::now() < *until).map(|(hash, _)| hash);
        let accepts_token = hash.is_some() && [entry.state.token_hash.as_ref(), old].contains(&hash.as_ref());
        Lookup::Listed { served: entry.served.clone(), state: entry.state.clone(), accepts_token }
    }

    /// Ready when a later `look_up` may give another answer.
    pub fn registry_changed(&self) -> Notified<'_> {
        self.registry.changed.notified()
    }

    pub(super) fn has_webhook_token(&self, name: &str) -> bool {
        self.registry.handlers.lock().get(name).is_some_and(|entry| entry.state.token_hash.is_some())
    }

    /// Whether the Handler exists, under this host or another.
    pub(super) fn knows_handler(&self, name: &str) -> bool {
        let is_elsewhere = self.registry.elsewhere.lock().as_ref().is_some_and(|others| others.contains(name));
        is_elsewhere || self.registry.handlers.lock().contains_key(name)
    }

    /// Another Handler of the same module that works in this namespace.
    pub(super) fn rival_of(&self, handler: &str, module: &str, namespace: Option<&str>) -> Option<String> {
        let entries = self.registry.handlers.lock();
        let works_there = |entry: &HandlerRecord| {
            let territory = entry.state.territory.as_ref();
            territory.is_some_and(|(name, scope)| name == module && (namespace.is_none() || scope.contains(namespace)))
        };
        entries.iter().find(|(name, entry)| *name != handler && works_there(entry)).map(|(name, _)| name.clone())
    }

    /// Waits until every handler whose webhooks may be called has loaded, or been refused.
    pub async fn webhooks_loaded(&self) {
        let is_loading =
            |entry: &HandlerRecord| entry.state.had_webhooks && entry.state.is_loading && entry.served.is_none();
        loop {
            let changed = self.registry_changed();
            if !self.registry.handlers.lock().values().any(is_loading) {
                return;
            }
            changed.await;
        }
    }

    pub fn serves_webhooks(&self) -> bool {
        self.registry.handlers.lock().values().any(|entry| entry.served.is_some())
    }
}

impl Registration {
    /// A new place for its controllers, which remembers nothing of an earlier one.
    pub fn deploy(&self, shard: Option<Shard>) -> ControllerSet {
        let id = self.engine.locked.lock().state.add_handler(self.tenant.clone());
        let handler = Arc::new(Handler::new(&self.engine, id, self.name.clone(), self.tenant.clone(), shard));
        let mut handlers = self.engine.registry.handlers.lock();
        // Its successor may have taken the name already.
        if let Some(record) = handlers.get_mut(&self.name).filter(|record| record.serial == self.serial) {
            record.running = Arc::downgrade(&handler);
        }
        ControllerSet::new(self.engine.clone(), handler)
    }

    /// Requests under way finish on the old module.
    pub fn set(&self, state: HandlerState) {
        let mut entries = self.engine.registry.handlers.lock();
        let Some(entry) = entries.get_mut(&self.name).filter(|entry| entry.serial == self.serial) else { return };
        let wanted = state.program.as_ref().filter(|program| program.descriptor.has_webhooks());
        entry.served = wanted.zip(state.access.as_ref()).map(|(program, access)| {
            let is_current =
                |served: &Arc<Served>| Arc::ptr_eq(&served.plan.program, program) && served.plan.access == *access;
            entry.served.take().filter(is_current).unwrap_or_else(|| {
                let plan = Plan { program: program.clone(), access: access.clone() };
                let tenant = if state.is_converter { &*self.name } else { &entry.tenant };
                Arc::new(Served::new(&self.engine, &self.name, tenant, entry, plan))
            })
        });
        if entry.state.program.as_ref().map(Arc::as_ptr) != state.program.as_ref().map(Arc::as_ptr) {
            entry.failures.clear();
        }
        if let Some(old) = entry.state.token_hash.as_ref().filter(|old| state.token_hash.as_ref() != Some(old)) {
            entry.old_token = Some((old.clone(), Instant::now() + TOKEN_OVERLAP));
        }
        entry.state = Arc::new(state);
        self.engine.registry.changed.notify_waiters();
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let mut entries = self.engine.registry.handlers.lock();
        if entries.get(&self.name).is_some_and(|entry| entry.serial == self.serial) {
            entries.remove(&self.name);
        }
    }
}
