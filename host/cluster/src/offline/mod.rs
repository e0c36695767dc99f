//! An API server in memory, just good enough for `render`: it stores and merges, and neither defaults nor validates.

mod merge;
mod objects;

use std::sync::Arc;

use futures::future::BoxFuture;
use http::Response;
use http_body_util::{BodyExt, Full};
use parking_lot::Mutex;
use serde_json::{Value, json};
use trimtab_core::access::Verb;
use trimtab_core::resource::base_path;
use trimtab_core::{Error, Resource, reason};

use super::lease::Fence;
use super::transport::{Body, Query, Transport};
use super::{Account, Api, builtin};
use objects::{Objects, Refusal};

pub struct Offline {
    resources: Mutex<Vec<Arc<Resource>>>,
    objects: Mutex<Objects>,
}

impl Offline {
    /// Knows the built-in kinds, and holds nothing.
    pub fn new() -> Arc<Self> {
        Arc::new(Self { resources: Mutex::new(builtin::all().to_vec()), objects: Mutex::default() })
    }

    pub fn define(&self, crd: &Value) {
        self.resources.lock().extend(builtin::defined_by(crd));
    }

    pub fn api(self: &Arc<Self>) -> Api {
        Api::new(self.clone())
    }

    pub fn find(&self, api_version: &str, kind: &str) -> Option<Arc<Resource>> {
        self.resources
            .lock()
            .iter()
            .find(|resource| resource.api_version == api_version && resource.kind == kind)
            .cloned()
    }

    /// Stores an object as it is given, in `namespace` if it needs one and names none.
    pub fn load(&self, object: Value, namespace: &str) -> Result<(), String> {
        let (Some(api_version), Some(kind)) = (object["apiVersion"].as_str(), object["kind"].as_str()) else {
            return Err("it is not a Kubernetes object: it needs an apiVersion and a kind".into());
        };
        let resource =
            self.find(api_version, kind).ok_or_else(|| self.unknown_kind(&format!("{api_version} {kind}")).message)?;
        self.objects.lock().load(&resource, object, namespace)
    }

    /// What is there now: the given objects in their order, and then the rest by kind and name.
    pub fn objects(&self) -> Vec<Value> {
        self.objects.lock().all()
    }

    fn discover(&self, path: &str) -> Result<Value, Refusal> {
        let resources = self.resources.lock();
        let served = resources.iter().filter(|resource| base_path(&resource.api_version) == path);
        let entries = served.flat_map(|resource| {
            let names = [Some(resource.plural.clone()), resource.has_status.then(|| format!("{}/status", resource.plural))];
            let entry = |name| json!({"name": name, "kind": resource.kind, "namespaced": resource.namespaced, "verbs": ["watch"]});
            names.into_iter().flatten().map(entry)
        });
        Ok(json!({"resources": entries.collect::<Vec<_>>()}))
    }
}

impl Transport for Offline {
    fn send<'a>(
        &'a self,
        query: Query<'a>,
        _: Option<&'a Account>,
        _: Option<&'a Arc<Fence>>,
    ) -> BoxFuture<'a, Result<Response<Body>, String>> {
        let answer = match query {
            // Only the engine writes here, and it lays its own writes over its caches.
            Query::Resource(request) if request.verb == Verb::Watch => return Box::pin(std::future::pending()),
            Query::Resource(request) => self.objects.lock().serve(request),
            Query::Discovery(path) => self.discover(path),
        };
        let (code, body) = match answer {
            Ok(body) => (200, body),
            Err(Refusal { code, reason, message }) => (
                code,
                json!({"kind": "Status", "code": code, "reason": reason, "message": message, "details": {"name": ""}}),
            ),
        };
        let body = Full::from(body.to_string()).map_err(Into::into).boxed_unsync();
        let response = Response::builder().status(code).body(body);
        Box::pin(std::future::ready(response.map_err(|error| error.to_string())))
    }

    fn unknown_kind(&self, what: &str) -> Error {
        let remedy = "Pass its CRD with -f too; for one that a module defines: -f <(trimtab manifests MODULE --crds)";
        Error::refusal(reason::UNKNOWN_KIND, format!("{what} is not a known kind. {remedy}"))
    }
}
