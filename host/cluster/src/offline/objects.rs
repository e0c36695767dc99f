//! The objects of the API server in memory, and what each verb does to them.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::write::body::fold_string_data;
use trimtab_core::{Name, Object, Resource, Selector, Shape};

use super::merge;
use crate::timestamp;

pub struct Refusal {
    pub code: u16,
    pub reason: &'static str,
    pub message: String,
}

fn refuse<T>(code: u16, reason: &'static str, message: impl ToString) -> Result<T, Refusal> {
    Err(Refusal { code, reason, message: message.to_string() })
}

type Place = (String, Name);

struct Stored {
    object: Value,
    /// Its position in the input, if it came from there.
    given: Option<u64>,
    /// The last body of each manager, for each subresource.
    applied: HashMap<(String, Option<String>), Value>,
}

#[derive(Default)]
pub struct Objects {
    stored: BTreeMap<Place, Stored>,
    deletions: HashMap<Place, u32>,
    version: u64,
}

fn place_of(resource: &Resource, namespace: Option<&str>, name: &str) -> Place {
    (resource.qualified(), Name::new(namespace.unwrap_or_default(), name))
}

/// All but `metadata` and `status`: a change to it is a new generation.
fn spec_of(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"))
}

impl Objects {
    pub fn load(&mut self, resource: &Resource, mut object: Value, namespace: &str) -> Result<(), String> {
        let Some(name) = object["metadata"]["name"].as_str().filter(|name| !name.is_empty()) else {
            return Err(format!("the {} needs a metadata.name, as a string", resource.kind));
        };
        let namespace = object["metadata"]["namespace"].as_str().filter(|own| !own.is_empty()).unwrap_or(namespace);
        if !trimtab_core::text::is_dns_label(namespace) {
            return Err(format!("{namespace:?} is not a namespace: use lower-case letters, digits and '-'"));
        }
        let place = place_of(resource, resource.namespaced.then_some(namespace), name);
        if self.stored.contains_key(&place) {
            return Err(format!("{} {} is given twice. Remove one", resource.kind, place.1));
        }
        json_patch::merge(&mut object, &json!({"metadata": {"managedFields": null}}));
        self.insert(resource, place, object).given = Some(self.version);
        Ok(())
    }

    pub fn all(&self) -> Vec<Value> {
        let mut stored: Vec<(&Place, &Stored)> = self.stored.iter().collect();
        // A Namespace must come before what is in it.
        stored.sort_by_key(|((_, name), stored)| (stored.given.unwrap_or(u64::MAX), name.namespace().is_some()));
        let mut objects: Vec<Value> = stored.into_iter().map(|(_, stored)| stored.object.clone()).collect();
        // Versions are made up here, and would make a later `kubectl apply` conflict.
        objects
            .iter_mut()
            .for_each(|object| json_patch::merge(object, &json!({"metadata": {"resourceVersion": null}})));
        objects
    }

    pub fn serve(&mut self, request: &Request) -> Result<Value, Refusal> {
        let mut body: Value = serde_json::from_str(&request.body).unwrap_or_default();
        let Some(name) = &request.name else {
            return if request.verb == Verb::Create { self.create(request, body) } else { self.list(request) };
        };
        let place = place_of(&request.resource, request.namespace.as_deref(), name);
        let manager = (request.parameter("fieldManager").unwrap_or_default().to_owned(), request.subresource.clone());
        let preconditions = if request.verb == Verb::Delete { &body["preconditions"] } else { &body["metadata"] };
        let Some(stored) = self.stored.get_mut(&place) else {
            if !matches!(request.verb, Verb::Apply { .. }) || request.subresource.is_some() {
                return refuse(404, "NotFound", format!("{} {name:?} not found", request.resource.qualified()));
            }
            if preconditions["uid"].is_string() {
                return refuse(409, "Conflict", "uid mismatch: no existing object was found");
            }
            json_patch::merge(&mut body, &json!({"metadata": {"resourceVersion": null}}));
            let stored = self.insert(&request.resource, place, body.clone());
            stored.applied.insert(manager, body);
            return Ok(stored.object.clone());
        };
        let mut next = stored.object.clone();
        if ["uid", "resourceVersion"]
            .iter()
            .any(|key| preconditions[key].is_string() && preconditions[key] != next["metadata"][key])
        {
            return refuse(409, "Conflict", "the object has been modified");
        }
        match (request.verb, request.subresource.as_deref()) {
            (_, Some("status")) if !request.resource.has_status => {
                return refuse(404, "NotFound", "the kind has no status subresource");
            }
            (Verb::Get, None) => return Ok(next),
            (Verb::Delete, None) | (Verb::Create, Some("eviction")) => {
                if next["metadata"]["deletionTimestamp"].is_null() {
                    next["metadata"]["deletionTimestamp"] = timestamp().into();
                }
            }
            (Verb::Apply { .. }, None | Some("status")) => {
                json_patch::merge(&mut body, &json!({"metadata": {"resourceVersion": null, "uid": null}}));
                merge::apply(&mut next, stored.applied.get(&manager).unwrap_or(&Value::Null), &body);
                stored.applied.insert(manager, body);
            }
            (Verb::Patch(PatchType::Json), None | Some("status")) => {
                let patch: json_patch::Patch =
                    serde_json::from_value(body).or_else(|error| refuse(400, "BadRequest", error))?;
                json_patch::patch(&mut next, &patch).or_else(|error| refuse(422, "Invalid", error))?;
            }
            (Verb::Patch(_), None | Some("status")) => json_patch::merge(&mut next, &body),
            _ => {
                return refuse(
                    405,
                    "MethodNotAllowed",
                    format!("render cannot imitate {request}. Try it with `trimtab dev`"),
                );
            }
        }
        self.update(request, place, next)
    }

