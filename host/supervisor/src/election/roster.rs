//! The replicas of one election, each known by a Lease of its own, and the shards that each should hold.

use std::sync::Arc;

use serde_json::Value;
use trimtab_core::shard::balance;

use trimtab_cluster::lease::{LeaseCache, ObservedLease};

const SHARDS: &str = "trimtab.dev/shards";

pub struct Roster {
    pub(super) cache: Arc<LeaseCache>,
    /// The shards' Leases.
    pub(super) shards: Vec<String>,
    pub(super) replica_prefix: String,
}

impl Roster {
    pub(super) fn new(cache: Arc<LeaseCache>, id: &str, shards: usize) -> Self {
        let shards =
            if shards == 1 { vec![id.into()] } else { (0..shards).map(|shard| format!("{id}-{shard}")).collect() };
        Self { cache, shards, replica_prefix: format!("{id}-replica-") }
    }

    pub(super) fn own_lease(&self) -> String {
        format!("{}{}", self.replica_prefix, self.cache.identity().rsplit('_').next().unwrap_or_default())
    }

    pub(super) fn annotations(&self, mut others: Value) -> Value {
        others[SHARDS] = self.shards.len().to_string().into();
        others
    }

    pub(super) fn holder(&self, shard: usize) -> Option<String> {
        self.cache.leases().get(&self.shards[shard])?.live_holder().map(Into::into)
    }

    /// Whether the balance gives the shard to this replica.
    pub(super) fn is_ours(&self, shard: usize) -> bool {
        let us = self.cache.identity();
        // One shard goes to whoever is quickest, and so never waits for a replica that has just died.
        if self.shards.len() == 1 {
            return self.holder(0).is_none_or(|holder| holder == us);
        }
        // While one disagrees, those that have joined since are waiting, and would not take their share.
        let all_are_admitted = self.dissenter().is_none();
        let leases = self.cache.leases();
        let holders: Vec<Option<&str>> = self.shards.iter().map(|name| leases.get(name)?.live_holder()).collect();
        let replicas = leases.iter().filter(|(name, seen)| self.is_replica(name) && !seen.deleted && self.agrees(seen));
        let others = replicas
            .filter_map(|(_, seen)| seen.live_holder())
            .filter(|replica| *replica != us && (all_are_admitted || holders.contains(&Some(replica))));
        balance(&holders, &others.chain([us]).collect::<Vec<_>>())[shard] == Some(us)
    }

    /// A live replica that has another number of shards, and that number.
    pub(super) fn dissenter(&self) -> Option<(String, String)> {
        let leases = self.cache.leases();
        let mut replicas = leases.iter().filter(|(name, seen)| self.is_replica(name) && !self.agrees(seen));
        replicas.find_map(|(_, seen)| Some((seen.live_holder()?.into(), seen.annotation(SHARDS)?.into())))
    }

    /// The Leases of replicas that have left or died.
    pub(super) fn departed(&self) -> Vec<String> {
        let leases = self.cache.leases();
        let gone = leases.iter().filter(|(name, seen)| self.is_replica(name) && seen.live_holder().is_none());
        gone.map(|(name, _)| name.clone()).collect()
    }

    fn is_replica(&self, lease: &str) -> bool {
        lease.starts_with(&self.replica_prefix)
    }

    fn agrees(&self, replica: &ObservedLease) -> bool {
        replica.annotation(SHARDS).and_then(|shards| shards.parse().ok()) == Some(self.shards.len())
    }
}
