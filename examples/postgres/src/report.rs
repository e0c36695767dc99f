//! The Ready condition and the metrics.

use std::time::Duration;

use trimtab_sdk::prelude::*;

use crate::cluster::Cluster;
use crate::upgrade;

/// Nothing in Kubernetes changes when a replica catches up or a volume fills.
const WHILE_WHOLE: Duration = Duration::from_secs(10);
const WHILE_MENDING: Duration = Duration::from_secs(1);

pub fn publish(cluster: &Cluster) -> Result<()> {
    let cx = cluster.cx;
    let replicas = cluster.primary().map(|primary| primary.replicas.len());
    cx.gauge("postgres_streaming_replicas", &[], replicas.unwrap_or_default() as f64);
    if let Some(primary) = cluster.primary() {
        let streaming = primary.replicas.values().map(|replica| replica.replayed);
        let cut_off = cluster.replicas().into_iter().filter(|name| !primary.replicas.contains_key(name));
        let last = streaming.chain(cut_off.filter_map(|name| Some(cluster.state(&name)?.position))).min();
        cx.gauge(
            "postgres_replication_lag_bytes",
            &[],
            last.map_or(0, |last| primary.position.saturating_sub(last)) as f64,
        );
    }
    let (ready, is_done) = condition(cluster);
    cx.requeue_after(if is_done { WHILE_WHOLE } else { WHILE_MENDING });
    cx.set_condition(ready)
}

fn condition(cluster: &Cluster) -> (Condition, bool) {
    let (topology, outdated) = (&cluster.topology, upgrade::outdated(cluster));
    if cluster.is_whole() && outdated.is_empty() {
        let message = format!("{} is the primary, with {} replicas", topology.primary, topology.voters.len());
        return (Condition::ready("Available", message), true);
    }
    let trouble = |name: &String| match cluster.servers.get(name).map(|server| &server.state) {
        None => Some(format!("{name} has no Pod")),
        Some(Err(why)) => Some(format!("{name}: {why}")),
        Some(Ok(state)) => (state.is_standby && !state.is_streaming).then(|| format!("{name} does not stream")),
    };
    let mut parts: Vec<_> = [&topology.primary].into_iter().chain(&cluster.replicas()).filter_map(trouble).collect();
    let reason = match cluster.primary() {
        None if !topology.initialized => "Starting",
        None => {
            parts.push(match topology.protected {
                true => "a fail-over needs every voter to answer".into(),
                false => "no replica is known to have every commit, so the primary must come back".into(),
            });
            "NoPrimary"
        }
        Some(_) if outdated.is_empty() => "Degraded",
        Some(_) => {
            parts.push(format!("still to be replaced: {}", outdated.join(", ")));
            "Upgrading"
        }
    };
    let message = if parts.is_empty() { "the replicas are catching up".into() } else { parts.join("; ") };
    (Condition::not_ready(reason, message), false)
}
