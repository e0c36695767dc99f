//! Turns declarations into the descriptor. No run comes here.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use k8s_openapi::api::rbac::v1::PolicyRule;
use serde_json::{Value, json};

use crate::controller::{Declared, READ};
use crate::kind::DeclaredKind;
use crate::{Error, Module, Result, Scope, error, json};

/// The parts of the descriptor that webhooks and conversions add to.
#[derive(Default)]
pub(crate) struct Draft {
    pub access: Access,
    pub webhooks: Vec<Value>,
    pub converters: Vec<Value>,
    /// Without those that controllers derive.
    pub crds: Vec<Value>,
}

pub(crate) fn of(module: &Module) -> Result<Value> {
    check_names(module)?;
    let mut access = Access::default();
    for controller in &module.controllers {
        access.add(&controller.primary, None, READ);
        if controller.finalizer.is_some() {
            access.add(&controller.primary, None, &["patch"]);
        }
        for grant in &controller.grants {
            access.add(&grant.kind, grant.subresource, grant.verbs);
        }
    }
    let crds = module.crds.iter().map(|crd| crd()).collect::<Result<_>>()?;
    let mut draft = Draft { access, crds, ..Draft::default() };
    for hook in &module.hooks {
        hook.declare(&mut draft)?;
    }
    Ok(json::without_nulls(json!({
        "name": module.name,
        "controllers": module.controllers.iter().map(controller).collect::<Value>(),
        "webhooks": unless_empty(draft.webhooks),
        "converters": unless_empty(draft.converters),
        "rules": rules(draft.access.namespaced, &module.rules),
        "clusterRules": unless_empty(rules(draft.access.cluster, &module.cluster_rules)),
        "egress": unless_empty(module.egress.clone()),
        "crds": unless_empty(with_derived(draft.crds, module)?),
    })))
}

fn unless_empty(list: Vec<Value>) -> Option<Vec<Value>> {
    (!list.is_empty()).then_some(list)
}

pub(crate) fn invalid(message: String) -> Error {
    Error::new("InvalidModule", message).permanent()
}

fn check_names(module: &Module) -> Result<()> {
    let mut seen = BTreeSet::new();
    match module.controllers.iter().map(Declared::name).find(|name| !seen.insert(name.clone())) {
        Some(name) => {
            Err(invalid(format!("two controllers are called {name:?}: tell them apart with `Controller::named`")))
        }
        None => Ok(()),
    }
}

fn controller(controller: &Declared) -> Value {
    let (resource, _) = controller.primary.resolve();
    json::without_nulls(json!({
        "name": controller.name(),
        "for": json::without_nulls(json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "labels": controller.labels,
            "fields": controller.fields,
        })),
        "finalizer": controller.finalizer.as_ref().map(|(name, _)| name),
        "failureCondition": controller.failure_condition,
        "ignoreStatusChanges": controller.ignore_status_changes.then_some(true),
        "workers": controller.workers,
        "resync": controller.resync.map(go_duration),
    }))
}

fn go_duration(duration: Duration) -> String {
    let milliseconds = error::milliseconds(duration);
    let (size, unit) = [(3_600_000, "h"), (60_000, "m"), (1000, "s")]
        .into_iter()
        .find(|(size, _)| milliseconds.is_multiple_of(*size))
        .unwrap_or((1, "ms"));
    format!("{}{unit}", milliseconds / size)
}

/// The verbs for each group and resource.
type Verbs = BTreeMap<(String, String), Vec<&'static str>>;

#[derive(Default)]
pub(crate) struct Access {
    namespaced: Verbs,
    cluster: Verbs,
}

impl Access {
    pub(crate) fn add(&mut self, kind: &DeclaredKind, subresource: Option<&str>, wanted: &[&'static str]) {
        let (resource, scope) = kind.resolve();
        let name = match subresource {
            Some(subresource) => format!("{}/{subresource}", resource.plural),
            None => resource.plural,
        };
        let table = match scope {
            Scope::Namespaced => &mut self.namespaced,
            Scope::Cluster => &mut self.cluster,
        };
        for verb in wanted {
            let verbs = table.entry((resource.group.clone(), name.clone())).or_default();
            if !verbs.contains(verb) {
                verbs.push(verb);
            }
        }
    }
}

fn rules(declared: Verbs, extra: &[PolicyRule]) -> Vec<Value> {
    let declared = declared
        .into_iter()
        .map(|((group, resource), verbs)| json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs }));
    declared.chain(extra.iter().map(|rule| json!(rule))).collect()
}

fn with_derived(mut crds: Vec<Value>, module: &Module) -> Result<Vec<Value>> {
    // An explicit CRD replaces a primary's derived one: that is how a kind gets several versions.
    let explicit = crds.len();
    for derive in module.controllers.iter().filter_map(|controller| controller.crd) {
        let crd = derive();
        let name = &crd["metadata"]["name"];
        match crds.iter().position(|other| other["metadata"]["name"] == *name) {
            None => crds.push(crd),
            Some(index) if index < explicit || crds[index] == crd => {}
            Some(_) => {
                return Err(invalid(format!(
                    "two types define the CRD {name}: merge them with kube's `merge_crds`, and \
                     pass the result to `Module::defines_with`"
                )));
            }
        }
    }
    for crd in &mut crds {
        let versions = crd.pointer_mut("/spec/versions").and_then(Value::as_array_mut);
        versions.into_iter().flatten().for_each(key_conditions_by_type);
    }
    Ok(crds)
}

/// Without this the list is atomic, and one writer's apply erases another's conditions.
fn key_conditions_by_type(version: &mut Value) {
    let path = "/schema/openAPIV3Schema/properties/status/properties/conditions";
    let Some(conditions) = version.pointer_mut(path) else {
        return;
    };
    let required = conditions["items"]["required"].as_array();
    let has_key = required.is_some_and(|fields| fields.contains(&json!("type")));
    if has_key && conditions.get("x-kubernetes-list-type").is_none() {
        conditions["x-kubernetes-list-type"] = json!("map");
        conditions["x-kubernetes-list-map-keys"] = json!(["type"]);
    }
}
