use serde_json::json;
use trimtab_sdk::testing::{Call, Harness, object};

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
    fits::<StatefulSet>(children::stateful_set(&db, "10G"));
    fits::<PersistentVolumeClaim>(children::backup_claim(&db, "10G"));
    fits::<CronJob>(children::backup_job(&db, "@daily"));
}

#[test]
fn the_image_follows_the_engine_and_needs_no_webhook_for_its_version() {
    for (engine, version, image) in [
        (Engine::Postgres, None, "postgres:17"),
        (Engine::Postgres, Some("16.4"), "postgres:16.4"),
        (Engine::Pgvector, Some("16.4"), "pgvector/pgvector:pg16"),
    ] {
        let mut db = database(None);
        (db.spec.engine, db.spec.version) = (engine, version.map(Into::into));
        let servers = json!(Harness::new().run(reconcile, &db).applied::<StatefulSet>()[0]);
        assert_eq!(servers["spec"]["template"]["spec"]["containers"][0]["image"], image);
    }
}

fn claim(name: &str, size: &str, phase: &str) -> serde_json::Value {
    let mut claim = children::backup_claim(&database(None), size);
    claim["metadata"]["name"] = json!(name);
    claim["status"] = json!({ "phase": phase });
    claim
}

#[test]
fn growing_patches_the_small_bound_claims_and_applies_the_old_sizes() {
    let db = database(Some("@daily"));
    let run = Harness::new()
        .with(&children::stateful_set(&db, "5G"))
        .with(&claim("orders-backup", "6G", "Bound"))
        .with(&claim("data-orders-0", "9Gi", "Bound"))
        .with(&claim("data-orders-1", "5G", "Pending"))
        .with(&claim("data-orders-2", "10G", "Bound"))
        .with(&claim("data-orders-3", "1T", "Bound"))
        .with(&claim("data-orders-4", "9600Mi", "Bound"))
        .with(&claim("data-orders-archive-0", "5G", "Bound"))
        .run(reconcile, &db);

    let size = |claim: &serde_json::Value| claim["spec"]["resources"]["requests"]["storage"].clone();
    assert_eq!(size(&json!(run.applied::<StatefulSet>()[0])["spec"]["volumeClaimTemplates"][0]), "5G");
    assert_eq!(size(&json!(run.applied::<PersistentVolumeClaim>()[0])), "6G");
    let patched = run.calls.iter().filter_map(|call| match call {
        Call::Patch { target, body, .. } => Some((&*target.name, size(body))),
        _ => None,
    });
    assert_eq!(patched.collect::<Vec<_>>(), [("data-orders-0", json!("10G")), ("orders-backup", json!("10G"))]);
}

#[test]
fn a_claim_that_cannot_grow_is_reported_and_fails_nothing() {
    let harness = Harness::new().with(&claim("data-orders-0", "5G", "Bound"));
    let is_patch = |call: &Call| matches!(call, Call::Patch { .. });
    assert_eq!(harness.clone().fail("Forbidden", is_patch).run(reconcile, &database(None)).events(), ["NotResized"]);
    assert!(harness.fail("Unavailable", is_patch).try_run(reconcile, &database(None)).result.is_err());
}
