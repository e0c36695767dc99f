//! A second version of `Database`, which groups the storage and backup settings.

use trimtab_sdk::prelude::*;
use trimtab_sdk::webhook::Conversion;

use crate::{DatabaseStatus, Engine};

/// PostgreSQL, with a generated password and optional backups.
#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "acme.io", version = "v1beta1", kind = "Database")]
#[kube(namespaced, status = "DatabaseStatus")]
#[kube(
    doc = "PostgreSQL, with a generated password and optional backups.",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".spec.version"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct DatabaseSpec {
    /// postgres, or pgvector for PostgreSQL with that extension. It cannot be changed.
    engine: Engine,
    /// A tag of the postgres image; "17" by default. Data is not migrated between major versions.
    #[schemars(pattern(r"^[0-9][A-Za-z0-9._-]*$"))]
    version: Option<String>,
    /// How many servers run. Each has its own data: nothing is replicated between them.
    #[schemars(range(min = 1))]
    replicas: i32,
    /// The volumes.
    storage: Storage,
    /// There are no backups without it.
    backup: Option<Backup>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
struct Storage {
    /// The size of each volume, in gigabytes. It cannot shrink.
    #[serde(rename = "sizeGB")]
    #[schemars(range(min = 1))]
    size_gb: i32,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
struct Backup {
    /// When to dump the first server, in cron syntax.
    schedule: String,
}

pub fn conversion() -> Conversion<crate::Database> {
    Conversion::hub().spoke(to_hub, from_hub)
}

fn to_hub(db: Database) -> Result<crate::Database> {
    let DatabaseSpec { engine, version, replicas, storage, backup } = db.spec;
    let backup_schedule = backup.map(|backup| backup.schedule);
    let spec = crate::DatabaseSpec { engine, version, replicas, storage_gb: storage.size_gb, backup_schedule };
    Ok(crate::Database { metadata: db.metadata, spec, status: db.status })
}

fn from_hub(db: crate::Database) -> Result<Database> {
    let crate::DatabaseSpec { engine, version, replicas, storage_gb, backup_schedule } = db.spec;
    let backup = backup_schedule.map(|schedule| Backup { schedule });
    let spec = DatabaseSpec { engine, version, replicas, storage: Storage { size_gb: storage_gb }, backup };
    Ok(Database { metadata: db.metadata, spec, status: db.status })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use trimtab_sdk::testing::convert;

    use super::conversion;

    /// A linear congruential generator, so that a seed repeats its case.
    struct Dice(u64);

    impl Dice {
        fn roll(&mut self) -> usize {
            self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (self.0 >> 33) as usize
        }

        fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
            choices[self.roll() % choices.len()]
        }
    }

    /// One random Database, as v1alpha1 and as v1beta1.
    fn database(dice: &mut Dice) -> (Value, Value) {
        let mut alpha = json!({
            "apiVersion": "acme.io/v1alpha1",
            "kind": "Database",
            "metadata": { "name": "orders", "labels": { "n": dice.roll().to_string() }, "annotations": { "é": "☃" } },
            "spec": { "engine": dice.pick(&["postgres", "pgvector"]), "replicas": dice.roll() },
        });
        if let Some(version) = dice.pick(&[None, Some("17"), Some("16.4-alpine")]) {
            alpha["spec"]["version"] = json!(version);
        }
        if dice.pick(&[false, true]) {
            let ready = json!({
                "type": "Ready", "status": dice.pick(&["True", "False"]), "reason": "Starting", "message": "",
                "observedGeneration": dice.roll(), "lastTransitionTime": "2026-01-02T03:04:05Z",
            });
            alpha["status"] = json!({ "readyReplicas": dice.roll(), "host": "orders-0.orders", "conditions": [ready] });
        }

        let mut beta = alpha.clone();
        beta["apiVersion"] = json!("acme.io/v1beta1");
        alpha["spec"]["storageGB"] = json!(dice.roll());
        beta["spec"]["storage"] = json!({ "sizeGB": alpha["spec"]["storageGB"] });
        if let Some(schedule) = dice.pick(&[None, Some(""), Some("0 3 * * *")]) {
            alpha["spec"]["backupSchedule"] = json!(schedule);
            beta["spec"]["backup"] = json!({ "schedule": schedule });
        }
        (alpha, beta)
    }

    #[test]
    fn a_round_trip_loses_and_adds_nothing() {
        for seed in 0..500 {
            let (alpha, beta) = database(&mut Dice(seed));
            let there: Value = convert(&conversion(), &alpha, "acme.io/v1beta1").unwrap();
            let back: Value = convert(&conversion(), &there, "acme.io/v1alpha1").unwrap();
            assert_eq!((there, back), (beta, alpha), "seed {seed}");
        }
    }
}
