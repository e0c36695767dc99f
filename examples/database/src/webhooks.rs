//! Fills in a `Database`, and refuses the changes that its data would not survive.

use trimtab_sdk::Result;
use trimtab_sdk::webhook::{Request, Violation, WebhookContext};

use crate::{DEFAULT_VERSION, Database};

pub fn defaults(_: &WebhookContext, _: &Request<Database>, db: &mut Database) -> Result<()> {
    db.spec.version.get_or_insert_with(|| DEFAULT_VERSION.into());
    Ok(())
}

pub fn changes(cx: &WebhookContext, request: &Request<Database>) -> Result<Vec<Violation>> {
    let mut violations = Vec::new();
    if let (Some(old), Some(new)) = (&request.old_object, &request.object) {
        if new.spec.storage_gb < old.spec.storage_gb {
            let message = format!("cannot shrink from {} to {}", old.spec.storage_gb, new.spec.storage_gb);
            violations.push(Violation::new("spec.storageGB", message));
        }
        if new.spec.engine != old.spec.engine {
            violations.push(Violation::new("spec.engine", "cannot be changed"));
        }
        let (from, to) = (old.spec.major_version(), new.spec.major_version());
        if from != to {
            cx.warn(format!("spec.version: the major version changes from {from} to {to}, and data is not migrated"));
        }
    }
    Ok(violations)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use trimtab_sdk::testing::{Harness, object};
    use trimtab_sdk::webhook::Verdict;

    use super::*;

    fn database(engine: &str, version: impl Into<Value>, size: i32) -> Database {
        let spec = json!({ "engine": engine, "version": version.into(), "replicas": 1, "storageGB": size });
        object(json!({ "metadata": { "name": "orders" }, "spec": spec }))
    }

    fn update(old: Database, new: Database) -> Verdict {
        Harness::new().validate(changes, &Request::update(old, new)).result.unwrap()
    }

    #[test]
    fn only_an_absent_version_is_defaulted() {
        for (given, wanted) in [(None, "17"), (Some("16"), "16")] {
            let request = Request::create(database("postgres", given, 10));
            let mutated = Harness::new().mutate(defaults, &request).result.unwrap();
            assert_eq!(mutated.object.spec.version.as_deref(), Some(wanted));
        }
    }

    #[test]
    fn a_smaller_volume_and_another_engine_are_refused_at_once() {
        let request = Request::update(database("postgres", "16", 10), database("pgvector", "16", 9));
        let verdict = Harness::new().validate(changes, &request).result.unwrap();
        let fields: Vec<_> = verdict.violations.iter().map(|violation| &violation.field).collect();
        assert_eq!(fields, ["spec.storageGB", "spec.engine"]);
    }

    #[test]
    fn creating_and_growing_are_allowed() {
        let allowed = Verdict { violations: vec![], warnings: vec![] };
        let request = Request::create(database("pgvector", "16", 1));
        assert_eq!(Harness::new().validate(changes, &request).result.unwrap(), allowed);
        assert_eq!(update(database("postgres", "16", 10), database("postgres", "16", 11)), allowed);
    }

    #[test]
    fn only_another_major_version_warns() {
        for (old, new, warnings) in
            [(Some("16"), "17", 1), (Some("16"), "16.4", 0), (Some("16.4"), "16-alpine", 0), (None, "17", 0)]
        {
            let verdict = update(database("postgres", old, 10), database("postgres", new, 10));
            assert_eq!((verdict.violations.len(), verdict.warnings.len()), (0, warnings), "{old:?} to {new}");
        }
    }
}
