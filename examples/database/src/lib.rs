//! A `Database` gets PostgreSQL in a StatefulSet, a headless Service, a password and backups.

mod children;
mod v1beta1;
mod volumes;
mod webhooks;

use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::batch::v1::CronJob;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret, Service};
use trimtab_sdk::prelude::*;
use trimtab_sdk::webhook::Webhook;

const DEFAULT_VERSION: &str = "17";

/// PostgreSQL, with a generated password and optional backups.
#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "acme.io", version = "v1alpha1", kind = "Database")]
#[kube(namespaced, status = "DatabaseStatus")]
#[kube(
    doc = "PostgreSQL, with a generated password and optional backups.",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseSpec {
    /// postgres, or pgvector for PostgreSQL with that extension. It cannot be changed.
    engine: Engine,
    /// A tag of the postgres image; "17" by default. Data is not migrated between major versions.
    #[schemars(pattern(r"^[0-9][A-Za-z0-9._-]*$"))]
    version: Option<String>,
    /// How many servers run. Each has its own data: nothing is replicated between them.
    #[schemars(range(min = 1))]
    replicas: i32,
    /// The size of each volume, in gigabytes. It cannot shrink.
    #[serde(rename = "storageGB")]
    #[schemars(range(min = 1))]
    storage_gb: i32,
    /// When to dump the first server, in cron syntax. There are no backups without it.
    backup_schedule: Option<String>,
}

impl DatabaseSpec {
    /// It is absent where the webhooks are not installed.
    fn version(&self) -> &str {
        self.version.as_deref().unwrap_or(DEFAULT_VERSION)
    }

    fn major_version(&self) -> &str {
        self.version().split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default()
    }
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Engine {
    Postgres,
    Pgvector,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct DatabaseStatus {
    /// The generation that this status describes.
    observed_generation: Option<i64>,
    /// How many servers accept connections.
    ready_replicas: Option<i64>,
    /// The first server's DNS name in this namespace.
    host: Option<String>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

trimtab_sdk::export!(
    Module::new("database")
        .controller(
            Controller::new(reconcile)
                .failure_condition("Ready")
                .owns::<StatefulSet>()
                .owns::<Service>()
                .owns::<CronJob>()
                .allows::<Secret>(&["get", "list", "watch", "create"])
                .allows::<PersistentVolumeClaim>(&["get", "list", "watch", "create", "patch"])
        )
        .webhook(Webhook::mutating(webhooks::defaults).named("defaults"))
        .webhook(Webhook::validating(webhooks::changes).named("changes"))
        .conversion(v1beta1::conversion())
);

fn reconcile(cx: &Context, db: &Database) -> Result<()> {
    // An apply would set a new password on every run, so this one is created.
    let secrets = cx.api::<Secret>();
    if secrets.get_metadata(&children::secret_name(db))?.is_none() {
        cx.create(&children::secret(db, &new_password()?))?;
    }
    cx.apply(&children::service(db))?;
    let servers = cx.apply(&children::stateful_set(db, &volumes::template_size(cx, db)?))?;
    let ready = servers["status"]["readyReplicas"].as_i64().unwrap_or(0);
    cx.set_status(&DatabaseStatus::of(db, ready))?;

    if let Some(schedule) = db.spec.backup_schedule.as_deref().filter(|s| !s.is_empty()) {
        // Not a child, so that the backups outlive the Database.
        let unowned = ApplyParams::default().ownership(Ownership::None);
        cx.apply_with(&children::backup_claim(db, &volumes::backup_size(cx, db)?), &unowned)?;
        cx.apply(&children::backup_job(db, schedule))?;
    }
    // Deletes the CronJob if this run has not applied it.
    cx.prune::<CronJob>()?;
    // After the prune, which refuses once a write has failed.
    volumes::grow(cx, db)
}

fn new_password() -> Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| format!("no randomness: {error}"))?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl DatabaseStatus {
    fn of(db: &Database, ready: i64) -> Self {
        let wanted = i64::from(db.spec.replicas);
        let message = format!("{ready} of {wanted} servers accept connections");
        let condition = if ready >= wanted {
            Condition::ready("Available", message)
        } else {
            Condition::not_ready("Starting", message)
        };
        Self {
            observed_generation: None,
            ready_replicas: Some(ready),
            host: Some(children::host(db)),
            conditions: vec![condition],
        }
    }
}

#[cfg(test)]
mod tests;
