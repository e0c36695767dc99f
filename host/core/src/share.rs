//! Fair use of something finite, and of a rate.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::Tenant;

/// A host-wide total, of which a tenant may hold no more than stays free.
///
/// One tenant can so take half, and each greedy one that follows takes half of the rest.
#[derive(Debug)]
pub struct Pool {
    capacity: usize,
    /// The last part, in which a tenant may hold only a sixteenth of what is free.
    reserve: usize,
    used: usize,
    held: HashMap<Tenant, usize>,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, reserve: 0, used: 0, held: HashMap::new() }
    }

    /// For what is held briefly, and needed for any work at all. Ten greedy tenants in a row would halve it away to
    /// nothing, so the last quarter is handed out in smaller parts.
    pub fn with_reserve(capacity: usize) -> Self {
        Self { reserve: capacity / 4, ..Self::new(capacity) }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn is_full(&self) -> bool {
        self.used == self.capacity
    }

    pub fn has_room(&self, tenant: &Tenant, amount: usize) -> bool {
        let wanted = self.held.get(tenant).unwrap_or(&0).saturating_add(amount);
        let free = self.capacity - self.used;
        wanted <= free && (free - amount >= self.reserve || wanted <= free / 16 + 1)
    }

    pub fn take(&mut self, tenant: &Tenant, amount: usize) -> bool {
        let granted = self.has_room(tenant, amount);
        if granted {
            self.used += amount;
            *self.held.entry(tenant.clone()).or_default() += amount;
        }
        granted
    }

    /// Changes what one holder has from one amount to another. Less is always granted.
    pub fn resize(&mut self, tenant: &Tenant, from: usize, to: usize) -> bool {
        self.give_back(tenant, from.saturating_sub(to));
        to <= from || self.take(tenant, to - from)
    }

    pub fn give_back(&mut self, tenant: &Tenant, amount: usize) {
        let Some(held) = self.held.get_mut(tenant) else { return };
        let amount = amount.min(*held);
        (*held, self.used) = (*held - amount, self.used - amount);
        if *held == 0 {
            self.held.remove(tenant);
        }
    }
}

/// A token bucket.
#[derive(Debug)]
pub struct Rate {
    interval: Duration,
    burst: Duration,
    /// When the bucket will be full again.
    full_at: Option<Instant>,
}

impl Rate {
    pub fn new(per_second: u32, burst: u32) -> Self {
        let interval = Duration::from_secs(1) / per_second.max(1);
        Self { interval, burst: interval * burst.max(1), full_at: None }
    }

    /// Takes a token and says how long to wait for it, unless that is longer than `patience`.
    pub fn reserve(&mut self, patience: Duration, now: Instant) -> Option<Duration> {
        let full_at = self.full_at.map_or(now, |full_at| full_at.max(now)) + self.interval;
        let wait = (full_at - now).saturating_sub(self.burst);
        (wait <= patience).then(|| {
            self.full_at = Some(full_at);
            wait
        })
    }

    pub fn allows(&mut self, now: Instant) -> bool {
        self.reserve(Duration::ZERO, now).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn greedy_tenants_that_come_one_after_another_leave_a_slot_for_the_next() {
        let mut slots = Pool::with_reserve(256);
        for tenant in (0..30).map(|n| Tenant::from(n.to_string())) {
            assert!(slots.take(&tenant, 1), "{tenant}");
            while slots.take(&tenant, 1) {}
        }
    }

    #[test]
    fn ten_tenants_that_take_all_the_memory_they_can_leave_enough_for_a_run() {
        let mut memory = Pool::with_reserve(4 << 30);
        for tenant in (0..10).map(|n| Tenant::from(n.to_string())) {
            for bytes in (16..=32).rev().map(|shift| 1 << shift) {
                while memory.take(&tenant, bytes) {}
            }
        }
        assert!(memory.take(&"modest".into(), 32 << 20));
    }

    #[test]
    fn one_tenant_gets_half_and_the_next_half_of_the_rest() {
        let mut pool = Pool::new(100);
        let mut fill = |tenant: &str| std::iter::from_fn(|| pool.take(&tenant.into(), 1).then_some(())).count();
        assert_eq!([fill("a"), fill("b")], [50, 25]);
        assert!(!pool.take(&"c".into(), usize::MAX));
        pool.give_back(&"a".into(), 50);
        assert_eq!(pool.used(), 25);
    }

    #[test]
    fn a_rate_allows_its_burst_and_then_paces() {
        let (mut rate, now) = (Rate::new(10, 5), Instant::now());
        assert_eq!((0..20).filter(|_| rate.allows(now)).count(), 5);
        assert_eq!(rate.reserve(Duration::MAX, now), Some(Duration::from_millis(100)));
        assert_eq!((0..20).filter(|_| rate.allows(now + Duration::from_secs(60))).count(), 5);
    }
}
