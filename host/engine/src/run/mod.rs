//! One run: the host's side of a guest's calls, and what the run leaves behind.
//!
//! `calls` routes each call to `reads` or `writes`. `core` decides each write, and `send` performs its steps.

mod calls;
mod children;
mod connections;
mod dry_run;
mod failure;
mod finalizer;
mod log;
mod outbound;
mod pods;
mod reads;
mod remember;
mod route;
mod send;
mod telemetry;
mod writes;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use trimtab_core::history::Cost;
use trimtab_core::public_failure::SeenSecrets;
use trimtab_core::run_log::{Answer, RunLog};
use trimtab_core::write::{Owner, Records};
use trimtab_core::{Failure, Key, Name, Object, Resource, Result, Retry, RunResult};
use trimtab_recording::Recording;
use trimtab_sandbox::{EntryPoint, Verdict};
use trimtab_telemetry::traces::Span;

pub(super) use calls::error_reply;

use super::Engine;
use super::client::ScopedClient;
use super::handler::{Controller, Handler, Installation};
use super::memory::Account;

const HTTP_AT_ONCE: usize = 4;

pub(super) struct Run {
    pub engine: Arc<Engine>,
    pub controller: Arc<Controller>,
    key: Key,
    /// The newest state of the primary that the run knows. Its UID never changes.
    primary: Mutex<Arc<Object>>,
    is_finalize: bool,
    log: Mutex<RunLog>,
    /// The key's last writes, which it keeps from run to run.
    records: Mutex<Records>,
    secrets: Mutex<SeenSecrets>,
    strays: Mutex<Vec<children::Stray>>,
    pub memory: Arc<Account>,
    /// Writes on their way, which outlive the guest.
    writes: TaskTracker,
    http_slots: Semaphore,
    connections: connections::Connections,
    pub is_long: AtomicBool,
    /// Whether history or a trace will show its calls.
    keeps_steps: bool,
    cost: Mutex<Cost>,
    span: Option<Span>,
    recording: Mutex<Option<Box<Recording>>>,
}

impl Run {
    pub fn new(
        engine: Arc<Engine>,
        controller: Arc<Controller>,
        key: Key,
        primary: Arc<Object>,
        records: Records,
    ) -> Arc<Self> {
        let is_finalize = controller.is_doomed(&primary);
        let function = if is_finalize { "finalize" } else { "reconcile" };
        let span = Span::root(|| format!("{function} {}", controller.resource.kind));
        let installation = &controller.installation;
        let keeps_steps = engine.settings.history_bytes > 0 || span.is_some();
        Arc::new(Self {
            log: Mutex::new(RunLog::new(key.name.id(&controller.resource), keeps_steps)),
            is_finalize,
            keeps_steps,
            cost: Mutex::default(),
            span,
            recording: Mutex::default(),
            secrets: Mutex::default(),
            strays: Mutex::default(),
            memory: engine.memory.open(&installation.handler.tenant, installation.plan.program.limits.memory),
            engine,
            controller,
            key,
            primary: Mutex::new(primary),
            records: Mutex::new(records),
            writes: TaskTracker::new(),
            http_slots: Semaphore::new(HTTP_AT_ONCE),
            connections: Default::default(),
            is_long: AtomicBool::new(false),
        })
    }

    pub fn name(&self) -> &Name {
        &self.key.name
    }

    pub fn handler(&self) -> &Handler {
        &self.installation().handler
    }

    pub async fn execute(self: &Arc<Self>) -> RunResult {
        self.note_secret(&self.controller.resource, self.primary().json());
        let (entry, result) = match self.prepare().await {
            Ok(ControlFlow::Break(result)) => return result,
            Ok(ControlFlow::Continue(entry)) => (Some(entry), self.run_guest(entry).await),
            Err(error) => (None, Err(error)),
        };
        let result = result.inspect_err(|error| self.log.lock().note_error(error)).unwrap_or_else(RunResult::from);
        if entry == Some(EntryPoint::Finalize) && matches!(result, RunResult::Done { .. }) {
            return result;
        }
        match self.keep_condition(result.failure()).await {
            // Or else the last failure would go on showing.
            Err(error) if result.failure().is_none() => error.into(),
            _ => result,
        }
    }

