//! Finds the resource behind a kind. What a cluster serves is no secret, so all handlers share the answers.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;
use trimtab_core::resource::{base_path, check_kind, names_group};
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
    #[serde(default, rename = "shortNames")]
    short_names: Vec<String>,
}

/// A resource, with its short names.
type Served = (Arc<Resource>, Vec<String>);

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

async fn served(api: &Api, api_version: &str) -> Result<Vec<Served>> {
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
    Ok(entries
        .iter()
        .filter(|entry| !entry.name.contains('/'))
        .map(|it| (Arc::new(resource(it)), it.short_names.clone()))
        .collect())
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
        let resources: Vec<_> = served(api, api_version).await?.into_iter().map(|(resource, _)| resource).collect();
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
        Ok(Self::all_served(api, group).await?.into_iter().map(|(resource, _)| resource).collect())
    }

    async fn all_served(api: &Api, group: Option<&str>) -> Result<Vec<Served>> {
        let groups: serde_json::Value = document(api, "/apis").await?.unwrap_or_default();
        let groups = groups["groups"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|entry| group.is_none_or(|group| entry["name"] == group));
        let mut found: Vec<Served> = Vec::new();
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
                if !found.iter().any(|known| known.0.same_objects(&resource.0)) {
                    found.push(resource);
                }
            }
        }
        Ok(found)
    }
}

/// Every name by which kubectl knows a kind, for the console's questions.
#[derive(Default)]
pub struct KindNames(tokio::sync::Mutex<Option<(Instant, Vec<Served>)>>);

impl KindNames {
    /// The resource that a person means by `text`, if the cluster serves one.
    pub async fn find(&self, api: &Api, text: &str) -> Result<Option<Arc<Resource>>> {
        let lower = text.to_ascii_lowercase();
        let (short, group) = lower.split_once('.').map_or((&*lower, None), |(short, group)| (short, Some(group)));
        let is_meant = |(resource, short_names): &&Served| {
            let is_in_group = group.is_none_or(|group| names_group(group, resource.group()));
            resource.answers_to(text) || is_in_group && short_names.iter().any(|name| name == short)
        };
        let mut known = self.0.lock().await;
        let is_fresh = |(at, all): &(Instant, Vec<Served>)| {
            at.elapsed() < Duration::from_secs(if all.iter().any(|it| is_meant(&it)) { 300 } else { 5 })
        };
        if !known.as_ref().is_some_and(is_fresh) {
            *known = Some((Instant::now(), Discovery::all_served(api, None).await?));
        }
        Ok(known.iter().flat_map(|(_, all)| all).find(is_meant).map(|(resource, _)| resource.clone()))
    }
}
