//! What runs did, and why they ran.
//!
//! Invariant: it holds names and the paths of fields, and never an object's body or a field's value.

mod fields;
mod reach;
mod ring;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use fields::Fields;
pub use reach::Reach;
pub use ring::History;

use crate::{Failure, Name, Object, Resource, RunResult};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Difference {
    Created,
    Updated(Fields),
    Deleted,
}

impl Difference {
    pub fn between(old: Option<&Object>, new: Option<&Object>) -> Self {
        match (old, new) {
            (Some(old), Some(new)) if old.uid() == new.uid() => Self::Updated(Fields::between(old.json(), new.json())),
            (_, Some(_)) => Self::Created,
            (_, None) => Self::Deleted,
        }
    }

    fn weight(&self) -> usize {
        if let Self::Updated(fields) = self { fields.weight() } else { 0 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub resource: Arc<Resource>,
    pub name: Name,
    pub difference: Difference,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Timer {
    #[default]
    Resync,
    Requeue,
    Backoff,
    /// A failed run named its own delay.
    Retry,
    Poll,
    /// The key churns.
    Slowed,
}

/// Why a key ran.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    Changed(Arc<Change>),
    /// A change that the key's last run made.
    Echo(Arc<Change>),
    /// The handler started, or was swapped.
    Start,
    /// A watch came back, or access to it changed.
    Refresh,
    Timer(Timer),
    /// Changes beyond those that are kept.
    More,
}

/// What a call did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Effect {
    /// The run ended while it waited for the reply.
    #[default]
    Unanswered,
    Found,
    Absent,
    Listed(usize),
    /// A write that was not sent, as it would have changed nothing.
    Skipped,
    Unchanged,
    /// A write whose effect the host cannot see.
    Sent,
    Changed(Difference),
    /// An HTTP status.
    Answered(u16),
    Exited(i32),
    Connected,
    /// An error's reason.
    Failed(Box<str>),
}

/// What the host had to do, beyond the write itself, to reach its intent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detour {
    /// It patched away what made the merge invalid.
    Repaired,
    /// It mended `managedFields` that named a dropped API version.
    MovedVersion,
    /// It deleted the object and made it again.
    Replaced,
    /// It took back what a namesake of the primary had made.
    Inherited,
}

/// One call of a run.
#[derive(Clone, Debug, Default)]
pub struct Step {
    pub function: &'static str,
    /// A list's name is its namespace alone.
    pub object: Option<(Arc<Resource>, Name)>,
    /// A list's label selector, an HTTP request's endpoint, or the kind that could not be found.
    pub detail: Box<str>,
    pub is_child: bool,
    /// The `resourceVersion` of the object that it was answered with, or 0.
    pub version: u64,
    pub effect: Effect,
    pub detour: Option<Detour>,
}

impl Step {
    pub fn is_read(&self) -> bool {
        matches!(self.function, "get" | "list" | "logs")
    }

    /// Whether it reaches something other than the API server's objects.
    pub fn calls_out(&self) -> bool {
        matches!(self.function, "http" | "exec" | "connect" | "start-tls")
    }

    pub fn wrote(&self) -> bool {
        matches!(self.effect, Effect::Changed(_) | Effect::Sent)
    }
}

/// What one run took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub time: Duration,
    pub cpu_time: Duration,
    pub memory: usize,
}

#[derive(Debug)]
pub struct Run {
    pub controller: Arc<str>,
    pub resource: Arc<Resource>,
    pub name: Name,
    pub is_finalize: bool,
    pub began: SystemTime,
    pub waited: Duration,
    pub cost: Cost,
    pub causes: Vec<Cause>,
    pub steps: Vec<Step>,
    pub steps_left_out: usize,
    pub result: RunResult,
}

impl Run {
    pub fn wrote(&self) -> bool {
        self.steps.iter().any(Step::wrote)
    }

    /// Roughly what keeping it costs, in bytes.
    fn weight(&self) -> usize {
        let name = |name: &Name| 32 + name.name().len() + name.namespace().map_or(0, str::len);
        let causes = self.causes.iter().map(|cause| match cause {
            Cause::Changed(change) | Cause::Echo(change) => {
                size_of::<Change>() + name(&change.name) + change.difference.weight()
            }
            _ => 0,
        });
        let steps = self.steps.iter().map(|step| {
            let effect = match &step.effect {
                Effect::Changed(difference) => difference.weight(),
                Effect::Failed(reason) => reason.len(),
                _ => 0,
            };
            step.object.as_ref().map_or(0, |(_, object)| name(object)) + step.detail.len() + effect
        });
        let end = self.result.failure().map_or(0, |it| size_of::<Failure>() + it.reason.len() + it.message.len());
        let lists = self.causes.capacity() * size_of::<Cause>() + self.steps.capacity() * size_of::<Step>();
        size_of::<Self>() + 128 + lists + causes.chain(steps).sum::<usize>() + end
    }
}
