//! Finds the resource behind a kind. What a cluster serves is no secret, so all handlers share the answers.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Deserialize;
use trimtab_core::resource::{base_path, check_kind};
use trimtab_core::{Error, Resource, Result, json};

use super::Api;
use super::transport::Query;

#[derive(Deserialize)]
struct ResourceList {
    resources: Vec<CachedGroup>,
}

#[derive(Deserialize)]
struct CachedGroup {
    name: String,
    kind: String,
    namespaced: bool,
    #[serde(default)]
    verbs: Vec<String>,
}

/// Only what exists is remembered, so a guest cannot fill it, and a new CRD is found at the next try.
#[derive(Default)]
pub struct Discovery(Mutex<HashMap<String, Vec<Arc<Resource>>>>);

async fn document<T: serde::de::DeserializeOwned>(api: &Api, path: &str) -> Result<Option<T>> {
    match api.exchange(Query::Discovery(path)).await {
        Ok(reply) => {
            json::parse(&reply.body).map(Some).map_err(|why| Error::unavailable(format!("cannot read {path}: {why}")))
        }
        Err(failure) if failure.is_absent() => Ok(None),
        Err(failure) => Err(failure.into()),
    }
}

async fn served(api: &Api, api_version: &str) -> Result<Vec<Arc<Resource>>> {
    let entries =
        document(api, &base_path(api_version)).await?.map_or_else(Vec::new, |list: ResourceList| list.resources);
    let resource = |entry: &CachedGroup| Resource {
        api_version: api_version.into(),
        kind: entry.kind.clone(),
        plural: entry.name.clone(),
        namespaced: entry.namespaced,
        has_status: entries.iter().any(|other| other.name.strip_suffix("/status") == Some(&entry.name)),
        watchable: entry.verbs.iter().any(|verb| verb == "watch"),
    };
    Ok(entries.iter().filter(|entry| !entry.name.contains('/')).map(resource).map(Arc::new).collect())
}

impl Discovery {
    pub fn cached(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        self.0.lock().get(api_version)?.iter().find(|resource| resource.kind == kind).cloned()
    }

    pub async fn resolve(&self, api: &Api, api_version: &str, kind: &str) -> Result<Arc<Resource>> {
        if let Some(resource) = self.cached(api_version, kind) {
            return Ok(resource);
        }
        check_kind(api_version, kind)?;
        let resources = served(api, api_version).await?;
        let found = resources.iter().find(|resource| resource.kind == kind).cloned();
        if !resources.is_empty() {
            self.0.lock().insert(api_version.into(), resources);
        }
        found.ok_or_else(|| api.unknown_kind(&format!("{api_version} {kind}")))
    }

    /// A CRD has changed or gone.
    pub fn forget(&self, api_version: &str) {
        self.0.lock().remove(api_version);
    }

    /// The resources that a person may mean by `Kind`, `plural` or either with `.group`.
    pub async fn search(api: &Api, text: &str) -> Result<Vec<Arc<Resource>>> {
        let (name, group) = text.split_once('.').map_or((text, None), |(name, group)| (name, Some(group)));
        let is_named = |it: &Arc<Resource>| it.kind.eq_ignore_ascii_case(name) || it.plural.eq_ignore_ascii_case(name);
        Ok(Self::all(api, group).await?.into_iter().filter(is_named).collect())
    }

    /// One version of each resource that the cluster serves, in this group or in all.
    pub async fn all(api: &Api, group: Option<&str>) -> Result<Vec<Arc<Resource>>> {
        let groups: serde_json::Value = document(api, "/apis").await?.unwrap_or_default();
        let groups = groups["groups"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|entry| group.is_none_or(|group| entry["name"] == group));
        let mut found: Vec<Arc<Resource>> = Vec::new();
        let versions = groups
            .flat_map(|entry| entry["versions"].as_array())
            .flatten()
            .filter_map(|version| version["groupVersion"].as_str());
        let versions: Vec<&str> = group.is_none().then_some("v1").into_iter().chain(versions).collect();
        for api_version in versions {
            // An aggregated API that is down must not hide the other groups.
            let must_answer = group.is_some() || api_version == "v1";
            for resource in
                served(api, api_version).await.or_else(|error| if must_answer { Err(error) } else { Ok(Vec::new()) })?
            {
                if !found.iter().any(|known| known.same_objects(&resource)) {
                    found.push(resource);
                }
            }
        }
        Ok(found)
    }
}
