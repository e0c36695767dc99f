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
                let uses: Vec<_> = recorded.iter().filter(|used| resource.answers_to(&used.qualified_kind())).collect();
                let unmarked_by = |object: &Object| {
                    let is_in_scope = |used: &FinalizerUse| object.name().namespace().is_none_or(|it| used.reaches(it));
                    uses.iter().filter(|used| is_unmarked(object, &used.name) && is_in_scope(used)).collect::<Vec<_>>()
                };
                let is_wanted = |object: &Object| held.holds(object) || !unmarked_by(object).is_empty();
                let Ok(objects) = finalizers::find(api, &resource, namespace, is_wanted).await else {
                    unsearched.extend(namespace.is_none().then(|| resource.qualified()));
                    continue;
                };
                if !objects.is_empty() || !uses.is_empty() {
                    held.places.push((resource.clone(), namespace.map(Into::into)));
                }
                for found in objects.into_iter().map(|object| Found { resource: resource.clone(), object }) {
                    held.unmarked.extend(unmarked_by(&found.object).iter().map(|it| (found.clone(), it.name.clone())));
                    held.objects.extend(held.holds(&found.object).then_some(found));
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
            let found = finalizers::find(api, resource, namespace.as_deref(), |object| self.holds(object)).await?;
            objects.extend(found.into_iter().map(|object| Found { resource: resource.clone(), object }));
        }
        self.objects = objects;
        Ok(())
    }

    fn holds(&self, object: &Object) -> bool {
        !finalizers::owned_by(object, &self.handler).is_empty()
    }
}