    fn list(&self, request: &Request) -> Result<Value, Refusal> {
        let labels = request.parameter("labelSelector").unwrap_or_default();
        let selector = Selector::parse(labels, "").or_else(|error| refuse(400, "BadRequest", error))?;
        let selected = |object: &&Value| {
            labels.is_empty()
                || Object::parse(&object.to_string(), &request.resource, Shape::default())
                    .is_ok_and(|o| selector.matches(&trimtab_core::View::new(&o)))
        };
        let (qualified, namespace) = (request.resource.qualified(), request.namespace.as_deref());
        let of_kind = self
            .stored
            .iter()
            .filter(|((kind, name), _)| *kind == qualified && (namespace.is_none() || name.namespace() == namespace));
        let items: Vec<&Value> = of_kind.map(|(_, stored)| &stored.object).filter(selected).collect();
        Ok(json!({"metadata": {"resourceVersion": self.version.to_string()}, "items": items}))
    }

    fn create(&mut self, request: &Request, object: Value) -> Result<Value, Refusal> {
        let name = match (object["metadata"]["name"].as_str(), object["metadata"]["generateName"].as_str()) {
            (Some(name), _) => name.to_owned(),
            (None, Some(prefix)) => format!("{prefix}{:05}", self.version),
            (None, None) => return refuse(422, "Invalid", "name or generateName is required"),
        };
        let place = place_of(&request.resource, request.namespace.as_deref(), &name);
        if self.stored.contains_key(&place) {
            return refuse(409, "AlreadyExists", format!("{} {name:?} already exists", request.resource.qualified()));
        }
        Ok(self.insert(&request.resource, place, object).object.clone())
    }

    /// `object` has a map for its metadata.
    fn insert(&mut self, resource: &Resource, place: Place, mut object: Value) -> &mut Stored {
        self.version += 1;
        if let Some(fields) = object.as_object_mut().filter(|_| resource.is_secret()) {
            fold_string_data(fields);
        }
        let metadata = &object["metadata"];
        // From the name, so that the same input gives the same output. A namesake of a deleted object needs another.
        let hex = hex::encode(Sha256::digest(format!("{place:?} {}", self.deletions.get(&place).unwrap_or(&0))));
        let uid = [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..32]].join("-");
        let stamps = json!({
            "name": place.1.name(), "namespace": place.1.namespace(), "resourceVersion": self.version.to_string(),
            "uid": metadata["uid"].as_str().unwrap_or(&uid),
            "generation": metadata["generation"].as_u64().or(resource.has_status.then_some(1)),
        });
        json_patch::merge(&mut object["metadata"], &stamps);
        self.stored.entry(place).or_insert(Stored { object, given: None, applied: HashMap::new() })
    }

    fn update(&mut self, request: &Request, place: Place, mut next: Value) -> Result<Value, Refusal> {
        let Some(Stored { object, .. }) = self.stored.get_mut(&place).filter(|_| next["metadata"].is_object()) else {
            return refuse(422, "Invalid", "the object needs metadata");
        };
        if request.resource.has_status {
            let to_status = request.subresource.as_deref() == Some("status");
            let status =
                if to_status { std::mem::replace(&mut next, object.clone()) } else { object.clone() }["status"].take();
            json_patch::merge(&mut next, &json!({"status": null}));
            if !status.is_null() {
                next["status"] = status;
            }
        }
        if let Some(fields) = next.as_object_mut().filter(|_| request.resource.is_secret()) {
            fold_string_data(fields);
        }
        if next != *object {
            self.version += 1;
            next["metadata"]["resourceVersion"] = self.version.to_string().into();
            if let Some(generation) =
                object["metadata"]["generation"].as_u64().filter(|_| !spec_of(&next).eq(spec_of(object)))
            {
                next["metadata"]["generation"] = generation.saturating_add(1).into();
            }
            object.clone_from(&next);
        }
        if next["metadata"]["deletionTimestamp"].is_string() && next["metadata"]["finalizers"][0].is_null() {
            tracing::info!("{} {} was deleted", request.resource.kind, place.1);
            self.stored.remove(&place);
            *self.deletions.entry(place).or_default() += 1;
        }
        Ok(next)
    }
}
