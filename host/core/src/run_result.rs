//! How a run ended. The scheduler, metrics, logs, traces and history all start from this.

use std::time::Duration;

use crate::Error;
use crate::text::clip;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunResult {
    Done {
        requeue: Option<Duration>,
    },
    /// `finalize` has more to do.
    Pending {
        requeue: Option<Duration>,
    },
    Failed(Box<Failure>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub reason: String,
    pub message: String,
    pub retry: Retry,
    /// Present if the guest trapped.
    pub trace: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Backoff,
    After(Duration),
    OnChange,
}

impl RunResult {
    pub fn failure(&self) -> Option<&Failure> {
        if let Self::Failed(failure) = self { Some(failure) } else { None }
    }

    /// Small enough for history to keep.
    pub fn abridged(&self) -> Self {
        let Some(Failure { reason, message, retry, .. }) = self.failure() else { return self.clone() };
        let message = clip(message.trim().lines().next().unwrap_or_default(), 1024).into();
        Failure { reason: clip(reason, 128).into(), message, retry: *retry, trace: None }.into()
    }
}

impl From<Failure> for RunResult {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

impl From<Error> for RunResult {
    fn from(error: Error) -> Self {
        Failure { message: error.to_string(), reason: error.reason, retry: Retry::Backoff, trace: None }.into()
    }
}

impl Failure {
    /// Present if a limit ended the run. The words are then the host's own.
    pub fn as_refusal(&self) -> Option<Error> {
        (self.trace.is_some() && self.reason != "Panic").then(|| Error::refusal(&self.reason, &self.message))
    }
}
