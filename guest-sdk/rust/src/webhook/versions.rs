//! Merges a conversion's versions into one CRD. No run comes here.

use kube::CustomResourceExt;
use kube::core::ApiResource;
use serde_json::{Value, json};

use crate::Result;
use crate::descriptor::{Draft, invalid};

pub(super) struct Version {
    pub resource: ApiResource,
    /// A CRD of this version alone.
    crd: Option<fn() -> Value>,
}

impl Version {
    pub(super) fn of<K: CustomResourceExt>() -> Self {
        Self { resource: K::api_resource(), crd: Some(|| json!(K::crd())) }
    }

    pub(super) fn dynamic(resource: ApiResource) -> Self {
        Self { resource, crd: None }
    }
}

pub(super) fn declare(hub: &Version, spokes: &[&Version], draft: &mut Draft) -> Result<()> {
    let ApiResource { group, kind, .. } = &hub.resource;
    let refuse = |problem: String| invalid(format!("the conversion of {kind}.{group} {problem}"));

    let converter = json!({ "group": group, "kind": kind });
    if draft.converters.contains(&converter) {
        return Err(refuse("is declared twice: give one hub all the spokes".into()));
    }
    draft.converters.push(converter);

    let is_own = |crd: &mut Value| crd["spec"]["group"] == *group && crd["spec"]["names"]["kind"] == *kind;
    let mut defined: Vec<_> = draft.crds.extract_if(.., is_own).collect();
    let all = [&[hub], spokes].concat();
    defined.extend(all.iter().filter_map(|version| version.crd).map(|crd| crd()));
    draft.crds.push(merge(&all, &defined).map_err(refuse)?);
    Ok(())
}

/// The hub comes first in `wanted`. Of two definitions of a version, the first counts.
fn merge(wanted: &[&Version], defined: &[Value]) -> Result<Value, String> {
    let schemas = || defined.iter().filter_map(|crd| crd["spec"]["versions"].as_array()).flatten();
    let mut merged: Vec<Value> = Vec::new();
    for version in wanted {
        let name = &version.resource.version;
        if merged.iter().any(|other| other["name"] == *name) {
            return Err(format!("has the version {name} twice"));
        }
        let schema = schemas().find(|schema| schema["name"] == *name).cloned();
        let mut schema =
            schema.ok_or_else(|| format!("has no CRD for {name}: bring one with `Module::defines_with`"))?;
        schema["storage"] = merged.is_empty().into();
        merged.push(schema);
    }
    if let Some(extra) = schemas().find(|schema| merged.iter().all(|other| other["name"] != schema["name"])) {
        return Err(format!("has no spoke for the CRD's version {}", extra["name"]));
    }

    let mut crd = defined[0].clone();
    for field in ["/spec/group", "/spec/names/kind", "/spec/names/plural", "/spec/scope"] {
        if defined.iter().any(|other| other.pointer(field) != crd.pointer(field)) {
            return Err(format!("has versions that differ in the CRD's {}", field[1..].replace('/', ".")));
        }
    }
    crd["spec"]["versions"] = merged.into();
    Ok(crd)
}
