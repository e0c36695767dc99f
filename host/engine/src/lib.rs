//! Runs handlers: keeps their watches fed, starts a task for each run, and answers its calls.
//!
//! It is the same under `run`, `serve`, `dev` and `render`, and does not know where handlers come from.
//! Guests run on a runtime of their own, so that they cannot starve watches, writes or the lease.

mod binding;
mod client;
mod controller_set;
mod describe;
mod dispatch;
mod egress;
mod feed;
mod guest_log;
mod handler;
mod hook;
mod memory;
mod namespace_hold;
mod past;
mod plan;
mod policy;
mod problems;
mod reclaim;
mod registry;
pub mod report;
mod run;
mod scrape;
mod stranded;
mod streams;
mod sweep;
mod threads;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use trimtab_core::state::{Capacity, State};
use trimtab_core::{ControllerId, Error, HandlerId, Pool, Rate, StreamId, Tenant, WeakMap};
use trimtab_sandbox::{Sandbox, Turns};

pub use binding::Health;
pub use controller_set::ControllerSet;
pub use hook::{Failure, Invocation, POLLS_SHOWN, Served, WebhookFailure, WebhookFailures};
pub use memory::{Account, Reservation};
pub use plan::{Access, ControllerPlan, Plan, Program, Shard};
pub use policy::{DryRunSink, KeyName, Live, Policy};
pub use registry::{HandlerState, Lookup, Registration, token_hash};

use trimtab_cluster::{Api, Discovery};

/// Instances set aside for `describe`, beside those for runs.
const DESCRIBE_SLOTS: usize = 16;
/// Access reviews a second, for each tenant: enough to renew its whole share of watches in time.
const REVIEW_RATE: u32 = 250;
/// How long a run waits for memory before a greedier tenant's run is ended for it.
const MEMORY_PATIENCE: Duration = Duration::from_secs(5);
const LOADS_OF_A_TENANT: usize = 4;

#[derive(Clone)]
pub struct Settings {
    pub capacity: Capacity,
    pub total_memory: usize,
    pub total_api_rate: u32,
    pub log_rate: u32,
    pub total_log_rate: u32,
    pub series: usize,
    pub total_series: usize,
    pub total_webhook_memory: usize,
    /// For each handler. With none, no history is kept.
    pub history_bytes: usize,
    pub total_history_bytes: usize,
    pub total_recording_bytes: usize,
    pub watch_timeout: Duration,
    pub poll_interval: Duration,
    pub policy: Arc<dyn Policy>,
}

/// What the one lock guards. It is never held across an await.
struct Locked {
    state: State,
    /// The plans that run now, by the ID under which `state` knows their handlers.
    installations: HashMap<HandlerId, Arc<handler::Installation>>,
    controllers: HashMap<ControllerId, Arc<handler::Controller>>,
    watches: HashMap<StreamId, streams::Watch>,
    reviews: HashMap<(HandlerId, StreamId), AbortOnDropHandle<()>>,
}

/// What one tenant's handlers share.
struct Share {
    turns: Turns,
    webhooks: hook::HookShare,
    describing: tokio::sync::Mutex<()>,
    loads: Arc<Semaphore>,
    /// Half of the host's each, so that one tenant's many handlers cannot use it all.
    api_rate: Mutex<Rate>,
    log_rate: Mutex<Rate>,
    /// A hundredth of the host's, which it may write however much others do.
    assured_log_rate: Mutex<Rate>,
    review_rate: Mutex<Rate>,
}

impl Share {
    /// Takes one line from a handler's own allowance, the tenant's and the host's.
    fn may_log(&self, own: &Mutex<Rate>, engine: &Engine) -> bool {
        let allows = |rate: &Mutex<Rate>| rate.lock().allows(Instant::now());
        allows(own) && allows(&self.log_rate) && (allows(&engine.log_rate) || allows(&self.assured_log_rate))
    }
}

pub struct Engine {
    locked: Mutex<Locked>,
    /// A key may have become ready.
    work: Notify,
    /// A fair share has taken a total past its bound.
    overdrawn: Notify,
    settings: Settings,
    api: Api,
    discovery: Discovery,
    sandbox: Sandbox,
    io: Handle,
    guests: threads::Threads,
    describe_slots: Semaphore,
    registry: registry::Registry,
    hooks: hook::Hooks,
    past: Arc<past::Totals>,
    shares: Mutex<WeakMap<Share>>,
    memory: Arc<memory::Memory>,
    series: Mutex<Pool>,
    api_rate: Mutex<Rate>,
    log_rate: Mutex<Rate>,
    /// Runs, and the Events that they leave.
    tasks: TaskTracker,
    draining: CancellationToken,
}