    /// Says which function of the guest to call, or how the run ends without it.
    async fn prepare(self: &Arc<Self>) -> Result<ControlFlow<RunResult, EntryPoint>> {
        // In each case the change that got in the way has woken the key.
        const NOTHING_TO_DO: ControlFlow<RunResult, EntryPoint> = ControlFlow::Break(RunResult::Done { requeue: None });
        if !self.noting(self.confirm_primary().await)? {
            return Ok(NOTHING_TO_DO);
        }
        let finalizer = self.controller.plan.primaries.finalizer.as_deref();
        if !self.controller.is_doomed(&self.primary()) {
            return Ok(match finalizer {
                Some(finalizer) if !self.noting(self.add_finalizer(finalizer).await)? => NOTHING_TO_DO,
                _ => ControlFlow::Continue(EntryPoint::Reconcile),
            });
        }
        if !self.primary().finalizers().iter().any(|held| Some(&**held) == finalizer) {
            return Ok(NOTHING_TO_DO);
        }
        Ok(match self.noting(self.is_ours_to_finalize())? {
            true => ControlFlow::Continue(EntryPoint::Finalize),
            false => ControlFlow::Break(RunResult::Pending { requeue: None }),
        })
    }

    async fn run_guest(self: &Arc<Self>, entry: EntryPoint) -> Result<RunResult> {
        let ended = self.memory.unless_evicted(self.enter(entry)).await;
        self.connections.close_all();
        let ended = ended?;
        let requeue = self.log.lock().requeue();
        Ok(match ended {
            Ok(Verdict::Done) => {
                match self.controller.plan.primaries.finalizer.as_deref().filter(|_| entry == EntryPoint::Finalize) {
                    Some(finalizer) => self.noting(self.remove_finalizer(finalizer).await)?,
                    None if self.strays.lock().is_empty() => {}
                    None => Box::pin(self.mark_strays()).await,
                }
                RunResult::Done { requeue }
            }
            Ok(Verdict::Pending) => RunResult::Pending { requeue },
            Ok(Verdict::Failed(failure)) => {
                let retry = match failure.retry {
                    trimtab_sandbox::Retry::Backoff => Retry::Backoff,
                    trimtab_sandbox::Retry::After(delay) => Retry::After(delay),
                    trimtab_sandbox::Retry::OnChange => Retry::OnChange,
                };
                Failure { reason: failure.reason, message: failure.message, retry, trace: None }.into()
            }
            Err(fault) => {
                let (reason, trace) = (fault.reason.into(), Some(fault.trace));
                Failure { reason, message: fault.message, retry: Retry::Backoff, trace }.into()
            }
        })
    }

    /// After a write with an unknown outcome the cache may be behind. Returns whether the object is still a primary.
    async fn confirm_primary(&self) -> Result<bool> {
        let (resource, name) = (&self.controller.resource, self.name());
        if !self.handler().unconfirmed.lock().affect_object(resource, name, Instant::now()) {
            return Ok(true);
        }
        let live = Box::pin(self.fetch(resource, name, false)).await?.object;
        let primary = self.primary();
        Ok(live.is_some_and(|live| live.uid() == primary.uid()) && self.controller.plan.primaries.include(&primary))
    }

    /// Waits for the writes that are still on their way, and hands over the run's log and the key's records.
    pub async fn settle(&self) -> (RunLog, Records) {
        self.end_last_call().await;
        self.controller.note_namespace_hold(&self.key, &self.primary());
        let log =
            std::mem::replace(&mut *self.log.lock(), RunLog::new(self.name().id(&self.controller.resource), false));
        (log, std::mem::take(&mut *self.records.lock()))
    }

    /// A guest that was stopped may have left a call behind.
    async fn end_last_call(&self) {
        self.writes.close();
        self.writes.wait().await;
        self.log.lock().end_call(Answer::CutOff, |_| {});
    }

    fn client(&self) -> ScopedClient<'_> {
        self.installation().client(&self.engine)
    }

    /// The cache may have moved on since the run began, and a write from the older state would only conflict.
    fn newest_primary(&self) -> Arc<Object> {
        let cached = self.engine.locked.lock().state.primary(&self.key, Instant::now());
        if let Some(cached) = cached.filter(|cached| cached.version() > self.primary().version()) {
            self.follow_primary(&self.controller.resource, &cached);
        }
        self.primary()
    }

    /// Takes in `object`, if it is a newer state of the primary.
    fn follow_primary(&self, resource: &Resource, object: &Arc<Object>) {
        let mut primary = self.primary.lock();
        let same = resource.api_version == self.controller.resource.api_version && object.uid() == primary.uid();
        if same && self.is_primary(resource, object.name()) && object.version() >= primary.version() {
            *primary = object.clone();
        }
    }

    fn installation(&self) -> &Arc<Installation> {
        &self.controller.installation
    }

    fn primary(&self) -> Arc<Object> {
        self.primary.lock().clone()
    }

    fn is_primary(&self, resource: &Resource, name: &Name) -> bool {
        name == self.name() && resource.same_objects(&self.controller.resource)
    }

    fn owner<'a>(&'a self, primary: &'a Object) -> Owner<'a> {
        Owner {
            module: &self.installation().plan.program.descriptor.name,
            controller: &self.controller.plan.name,
            resource: &self.controller.resource,
            primary,
            blocks_deletion: self.controller.blocks_deletion,
        }
    }
}
