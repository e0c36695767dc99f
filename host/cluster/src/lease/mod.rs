//! Leases, compatible with client-go's.
//!
//! Invariant: a fence closes `renew_deadline` after the last renewal was *sent*, and no rival takes the
//! Lease before `duration` after it *saw* that renewal. Only local clocks are compared.

mod cache;
mod lock;
mod state;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

pub use cache::LeaseCache;
pub use lock::LeaseLock;
pub use state::ObservedLease;

pub(crate) const LOST: &str = "this replica no longer holds the lease";

/// Open while this replica may write. Each time that a Lease is taken it has a new one.
#[derive(Default)]
pub struct Fence {
    until: Mutex<Option<Instant>>,
    outer: Option<Arc<Fence>>,
}

impl Fence {
    pub fn within(outer: Option<Arc<Fence>>) -> Arc<Self> {
        Arc::new(Self { until: Mutex::default(), outer })
    }

    pub fn is_open(&self) -> bool {
        self.until.lock().is_some_and(|until| Instant::now() < until)
            && self.outer.as_ref().is_none_or(|outer| outer.is_open())
    }

    pub fn close(&self) {
        self.until.lock().take();
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}
