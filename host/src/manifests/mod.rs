//! The Kubernetes objects that an administrator applies: for the host, and for each handler.
//!
//! Invariant: every grant is one that the host or the module needs, and a cluster-wide name holds its tenant.

mod changes;
mod converter;
mod crds;
mod handler;
mod host;
pub mod marks;
mod policies;
mod risks;
mod source;
mod webhooks;

pub use changes::Surplus;
pub use handler::{Installation, Module};
pub use host::{HostOptions, handler_crd, host};
pub use policies::policies;
pub use risks::risks;
use serde_json::{Value, json};
pub use source::Delivery;
use trimtab_core::access::Rule;
pub use webhooks::{CaSource, Wiring, webhook_lines};

use trimtab_cluster::Account;

pub const HOST_ACCOUNT: &str = "trimtab";
pub const HOST_NAMESPACE: &str = "trimtab-system";
pub const WEBHOOK_SERVICE: &str = "trimtab-webhooks";
pub const WEBHOOK_SECRET: &str = "trimtab-webhook-tls";

const ADMISSION: &str = "admissionregistration.k8s.io/v1";

fn events_rule() -> Rule {
    Rule::new("events.k8s.io", "events", &["create", "patch"])
}

fn object(api_version: &str, kind: &str, namespace: Option<&str>, name: &str, fields: Value) -> Value {
    let labels = json!({"app.kubernetes.io/part-of": "trimtab"});
    let mut object = json!({"apiVersion": api_version, "kind": kind});
    json_patch::merge(&mut object, &json!({"metadata": {"name": name, "namespace": namespace, "labels": labels}}));
    // Not by a merge patch, which would drop the nulls of a config.
    object
        .as_object_mut()
        .into_iter()
        .zip(fields.as_object())
        .for_each(|(object, fields)| object.extend(fields.clone()));
    object
}

/// A Role and its binding or, with no namespace, a ClusterRole and its.
fn grant(namespace: Option<&str>, name: &str, rules: &[Rule], to: &Account) -> [Value; 2] {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let role = if namespace.is_some() { "Role" } else { "ClusterRole" };
    let binding = json!({
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": name},
        "subjects": [{"kind": "ServiceAccount", "namespace": to.namespace, "name": to.name}],
    });
    [
        object(RBAC, role, namespace, name, json!({"rules": rules})),
        object(RBAC, &format!("{role}Binding"), namespace, name, binding),
    ]
}
