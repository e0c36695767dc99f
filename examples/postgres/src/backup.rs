//! Scheduled backups. Restoring is part of a Pod's first start, in supervisor.sh.

use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use serde_json::json;
use trimtab_sdk::prelude::*;

use crate::api::PostgresCluster;
use crate::objects::{self, untyped};
use crate::storage;

pub const FOLDER: &str = "/var/lib/postgresql/backups";

pub fn claim_name(cluster: &str) -> String {
    format!("{cluster}-backups")
}

pub fn schedule(cx: &Context, resource: &PostgresCluster) -> Result<()> {
    let name = format!("{}-backup", resource.name_any());
    let Some(backup) = &resource.spec.backup else { return cx.prune::<CronJob>().map(drop) };
    let claim = claim_name(&resource.name_any());
    match untyped::<PersistentVolumeClaim>(cx).get(&claim)? {
        Some(existing) => storage::resize(cx, &existing, backup.size_mi)?,
        // Not a child, so that the backups outlive the cluster.
        None => drop(cx.create_with(&objects::claim(&claim, backup.size_mi, resource), Ownership::None)?),
    }
    let env = [("BACKUPS", FOLDER), ("PGHOST", &resource.primary_host()), ("KEEP", &backup.keep.to_string())];
    let mut pod = objects::pod_spec(resource, include_str!("backup.sh"), &env, &[(&claim, FOLDER)]);
    pod["restartPolicy"] = "Never".into();
    let job = json!({ "spec": { "template": { "spec": pod } } });
    let spec = json!({ "schedule": backup.schedule, "concurrencyPolicy": "Forbid", "jobTemplate": job });
    cx.apply(&json!({ "apiVersion": "batch/v1", "kind": "CronJob", "metadata": { "name": name }, "spec": spec }))
        .map(drop)
}
