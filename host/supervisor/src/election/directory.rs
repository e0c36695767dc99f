//! Which other replica holds which Handler, by the Leases as this replica has seen them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use trimtab_core::Name;
use trimtab_core::shard::shard_of;

use trimtab_cluster::lease::LeaseCache;

#[derive(Clone)]
pub struct Directory {
    pub(super) cache: Arc<LeaseCache>,
    pub(super) shards: Vec<String>,
    pub(super) replica_prefix: String,
}

impl Directory {
    pub fn other_holder_of(&self, handler: &Name) -> Option<String> {
        self.other_holder(&self.shards[shard_of(handler, self.shards.len())])
    }

    pub fn other_holders(&self) -> BTreeSet<String> {
        self.shards.iter().filter_map(|lease| self.other_holder(lease)).collect()
    }

    /// Those that are alive, whether or not they hold a shard.
    pub fn other_replicas(&self) -> Vec<String> {
        let leases = self.cache.leases();
        let replicas = leases.iter().filter(|(name, seen)| name.starts_with(&self.replica_prefix) && !seen.deleted);
        replicas
            .filter_map(|(_, seen)| seen.live_holder())
            .filter(|it| *it != self.cache.identity())
            .map(Into::into)
            .collect()
    }

    /// Lists the Leases afresh. Returns whether it could.
    pub async fn refresh(&self) -> bool {
        tokio::time::timeout(Duration::from_secs(3), self.cache.refresh()).await.is_ok_and(|listed| listed.is_ok())
    }

    /// From the replica's own Lease.
    pub fn annotation(&self, replica: &str, key: &str) -> Option<String> {
        let leases = self.cache.leases();
        leases
            .values()
            .filter(|seen| seen.live_holder() == Some(replica))
            .find_map(|seen| seen.annotation(key))
            .map(Into::into)
    }

    fn other_holder(&self, lease: &str) -> Option<String> {
        self.cache.leases().get(lease)?.live_holder().filter(|holder| *holder != self.cache.identity()).map(Into::into)
    }
}
