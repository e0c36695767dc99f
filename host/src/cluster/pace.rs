//! Lets the host's upkeep reach the API server a few requests at a time.
//!
//! Each request that finds no idle connection opens one. A thousand Handlers that start together would bury the
//! server in TLS handshakes, time out, and try again all at once.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const AT_ONCE: usize = 24;
/// So that a tenant with many watches stands in the line no more often than this.
const AT_ONCE_FOR_A_TENANT: usize = 8;
/// A slower request goes on, and gives its turn away.
const LONGEST_TURN: Duration = Duration::from_secs(2);

pub(super) struct Pace {
    all: Semaphore,
    tenants: Mutex<HashMap<String, Weak<Semaphore>>>,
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
        let mut tenants = self.tenants.lock();
        tenants.get(tenant).and_then(Weak::upgrade).unwrap_or_else(|| {
            if tenants.len() == tenants.capacity() {
                tenants.retain(|_, turns| turns.strong_count() > 0);
            }
            let turns = Arc::new(Semaphore::new(AT_ONCE_FOR_A_TENANT));
            tenants.insert(tenant.into(), Arc::downgrade(&turns));
            turns
        })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use futures::future::join_all;
    use futures::poll;

    use super::*;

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
