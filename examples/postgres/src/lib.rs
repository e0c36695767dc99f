//! PostgreSQL, with replicas, fail-over, upgrades, backups and users. README.md says which file does what.

mod access;
mod api;
mod backup;
mod cluster;
mod databases;
mod failover;
mod instances;
mod objects;
mod orders;
mod replication;
mod report;
mod roles;
mod server;
mod sql;
mod storage;
mod topology;
mod upgrade;

use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod, Secret, Service};
use trimtab_sdk::prelude::*;

use api::PostgresCluster;
use cluster::Cluster;

const FINALIZER: &str = "postgres.example.com/drop";

trimtab_sdk::export!(
    Module::new("postgres")
        .controller(
            Controller::new(reconcile)
                .failure_condition("Ready")
                .owns::<Pod>()
                .owns::<Service>()
                .owns::<CronJob>()
                .owns::<PersistentVolumeClaim>()
                .allows::<Secret>(&["get", "list", "watch", "create"])
                .execs()
                .connects_to_pods()
        )
        .controller(
            Controller::new(roles::reconcile)
                .finalizer(FINALIZER, roles::finalize)
                .failure_condition("Ready")
                .reads::<PostgresCluster>()
                .allows::<Secret>(&["get", "list", "watch", "create", "patch"])
                .connects_to_services()
        )
        .controller(
            Controller::new(databases::reconcile)
                .finalizer(FINALIZER, databases::finalize)
                .failure_condition("Ready")
                .reads::<PostgresCluster>()
                .reads::<Secret>()
                .connects_to_services()
        )
);

/// The most urgent duty comes first, so that no failure of a lesser one holds it up.
fn reconcile(cx: &Context, resource: &PostgresCluster) -> Result<()> {
    let mut cluster = Cluster::survey(cx, resource)?;
    failover::run_if_due(&mut cluster)?;
    instances::route(&cluster)?;
    orders::bring_up_to_date(&mut cluster);
    replication::tend(&mut cluster)?;
    instances::create_and_remove(&cluster)?;
    upgrade::take_a_step(&mut cluster)?;
    storage::grow(&mut cluster)?;
    backup::schedule(cx, resource)?;
    report::publish(&cluster)
}

#[cfg(test)]
mod tests;
