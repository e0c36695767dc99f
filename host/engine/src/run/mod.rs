//! One run: the host's side of a guest's calls, and what the run leaves behind.
//!
//! Invariant: every request for a guest leaves through `send`, which asks the gate about that very request.

mod apply;
mod calls;
mod finalizer;
mod journal;
mod reads;
mod remember;
mod send;
mod status;
mod telemetry;
mod trail;
mod writes;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use trimtab_core::schedule::Retry;
use trimtab_core::write::{Owner, Records};
use trimtab_core::{Error, Key, Name, Object};
use trimtab_sandbox::{Entry, Verdict};

pub(super) use calls::error_reply;
pub(super) use reads::{check_list_size, check_selector, namespace_of};
use trail::Trail;

use super::handler::{Controller, Handler, Installation};
use super::memory::Account;
use super::{Engine, Mode};
use trimtab_recording::Recording;
use trimtab_telemetry::traces::Span;

const HTTP_AT_ONCE: usize = 4;

pub(super) struct Run {
    pub engine: Arc<Engine>,
    pub controller: Arc<Controller>,
    key: Key,
    /// The newest state of the primary that the run knows. Its UID never changes.
    primary: Mutex<Arc<Object>>,
    trail: Mutex<Trail>,
    pub memory: Arc<Account>,
    /// Writes on their way, which outlive the guest.
    writes: TaskTracker,
    http_slots: Semaphore,
    pub is_long: AtomicBool,
    /// Absent if there is neither history nor a trace to tell.
    journal: Option<Mutex<journal::Journal>>,
    span: Option<Span>,
    recording: Mutex<Option<Box<Recording>>>,
}

pub(super) enum Conclusion {
    Done,
    /// `finalize` has more to do.
    Pending,
}

pub(super) struct Failure {
    pub reason: String,
    pub message: String,
    pub retry: Retry,
    /// Present if the guest trapped.
    pub trace: Option<String>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.reason, message: error.message, retry: Retry::Backoff, trace: None }
    }
}

impl Failure {
    /// A limit that ended the run, in the host's own words.
    pub fn as_refusal(&self) -> Option<Error> {
        (self.trace.is_some() && self.reason != "Panic").then(|| Error::refusal(&self.reason, &self.message))
    }
}

impl Run {
    pub fn new(
        engine: Arc<Engine>,
        controller: Arc<Controller>,
        key: Key,
        primary: Arc<Object>,
        records: Records,
    ) -> Arc<Self> {
        let function = if primary.terminating() { "finalize" } else { "reconcile" };
        let span = Span::root(|| format!("{function} {}", controller.resource.kind));
        let installation = &controller.installation;
        Arc::new(Self {
            journal: (engine.settings.history_bytes > 0 || span.is_some()).then(Mutex::default),
            span,
            recording: Mutex::default(),
            memory: engine.memory.open(&installation.handler.tenant, installation.plan.program.limits.memory),
            engine,
            controller,
            key,
            primary: Mutex::new(primary),
            trail: Mutex::new(Trail { records, ..Trail::default() }),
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

    pub async fn execute(self: &Arc<Self>) -> Result<Conclusion, Failure> {
        let in_doubt =
            self.handler().doubts.lock().about_object(&self.controller.resource, self.name(), Instant::now());
        if in_doubt
            && !(self.noting(self.reread_primary().await)? && self.controller.plan.primaries.include(&self.primary()))
        {
            return Ok(Conclusion::Done);
        }
        let finalizer = self.controller.plan.primaries.finalizer.as_deref();
        let entry = if self.primary().terminating() { Entry::Finalize } else { Entry::Reconcile };
        if let Some(finalizer) = finalizer.filter(|_| entry == Entry::Reconcile)
            && !self.noting(self.add_finalizer(finalizer).await)?
        {
            // The change that got in the way has woken the key.
            return Ok(Conclusion::Done);
        }
        if entry == Entry::Finalize && !self.noting(self.is_ours_to_finalize())? {
            return Ok(Conclusion::Pending);
        }
        match self.memory.unless_evicted(self.enter(entry)).await? {
            Ok(Verdict::Done) => {
                if let Some(finalizer) = finalizer.filter(|_| entry == Entry::Finalize) {
                    self.noting(self.remove_finalizer(finalizer).await)?;
                }
                Ok(Conclusion::Done)
            }
            Ok(Verdict::Pending) => Ok(Conclusion::Pending),
            Ok(Verdict::Failed(failure)) => {
                let retry = match failure.retry {
                    trimtab_sandbox::Retry::Backoff => Retry::Backoff,
                    trimtab_sandbox::Retry::After(delay) => Retry::After(delay),
                    trimtab_sandbox::Retry::OnChange => Retry::OnChange,
                };
                Err(Failure { reason: failure.reason, message: failure.message, retry, trace: None })
            }
            Err(fault) => Err(Failure {
                reason: fault.reason.into(),
                message: fault.message,
                retry: Retry::Backoff,
                trace: Some(fault.trace),
            }),
        }
    }

    /// Waits for the writes that are still on their way, and hands over what the run did.
    pub async fn settle(&self) -> Trail {
        self.writes.close();
        self.writes.wait().await;
        std::mem::take(&mut *self.trail.lock())
    }

    fn installation(&self) -> &Arc<Installation> {
        &self.controller.installation
    }

    fn primary(&self) -> Arc<Object> {
        self.primary.lock().clone()
    }

    fn is_primary(&self, resource: &trimtab_core::Resource, name: &Name) -> bool {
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

    fn is_dry_run(&self) -> bool {
        matches!(self.engine.settings.mode, Mode::DryRun(_))
    }
}
