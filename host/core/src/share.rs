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
    used: usize,
    held: HashMap<Tenant, usize>,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, used: 0, held: HashMap::new() }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn is_full(&self) -> bool {
        self.used == self.capacity
    }

    pub fn has_room(&self, tenant: &Tenant, amount: usize) -> bool {
        self.held.get(tenant).unwrap_or(&0).saturating_add(amount) <= self.capacity - self.used
    }

    /// For what is taken one at a time. Ten greedy tenants in a row would halve it away to nothing, so in the last
    /// quarter each gets only an eighth of what is free, or one.
    pub fn has_slot(&self, tenant: &Tenant) -> bool {
        let (held, free) = (self.held.get(tenant).copied().unwrap_or(0), self.capacity - self.used);
        held < free && (free > self.capacity / 4 || held <= free / 8)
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
        let mut slots = Pool::new(256);
        for tenant in (0..30).map(|n| Tenant::from(n.to_string())) {
            assert!(slots.has_slot(&tenant), "{tenant}");
            while slots.has_slot(&tenant) {
                slots.take(&tenant, 1);
            }
        }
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
