//! Requests to the API server, in plain JSON.

use std::collections::HashMap;
use std::sync::Arc;

use http_body_util::BodyExt;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{binary, eventually, runtime};

const JSON: &str = "application/json";
const MERGE_PATCH: &str = "application/merge-patch+json";
const DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";

/// An error reply. The code is 0 if no reply came.
#[derive(Debug)]
pub struct Refusal {
    pub code: u16,
    pub message: String,
}

/// A client with an identity and a namespace.
///
/// A `kind` is `Deployment`, or `apps/v1/Deployment` where two groups have that name. The namespace
/// is ignored for cluster-scoped kinds, and an object's own namespace wins.
#[derive(Clone)]
pub struct Api {
    /// Has no credentials of its own.
    pub(crate) client: kube::Client,
    pub(crate) token: String,
    pub(crate) namespace: String,
    pub(crate) kinds: Arc<Mutex<HashMap<String, Resource>>>,
}

#[derive(Clone)]
pub(crate) struct Resource {
    prefix: String,
    plural: String,
    namespaced: bool,
}

impl Api {
    /// The same identity in another namespace. With `""`, `list` covers all of them.
    pub fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    #[track_caller]
    pub fn get(&self, kind: &str, name: &str) -> Option<Value> {
        found(self.request("GET", &self.path(kind, name), &Value::Null))
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        let list = must(self.request("GET", &self.path(kind, ""), &Value::Null));
        items(&list["items"]).to_vec()
    }

    /// The names in [`list`](Self::list), sorted.
    #[track_caller]
    pub fn names(&self, kind: &str) -> Vec<String> {
        self.list(kind).iter().map(|object| text(&object["metadata"]["name"]).into()).collect()
    }

    #[track_caller]
    pub fn create(&self, object: Value) -> Value {
        must(self.try_create(object))
    }

    pub fn try_create(&self, object: Value) -> Result<Value, Refusal> {
        self.request("POST", &self.path_of(&object, ""), &object)
    }

    /// Server-side apply, forced, as the field manager `test`.
    #[track_caller]
    pub fn apply(&self, object: Value) -> Value {
        self.apply_as("test", object)
    }

    #[track_caller]
    pub fn apply_as(&self, manager: &str, object: Value) -> Value {
        let path = self.path_of(&object, text(&object["metadata"]["name"]));
        let path = format!("{path}?force=true&fieldManager={manager}");
        must(self.send("PATCH", &path, "application/apply-patch+yaml", JSON, &object))
    }

