//! The labels and annotations by which the host's admission policies, `trimtab uninstall` and GitOps tools know
//! what was printed.

use serde_json::{Value, json};

use trimtab_cluster::Account;

/// A label selector for all that trimtab prints.
pub const PRINTED: &str = "app.kubernetes.io/part-of=trimtab";
/// An annotation: `NAMESPACE/NAME` of the Handler that the object was printed for.
pub const INSTALLATION: &str = "trimtab.dev/installation";
/// A label: the object is deleted only after [`ALLOW_DELETE`] has been set on it.
pub const PROTECTED: &str = "trimtab.dev/protected";
pub const ALLOW_DELETE: &str = "trimtab.dev/allow-delete";
/// A label: in a namespace that is being deleted, the object stays until its Handler's finalizers have run.
pub const OUTLASTS_FINALIZERS: &str = "trimtab.dev/outlasts-finalizers";
const FINALIZERS: &str = "trimtab.dev/finalizers";
const ARGO_OPTIONS: &str = "argocd.argoproj.io/sync-options";

fn mark(object: &mut Value, labels: Value, annotations: Value) {
    let given = |marks: Value| Some(marks).filter(Value::is_object);
    for (field, marks) in [("labels", given(labels)), ("annotations", given(annotations))] {
        marks.inspect(|marks| json_patch::merge(&mut object["metadata"][field], marks));
    }
}

pub(super) fn install_for(object: &mut Value, Account { namespace, name }: &Account) {
    mark(object, Value::Null, json!({INSTALLATION: format!("{namespace}/{name}")}));
}

/// A GitOps tool leaves it when it is no longer among the manifests.
pub(super) fn keep_when_replaced(object: &mut Value) {
    let annotations = json!({
        ARGO_OPTIONS: "Prune=false",
        "argocd.argoproj.io/compare-options": "IgnoreExtraneous",
        "kustomize.toolkit.fluxcd.io/prune": "disabled",
        "helm.sh/resource-policy": "keep",
    });
    mark(object, Value::Null, annotations);
}

/// For what every namespace depends on. GitOps tools are told too, so that they do not try for ever.
pub(super) fn protect(object: &mut Value) {
    keep_when_replaced(object);
    mark(object, json!({PROTECTED: "true"}), json!({ARGO_OPTIONS: "Prune=false,Delete=false"}));
}

pub(super) fn outlast(object: &mut Value, finalizers: &str) {
    mark(object, json!({OUTLASTS_FINALIZERS: "true"}), json!({FINALIZERS: finalizers}));
}
