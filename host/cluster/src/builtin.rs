//! Kinds that are known without asking a cluster: Kubernetes' stable ones, and those of a CRD in hand.

use std::sync::{Arc, LazyLock};

use serde_json::Value;
use trimtab_core::Resource;

static BUILTIN: LazyLock<Vec<Arc<Resource>>> = LazyLock::new(|| {
    let row = |line: &str| match line.split(' ').collect::<Vec<_>>()[..] {
        [api_version, kind, plural, scope, status] => Some(Arc::new(Resource {
            api_version: api_version.into(),
            kind: kind.into(),
            plural: plural.into(),
            namespaced: scope == "namespaced",
            has_status: status == "status",
            watchable: true,
        })),
        _ => None,
    };
    include_str!("builtin.txt").lines().filter_map(row).collect()
});

pub fn all() -> &'static [Arc<Resource>] {
    &BUILTIN
}

pub fn find(api_version: &str, kind: &str) -> Option<&'static Arc<Resource>> {
    all().iter().find(|resource| resource.api_version == api_version && resource.kind == kind)
}

/// For kinds that the host's own code names.
pub fn known(api_version: &'static str, kind: &'static str) -> &'static Arc<Resource> {
    find(api_version, kind).expect("the table of built-in kinds holds every kind that the host names")
}

/// Each version that a CustomResourceDefinition serves.
pub fn defined_by(crd: &Value) -> Vec<Arc<Resource>> {
    let spec = &crd["spec"];
    let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false);
    let resource = |version: &Value| {
        Some(Arc::new(Resource {
            api_version: format!("{}/{}", spec["group"].as_str()?, version["name"].as_str()?),
            kind: spec["names"]["kind"].as_str()?.into(),
            plural: spec["names"]["plural"].as_str()?.into(),
            namespaced: spec["scope"] != "Cluster",
            has_status: version["subresources"]["status"].is_object(),
            watchable: true,
        }))
    };
    served.filter_map(resource).collect()
}
