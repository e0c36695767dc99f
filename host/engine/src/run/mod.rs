//! One run: the host's side of a guest's calls, and what the run leaves behind.
//!
//! `calls` routes each call to `reads` or `writes`. `core` decides each write, and `send` performs its steps.

mod calls;
mod dry_run;
mod finalizer;
mod log;
mod reads;
mod remember;
mod send;
mod telemetry;
mod writes;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use trimtab_core::history::Cost;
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
    pub memory: Arc<Account>,
    /// Writes on their way, which outlive the guest.
    writes: TaskTracker,
    http_slots: Semaphore,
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
            memory: engine.memory.open(&installation.handler.tenant, installation.plan.program.limits.memory),
            engine,
            controller,
            key,
            primary: Mutex::new(primary),
            records: Mutex::new(records),
            writes: TaskTracker::new(),
            http_slots: Semaphore::new(HTTP_AT_ONCE),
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
        self.try_execute().await.unwrap_or_else(RunResult::from)
    }

    async fn try_execute(self: &Arc<Self>) -> Result<RunResult> {
        // In both cases the change that got in the way has woken the key.
        const NOTHING_TO_DO: RunResult = RunResult::Done { requeue: None };
        if !self.noting(self.confirm_primary().await)? {
            return Ok(NOTHING_TO_DO);
        }
        let finalizer = self.controller.plan.primaries.finalizer.as_deref();
        let entry =
            if self.controller.is_doomed(&self.primary()) { EntryPoint::Finalize } else { EntryPoint::Reconcile };
        if let Some(finalizer) = finalizer.filter(|_| entry == EntryPoint::Reconcile)
            && !self.noting(self.add_finalizer(finalizer).await)?
        {
            return Ok(NOTHING_TO_DO);
        }
        if entry == EntryPoint::Finalize && !self.primary().finalizers().iter().any(|held| Some(&**held) == finalizer) {
            return Ok(NOTHING_TO_DO);
        }
        if entry == EntryPoint::Finalize && !self.noting(self.is_ours_to_finalize())? {
            return Ok(RunResult::Pending { requeue: None });
        }
        let ended = self.memory.unless_evicted(self.enter(entry)).await?;
        let requeue = self.log.lock().requeue();
        Ok(match ended {
            Ok(Verdict::Done) => {
                if let Some(finalizer) = finalizer.filter(|_| entry == EntryPoint::Finalize) {
                    self.noting(self.remove_finalizer(finalizer).await)?;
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
        self.writes.close();
        self.writes.wait().await;
        self.controller.note_namespace_hold(&self.key, &self.primary());
        let mut log =
            std::mem::replace(&mut *self.log.lock(), RunLog::new(self.name().id(&self.controller.resource), false));
        log.end_call(Answer::CutOff, |_| {});
        (log, std::mem::take(&mut *self.records.lock()))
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
