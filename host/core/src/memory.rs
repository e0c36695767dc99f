//! Decides which run may have more memory, which must wait, and which must give its memory back.
//!
//! Invariant: a run grows only while all that it may still need is free. So the run that grew last can always
//! finish, and runs that wait for each other's memory do not wait for ever.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::Tenant;

/// How long a tenant's largest run is remembered. Else two with large runs could end each other's for ever.
const PEAK_REMEMBERED: Duration = Duration::from_secs(600);

/// Later accounts have larger ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AccountId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grant {
    Granted,
    Wait,
    /// It is more than there is.
    Refused,
}

#[derive(Debug)]
struct Account {
    tenant: Tenant,
    held: usize,
    peak: usize,
    /// The most that it is expected to hold.
    claim: usize,
    /// The bytes that it is waiting for.
    waits_for: Option<usize>,
    evicted: bool,
}

impl Account {
    /// What must be free for it to grow by `bytes`.
    fn need(&self, bytes: usize) -> usize {
        self.claim.saturating_sub(self.held).max(bytes)
    }
}

#[derive(Debug)]
pub struct Ledger {
    capacity: usize,
    free: usize,
    accounts: BTreeMap<AccountId, Account>,
    by_tenant: HashMap<Tenant, usize>,
    /// Each tenant's largest run of late, and until when that counts.
    peaks: HashMap<Tenant, (usize, Instant)>,
    waiters: BTreeSet<AccountId>,
    last_id: u64,
}

