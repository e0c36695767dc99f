//! Replaces the primary. The same steps serve a failure and an upgrade.
//!
//! A commit waits for a voter. So once every voter is cut off, the old primary can acknowledge nothing, even if it
//! runs on out of reach, and the voter that is furthest ahead has all that it ever acknowledged.

use std::time::Duration;

use trimtab_sdk::prelude::*;

use crate::cluster::Cluster;
use crate::server::{State, TIMEOUT};
use crate::topology::Topology;
use crate::{instances, orders};

/// Stopping the old primary spares its clients a wait. Safety does not rest on it.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

pub fn run_if_due(cluster: &mut Cluster) -> Result<()> {
    let topology = &cluster.topology;
    if !topology.protected || !topology.voters.iter().all(|name| cluster.state(name).is_some()) {
        // A silent voter may have the only other copy of a commit, so the primary that there is must do.
        return cluster.record(Topology { electing: false, ..topology.clone() });
    }
    if topology.electing || has_failed(cluster) { replace_primary(cluster) } else { Ok(()) }
}

/// That the operator cannot reach it is not enough, while Kubernetes and a replica can.
fn has_failed(cluster: &Cluster) -> bool {
    let Topology { primary, voters, .. } = &cluster.topology;
    let is_followed = voters.iter().filter_map(|name| cluster.state(name)).any(|voter| voter.is_streaming);
    cluster.servers.get(primary).is_none_or(|server| !server.is_ready() || server.state.is_err() && !is_followed)
}

pub fn replace_primary(cluster: &mut Cluster) -> Result<()> {
    cluster.record(Topology { electing: true, ..cluster.topology.clone() })?;
    instances::route(cluster)?;
    let old = cluster.topology.primary.clone();
    if let Err(error) = orders::give(cluster, &old, STOP_TIMEOUT) {
        cluster.cx.log(Level::Info, "the old primary was not told to stop", &[("why", error.message())]);
    }
    let positions = fence_voters(cluster).map_err(|error| error.retry_after(Duration::from_secs(1)))?;
    let (_, new) = positions.into_iter().max().ok_or("there is no voter")?;
    let resource = cluster.resource;
    cluster.record(cluster.topology.led_by(new.clone(), &resource.name_any(), resource.spec.instances))?;
    cluster.cx.event(EventType::Warning, "PrimaryReplaced", &format!("{new} takes over from {old}"));
    cluster.cx.count("postgres_primaries_replaced", &[], 1.0);
    Ok(())
}

/// Returns where each voter's WAL ends.
fn fence_voters(cluster: &mut Cluster) -> Result<Vec<(u64, String)>> {
    let (cx, password, voters) = (cluster.cx, cluster.password.clone(), cluster.topology.voters.clone());
    let titles: Vec<_> = voters.iter().map(|name| orders::give(cluster, name, TIMEOUT)).collect::<Result<_>>()?;
    let mut positions = Vec::new();
    for (name, title) in voters.into_iter().zip(titles) {
        let voter = cluster.server(&name)?;
        voter.wait_until("take its order", |state| state.order == title)?;
        // A new session shows that every process has been told, which one that was open does not.
        voter.connect(cx, &password, TIMEOUT)?;
        voter.wait_until("lose its primary", |state: &State| state.order == title && state.is_starved)?;
        positions.push((voter.observe()?.position, name));
    }
    Ok(positions)
}
