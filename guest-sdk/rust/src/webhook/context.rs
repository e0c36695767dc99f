//! One webhook call's handle on the host.

use std::cell::RefCell;

use k8s_openapi::jiff::Timestamp;
use kube::core::{ApiResource, DynamicObject, PartialObjectMeta};
use serde::de::DeserializeOwned;

use crate::{Api, Context, Level, ListParams, Result, StaticKind};

/// What a webhook can do: read, warn and log. It cannot write.
///
/// Reads ask the API server, as the Handler's account, and must be covered by the module's
/// declarations. They work in the request's namespace; [`api`](Self::api) reaches further.
#[derive(Debug)]
pub struct WebhookContext {
    run: Context,
    warnings: RefCell<Vec<String>>,
}

impl WebhookContext {
    pub(crate) fn new(config: &str) -> Self {
        Self { run: Context::new(config, "", None), warnings: RefCell::default() }
    }

    pub(crate) fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner()
    }

    /// Sends a warning to whoever made the request. kubectl prints it.
    pub fn warn(&self, warning: impl Into<String>) {
        let warning = warning.into();
        self.warnings.borrow_mut().push(warning);
    }

    /// The Handler's `spec.config`, which is `{}` if there is none.
    pub fn config<C: DeserializeOwned>(&self) -> Result<C> {
        self.run.config()
    }

    /// The current time, which a test can set.
    pub fn now(&self) -> Timestamp {
        self.run.now()
    }

    /// Reads an object.
    pub fn get<K: StaticKind + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        self.run.get(name)
    }

    /// Lists objects, by name.
    pub fn list<K: StaticKind + DeserializeOwned>(&self, params: &ListParams) -> Result<Vec<K>> {
        self.run.list(params)
    }

    /// The objects of one kind, with every option.
    pub fn api<K: StaticKind>(&self) -> Reader<'_, K> {
        Reader(self.run.api())
    }

    /// The objects of a kind that is known only at run time.
    pub fn api_with(&self, resource: &ApiResource) -> Reader<'_, DynamicObject> {
        Reader(self.run.api_with(resource))
    }

    /// Logs a line.
    pub fn log(&self, level: Level, message: &str, fields: &[(&str, &str)]) {
        self.run.log(level, message, fields);
    }
}

/// The reading half of an [`Api`], in the request's namespace unless you say otherwise.
#[must_use]
pub struct Reader<'call, K>(Api<'call, K>);

impl<K> Reader<'_, K> {
    /// Reads in another namespace. Cluster-scoped kinds ignore it.
    pub fn within(self, namespace: &str) -> Self {
        Self(self.0.within(namespace))
    }

    /// Lists in every namespace that the Handler may see.
    pub fn all_namespaces(self) -> Self {
        Self(self.0.all_namespaces())
    }

    /// Reads only an object's metadata.
    pub fn get_metadata(&self, name: &str) -> Result<Option<PartialObjectMeta<K>>> {
        self.0.get_metadata(name)
    }

    /// Lists only the objects' metadata.
    pub fn list_metadata(&self, params: &ListParams) -> Result<Vec<PartialObjectMeta<K>>> {
        self.0.list_metadata(params)
    }
}

impl<K: DeserializeOwned> Reader<'_, K> {
    /// Reads an object.
    pub fn get(&self, name: &str) -> Result<Option<K>> {
        self.0.get(name)
    }

    /// Lists objects, sorted by namespace and name.
    pub fn list(&self, params: &ListParams) -> Result<Vec<K>> {
        self.0.list(params)
    }
}
