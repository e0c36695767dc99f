//! Replaces Pods of another version, one at a time: the replicas, and after a switch-over the old primary.

use k8s_openapi::api::core::v1::Pod;
use trimtab_sdk::prelude::*;

use crate::cluster::Cluster;
use crate::instances::{self, REVISION};
use crate::{failover, orders};

/// A Pod that was evicted never runs again, so it is replaced too.
pub fn outdated(cluster: &Cluster) -> Vec<String> {
    let image = cluster.resource.image();
    let servers = cluster.servers.iter().filter(|(_, server)| {
        server.pod.annotations().get(REVISION) != Some(&image) || server.pod.data["status"]["phase"] == "Failed"
    });
    servers.map(|(name, _)| name.clone()).collect()
}

pub fn take_a_step(cluster: &mut Cluster) -> Result<()> {
    let (outdated, primary) = (outdated(cluster), cluster.topology.primary.clone());
    let is_restoring = |name: &str| {
        let revision = cluster.servers[name].pod.annotations().get(REVISION);
        !cluster.topology.initialized && revision == Some(&format!("{} restoring", cluster.resource.image()))
    };
    // One that is down serves nobody, and its version may be why.
    if let Some(down) = outdated.iter().find(|name| !cluster.servers[*name].is_ready() && !is_restoring(name)) {
        return cluster.cx.delete::<Pod>(down);
    }
    if outdated.is_empty() || !cluster.is_whole() {
        return Ok(());
    }
    match outdated.iter().find(|name| **name != primary) {
        Some(replica) => cluster.cx.delete::<Pod>(replica),
        None if cluster.replicas().is_empty() => cluster.cx.delete::<Pod>(&primary),
        None => {
            failover::replace_primary(cluster)?;
            instances::route(cluster)?;
            orders::bring_up_to_date(cluster);
            Ok(())
        }
    }
}
