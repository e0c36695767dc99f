//! Calls that name a kind.

use std::marker::PhantomData;

use kube::core::PartialObjectMeta;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::raw::{self, Kind, ObjectRef};
use crate::{Context, DeleteParams, ListParams, Patch, Result, json};

/// The objects of one kind, in the primary's namespace unless you say otherwise. Get one from
/// [`Context::api`] or [`Context::api_with`].
///
/// Reads come from the host's cache and subscribe: the run is repeated when the answer would
/// change. An object that does not fit `K` fails the call with `InvalidObject`, naming the field.
///
/// ```
/// # use trimtab_sdk::prelude::*;
/// use k8s_openapi::api::core::v1::Pod;
///
/// fn drain(cx: &Context, node: &str) -> Result<()> {
///     let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
///     for pod in cx.api::<Pod>().all_namespaces().list(&on_node)? {
///         let namespace = pod.namespace().unwrap_or_default();
///         cx.api::<Pod>().within(&namespace).evict(&pod.name_any())?;
///     }
///     Ok(())
/// }
/// ```
#[must_use]
pub struct Api<'run, K> {
    kind: Kind,
    namespace: Option<String>,
    live: bool,
    subscribe: bool,
    run: PhantomData<&'run Context>,
    objects: PhantomData<fn() -> K>,
}

impl<K> Api<'_, K> {
    pub(crate) fn new(api_version: String, kind: String) -> Self {
        Self {
            kind: Kind { api_version, kind },
            namespace: None,
            live: false,
            subscribe: true,
            run: PhantomData,
            objects: PhantomData,
        }
    }

    /// Works in another namespace. Cluster-scoped kinds ignore it.
    pub fn within(mut self, namespace: &str) -> Self {
        self.namespace = Some(namespace.into());
        self
    }

    /// Lists in every namespace that the Handler may see. Calls that name an object refuse it.
    pub fn all_namespaces(self) -> Self {
        self.within("*")
    }

    /// Reads from the API server in place of the cache, and keeps `managedFields`.
    pub fn live(mut self) -> Self {
        self.live = true;
        self
    }

    /// Reads without subscribing: a change to the answer does not repeat the run.
    pub fn unsubscribed(mut self) -> Self {
        self.subscribe = false;
        self
    }

    /// Reads only an object's metadata.
    pub fn get_metadata(&self, name: &str) -> Result<Option<PartialObjectMeta<K>>> {
        self.get_as(name, json!({ "metadataOnly": true }))
    }

    /// Lists only the objects' metadata.
    pub fn list_metadata(&self, params: &ListParams) -> Result<Vec<PartialObjectMeta<K>>> {
        let mut options = serde_json::to_value(params)?;
        options["metadataOnly"] = true.into();
        self.list_as(options)
    }

    /// Reads a subresource, such as `scale`, from the API server. It is polled.
    pub fn get_subresource<R: DeserializeOwned>(&self, subresource: &str, name: &str) -> Result<Option<R>> {
        self.get_as(name, json!({ "subresource": subresource }))
    }

    /// Patches a subresource, such as `scale`, and returns the API server's reply.
    pub fn patch_subresource<R: DeserializeOwned>(&self, subresource: &str, name: &str, patch: &Patch) -> Result<R> {
        json::object(&self.send_patch(name, patch, Some(subresource))?)
    }

    /// Deletes an object, in the background unless `params` says otherwise. One that is already
    /// gone is no error.
    pub fn delete(&self, name: &str, params: &DeleteParams) -> Result<()> {
        Ok(raw::delete(&self.target(name), Some(&json::text(params)?))?)
    }

    /// Posts to a subresource, such as a ServiceAccount's `token`, and returns the reply.
    pub fn create_subresource<R: DeserializeOwned>(
        &self,
        subresource: &str,
        name: &str,
        body: &impl Serialize,
    ) -> Result<R> {
        json::object(&raw::post(&self.target(name), subresource, &json::text(body)?)?)
    }

    /// Deletes the primary's children of this kind, in any namespace, that this run has not named
    /// in a `get`, `apply`, `create` or `patch`, and returns them. Call it last. It refuses if a
    /// write of this run has failed.
    pub fn prune(&self) -> Result<Vec<ObjectRef>> {
        Ok(raw::prune(&self.kind)?)
    }

    fn target(&self, name: &str) -> ObjectRef {
        ObjectRef { kind: self.kind.clone(), namespace: self.namespace.clone(), name: name.into() }
    }

    fn read_options(&self, mut options: Value) -> Option<String> {
        if self.live {
            options["live"] = true.into();
        }
        if !self.subscribe {
            options["subscribe"] = false.into();
        }
        (options != json!({})).then(|| options.to_string())
    }

    fn get_as<T: DeserializeOwned>(&self, name: &str, options: Value) -> Result<Option<T>> {
        let object = raw::get(&self.target(name), self.read_options(options).as_deref())?;
        object.as_deref().map(json::object).transpose()
    }

    fn list_as<T: DeserializeOwned>(&self, mut options: Value) -> Result<Vec<T>> {
        if let Some(namespace) = &self.namespace {
            options["namespace"] = namespace.as_str().into();
        }
        let objects = raw::list(&self.kind, self.read_options(options).as_deref())?;
        objects.into_iter().map(|text| json::object(&text)).collect()
    }

    fn send_patch(&self, name: &str, patch: &Patch, subresource: Option<&str>) -> Result<String> {
        let (type_, body) = patch.type_and_body();
        let options = json::without_nulls(json!({ "type": type_, "subresource": subresource }));
        Ok(raw::patch(&self.target(name), &body.to_string(), Some(&options.to_string()))?)
    }
}

impl<K: DeserializeOwned> Api<'_, K> {
    /// Reads an object. A miss subscribes too, so the run is repeated when the object appears.
    pub fn get(&self, name: &str) -> Result<Option<K>> {
        self.get_as(name, json!({}))
    }

    /// Lists objects, sorted by namespace and name.
    pub fn list(&self, params: &ListParams) -> Result<Vec<K>> {
        self.list_as(serde_json::to_value(params)?)
    }

    /// Patches an object and returns it.
    pub fn patch(&self, name: &str, patch: &Patch) -> Result<K> {
        json::object(&self.send_patch(name, patch, None)?)
    }
}

impl Api<'_, k8s_openapi::api::core::v1::Pod> {
    /// Evicts a Pod. Fails with `TooManyRequests` if a disruption budget forbids it. Needs
    /// `.allows_subresource::<Pod>("eviction", &["create"])`.
    pub fn evict(&self, name: &str) -> Result<()> {
        let eviction = json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": name } });
        raw::post(&self.target(name), "eviction", &eviction.to_string())?;
        Ok(())
    }
}