    /// Applies each document.
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) -> Vec<Value> {
        binary::documents(yaml).into_iter().map(|object| self.apply(object)).collect()
    }

    /// A JSON merge patch.
    #[track_caller]
    pub fn patch(&self, kind: &str, name: &str, patch: Value) -> Value {
        must(self.request("PATCH", &self.path(kind, name), &patch))
    }

    /// Merges `status` into the object's, through the subresource.
    #[track_caller]
    pub fn patch_status(&self, kind: &str, name: &str, status: Value) -> Value {
        self.patch(kind, &format!("{name}/status"), json!({"status": status}))
    }

    /// Changes an annotation, to wake whoever reads the object. Returns the new object.
    #[track_caller]
    pub fn touch(&self, kind: &str, name: &str) -> Value {
        let annotations = json!({"test/touched": fastrand::u64(..).to_string()});
        self.patch(kind, name, json!({"metadata": {"annotations": annotations}}))
    }

    /// Does not wait for finalizers. The object must exist.
    #[track_caller]
    pub fn delete(&self, kind: &str, name: &str) {
        must(self.request("DELETE", &self.path(kind, name), &json!({"propagationPolicy": "Background"})));
    }

    /// Waits until the object exists and passes `check`, and returns it.
    #[track_caller]
    pub fn wait_for(&self, kind: &str, name: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{kind} {name} to be as expected"), || match self.get(kind, name) {
            Some(object) if check(&object) => Ok(object),
            other => Err(format!("{}", Value::from(other))),
        })
    }

    #[track_caller]
    pub fn wait_until_present(&self, kind: &str, name: &str) -> Value {
        self.wait_for(kind, name, |_| true)
    }

    #[track_caller]
    pub fn wait_until_gone(&self, kind: &str, name: &str) {
        eventually(&format!("{kind} {name} to go"), || {
            self.get(kind, name).map_or(Ok(()), |left| Err(left.to_string()))
        });
    }

    /// The events.k8s.io Events about objects of this name.
    #[track_caller]
    pub fn events(&self, name: &str) -> Vec<Value> {
        let mut events = self.list("events.k8s.io/v1/Event");
        events.retain(|event| event["regarding"]["name"] == name);
        events
    }

    #[track_caller]
    pub fn wait_for_event(&self, name: &str, reason: &str) -> Value {
        eventually(&format!("an Event {reason} about {name}"), || {
            self.events(name).into_iter().find(|event| event["reason"] == reason)
        })
    }

    /// The URL path of an object, or of the collection if `name` is empty. Waits for a new CRD.
    #[track_caller]
    pub fn path(&self, kind: &str, name: &str) -> String {
        let Resource { mut prefix, plural, namespaced } = self.resource(kind);
        if namespaced && !self.namespace.is_empty() {
            prefix = format!("{prefix}/namespaces/{}", self.namespace);
        }
        format!("{prefix}/{plural}/{name}").trim_end_matches('/').into()
    }

    /// Any request. A `null` body is none. A patch is a JSON patch if it is a list, else a merge patch.
    pub fn request(&self, method: &str, path: &str, body: &Value) -> Result<Value, Refusal> {
        let content_type = match method {
            "PATCH" if body.is_array() => "application/json-patch+json",
            "PATCH" => MERGE_PATCH,
            _ => JSON,
        };
        self.send(method, path, content_type, JSON, body)
    }

    fn path_of(&self, object: &Value, name: &str) -> String {
        let kind = format!("{}/{}", text(&object["apiVersion"]), text(&object["kind"]));
        self.within(object["metadata"]["namespace"].as_str().unwrap_or(&self.namespace)).path(&kind, name)
    }

    fn send(&self, method: &str, path: &str, content_type: &str, accept: &str, body: &Value) -> Result<Value, Refusal> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder()
            .method(method)
            .uri(path)
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", content_type)
            .header("accept", accept)
            .header("user-agent", "test")
            .body(body.into())
            .expect("the request is malformed");
        let exchange = runtime().block_on(async {
            let (head, body) = self.client.send(request).await?.into_parts();
            anyhow::Ok((head.status, body.collect().await?.to_bytes()))
        });
        let (status, body) =
            exchange.map_err(|error| Refusal { code: 0, message: format!("{method} {path}: {error}") })?;
        let body = serde_json::from_slice(&body).unwrap_or_else(|_| json!({"message": String::from_utf8_lossy(&body)}));
        if status.is_success() {
            return Ok(body);
        }
        Err(Refusal { code: status.as_u16(), message: format!("{method} {path}: {}", text(&body["message"])) })
    }

    #[track_caller]
    fn resource(&self, kind: &str) -> Resource {
        let known = || self.kinds.lock().get(kind).cloned();
        known().unwrap_or_else(|| {
            eventually(&format!("the API server to serve {kind}"), || {
                self.discover();
                known()
            })
        })
    }

    /// Built-in groups come first, so they keep the short names.
    fn discover(&self) {
        for root in ["/api", "/apis"] {
            let groups = must(self.send("GET", root, JSON, DISCOVERY, &Value::Null));
            let mut kinds = self.kinds.lock();
            for group in items(&groups["items"]) {
                for version in items(&group["versions"]) {
                    let api_version = format!("{}/{}", text(&group["metadata"]["name"]), text(&version["version"]));
                    let api_version = api_version.trim_start_matches('/');
                    for served in items(&version["resources"]) {
                        let resource = Resource {
                            prefix: format!("{root}/{api_version}"),
                            plural: text(&served["resource"]).into(),
                            namespaced: served["scope"] == "Namespaced",
                        };
                        let kind = text(&served["responseKind"]["kind"]);
                        kinds.entry(kind.into()).or_insert_with(|| resource.clone());
                        kinds.insert(format!("{api_version}/{kind}"), resource);
                    }
                }
            }
        }
    }
}

#[track_caller]
pub(crate) fn must(reply: Result<Value, Refusal>) -> Value {
    match reply {
        Ok(value) => value,
        Err(Refusal { code, message }) => panic!("the API server said {code} to {message}"),
    }
}

#[track_caller]
fn found(reply: Result<Value, Refusal>) -> Option<Value> {
    match reply {
        Err(Refusal { code: 404, .. }) => None,
        other => Some(must(other)),
    }
}

/// The string, or `""` for anything else.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The list, or nothing for anything else.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The object's condition of this type, or `null`.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let conditions = items(&object["status"]["conditions"]);
    conditions.iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

pub fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True"
}
