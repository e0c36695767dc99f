//! What an administrator would grant, or could take back, in going from one version of a module to another.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;
use trimtab_core::access::{Endpoint, Rule};
use trimtab_core::descriptor::Descriptor;
use trimtab_core::text::clip;

use super::{risks, webhook_lines};
use trimtab_supervisor::rules_beyond;

/// What one version has and the other does not.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Surplus {
    pub rules: Vec<Rule>,
    pub cluster_rules: Vec<Rule>,
    pub egress: Vec<Endpoint>,
    pub controllers: Vec<String>,
    pub webhooks: Vec<String>,
    /// Whole CRDs, and the fields of those that both have.
    pub crds: Vec<String>,
    pub risks: Vec<String>,
}

impl Surplus {
    /// The descriptors hold their CRDs.
    pub fn of(ours: &Descriptor, theirs: &Descriptor) -> Self {
        let only_ours = |list: fn(&Descriptor) -> Vec<String>| {
            let known = list(theirs);
            list(ours).into_iter().filter(|line| !known.contains(line)).collect()
        };
        let is_new = |endpoint: &&Endpoint| !theirs.egress.iter().any(|known| known.covers(endpoint));
        let (mut crds, known) = (Vec::new(), crds_of(theirs));
        for (name, spec) in crds_of(ours) {
            match known.get(&name) {
                Some(other) => fields_beyond(&format!("{name}: spec"), &spec, other, &mut crds),
                None => crds.push(name),
            }
        }
        Self {
            rules: rules_beyond(&ours.rules, &theirs.rules),
            cluster_rules: rules_beyond(&ours.cluster_rules, &theirs.cluster_rules),
            egress: ours.egress.iter().filter(is_new).cloned().collect(),
            controllers: only_ours(controllers),
            webhooks: only_ours(webhook_lines),
            crds,
            risks: only_ours(|descriptor| risks(descriptor, &descriptor.crds)),
        }
    }

    pub fn has_access(&self) -> bool {
        !(self.rules.is_empty() && self.cluster_rules.is_empty() && self.egress.is_empty() && self.webhooks.is_empty())
    }
}

fn controllers(descriptor: &Descriptor) -> Vec<String> {
    let lines = descriptor.controllers.iter().map(|controller| {
        let primary = &controller.primary;
        let finalizer = controller.finalizer.as_deref().unwrap_or_default();
        let notes = [("labels", &*primary.labels), ("fields", &*primary.fields), ("finalizer", finalizer)];
        let notes =
            notes.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| format!("; {name} {value}"));
        format!("{}: {} {}{}", controller.name, primary.api_version, primary.kind, notes.collect::<String>())
    });
    lines.collect()
}

/// Each CRD's spec, with its versions by name, so that a new one does not shift the others.
fn crds_of(descriptor: &Descriptor) -> BTreeMap<String, Value> {
    let name = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let specs = descriptor.crds.iter().map(|crd| {
        let mut spec = crd["spec"].clone();
        if let Some(versions) = spec["versions"].as_array() {
            spec["versions"] = versions.iter().map(|version| (name(&version["name"]), version.clone())).collect();
        }
        (name(&crd["metadata"]["name"]), spec)
    });
    specs.collect()
}

fn fields_beyond(path: &str, ours: &Value, theirs: &Value, lines: &mut Vec<String>) {
    match (ours.as_object(), theirs.is_object()) {
        _ if ours == theirs => {}
        (Some(fields), true) => {
            for key in fields.keys().collect::<BTreeSet<_>>() {
                fields_beyond(&format!("{path}.{key}"), &ours[key], &theirs[key], lines);
            }
        }
        _ => lines.push(format!("{path} = {}", clip(&ours.to_string(), 200))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn with_versions(versions: Value) -> Descriptor {
        let crd =
            json!({"metadata": {"name": "things.example.com"}, "spec": {"scope": "Namespaced", "versions": versions}});
        serde_json::from_value(json!({"name": "things", "rules": [], "crds": [crd]})).unwrap()
    }

    #[test]
    fn a_changed_crd_is_shown_by_field_and_a_new_version_shifts_no_other() {
        let old = with_versions(json!([{"name": "v1", "served": true, "storage": true}]));
        let new = with_versions(json!([{"name": "v2"}, {"name": "v1", "served": true, "storage": false}]));
        let added =
            ["v1.storage = false", r#"v2 = {"name":"v2"}"#].map(|it| format!("things.example.com: spec.versions.{it}"));
        assert_eq!(Surplus::of(&new, &old).crds, added);
        assert_eq!(Surplus::of(&old, &new).crds, ["things.example.com: spec.versions.v1.storage = true"]);
    }
}
