//! A handler's state, by lifetime: what outlives a swap, what one plan brings, and one controller of it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use trimtab_core::access::{Egress, Gate};
use trimtab_core::cache::UnconfirmedWrites;
use trimtab_core::failing::Failing;
use trimtab_core::public_failure::PublicFailure;
use trimtab_core::series::Series;
use trimtab_core::{ControllerId, Error, HandlerId, Key, Name, Rate, Resource, Result, Tenant};

use super::client::{ScopedClient, check_not_revoked};
use super::namespace_hold::NamespaceHold;
use super::past::Past;
use super::problems::Problems;
use super::{ControllerPlan, Engine, Health, KeyName, Plan, Shard, Share};
use trimtab_cluster::Api;
use trimtab_cluster::events::Recorder;
use trimtab_telemetry::metrics::ControllerMetrics;

const LONGEST_THROTTLE: Duration = Duration::from_secs(30);
const EVENT_RATE: u32 = 20;

pub(super) struct Handler {
    pub id: HandlerId,
    pub name: String,
    pub tenant: Tenant,
    pub share: Arc<Share>,
    pub shard: Option<Shard>,
    pub problems: Mutex<Problems>,
    pub failing: Mutex<Failing<Key>>,
    pub series: Mutex<Series>,
    pub unconfirmed: Mutex<UnconfirmedWrites>,
    pub namespace_hold: NamespaceHold,
    pub past: Past,
    /// Those of its last plan.
    pub controllers: Mutex<Vec<ControllerId>>,
    pub events: Recorder,
    pub event_rate: Mutex<Rate>,
    pub failure_event_rate: Mutex<Rate>,
    pub log_rate: Mutex<Rate>,
    /// Its health, its problems or what is failing may have changed.
    pub changed: watch::Sender<()>,
}

impl Handler {
    pub fn new(engine: &Engine, id: HandlerId, name: String, tenant: Tenant, shard: Option<Shard>) -> Self {
        let log_rate = engine.settings.log_rate;
        Self {
            id,
            name,
            share: engine.share(&tenant),
            past: Past::new(engine.past.clone(), tenant.clone()),
            tenant,
            shard,
            controllers: Mutex::default(),
            problems: Mutex::default(),
            failing: Mutex::default(),
            series: Mutex::default(),
            unconfirmed: Mutex::default(),
            namespace_hold: NamespaceHold::default(),
            events: Recorder::default(),
            event_rate: Mutex::new(Rate::new(EVENT_RATE, EVENT_RATE * 25)),
            failure_event_rate: Mutex::new(Rate::new(EVENT_RATE, EVENT_RATE * 5)),
            log_rate: Mutex::new(Rate::new(log_rate, log_rate.saturating_mul(10))),
            changed: watch::Sender::new(()),
        }
    }

    /// Takes one line from the handler's, the tenant's and the host's allowance.
    pub fn may_log(&self, engine: &Engine) -> bool {
        self.share.may_log(&self.log_rate, engine)
    }

    /// Logs a refusal, unless it has been. Returns whether it did.
    pub fn tell(&self, error: &Error) -> bool {
        let is_news = self.problems.lock().is_news(&error.message, Instant::now());
        if is_news {
            tracing::warn!(handler = self.name, reason = error.reason, "{error}");
        }
        is_news
    }

    pub fn set_problems(&self, key: &Key, met: Vec<Error>) {
        if self.problems.lock().set(key, met) {
            self.changed.send_replace(());
        }
    }

    pub fn set_failure(&self, key: &Key, failure: Option<&PublicFailure>) {
        if self.failing.lock().set(key, failure.map(|it| (&*it.reason, &*it.message))) {
            self.changed.send_replace(());
        }
    }

    pub fn hold_namespace(&self, key: &Key, holds: bool) {
        if self.namespace_hold.set(key, holds) {
            self.changed.send_replace(());
        }
    }

    pub fn forget_controller(&self, engine: &Engine, controller: ControllerId) {
        self.namespace_hold.forget_controller(controller);
        self.problems.lock().forget_controller(controller);
        self.failing.lock().forget(|key| key.controller == controller);
        self.drop_series(engine, |series| series.forget_controller(controller));
        self.changed.send_replace(());
    }

    /// Drops metric series, and gives their room back.
    pub fn drop_series(&self, engine: &Engine, forget: impl FnOnce(&mut Series)) {
        let mut series = self.series.lock();
        let before = series.len();
        forget(&mut series);
        engine.series.lock().give_back(&self.tenant, before - series.len());
    }
}

pub(super) struct Installation {
    /// Tells it from every other plan of the handler.
    pub serial: u64,
    pub handler: Arc<Handler>,
    pub plan: Plan,
    pub api: Api,
    pub gate: Gate,
    pub egress: Egress,
    /// For egress. It is made at first use.
    pub http: OnceLock<Arc<crate::egress::Client>>,
    /// Shared with earlier plans of the same access, whose runs may still be under way.
    pub revoked: Arc<AtomicBool>,
    /// Its runs may finish, and no more may start.
    pub retired: AtomicBool,
    pub health: Mutex<Health>,
    rate: Option<Mutex<Rate>>,
}

impl Installation {
    pub fn new(engine: &Engine, handler: Arc<Handler>, plan: Plan, revoked: Arc<AtomicBool>) -> Self {
        let api = plan.api(&engine.api);
        Self {
            serial: fastrand::u64(..),
            api: handler.shard.as_ref().map_or_else(|| api.clone(), |shard| api.fenced(Some(shard.fence.clone()))),
            handler,
            gate: plan.gate(),
            egress: plan.egress(),
            http: OnceLock::new(),
            revoked,
            retired: AtomicBool::new(false),
            health: Mutex::new(Health::Starting),
            rate: plan.program.api_rate.map(|rate| Mutex::new(Rate::new(rate, rate.saturating_mul(2)))),
            plan,
        }
    }

    pub fn check_current(&self) -> Result<()> {
        check_not_revoked(&self.revoked)
    }

    pub fn client<'a>(&'a self, engine: &'a Arc<Engine>) -> ScopedClient<'a> {
        let rates = [self.rate.as_ref(), Some(&self.handler.share.api_rate), Some(&engine.api_rate)];
        let (api, gate) = (&self.api, &self.gate);
        ScopedClient { engine, api, gate, rates, patience: LONGEST_THROTTLE, revoked: Some(&self.revoked) }
    }
}

/// A controller whose primary kind has been found.
pub(super) struct Controller {
    pub id: ControllerId,
    /// For history, which keeps it with each run.
    pub name: Arc<str>,
    pub installation: Arc<Installation>,
    pub plan: ControllerPlan,
    pub resource: Arc<Resource>,
    pub blocks_deletion: bool,
    pub metrics: ControllerMetrics,
}

impl Controller {
    pub fn key_name<'a>(&'a self, primary: &'a Name) -> KeyName<'a> {
        KeyName { handler: &self.installation.handler.name, controller: &self.name, primary }
    }
}
