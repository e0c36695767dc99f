//! Charges what the host holds on a guest's behalf to the same total as the guest's own memory.

use std::sync::Arc;

use trimtab_core::{Error, Result, Tenant, json};

use super::Run;
use crate::engine::Engine;
use crate::engine::handler::Handler;

/// The API server takes 3 MiB, and should be the one to say so; this only spares the host from parsing far more.
const MAX_BODY_BYTES: usize = 4 << 20;

/// Given back when it is dropped.
pub(super) struct Reservation {
    engine: Arc<Engine>,
    tenant: Tenant,
    bytes: usize,
}

impl Reservation {
    pub fn new(engine: &Arc<Engine>, handler: &Handler) -> Self {
        Self { engine: engine.clone(), tenant: handler.tenant.clone(), bytes: 0 }
    }

    pub fn grow(&mut self, bytes: usize) -> Result<()> {
        if !self.engine.memory.lock().take(&self.tenant, bytes) {
            return Err(Error::limit(
                "the call needs more than its tenant's share of the host's memory (--max-total-memory). Read or write \
                 less at once, or raise that flag",
            ));
        }
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.engine.memory.lock().give_back(&self.tenant, self.bytes);
    }
}

impl Run {
    /// Room to parse `body`.
    pub(super) fn reserve_tree(&self, body: &str) -> Result<Reservation> {
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::limit(format!(
                "the body of a write may hold {} MiB. Split the object",
                MAX_BODY_BYTES >> 20
            )));
        }
        let mut reservation = Reservation::new(&self.engine, self.handler());
        reservation.grow(json::tree_size(body.as_bytes())).map(|()| reservation)
    }
}
