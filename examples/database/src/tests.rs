use serde_json::json;
use trimtab_sdk::testing::{Harness, object};

use super::*;

fn database(schedule: Option<&str>) -> Database {
    object(json!({
        "metadata": { "name": "orders", "namespace": "shop" },
        "spec": {
            "engine": "postgres", "version": "16", "replicas": 2, "storageGB": 10,
            "backupSchedule": schedule,
        },
    }))
}

#[test]
fn the_password_is_random_and_made_once() {
    let first_secret = || Harness::new().run(reconcile, &database(None)).created::<Secret>().remove(0);
    let secret = first_secret();
    assert_ne!(secret.string_data, first_secret().string_data);

    let run = Harness::new().with(&secret).run(reconcile, &database(None));
    assert_eq!(run.created::<Secret>(), []);
    assert_eq!(run.applied::<Secret>(), []);
}

#[test]
fn ready_follows_the_ready_replicas() {
    for (ready, reason) in [(0, "Starting"), (1, "Starting"), (2, "Available")] {
        let servers: StatefulSet = object(json!({
            "metadata": { "name": "orders" },
            "status": { "replicas": 2, "readyReplicas": ready },
        }));
        let run = Harness::new().with(&servers).run(reconcile, &database(None));
        assert_eq!(run.condition("Ready").unwrap().reason, reason);
    }
}

#[test]
fn a_schedule_makes_a_backup_job_and_its_volume() {
    let run = Harness::new().run(reconcile, &database(Some("0 3 * * *")));

    let job = json!(run.applied::<CronJob>()[0]);
    let claim = &run.applied::<PersistentVolumeClaim>()[0];
    let volume = &job["spec"]["jobTemplate"]["spec"]["template"]["spec"]["volumes"][0];
    assert_eq!(job["spec"]["schedule"], "0 3 * * *");
    assert_eq!(volume["persistentVolumeClaim"]["claimName"], claim.name_any());
}

#[test]
fn without_a_schedule_the_backup_job_is_pruned() {
    for schedule in [None, Some("")] {
        let run = Harness::new().run(reconcile, &database(schedule));
        assert_eq!(run.applied::<CronJob>(), []);
        assert!(run.pruned::<CronJob>());
    }
}

/// A typed object drops the fields that it does not know, so a misspelt one would differ.
#[test]
fn the_manifests_hold_only_fields_that_kubernetes_knows() {
    fn fits<K: Serialize + serde::de::DeserializeOwned>(manifest: serde_json::Value) {
        let mut typed = json!(object::<K>(manifest.clone()));
        // Typing a claim template adds its kind.
        if let Some(claim) = typed.pointer_mut("/spec/volumeClaimTemplates/0") {
            *claim = json!({ "metadata": claim["metadata"], "spec": claim["spec"] });
        }
        assert_eq!(typed, manifest);
    }
    let db = database(None);
    fits::<Secret>(children::secret(&db, "password"));
    fits::<Service>(children::service(&db));
    fits::<StatefulSet>(children::stateful_set(&db));
    fits::<PersistentVolumeClaim>(children::backup_claim(&db));
    fits::<CronJob>(children::backup_job(&db, "@daily"));
}
