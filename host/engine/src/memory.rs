//! One total of memory that guests share, with the host's buffers for them. When it is short they wait.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use trimtab_core::memory::{AccountId, Grant, Ledger};
use trimtab_core::{Error, Result, Tenant};

const RECHECK: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(600);

pub(super) struct Memory {
    ledger: Mutex<Ledger>,
    evictions: Mutex<HashMap<AccountId, CancellationToken>>,
    /// A waiter may now be able to go on.
    changed: Notify,
    /// How long a waiter waits before memory is taken back for it.
    patience: Duration,
    /// The flag that sets the total.
    flag: &'static str,
}

/// All the memory of one run, webhook request or load.
pub struct Account {
    memory: Arc<Memory>,
    id: AccountId,
    evicted: CancellationToken,
    /// The time of past waits, and the start of the one under way.
    waits: Mutex<(Duration, Option<Instant>)>,
}

/// A part of an account, which is given back when this is dropped.
pub struct Reservation {
    account: Arc<Account>,
    bytes: usize,
}

impl Memory {
    pub fn new(capacity: usize, patience: Duration, flag: &'static str) -> Arc<Self> {
        let ledger = Mutex::new(Ledger::new(capacity));
        Arc::new(Self { ledger, evictions: Mutex::default(), changed: Notify::new(), patience, flag })
    }

    pub fn used(&self) -> usize {
        self.ledger.lock().used()
    }

    /// `limit` is the most that it is expected to need.
    pub fn open(self: &Arc<Self>, tenant: &Tenant, limit: usize) -> Arc<Account> {
        let (id, evicted) = (self.ledger.lock().open(tenant, limit), CancellationToken::new());
        self.evictions.lock().insert(id, evicted.clone());
        Arc::new(Account { memory: self.clone(), id, evicted, waits: Mutex::default() })
    }

    fn exceeded(&self) -> Error {
        Error::limit(format!(
            "it needs more memory than the host can give it. Read or write less at once, or raise the host's \
             --memory-limit or {}",
            self.flag
        ))
    }
}

impl Account {
    pub fn reservation(self: &Arc<Self>) -> Reservation {
        Reservation { account: self.clone(), bytes: 0 }
    }

    async fn grow(&self, bytes: usize) -> Result<()> {
        let grant = self.memory.ledger.lock().grow(self.id, bytes);
        match grant {
            Grant::Granted => Ok(()),
            Grant::Wait => Box::pin(self.wait_for(bytes)).await,
            Grant::Refused => Err(self.memory.exceeded()),
        }
    }

    pub fn waited(&self) -> Duration {
        let (past, since) = *self.waits.lock();
        past + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Drops `work` if this account's memory is taken back for another tenant.
    pub async fn unless_evicted<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        self.evicted.run_until_cancelled(work).await.ok_or_else(|| {
            let message = format!(
                "it was ended to free memory for others, as its tenant held the most. Use less at once, or raise the \
                 host's --memory-limit or {}",
                self.memory.flag
            );
            Error::new("MemoryReclaimed", message)
        })
    }

    async fn wait_for(&self, bytes: usize) -> Result<()> {
        let (memory, _waiting, began) = (&self.memory, Waiting::begin(self), Instant::now());
        // Another may have been waiting for this one to stand still.
        memory.changed.notify_waiters();
        while began.elapsed() < LONGEST_WAIT {
            let changed = memory.changed.notified();
            let victim = {
                let mut ledger = memory.ledger.lock();
                match ledger.grow(self.id, bytes) {
                    Grant::Granted => return Ok(()),
                    Grant::Refused => break,
                    Grant::Wait if began.elapsed() < memory.patience => None,
                    Grant::Wait => ledger.evict_for(self.id, Instant::now()),
                }
            };
            if let Some(victim) = victim {
                memory.evictions.lock().get(&victim).inspect(|evicted| evicted.cancel());
            }
            let _ = tokio::time::timeout(RECHECK, changed).await;
        }
        Err(memory.exceeded())
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.memory.ledger.lock().close(self.id, Instant::now());
        self.memory.evictions.lock().remove(&self.id);
        self.memory.changed.notify_waiters();
    }
}

/// Ends a wait, also one that is cancelled.
struct Waiting<'a>(&'a Account);

impl<'a> Waiting<'a> {
    fn begin(account: &'a Account) -> Self {
        account.waits.lock().1.get_or_insert_with(Instant::now);
        Self(account)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.memory.ledger.lock().stop_waiting(self.0.id);
        // Others may have been leaving their turn to this one.
        self.0.memory.changed.notify_waiters();
        let waited = self.0.waited();
        *self.0.waits.lock() = (waited, None);
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Waits for the bytes if it must.
    pub async fn grow(&mut self, bytes: usize) -> Result<()> {
        self.account.grow(bytes).await.map(|()| self.bytes += bytes)
    }

    /// Waits for the bytes no later than `deadline`.
    pub async fn grow_by(&mut self, bytes: usize, deadline: Instant) -> Result<()> {
        let grown = tokio::time::timeout_at(deadline.into(), self.grow(bytes)).await;
        grown.unwrap_or_else(|_| Err(self.account.memory.exceeded()))
    }

    pub fn shrink_to(&mut self, bytes: usize) {
        let excess = self.bytes.saturating_sub(bytes);
        self.bytes -= excess;
        drop(Self { account: self.account.clone(), bytes: excess });
    }

    /// For a caller that cannot wait.
    pub fn grow_at_once(&mut self, bytes: usize) -> Result<()> {
        let Account { memory, id, .. } = &*self.account;
        if !memory.ledger.lock().grow_at_once(*id, bytes) {
            return Err(memory.exceeded());
        }
        self.bytes += bytes;
        Ok(())
    }

    /// Takes over what another part of the same account holds.
    fn absorb(&mut self, mut other: Self) {
        self.bytes += std::mem::take(&mut other.bytes);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            self.account.memory.ledger.lock().release(self.account.id, self.bytes);
            self.account.memory.changed.notify_waiters();
        }
    }
}

/// An instance's memory, which is given back as soon as the instance ends.
pub(super) struct InstanceMemory {
    account: Arc<Account>,
    held: Mutex<Reservation>,
}

impl InstanceMemory {
    pub fn new(account: &Arc<Account>) -> Self {
        Self { account: account.clone(), held: Mutex::new(account.reservation()) }
    }

    pub async fn grow(&self, bytes: usize) -> bool {
        let mut more = self.account.reservation();
        more.grow(bytes).await.map(|()| self.held.lock().absorb(more)).is_ok()
    }
}
