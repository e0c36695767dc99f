//! Fair use of something finite, and of a rate.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::Tenant;

/// What each of so many tenants can always have of a total. One share is kept for the next to come.
pub fn fair_share(total: usize, tenants: usize) -> usize {
    total / (tenants + 1)
}

/// A host-wide total. A tenant may use half of what the others have left free, so one that is alone gets half.
///
/// A pool made by [`new`](Self::new) also grants each tenant its [`fair_share`], even if that overdraws it. Its owner
/// then takes the excess back from the [`debtor`](Self::debtor).
#[derive(Debug)]
pub struct Pool {
    capacity: usize,
    /// The last part, in which a tenant may hold only a sixteenth of what is free.
    reserve: usize,
    may_overdraw: bool,
    used: usize,
    held: HashMap<Tenant, usize>,
}

impl Pool {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, reserve: 0, may_overdraw: true, used: 0, held: HashMap::new() }
    }

    /// For what is held briefly and cannot be taken back. Ten greedy tenants in a row would halve it away to
    /// nothing, so the last quarter is handed out in smaller parts.
    pub fn with_reserve(capacity: usize) -> Self {
        Self { reserve: capacity / 4, may_overdraw: false, ..Self::new(capacity) }
    }

    pub fn used(&self) -> usize {
        self.used
    }

    pub fn is_full(&self) -> bool {
        self.used >= self.capacity
    }

    pub fn has_room(&self, tenant: &Tenant, amount: usize) -> bool {
        let held = self.held.get(tenant);
        let wanted = held.unwrap_or(&0).saturating_add(amount);
        let free = self.capacity.saturating_sub(self.used);
        let tenants = self.held.len() + usize::from(held.is_none());
        wanted <= free && (free - amount >= self.reserve || wanted <= free / 16 + 1)
            || self.may_overdraw && wanted <= fair_share(self.capacity, tenants)
    }

    pub fn is_overdrawn(&self) -> bool {
        self.used > self.capacity
    }

    /// While the pool is overdrawn: the tenant that holds most, and how much it must give back.
    pub fn debtor(&self) -> Option<(Tenant, usize)> {
        let excess = self.used.checked_sub(self.capacity).filter(|excess| *excess > 0)?;
        let (tenant, held) = self.held.iter().max_by_key(|(tenant, held)| (**held, *tenant))?;
        Some((tenant.clone(), excess.min(held - fair_share(self.capacity, self.held.len()))))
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
    fn one_tenant_gets_half_and_the_next_its_fair_share() {
        let mut pool = Pool::new(100);
        let mut fill = |tenant: &str| std::iter::from_fn(|| pool.take(&tenant.into(), 1).then_some(())).count();
        assert_eq!([fill("a"), fill("b")], [50, 33]);
        assert!(!pool.take(&"c".into(), usize::MAX));
        pool.give_back(&"a".into(), 50);
        assert_eq!(pool.used(), 33);
    }

    #[test]
    fn a_late_tenant_gets_its_fair_share_and_the_greediest_pays_for_it() {
        crate::fixtures::for_seeds(50, |rng| {
            let capacity = rng.usize(20..2000);
            let mut pool = Pool::new(capacity);
            for count in 1..15 {
                let tenant = Tenant::from(count.to_string());
                let mut taken = 0;
                while pool.take(&tenant, 1) {
                    taken += 1;
                    while let Some((debtor, amount)) = pool.debtor() {
                        assert!(debtor != tenant && amount > 0);
                        pool.give_back(&debtor, amount);
                        assert!(!pool.has_room(&debtor, 1), "it would take it back");
                    }
                }
                assert!(taken >= fair_share(capacity, count) && pool.used() <= capacity);
            }
        });
    }

    #[test]
    fn a_rate_allows_its_burst_and_then_paces() {
        let (mut rate, now) = (Rate::new(10, 5), Instant::now());
        assert_eq!((0..20).filter(|_| rate.allows(now)).count(), 5);
        assert_eq!(rate.reserve(Duration::MAX, now), Some(Duration::from_millis(100)));
        assert_eq!((0..20).filter(|_| rate.allows(now + Duration::from_secs(60))).count(), 5);
    }
}
