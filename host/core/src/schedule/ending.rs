//! How a run ended, as the state takes it.

use std::collections::HashSet;
use std::time::Duration;

use super::Effects;
use crate::cache::Subscription;
use crate::{OutageId, Retry, RunResult};

/// What the queue is to do with a key after its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        requeue: Option<Duration>,
    },
    Failed(Retry),
    /// It could not run, and something else will wake it.
    Parked,
    /// It has no primary.
    Gone,
}

impl From<&RunResult> for Outcome {
    fn from(result: &RunResult) -> Self {
        match result {
            RunResult::Done { requeue } | RunResult::Pending { requeue } => Self::Done { requeue: *requeue },
            RunResult::Failed(failure) => Self::Failed(failure.retry),
        }
    }
}

/// All that the state needs to know of a finished run.
#[derive(Debug)]
pub struct Ending {
    pub outcome: Outcome,
    /// Run again within this time whatever the outcome, since a read could not be watched.
    pub poll: Option<Duration>,
    /// The outside cause that it may have failed for.
    pub outage: Option<OutageId>,
    pub effects: Effects,
    /// Those that its reads made.
    pub subscriptions: HashSet<Subscription>,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, poll: None, outage: None, effects: Effects::default(), subscriptions: HashSet::new() }
    }
}
