//! Objects for this crate's tests.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::{Object, Resource, Shape};

pub fn things() -> Arc<Resource> {
    Arc::new(Resource {
        api_version: "acme.io/v1".into(),
        kind: "Thing".into(),
        plural: "things".into(),
        namespaced: true,
        has_status: true,
        watchable: true,
    })
}

pub fn object(value: Value) -> Arc<Object> {
    Arc::new(Object::parse(&value.to_string(), &things(), Shape::default()).unwrap())
}

/// A Thing in namespace `ns` whose `color` is both a label and a field.
pub fn thing(name: &str, uid: u64, version: u64, color: &str) -> Arc<Object> {
    let metadata = json!({
        "namespace": "ns", "name": name, "uid": uid.to_string(),
        "resourceVersion": version.to_string(), "labels": {"color": color},
    });
    object(json!({"metadata": metadata, "spec": {"color": color}}))
}

/// Runs a property on fixed seeds, and names the one that fails.
pub fn for_seeds(count: u64, property: impl Fn(&mut fastrand::Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..count {
        let held = std::panic::catch_unwind(|| property(&mut fastrand::Rng::with_seed(seed)));
        assert!(held.is_ok(), "seed {seed}");
    }
}
