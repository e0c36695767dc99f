//! Lets the host's upkeep reach the API server a few requests at a time.
//!
//! Each request that finds no idle connection opens one. A thousand Handlers that start together would bury the
//! server in TLS handshakes, time out, and try again all at once.

use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::Instant;
use trimtab_core::WeakMap;

const AT_ONCE: usize = 24;
/// So that a tenant with many watches stands in the line no more often than this.
const AT_ONCE_FOR_A_TENANT: usize = 8;
/// A slower request goes on, and gives its turn away.
const LONGEST_TURN: Duration = Duration::from_secs(2);
const BEATS_IN_AN_INTERVAL: u32 = 30;

/// When a poll is due again: in the last tenth of `interval`, on a beat that all polls share. A request to which an
/// idle process wakes costs several times as much as one in a row.
pub fn next_poll(last: Instant, interval: Duration) -> Instant {
    static FIRST_BEAT: LazyLock<Instant> = LazyLock::new(Instant::now);
    let (latest, beat) = (last + interval, interval / BEATS_IN_AN_INTERVAL);
    let past_the_beat = latest.duration_since(*FIRST_BEAT).as_nanos() % beat.as_nanos().max(1);
    latest - Duration::from_nanos(past_the_beat as u64) - beat * fastrand::u32(..BEATS_IN_AN_INTERVAL / 10)
}

pub(super) struct Pace {
    all: Semaphore,
    tenants: Mutex<WeakMap<Semaphore>>,
}

impl Default for Pace {
    fn default() -> Self {
        Self { all: Semaphore::new(AT_ONCE), tenants: Mutex::default() }
    }
}

impl Pace {
    /// The host's own requests have no tenant.
    pub async fn in_turn<T>(&self, tenant: Option<&str>, request: impl Future<Output = T>) -> T {
        let (own, mut request) = (tenant.map(|tenant| self.of(tenant)), pin!(request));
        let own_turn = match &own {
            Some(own) => own.acquire().await.ok(),
            None => None,
        };
        let turns = (own_turn, self.all.acquire().await);
        let early = tokio::time::timeout(LONGEST_TURN, &mut request).await;
        drop(turns);
        match early {
            Ok(reply) => reply,
            Err(_) => request.await,
        }
    }

    fn of(&self, tenant: &str) -> Arc<Semaphore> {
        self.tenants.lock().get_or_insert_with(tenant, || Arc::new(Semaphore::new(AT_ONCE_FOR_A_TENANT)))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use futures::future::join_all;
    use futures::poll;

    use super::*;

    #[test]
    fn polls_fall_on_shared_beats_and_are_never_late() {
        let (start, interval) = (Instant::now(), Duration::from_secs(30));
        let mut beats = std::collections::BTreeSet::new();
        for last in (0..1000).map(|n| start + Duration::from_millis(n)) {
            let next = next_poll(last, interval);
            assert!((interval * 9 / 10..=interval).contains(&(next - last)));
            beats.insert(next);
        }
        assert!((3..=4).contains(&beats.len()), "{beats:?}");
    }

    #[tokio::test]
    async fn a_crowd_is_let_through_a_few_at_a_time_and_one_tenant_cannot_fill_the_line() {
        let (pace, started) = (Pace::default(), AtomicUsize::new(0));
        let hang = async || {
            started.fetch_add(1, Relaxed);
            std::future::pending::<()>().await
        };
        let mut greedy = pin!(join_all((0..30).map(|_| pace.in_turn(Some("greedy"), hang()))));
        assert!(poll!(&mut greedy).is_pending());
        assert_eq!(started.load(Relaxed), AT_ONCE_FOR_A_TENANT);
        assert!(poll!(pin!(pace.in_turn(Some("modest"), async {}))).is_ready());

        let mut own = pin!(join_all((0..30).map(|_| pace.in_turn(None, hang()))));
        assert!(poll!(&mut own).is_pending());
        assert_eq!(started.load(Relaxed), AT_ONCE);
    }
}
