//! The time by which a run must end.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::Host;

/// While a run waits for memory, its deadline is looked at no more often than this.
const RECHECK: Duration = Duration::from_millis(50);

/// It moves back for as long as the host keeps the run waiting for memory.
#[derive(Clone)]
pub(crate) struct Deadline {
    without_waits: Instant,
    host: Arc<dyn Host>,
}

impl Deadline {
    pub fn after(timeout: Duration, host: Arc<dyn Host>) -> Self {
        Self { without_waits: Instant::now() + timeout, host }
    }

    pub fn left(&self) -> Duration {
        self.at().saturating_duration_since(Instant::now())
    }

    pub fn has_passed(&self) -> bool {
        let now = Instant::now();
        now >= self.without_waits && now >= self.at()
    }

    /// Gives `None` if `work` has not ended `grace` after the deadline.
    pub async fn within<T>(&self, grace: Duration, work: impl Future<Output = T>) -> Option<T> {
        let (mut work, mut due) = (pin!(work), self.without_waits + grace);
        loop {
            if let Ok(output) = tokio::time::timeout_at(due.into(), &mut work).await {
                return Some(output);
            }
            let now = Instant::now();
            due = Some(self.at() + grace).filter(|due| *due > now)?.max(now + RECHECK);
        }
    }

    fn at(&self) -> Instant {
        self.without_waits + self.host.waited()
    }
}
