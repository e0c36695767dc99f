//! Finds the objects that carry one Handler's finalizers.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use trimtab_core::{Name, Object, Resource, json};

use super::Found;
use trimtab_cluster::{Api, Discovery, finalizers};
use trimtab_core::write::finalizer::is_unmarked;
use trimtab_supervisor::FinalizerUse;

pub struct Held {
    handler: String,
    /// The kinds and namespaces in which there are any, or may come to be.
    places: Vec<(Arc<Resource>, Option<String>)>,
    pub objects: Vec<Found>,
    /// Objects in its namespaces with a finalizer of its module, and no mark to say which Handler's it is.
    pub unmarked: Vec<(Found, String)>,
}

impl Held {
    /// A Handler's status says which kinds to search. With no Handler, or none recorded, all are searched.
    pub async fn find(api: &Api, name: &Name, handler: Option<&Object>) -> Result<Self> {
        let recorded = handler.and_then(|handler| json::member(handler.status(), "finalizers"));
        let recorded =
            FinalizerUse::all_in(&recorded.and_then(|text| json::parse::<Value>(text).ok()).unwrap_or_default());
        let is_recorded = |resource: &Resource| recorded.iter().any(|used| resource.answers_to(&used.qualified_kind()));
        let may_hold = |resource: &Arc<Resource>| {
            if recorded.is_empty() { resource.watchable && resource.kind != "Event" } else { is_recorded(resource) }
        };
        let mut held =
            Self { handler: name.to_string(), places: Vec::new(), objects: Vec::new(), unmarked: Vec::new() };
        let mut unsearched = Vec::new();
        for resource in Discovery::all(api, None).await?.into_iter().filter(may_hold) {
            let home = name.namespace().filter(|_| resource.namespaced);
            for namespace in [None].into_iter().chain(home.map(Some)) {
                let Ok(found) = held.search(api, &resource, namespace).await else {
                    unsearched.extend(namespace.is_none().then(|| resource.qualified()));
                    continue;
                };
                if !found.is_empty() || is_recorded(&resource) {
                    held.places.push((resource.clone(), namespace.map(Into::into)));
                }
                held.objects.extend(found);
                for used in recorded.iter().filter(|used| resource.answers_to(&used.qualified_kind())) {
                    held.find_unmarked(api, &resource, namespace, used).await?;
                }
                break;
            }
        }
        if let Some(first) = unsearched.first() {
            let count = unsearched.len();
            tracing::warn!(
                "{count} kinds, such as {first}, could not be listed in all namespaces, so finalizers may be left"
            );
        }
        Ok(held)
    }

    pub async fn refresh(&mut self, api: &Api) -> Result<()> {
        let mut objects = Vec::new();
        for (resource, namespace) in &self.places {
            objects.extend(self.search(api, resource, namespace.as_deref()).await?);
        }
        self.objects = objects;
        Ok(())
    }

    async fn find_unmarked(
        &mut self,
        api: &Api,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
        used: &FinalizerUse,
    ) -> Result<()> {
        let is_in_scope = |object: &Object| {
            let own = object.name().namespace();
            own.is_none() || used.namespaces.iter().any(|namespace| namespace == "*" || Some(&**namespace) == own)
        };
        let is_unmarked = |object: &Object| is_unmarked(object, &used.name) && is_in_scope(object);
        for object in finalizers::find(api, resource, namespace, is_unmarked).await? {
            self.unmarked.push((Found { resource: resource.clone(), object }, used.name.clone()));
        }
        Ok(())
    }

    async fn search(&self, api: &Api, resource: &Arc<Resource>, namespace: Option<&str>) -> Result<Vec<Found>> {
        let is_held = |object: &Object| !finalizers::owned_by(object, &self.handler).is_empty();
        let found = finalizers::find(api, resource, namespace, is_held).await?;
        Ok(found.into_iter().map(|object| Found { resource: resource.clone(), object }).collect())
    }
}
