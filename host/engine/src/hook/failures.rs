//! The objects for which a handler's webhooks are failing on this replica.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::sync::watch;
use trimtab_core::Error;
use trimtab_core::failing::{Failing, Summary};
use trimtab_core::json::fingerprint;

/// No request may come to show that a failure is over, so it counts for so many polls after it was last met.
pub const POLLS_SHOWN: u32 = 4;
const MAX_OBJECTS: usize = 1000;

#[derive(Clone, PartialEq, Eq)]
pub struct WebhookFailure {
    /// The last one with the commonest reason. It holds none of the guest's words.
    pub error: Error,
    pub time: SystemTime,
    pub summary: Summary,
}

pub struct WebhookFailures {
    shown_for: Duration,
    state: Mutex<State>,
    changed: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    failing: Failing<u64>,
    met: HashMap<u64, (SystemTime, Error)>,
}

impl WebhookFailures {
    pub(crate) fn new(poll_interval: Duration) -> Self {
        Self { shown_for: poll_interval * POLLS_SHOWN, state: Mutex::default(), changed: watch::Sender::new(()) }
    }

    /// Takes in how a request ended. `subject` is the webhook and the object.
    pub fn set(&self, subject: impl std::hash::Hash, failure: Option<Error>) {
        let (State { failing, met }, id) = (&mut *self.state.lock(), fingerprint(subject));
        if !met.contains_key(&id) && (failure.is_none() || met.len() >= MAX_OBJECTS) {
            return;
        }
        failing.set(&id, failure.as_ref().map(|error| (&*error.reason, "")));
        match failure {
            Some(error) => met.insert(id, (SystemTime::now(), error)),
            None => met.remove(&id),
        };
        self.changed.send_replace(());
    }

    /// A new module starts afresh.
    pub(crate) fn clear(&self) {
        if !std::mem::take(&mut *self.state.lock()).met.is_empty() {
            self.changed.send_replace(());
        }
    }

    pub fn current(&self) -> Option<WebhookFailure> {
        let State { failing, met } = &mut *self.state.lock();
        met.retain(|_, (time, _)| time.elapsed().unwrap_or_default() < self.shown_for);
        failing.forget(|id| !met.contains_key(id));
        let summary = failing.summary();
        let (time, error) = met.values().filter(|(_, error)| error.is(&summary.reason)).max_by_key(|(time, _)| time)?;
        Some(WebhookFailure { error: error.clone(), time: *time, summary })
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }
}