impl Engine {
    /// Watches and requests run on the caller's runtime.
    pub fn start(api: Api, settings: Settings) -> anyhow::Result<Arc<Self>> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(16);
        let sandbox = Sandbox::new((settings.capacity.runs + DESCRIBE_SLOTS + hook::SLOTS) as u32, threads)?;
        if !sandbox.is_pooled() {
            tracing::warn!("too little address space for a pool of instances, so each run will cost more");
        }
        let engine = Arc::new(Self {
            locked: Mutex::new(Locked {
                state: State::new(settings.capacity.clone(), fastrand::u64(..)).explaining(settings.history_bytes > 0),
                installations: HashMap::new(),
                controllers: HashMap::new(),
                watches: HashMap::new(),
                reviews: HashMap::new(),
            }),
            work: Notify::new(),
            overdrawn: Notify::new(),
            api,
            discovery: Discovery::default(),
            sandbox,
            io: Handle::current(),
            guests: threads::Threads::start(threads)?,
            describe_slots: Semaphore::new(DESCRIBE_SLOTS),
            registry: Default::default(),
            hooks: hook::Hooks::new(threads, &settings),
            past: Arc::new(past::Totals::new(&settings)),
            shares: Mutex::default(),
            memory: memory::Memory::new(settings.total_memory, MEMORY_PATIENCE, "--max-total-memory"),
            series: Mutex::new(Pool::new(settings.total_series)),
            api_rate: Mutex::new(Rate::new(settings.total_api_rate, settings.total_api_rate)),
            log_rate: Mutex::new(Rate::new(settings.total_log_rate, settings.total_log_rate.saturating_mul(10))),
            tasks: TaskTracker::new(),
            draining: CancellationToken::new(),
            settings,
        });
        engine.guests.short.spawn(engine.tasks.track_future(engine.clone().dispatch()));
        engine.io.spawn(engine.clone().sweep());
        engine.io.spawn(engine.clone().reclaim());
        Ok(engine)
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The API server, as the host itself.
    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn poll_interval(&self) -> Duration {
        self.settings.poll_interval
    }

    /// A CRD of this version has changed.
    pub fn forget_kinds(&self, api_version: &str) {
        self.discovery.forget(api_version);
    }

    /// Starts no more runs.
    pub fn stop(&self) {
        self.draining.cancel();
    }

    pub fn is_stopping(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Starts no more runs, and waits for those under way.
    pub async fn drain(&self) {
        self.stop();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Nothing runs and nothing is ready, though timers may be set.
    pub fn is_idle(&self) -> bool {
        self.locked.lock().state.is_idle()
    }

    /// Waits until the tenant may load one more module.
    pub async fn turn_to_load(&self, tenant: &Tenant) -> Option<OwnedSemaphorePermit> {
        self.share(tenant).loads.clone().acquire_owned().await.ok()
    }

    /// What runs and loads share.
    pub fn total_memory(&self) -> usize {
        self.settings.total_memory
    }

    /// For the bytes of a module while it is read, up to `limit`.
    pub fn open_account(&self, tenant: &Tenant, limit: usize) -> Arc<Account> {
        self.memory.open(tenant, limit)
    }

    fn share(&self, tenant: &Tenant) -> Arc<Share> {
        self.shares.lock().get_or_insert_with(tenant, || {
            let (requests, lines) = (self.settings.total_api_rate / 2, self.settings.total_log_rate / 2);
            Arc::new(Share {
                turns: self.sandbox.turns(),
                webhooks: hook::HookShare::new(self.sandbox.webhook_turns(), requests),
                describing: Default::default(),
                loads: Arc::new(Semaphore::new(LOADS_OF_A_TENANT)),
                api_rate: Mutex::new(Rate::new(requests, requests)),
                assured_log_rate: Mutex::new(Rate::new(lines / 50, lines / 5)),
                review_rate: Mutex::new(Rate::new(REVIEW_RATE, REVIEW_RATE)),
                log_rate: Mutex::new(Rate::new(lines, lines.saturating_mul(10))),
            })
        })
    }

    /// Sockets belong to the runtime that guests cannot occupy.
    async fn on_io<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> Result<T, Error> {
        AbortOnDropHandle::new(self.io.spawn(work)).await.map_err(|error| Error::unavailable(error.to_string()))
    }

    /// Changes the state, and has the dispatcher look at it if that gave it anything to do: waking a thread is dear.
    fn change<T>(&self, change: impl FnOnce(&mut Locked, Instant) -> T) -> T {
        let mut locked = self.locked.lock();
        let before = locked.state.next_deadline();
        let result = change(&mut locked, Instant::now());
        let is_sooner = locked.state.next_deadline().is_some_and(|due| before.is_none_or(|before| due < before));
        let has_work = is_sooner || locked.state.has_ready();
        if locked.state.is_overdrawn() {
            self.overdrawn.notify_one();
        }
        drop(locked);
        if has_work {
            self.work.notify_one();
        }
        result
    }
}
