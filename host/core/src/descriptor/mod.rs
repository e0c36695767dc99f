//! What a module says of itself. It is a stranger's text until `parse` has accepted it.

mod webhook;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use webhook::{Admitted, Converter, FailurePolicy, Operation, Webhook, WebhookType};

use crate::access::{Endpoint, Rule};
use crate::resource::check_kind;
use crate::text::{clip, is_dns_label, is_dns_name, is_qualified_name};
use crate::{Selector, json, units};

/// Two of them, and a hash, fit in a field manager's 128 bytes.
const MAX_NAME: usize = 48;
const MAX_CONTROLLERS: usize = 64;
const MAX_RULE_ENTRIES: usize = 4096;
const MAX_EGRESS: usize = 64;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Descriptor {
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub version: String,
    #[serde(default)]
    pub controllers: Vec<Controller>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub webhooks: Vec<Webhook>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub converters: Vec<Converter>,
    pub rules: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cluster_rules: Vec<Rule>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub egress: Vec<Endpoint>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub crds: Vec<Value>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Controller {
    pub name: String,
    #[serde(rename = "for")]
    pub primary: Primary,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finalizer: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_status_changes: bool,
    /// The type of the primary's condition that the host keeps in step with the runs' failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure_condition: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workers: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resync: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Primary {
    pub api_version: String,
    pub kind: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub labels: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub fields: String,
}

fn require(holds: bool, problem: impl FnOnce() -> String) -> Result<(), String> {
    if holds { Ok(()) } else { Err(problem()) }
}

/// Checks each item, and puts its place in front of a problem.
fn each<T>(field: &str, items: &[T], check: impl Fn(&T) -> Result<(), String>) -> Result<(), String> {
    items.iter().enumerate().try_for_each(|(i, item)| check(item).map_err(|problem| format!("{field}[{i}]: {problem}")))
}

fn check_name(name: &str) -> Result<(), String> {
    require(is_dns_label(name) && name.len() <= MAX_NAME, || {
        format!("name {:?} must be 1 to {MAX_NAME} lower-case letters, digits and '-'", clip(name, 80))
    })
}

fn check_rule(rule: &Rule) -> Result<(), String> {
    for (field, list) in [("apiGroups", &rule.api_groups), ("resources", &rule.resources), ("verbs", &rule.verbs)] {
        require(!list.is_empty(), || format!("{field} is empty (the core group is \"\")"))?;
    }
    let is_word = |word: &str| word == "*" || is_dns_label(word);
    let groups = rule.api_groups.iter().filter(|group| !group.is_empty() && *group != "*" && !is_dns_name(group));
    let resources = rule.resources.iter().filter(|resource| !resource.splitn(2, '/').all(is_word));
    let verbs = rule.verbs.iter().filter(|verb| !verb.split(':').all(is_word));
    let names = rule
        .resource_names
        .iter()
        .filter(|name| name.is_empty() || name.len() > 512 || name.contains(char::is_control));
    match groups.chain(resources).chain(verbs).chain(names).next() {
        Some(bad) => {
            Err(format!("{:?} can match nothing: groups, plural resources and verbs are lower-case", clip(bad, 80)))
        }
        None => Ok(()),
    }
}

fn check_crd(crd: &Value) -> Result<(), String> {
    require(crd["apiVersion"] == "apiextensions.k8s.io/v1" && crd["kind"] == "CustomResourceDefinition", || {
        "only an apiextensions.k8s.io/v1 CustomResourceDefinition may stand here".into()
    })?;
    // kubectl takes anything with `items` for a list, and would apply what is inside.
    let known = ["apiVersion", "kind", "metadata", "spec", "status"];
    let stray = crd.as_object().into_iter().flat_map(|crd| crd.keys()).find(|key| !known.contains(&key.as_str()));
    require(stray.is_none(), || format!("unknown field {:?}", clip(stray.map_or("", |key| key), 80)))?;
    require(crd["metadata"]["name"].as_str().is_some_and(is_dns_name), || "metadata.name must be PLURAL.GROUP".into())
}

impl Controller {
    fn check(&self) -> Result<(), String> {
        check_name(&self.name)?;
        check_kind(&self.primary.api_version, &self.primary.kind).map_err(|error| format!("for: {error}"))?;
        Selector::parse(&self.primary.labels, &self.primary.fields).map_err(|error| format!("for: {error}"))?;
        if let Some(finalizer) = &self.finalizer {
            require(finalizer.contains('/') && is_qualified_name(finalizer), || {
                format!("finalizer {:?} must be like example.com/cleanup", clip(finalizer, 80))
            })?;
        }
        if let Some(condition) = &self.failure_condition {
            require(is_qualified_name(condition), || {
                format!("failureCondition {:?} must be a condition's type, such as Ready", clip(condition, 80))
            })?;
        }
        require(self.workers != Some(0), || "workers must be at least 1".into())?;
        self.resync
            .iter()
            .try_for_each(|resync| units::duration(&clip(resync, 80)).map(drop).map_err(|why| format!("resync: {why}")))
    }
}

impl Descriptor {
    pub fn parse(text: &str) -> Result<Self, String> {
        let descriptor: Self = json::parse(text).map_err(|problem| clip(&problem, 500).into_owned())?;
        descriptor.check().map(|()| descriptor)
    }

    fn check(&self) -> Result<(), String> {
        check_name(&self.name)?;
        require(self.version.len() <= 64 && self.version.bytes().all(|byte| byte.is_ascii_graphic()), || {
            "version must be at most 64 printable ASCII characters".into()
        })?;
        require((usize::from(!self.has_webhooks())..=MAX_CONTROLLERS).contains(&self.controllers.len()), || {
            format!("controllers must hold from 1 to {MAX_CONTROLLERS} controllers, or none beside a webhook")
        })?;
        self.check_webhooks()?;
        each("controllers", &self.controllers, Controller::check)?;
        let (mut names, mut finalizers) = (HashSet::new(), HashSet::new());
        for Controller { name, primary, finalizer, .. } in &self.controllers {
            require(names.insert(name), || format!("two controllers are named {name}: rename one"))?;
            let shared = finalizer.is_some() && !finalizers.insert((&primary.api_version, &primary.kind, finalizer));
            require(!shared, || format!("two controllers of {} share a finalizer: give each its own", primary.kind))?;
        }
        let entries =
            |rule: &Rule| rule.api_groups.len() + rule.resources.len() + rule.resource_names.len() + rule.verbs.len();
        require(self.rules.iter().chain(&self.cluster_rules).map(entries).sum::<usize>() <= MAX_RULE_ENTRIES, || {
            format!("rules may hold at most {MAX_RULE_ENTRIES} groups, resources, names and verbs in all")
        })?;
        each("rules", &self.rules, check_rule)?;
        each("clusterRules", &self.cluster_rules, check_rule)?;
        require(self.egress.len() <= MAX_EGRESS, || format!("egress may hold at most {MAX_EGRESS} entries"))?;
        each("egress", &self.egress, Endpoint::validate)?;
        each("crds", &self.crds, check_crd)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn parse_with(pointer: &str, key: &str, value: Value) -> Result<Descriptor, String> {
        let controller = json!({"name": "c", "for": {"apiVersion": "v1", "kind": "Pod"}});
        let mut descriptor = json!({"name": "m", "rules": [], "controllers": [controller]});
        descriptor.pointer_mut(pointer).unwrap()[key] = value;
        Descriptor::parse(&descriptor.to_string())
    }

    #[test]
    fn a_bad_descriptor_is_refused_by_the_field_at_fault() {
        assert!(parse_with("", "version", json!("1.0")).is_ok());
        let crd = |extra: &str| json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", extra: []});
        let hook = |kind: &str, version: &str| json!({"name": "w", "type": kind, "for": {"apiVersion": version, "kind": "A", "resource": "as"}});
        let cases = [
            ("", "name", json!("My App"), "name \"My App\""),
            ("", "controllers", json!([]), "from 1 to"),
            ("", "crds", json!([{"apiVersion": "v1", "kind": "Secret"}]), "crds[0]: only"),
            ("", "crds", json!([crd("items")]), "unknown field \"items\""),
            ("", "rules", json!([{"apiGroups": [""], "resources": ["Pod"], "verbs": ["get"]}]), "rules[0]: \"Pod\""),
            ("", "egress", json!([{"host": "https://a.io"}]), "egress[0]"),
            ("", "egress", json!([{"host": "?".repeat(5000)}]), "…\" is not a host"),
            ("", "webhooks", json!([hook("validating", "v1"), hook("validating", "v1")]), "two validating webhooks"),
            ("", "webhooks", json!([hook("mutating", "trimtab.dev/v1")]), "webhooks[0]: for: no webhook may"),
            ("", "webhooks", json!([hook("auditing", "v1")]), "webhooks[0].type"),
            ("", "converters", json!([{"group": "", "kind": "Pod"}]), "converters[0]"),
            ("/controllers/0", "wrokers", json!(1), "unknown field `wrokers`"),
            ("/controllers/0", "workers", json!(-1), "controllers[0].workers"),
            ("/controllers/0", "failureCondition", json!("not ready"), "such as Ready"),
            ("/controllers/0", "resync", json!("often"), "resync"),
            ("/controllers/0", "finalizer", json!("cleanup"), "example.com/cleanup"),
            ("/controllers/0/for", "apiVersion", json!("../v1"), "not an apiVersion"),
            ("/controllers/0/for", "labels", json!("a b"), "not a label selector"),
        ];
        for (pointer, key, value, expected) in cases {
            let problem = parse_with(pointer, key, value).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }
}
