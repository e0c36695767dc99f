//! Lets modules compile side by side, as far as memory allows.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use trimtab_core::{Tenant, WeakMap};

const AT_ONCE: usize = 6;
/// So that tenants take turns.
const AT_ONCE_FOR_A_TENANT: usize = 2;

pub struct Slots {
    /// Bytes.
    free: Mutex<usize>,
    freed: Notify,
    turns: Arc<Semaphore>,
    tenant_turns: Mutex<WeakMap<Semaphore>>,
}

pub struct Slot<'a> {
    slots: &'a Slots,
    memory: usize,
}

impl Slots {
    pub fn new(memory: usize) -> Self {
        let turns = Arc::new(Semaphore::new(AT_ONCE));
        Self { free: Mutex::new(memory), freed: Notify::new(), turns, tenant_turns: Mutex::default() }
    }

    /// Turns are given in order of arrival.
    pub async fn turn(&self, tenant: &Tenant) -> [Option<OwnedSemaphorePermit>; 2] {
        let own =
            self.tenant_turns.lock().get_or_insert_with(tenant, || Arc::new(Semaphore::new(AT_ONCE_FOR_A_TENANT)));
        [own.acquire_owned().await.ok(), self.turns.clone().acquire_owned().await.ok()]
    }

    /// Waits until so much is free. A module that fits passes a larger one that waits.
    pub async fn take(&self, memory: usize) -> Slot<'_> {
        loop {
            let freed = self.freed.notified();
            if self.try_take(memory) {
                return Slot { slots: self, memory };
            }
            freed.await;
        }
    }

    fn try_take(&self, memory: usize) -> bool {
        let mut free = self.free.lock();
        free.checked_sub(memory).map(|left| *free = left).is_some()
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        *self.slots.free.lock() += self.memory;
        self.slots.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures::poll;

    use super::*;

    #[tokio::test]
    async fn a_small_module_passes_a_large_one_that_waits_for_memory() {
        let slots = Slots::new(125);
        let first = slots.take(100).await;
        let mut second = pin!(slots.take(100));
        assert!(poll!(&mut second).is_pending());
        assert!(poll!(pin!(slots.take(20))).is_ready());
        drop(first);
        assert!(poll!(&mut second).is_ready());
    }
}
