//! The config, which is the whole operator.

use kube::core::{ApiResource, GroupVersionKind, TypeMeta};
use serde_json::{Map, Value, json};
use trimtab_sdk::prelude::*;

use crate::render::Renderer;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Config {
    /// The module's name.
    pub name: String,
    #[serde(rename = "for")]
    pub primary: Primary,
    pub children: Vec<Child>,
    /// Templates for the status. Without them none is written, as the kind may have none.
    pub status: Option<Map<String, Value>>,
    /// An expression that decides the `Ready` condition.
    pub ready_when: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Primary {
    api_version: String,
    kind: String,
    plural: Option<String>,
    /// The OpenAPI schema of `spec`. With it the module brings the kind's CRD.
    pub schema: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Child {
    /// What later templates call it.
    pub id: String,
    /// An expression. The child exists only while it holds.
    pub when: Option<String>,
    /// An expression that gives a list. There is one child for each `item`.
    pub for_each: Option<String>,
    plural: Option<String>,
    pub template: Value,
}

impl Primary {
    pub fn resource(&self) -> Result<ApiResource> {
        resource(&self.api_version, &self.kind, self.plural.as_deref())
    }
}

impl Child {
    /// The kind is plain text, because the module's rules are made from it.
    pub fn resource(&self) -> Result<ApiResource> {
        let plain = |field| self.template.get(field).and_then(Value::as_str).filter(|text| !text.contains('{'));
        match (plain("apiVersion"), plain("kind")) {
            (Some(api_version), Some(kind)) => resource(api_version, kind, self.plural.as_deref()),
            _ => Err(format!("child {}: its template needs an apiVersion and a kind, in plain text", self.id).into()),
        }
    }
}

fn resource(api_version: &str, kind: &str, plural: Option<&str>) -> Result<ApiResource> {
    let kind = GroupVersionKind::try_from(TypeMeta { api_version: api_version.into(), kind: kind.into() })?;
    Ok(plural.map_or_else(|| ApiResource::from_gvk(&kind), |plural| ApiResource::from_gvk_with_plural(&kind, plural)))
}

pub fn crd(resource: &ApiResource, spec: &Value) -> Value {
    let text = json!({ "type": "string" });
    let condition = json!({
        "type": "object", "required": ["type"], "properties": { "type": text },
        "x-kubernetes-preserve-unknown-fields": true,
    });
    let status = json!({
        "type": "object", "properties": { "conditions": { "type": "array", "items": condition } },
        "x-kubernetes-preserve-unknown-fields": true,
    });
    let schema = json!({ "type": "object", "required": ["spec"], "properties": { "spec": spec, "status": status } });
    let columns = json!([
        { "name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status" },
        { "name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp" },
    ]);
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{}.{}", resource.plural, resource.group) },
        "spec": {
            "group": resource.group,
            "names": { "kind": resource.kind, "plural": resource.plural },
            "scope": "Namespaced",
            "versions": [{
                "name": resource.version, "served": true, "storage": true, "additionalPrinterColumns": columns,
                "subresources": { "status": {} }, "schema": { "openAPIV3Schema": schema },
            }],
        },
    })
}

/// A config that has no mistake that can be found without an object. It is checked once, at load.
#[derive(Deserialize)]
#[serde(try_from = "Config")]
pub struct Checked;

impl TryFrom<Config> for Checked {
    type Error = String;

    fn try_from(config: Config) -> Result<Self, String> {
        let renderer = Renderer::new();
        for (index, child) in config.children.iter().enumerate() {
            if config.children[..index].iter().any(|earlier| earlier.id == child.id) {
                return Err(format!("two children have the id {}: rename one", child.id));
            }
            let checked = renderer.check(child.when.iter().chain(&child.for_each), &child.template);
            checked.map_err(|error| format!("child {}: {}", child.id, error.message()))?;
        }
        if config.ready_when.is_some() && config.status.is_none() {
            return Err("readyWhen needs a status to go in: add `status: {}`".into());
        }
        let checked = renderer.check(&config.ready_when, &json!(config.status));
        checked.map(|()| Self).map_err(|error| format!("status: {}", error.message()))
    }
}
