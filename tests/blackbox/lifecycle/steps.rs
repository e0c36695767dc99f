//! Objects and probe steps that these tests share.

use trimtab_tests::prelude::*;

pub const FINALIZER: &str = "test.trimtab.dev/cleanup";

/// The probe for Widgets, with a finalizer.
pub fn finalizing() -> Probe {
    Probe::widgets().controller("finalizer", json!(FINALIZER))
}

/// `object` with `more` merged in, maps by key.
pub fn with(mut object: Value, more: Value) -> Value {
    let (Value::Object(fields), Value::Object(more)) = (&mut object, &more) else { return more };
    for (key, value) in more {
        let held = fields.entry(key).or_insert(Value::Null);
        *held = with(held.take(), value.clone());
    }
    object
}

pub fn with_metadata(object: Value, metadata: Value) -> Value {
    with(object, json!({"metadata": metadata}))
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub fn config_map(name: &str, data: Value) -> Value {
    with(object("v1", "ConfigMap", name), json!({"data": data}))
}

pub fn service(name: &str) -> Value {
    with(object("v1", "Service", name), json!({"spec": {"ports": [{"port": 80}]}}))
}

/// A CRD of the probe's group whose objects have these properties and no others.
pub fn strict_crd(kind: &str, properties: Value) -> Value {
    let mut crd = probe::crd(kind, "Namespaced");
    crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = properties;
    crd
}

/// The probe for a kind of its own group.
pub fn probe_of(kind: &str) -> Probe {
    let plural = kind.to_lowercase() + "s";
    Probe::of(probe::API_VERSION, kind).rule(probe::GROUP, &format!("{plural} {plural}/status"), "*")
}

pub fn apply(object: Value, options: Value) -> Value {
    json!({"op": "apply", "object": object, "options": options})
}

pub fn create(object: Value) -> Value {
    json!({"op": "create", "object": object})
}

/// A `get` or a `delete` of this object.
pub fn step_on(op: &str, object: &Value) -> Value {
    json!({"op": op, "apiVersion": object["apiVersion"], "kind": object["kind"], "name": object["metadata"]["name"]})
}

pub fn list_config_maps(options: Value) -> Value {
    json!({"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "options": options})
}

pub fn prune_config_maps() -> Value {
    json!({"op": "prune", "apiVersion": "v1", "kind": "ConfigMap"})
}

pub fn set_status(status: Value) -> Value {
    json!({"op": "set-status", "status": status})
}

pub fn set_ready() -> Value {
    json!({"op": "set-condition", "condition": {"type": "Ready", "status": "True", "reason": "Fine", "message": ""}})
}

/// Gives a Widget this script, and returns its first run with it.
#[track_caller]
pub fn follow(host: &Host, ns: &Namespace, name: &str, script: Value) -> Run {
    host.run_of(&ns.apply(probe::scripted(name, script)))
}

pub fn names(objects: &Value) -> Vec<&str> {
    items(objects).iter().map(|object| text(&object["metadata"]["name"])).collect()
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// Whether each run of this primary so far was a `reconcile` or a `finalize`.
pub fn calls(host: &Host, name: &str) -> Vec<String> {
    host.runs(name).iter().map(|run| text(&run.header["call"]).into()).collect()
}
