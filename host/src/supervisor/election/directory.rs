//! Which other replica holds which Handler, by the Leases as this replica has seen them.

use std::collections::BTreeSet;
use std::sync::Arc;

use trimtab_core::Name;
use trimtab_core::shard::shard_of;

use crate::cluster::lease::Board;

pub struct Directory {
    pub(super) board: Arc<Board>,
    pub(super) shards: Vec<String>,
}

impl Directory {
    pub fn other_holder_of(&self, handler: &Name) -> Option<String> {
        self.other_holder(&self.shards[shard_of(handler, self.shards.len())])
    }

    pub fn other_holders(&self) -> BTreeSet<String> {
        self.shards.iter().filter_map(|lease| self.other_holder(lease)).collect()
    }

    /// From the replica's own Lease.
    pub fn annotation(&self, replica: &str, key: &str) -> Option<String> {
        let leases = self.board.leases();
        leases
            .values()
            .filter(|seen| seen.live_holder() == Some(replica))
            .find_map(|seen| seen.annotation(key))
            .map(Into::into)
    }

    fn other_holder(&self, lease: &str) -> Option<String> {
        self.board.leases().get(lease)?.live_holder().filter(|holder| *holder != self.board.identity()).map(Into::into)
    }
}