impl Ledger {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            free: capacity,
            accounts: BTreeMap::new(),
            by_tenant: HashMap::new(),
            peaks: HashMap::new(),
            waiters: BTreeSet::new(),
            last_id: 0,
        }
    }

    pub fn used(&self) -> usize {
        self.capacity - self.free
    }

    /// For one run, which may use up to `limit`.
    pub fn open(&mut self, tenant: &Tenant, limit: usize) -> AccountId {
        self.last_id += 1;
        // With a larger claim it could start only on an empty host.
        let claim = limit.min(self.capacity / 2);
        let account = Account { tenant: tenant.clone(), held: 0, peak: 0, claim, waits_for: None, evicted: false };
        self.accounts.insert(AccountId(self.last_id), account);
        AccountId(self.last_id)
    }

    pub fn close(&mut self, id: AccountId, now: Instant) {
        self.release(id, usize::MAX);
        self.waiters.remove(&id);
        let Some(account) = self.accounts.remove(&id) else { return };
        if self.peaks.len() == self.peaks.capacity() {
            self.peaks.retain(|_, (_, until)| now < *until);
        }
        if account.peak >= self.peak_of(&account.tenant, now) {
            self.peaks.insert(account.tenant, (account.peak, now + PEAK_REMEMBERED));
        }
    }

    /// After `Wait` the account counts as waiting, until it is granted or [`stop_waiting`](Self::stop_waiting).
    pub fn grow(&mut self, id: AccountId, bytes: usize) -> Grant {
        let Some(account) = self.accounts.get(&id).filter(|it| it.held.saturating_add(bytes) <= self.capacity) else {
            return Grant::Refused;
        };
        let has_turn = self.is_within_share(id, account, bytes) && !self.yields_to_a_waiter(account);
        if account.need(bytes) <= self.free && (has_turn || self.are_all_waiting(id)) {
            self.stop_waiting(id);
            self.take(id, bytes);
            return Grant::Granted;
        }
        self.accounts.entry(id).and_modify(|account| account.waits_for = Some(bytes));
        self.waiters.insert(id);
        Grant::Wait
    }

    /// For a buffer that cannot wait, and is held only for a moment.
    pub fn grow_at_once(&mut self, id: AccountId, bytes: usize) -> bool {
        let granted = self.accounts.get(&id).is_some_and(|account| {
            let is_claimed = account.held.saturating_add(bytes) <= account.claim;
            bytes <= self.free && (is_claimed || self.is_within_share(id, account, bytes))
        });
        if granted {
            self.take(id, bytes);
        }
        granted
    }

    pub fn stop_waiting(&mut self, id: AccountId) {
        self.accounts.entry(id).and_modify(|account| account.waits_for = None);
        self.waiters.remove(&id);
    }

    pub fn release(&mut self, id: AccountId, bytes: usize) {
        let Some(account) = self.accounts.get_mut(&id) else { return };
        let bytes = bytes.min(account.held);
        account.held -= bytes;
        self.free += bytes;
        if let Some(held) = self.by_tenant.get_mut(&account.tenant) {
            *held -= bytes;
            if *held == 0 {
                self.by_tenant.remove(&account.tenant);
            }
        }
    }

    /// The run that must end for `waiter` to go on, if one must. One is ended at a time.
    pub fn evict_for(&mut self, waiter: AccountId, now: Instant) -> Option<AccountId> {
        if self.holders().any(|(_, account)| account.evicted) {
            return None;
        }
        let victim = self.greediest_beside(waiter, now).or_else(|| self.newest_in_deadlock())?;
        self.accounts.get_mut(&victim)?.evicted = true;
        Some(victim)
    }

    /// The largest run of the tenant that holds most, if that is over twice what the waiter's tenant is likely to hold.
    fn greediest_beside(&self, waiter: AccountId, now: Instant) -> Option<AccountId> {
        let account = self.accounts.get(&waiter)?;
        let wanted = self.held_by(&account.tenant) + account.waits_for?.max(self.peak_of(&account.tenant, now));
        let (greediest, held) = self.by_tenant.iter().max_by_key(|(tenant, held)| (**held, *tenant))?;
        let runs = self.holders().filter(|(_, account)| account.tenant == *greediest && *held > 2 * wanted);
        runs.max_by_key(|(id, account)| (account.held, *id)).map(|(id, _)| id)
    }

    /// Buffers, and runs that grow past their claims, can leave every holder waiting.
    fn newest_in_deadlock(&self) -> Option<AccountId> {
        let is_stuck = |account: &Account| account.waits_for.is_some_and(|bytes| account.need(bytes) > self.free);
        let newest = self.holders().map(|(id, _)| id).last();
        newest.filter(|_| self.holders().all(|(_, account)| is_stuck(account)))
    }

    /// A tenant may use half of what the others have left free. Its oldest run goes on even past that.
    fn is_within_share(&self, id: AccountId, account: &Account, bytes: usize) -> bool {
        self.held_by(&account.tenant) + bytes <= self.free
            || self.holders().find(|(_, other)| other.tenant == account.tenant).is_none_or(|(oldest, _)| oldest == id)
    }

    /// What comes free goes first to the tenant that holds least.
    fn yields_to_a_waiter(&self, account: &Account) -> bool {
        let mut waiters = self.waiters.iter().filter_map(|id| Some((*id, self.accounts.get(id)?)));
        waiters
            .any(|(id, other)| self.held_by(&other.tenant) < self.held_by(&account.tenant) && !self.is_stuck(id, other))
    }

    fn is_stuck(&self, id: AccountId, account: &Account) -> bool {
        account
            .waits_for
            .is_some_and(|bytes| account.need(bytes) > self.free || !self.is_within_share(id, account, bytes))
    }

    /// Whether this one holds memory, and no other that does can go on.
    fn are_all_waiting(&self, but: AccountId) -> bool {
        self.holders().any(|(id, _)| id == but) && self.holders().all(|(id, it)| id == but || self.is_stuck(id, it))
    }

    /// Oldest first.
    fn holders(&self) -> impl Iterator<Item = (AccountId, &Account)> {
        self.accounts.iter().filter(|(_, account)| account.held > 0).map(|(id, account)| (*id, account))
    }

    fn held_by(&self, tenant: &Tenant) -> usize {
        self.by_tenant.get(tenant).copied().unwrap_or(0)
    }

    fn peak_of(&self, tenant: &Tenant, now: Instant) -> usize {
        self.peaks.get(tenant).filter(|(_, until)| now < *until).map_or(0, |(peak, _)| *peak)
    }

    fn take(&mut self, id: AccountId, bytes: usize) {
        let Some(account) = self.accounts.get_mut(&id).filter(|_| bytes > 0) else { return };
        account.held += bytes;
        account.peak = account.peak.max(account.held);
        self.free -= bytes;
        *self.by_tenant.entry(account.tenant.clone()).or_default() += bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::for_seeds;

    #[test]
    fn runs_that_need_more_than_there_is_all_finish_in_turn() {
        for_seeds(200, |rng| {
            let mut ledger = Ledger::new(1000);
            let mut runs: Vec<(AccountId, usize)> = (0..rng.usize(1..40))
                .map(|_| {
                    let limit = rng.usize(1..=500);
                    (ledger.open(&rng.u8(..4).to_string().into(), limit), rng.usize(..=limit))
                })
                .collect();
            let mut idle_rounds = 0;
            while !runs.is_empty() {
                rng.shuffle(&mut runs);
                idle_rounds += 1;
                runs.retain_mut(|(id, left)| {
                    let bytes = (*left).min(30);
                    if bytes == 0 {
                        ledger.close(*id, Instant::now());
                    } else if ledger.grow(*id, bytes) == Grant::Granted {
                        *left -= bytes;
                    } else {
                        return true;
                    }
                    idle_rounds = 0;
                    bytes > 0
                });
                assert!(idle_rounds < 3, "all are waiting: {ledger:?}");
            }
            assert_eq!((ledger.used(), ledger.by_tenant.len()), (0, 0));
        });
    }

    #[test]
    fn a_late_tenant_takes_memory_back_from_the_greediest_which_cannot_answer_in_kind() {
        let (mut ledger, now) = (Ledger::new(1000), Instant::now());
        let hogs = [("a", 450), ("b", 300), ("c", 200)].map(|(tenant, bytes)| {
            let id = ledger.open(&tenant.into(), bytes);
            assert_eq!(ledger.grow(id, bytes), Grant::Granted);
            id
        });
        let late = ledger.open(&"late".into(), 100);
        assert_eq!(ledger.grow(late, 5), Grant::Wait);
        assert_eq!([ledger.evict_for(late, now), ledger.evict_for(late, now)], [Some(hogs[0]), None]);
        ledger.close(hogs[0], now);
        assert_eq!(ledger.grow(late, 5), Grant::Granted);

        let again = ledger.open(&"a".into(), 500);
        assert_eq!((ledger.grow(again, 5), ledger.evict_for(again, now)), (Grant::Wait, None));
    }

    #[test]
    fn what_comes_free_goes_to_the_tenant_that_holds_least() {
        let mut ledger = Ledger::new(1000);
        let [first, second, third, late] = ["a", "a", "a", "late"].map(|tenant| ledger.open(&tenant.into(), 500));
        assert_eq!([ledger.grow(first, 490), ledger.grow(second, 10)], [Grant::Granted; 2]);
        assert_eq!(
            [ledger.grow(first, 10), ledger.grow(third, 10), ledger.grow(late, 10)],
            [Grant::Granted, Grant::Wait, Grant::Wait]
        );
        ledger.close(first, Instant::now());
        assert_eq!([ledger.grow(third, 10), ledger.grow(late, 10)], [Grant::Wait, Grant::Granted]);
    }

    #[test]
    fn runs_that_grow_past_their_claims_into_a_deadlock_lose_the_newest() {
        let mut ledger = Ledger::new(1000);
        let [first, second] = ["a", "b"].map(|tenant| ledger.open(&tenant.into(), 900));
        assert_eq!([first, second].map(|id| ledger.grow(id, 500)), [Grant::Granted; 2]);
        assert_eq!([first, second].map(|id| ledger.grow(id, 100)), [Grant::Wait; 2]);
        assert_eq!(ledger.evict_for(first, Instant::now()), Some(second));
        assert_eq!(ledger.grow(first, 501), Grant::Refused);
    }
}
