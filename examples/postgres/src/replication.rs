//! Has commits wait for the replicas that stream, and works out who may be needed in a fail-over.

use std::time::Duration;

use trimtab_sdk::prelude::*;

use crate::cluster::Cluster;
use crate::orders;
use crate::server::TIMEOUT;
use crate::topology::{Names, Topology};

const CHECKPOINT_TIMEOUT: Duration = Duration::from_secs(30);

pub fn tend(cluster: &mut Cluster) -> Result<()> {
    let Some(primary) = cluster.primary() else { return Ok(()) };
    let replicas = cluster.replicas();
    let is_fit = |name: &&String| primary.replicas.contains_key(*name) && cluster.state(name).is_some();
    let fit: Names = replicas.iter().filter(is_fit).cloned().collect();
    let topology = Topology { initialized: true, ..cluster.topology.clone() };
    if fit.is_empty() && !replicas.is_empty() {
        // Commits go on waiting, rather than exist only once.
        return cluster.record(topology);
    }
    cluster.record(topology.waiting_for(fit))?;
    if cluster.topology != cluster.topology.settled() {
        match catch_up(cluster) {
            Ok(()) => cluster.record(cluster.topology.settled())?,
            Err(error) => cluster.cx.log(Level::Info, "the voters stay as they are", &[("why", error.message())]),
        }
    }
    Ok(())
}

/// Waits until commits wait for the synchronous replicas alone, and those have all from before then.
fn catch_up(cluster: &mut Cluster) -> Result<()> {
    let (cx, password) = (cluster.cx, cluster.password.clone());
    let Topology { primary, synchronous, protected, .. } = cluster.topology.clone();
    let title = orders::give(cluster, &primary, TIMEOUT)?;
    let primary = cluster.server(&primary)?;
    primary.wait_until("take its order", |state| state.order == title && state.counted.is_subset(&synchronous))?;
    if !protected {
        // Commits begin to wait only once the checkpointer has read the order.
        primary.connect(cx, &password, CHECKPOINT_TIMEOUT)?;
        primary.query("checkpoint")?;
    }
    let mark = primary.observe()?.position;
    primary.wait_until("be caught up with", |state| {
        synchronous.iter().all(|name| state.replicas.get(name).is_some_and(|replica| replica.flushed >= mark))
    })
}
