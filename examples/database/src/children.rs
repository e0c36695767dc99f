//! What a `Database` is made of, as plain JSON: it reads like the YAML and keeps the module small.

use serde_json::{Value, json};
use trimtab_sdk::prelude::*;

use crate::{Database, Engine};

/// Renames the dump once it is whole, then drops those older than a week.
const BACKUP: &str = r#"set -e
pg_dumpall --file=/backups/partial
mv /backups/partial "/backups/`date -u +%Y%m%dT%H%M%SZ`.sql"
find /backups -maxdepth 1 -name '*.sql' -mtime +7 -delete"#;

pub fn secret_name(db: &Database) -> String {
    format!("{}-password", db.name_any())
}

pub fn backup_name(db: &Database) -> String {
    format!("{}-backup", db.name_any())
}

pub fn host(db: &Database) -> String {
    format!("{0}-0.{0}", db.name_any())
}

fn labels(db: &Database) -> Value {
    json!({ "app.kubernetes.io/name": "postgres", "app.kubernetes.io/instance": db.name_any() })
}

fn image(db: &Database) -> String {
    match db.spec.engine {
        Engine::Postgres => format!("postgres:{}", db.spec.version()),
        // Built on the postgres image, so it runs the same way. Its tags name only the major version.
        Engine::Pgvector => format!("pgvector/pgvector:pg{}", db.spec.major_version()),
    }
}

fn password(db: &Database) -> Value {
    json!({ "secretKeyRef": { "name": secret_name(db), "key": "password" } })
}

fn claim_spec(size: &str) -> Value {
    json!({
        "accessModes": ["ReadWriteOnce"],
        "resources": { "requests": { "storage": size } },
    })
}

pub fn secret(db: &Database, password: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": secret_name(db), "labels": labels(db) },
        "stringData": { "username": "postgres", "password": password },
    })
}

pub fn service(db: &Database) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": { "name": db.name_any(), "labels": labels(db) },
        "spec": {
            "clusterIP": "None",
            "selector": labels(db),
            "ports": [{ "name": "postgres", "port": 5432 }],
        },
    })
}

pub fn stateful_set(db: &Database, size: &str) -> Value {
    let server = json!({
        "name": "postgres",
        "image": image(db),
        "env": [
            { "name": "POSTGRES_PASSWORD", "valueFrom": password(db) },
            // initdb wants an empty folder, and a volume's root may hold lost+found.
            { "name": "PGDATA", "value": "/data/pgdata" },
        ],
        "ports": [{ "name": "postgres", "containerPort": 5432 }],
        // Over TCP, because the image's set-up runs a server that has only a socket.
        "readinessProbe": { "exec": { "command": ["pg_isready", "-h", "127.0.0.1", "-U", "postgres"] } },
        "volumeMounts": [{ "name": "data", "mountPath": "/data" }],
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": { "name": db.name_any(), "labels": labels(db) },
        "spec": {
            "serviceName": db.name_any(),
            "replicas": db.spec.replicas,
            "selector": { "matchLabels": labels(db) },
            "template": { "metadata": { "labels": labels(db) }, "spec": { "containers": [server] } },
            "volumeClaimTemplates": [{ "metadata": { "name": "data" }, "spec": claim_spec(size) }],
            // The password goes with the Database, so data that stayed would be locked.
            "persistentVolumeClaimRetentionPolicy": { "whenDeleted": "Delete" },
        },
    })
}

pub fn backup_claim(db: &Database, size: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": { "name": backup_name(db), "labels": labels(db) },
        "spec": claim_spec(size),
    })
}

pub fn backup_job(db: &Database, schedule: &str) -> Value {
    // Without the servers' labels, or the Service would select it.
    let pod = json!({
        "restartPolicy": "OnFailure",
        "containers": [{
            "name": "backup",
            "image": image(db),
            "command": ["sh", "-c", BACKUP],
            "env": [
                { "name": "PGHOST", "value": host(db) },
                { "name": "PGUSER", "value": "postgres" },
                { "name": "PGPASSWORD", "valueFrom": password(db) },
            ],
            "volumeMounts": [{ "name": "backups", "mountPath": "/backups" }],
        }],
        "volumes": [{ "name": "backups", "persistentVolumeClaim": { "claimName": backup_name(db) } }],
    });
    json!({
        "apiVersion": "batch/v1",
        "kind": "CronJob",
        "metadata": { "name": backup_name(db), "labels": labels(db) },
        "spec": {
            "schedule": schedule,
            "concurrencyPolicy": "Forbid",
            "jobTemplate": { "spec": { "template": { "spec": pod } } },
        },
    })
}
