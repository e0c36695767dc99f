//! The Pods, their volumes, and the Services that lead to them.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use serde_json::{Value, json};
use trimtab_sdk::prelude::*;

use crate::api::PORT;
use crate::backup;
use crate::cluster::Cluster;
use crate::objects::{self, CLUSTER_LABEL, ROLE_LABEL, children, untyped};

/// What a Pod was made from. Its own image will not do, as admission may change that.
pub const REVISION: &str = "postgres.example.com/revision";
const VOLUME: &str = "/var/lib/postgresql/volume";

/// The Services select by a label. During an election no Pod has the primary's.
pub fn route(cluster: &Cluster) -> Result<()> {
    let (cx, topology) = (cluster.cx, &cluster.topology);
    for name in cluster.servers.keys() {
        let is_streaming = cluster.state(name).is_some_and(|state| state.is_streaming);
        let role = match *name == topology.primary {
            true if !topology.electing => "primary",
            false if is_streaming => "replica",
            _ => "none",
        };
        let pods = untyped::<Pod>(cx);
        if pods.get(name)?.is_some_and(|pod| pod.labels().get(ROLE_LABEL).is_none_or(|old| old != role)) {
            pods.patch(name, &Patch::Merge(json!({ "metadata": { "labels": { ROLE_LABEL: role } } })))?;
        }
    }
    Ok(())
}

pub fn create_and_remove(cluster: &Cluster) -> Result<()> {
    let (cx, resource, topology) = (cluster.cx, cluster.resource, &cluster.topology);
    for role in ["primary", "replica"] {
        cx.apply(&json!({
            "apiVersion": "v1", "kind": "Service", "metadata": { "name": format!("{}-{role}", resource.name_any()) },
            "spec": { "selector": { CLUSTER_LABEL: resource.name_any(), ROLE_LABEL: role }, "ports": [{ "port": PORT }] },
        }))?;
    }
    let mut needed = &cluster.replicas() | &topology.voters;
    needed.insert(topology.primary.clone());
    let claims = children::<PersistentVolumeClaim>(cx)?;
    for name in &needed {
        match claims.iter().find(|claim| claim.name_any() == *name) {
            // A Pod would keep it from going.
            Some(claim) if claim.metadata.deletion_timestamp.is_some() => continue,
            Some(_) => {}
            None => drop(cx.create(&objects::claim(name, resource.spec.storage.size_mi, resource))?),
        }
        if !cluster.servers.contains_key(name) {
            cx.create(&pod(cluster, name))?;
        }
    }
    // Data goes only while all that stays is whole.
    for name in claims.iter().map(ResourceExt::name_any).filter(|name| cluster.is_whole() && !needed.contains(name)) {
        cx.delete::<Pod>(&name)?;
        cx.delete::<PersistentVolumeClaim>(&name)?;
    }
    Ok(())
}

fn pod(cluster: &Cluster, name: &str) -> Value {
    let (resource, topology) = (cluster.resource, &cluster.topology);
    let restore = resource.spec.restore.as_ref().filter(|_| name == topology.primary && !topology.initialized);
    let backups = restore.map(|restore| backup::claim_name(&restore.cluster));
    let (mut env, mut mounts, mut revision) = (vec![("VOLUME", VOLUME)], vec![(name, VOLUME)], resource.image());
    if let Some((restore, backups)) = restore.zip(backups.as_deref()) {
        env.extend([("BACKUPS", backup::FOLDER), ("BACKUP", restore.backup.as_deref().unwrap_or_default())]);
        mounts.push((backups, backup::FOLDER));
        // So that it is replaced afterwards, and lets go of the other cluster's volume.
        revision += " restoring";
    }
    let labels = json!({ CLUSTER_LABEL: resource.name_any() });
    let mut spec = objects::pod_spec(resource, include_str!("supervisor.sh"), &env, &mounts);
    spec["containers"][0]["readinessProbe"] = json!({
        "exec": { "command": ["bash", "-c", r#"pg_isready -h "${BIND_ADDRESS:-localhost}""#] },
        "periodSeconds": 2, "timeoutSeconds": 4, "failureThreshold": 3,
    });
    let apart = json!({ "labelSelector": { "matchLabels": labels }, "topologyKey": "kubernetes.io/hostname" });
    spec["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] =
        json!([{ "weight": 100, "podAffinityTerm": apart }]);
    let metadata = json!({ "name": name, "labels": labels, "annotations": { REVISION: revision } });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec })
}
