//! Stands in for the contract's imports outside Wasm: each records its call and asks the harness
//! that is running on this thread.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{Call, Harness, Run};
use crate::http::{Request, Response};
use crate::raw::{Error, EventType, Kind, Level, ObjectRef};

pub(super) struct Session {
    pub harness: Harness,
    /// By their numbers, from 1.
    pub connections: Vec<Option<super::peers::Open>>,
    /// The primary's.
    namespace: Option<String>,
    calls: Vec<Call>,
}

thread_local! {
    static SESSION: RefCell<Option<Session>> = const { RefCell::new(None) };
}

pub(super) fn record<T>(harness: Harness, namespace: Option<String>, function: impl FnOnce() -> T) -> Run<T> {
    let outer = SESSION.replace(Some(Session { harness, connections: Vec::new(), namespace, calls: Vec::new() }));
    let result = function();
    let calls = SESSION.replace(outer).map(|session| session.calls).unwrap_or_default();
    Run { result, calls }
}

pub(super) fn session<T>(ask: impl FnOnce(&mut Session) -> T) -> T {
    SESSION
        .with_borrow_mut(|session| ask(session.as_mut().expect("outside Wasm, host calls work only in `Harness::run`")))
}

fn note(call: Call) {
    session(|session| session.calls.push(call));
}

pub(super) fn answer<T>(call: Call, reply: impl FnOnce(&mut Session) -> T) -> Result<T, Error> {
    session(|session| {
        session.calls.push(call.clone());
        match session.harness.failures.iter().find(|failure| (failure.when)(&call)) {
            Some(failure) => Err(error(&failure.reason, "the test failed this call".into())),
            None => Ok(reply(session)),
        }
    })
}

pub(super) fn error(reason: &str, message: String) -> Error {
    Error { reason: reason.into(), message, status: None }
}

pub(super) fn parse<'a>(text: impl Into<Option<&'a str>>) -> Result<Value, Error> {
    serde_json::from_str(text.into().unwrap_or("null")).map_err(|cause| error("Invalid", format!("not JSON: {cause}")))
}

fn map(pairs: &[(String, String)]) -> BTreeMap<String, String> {
    pairs.iter().cloned().collect()
}

fn shown(object: &Value, options: &Value) -> String {
    let mut object = object.clone();
    if let (Some(fields), Some(true)) = (object.as_object_mut(), options["metadataOnly"].as_bool()) {
        fields.retain(|key, _| ["apiVersion", "kind", "metadata"].contains(&key.as_str()));
    }
    object.to_string()
}

impl Session {
    fn find(&self, target: &ObjectRef) -> Option<&Value> {
        let namespace = target.namespace.as_deref().or(self.namespace.as_deref());
        self.harness.store.get(&target.kind, namespace, &target.name)
    }

    fn echo(&self, mut object: Value) -> String {
        let text = |path| object.pointer(path).and_then(Value::as_str).map(String::from);
        let target = ObjectRef {
            kind: Kind {
                api_version: text("/apiVersion").unwrap_or_default(),
                kind: text("/kind").unwrap_or_default(),
            },
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name").unwrap_or_default(),
        };
        if let (true, Some(prefix)) = (target.name.is_empty(), text("/metadata/generateName")) {
            object["metadata"]["name"] = json!(format!("{prefix}{:05}", self.calls.len()));
        }
        if let Some(stored) = self.find(&target) {
            if let Some(status) = stored.get("status") {
                object["status"] = status.clone();
            }
            for key in ["uid", "generation"] {
                if let Some(value) = stored["metadata"].get(key) {
                    object["metadata"][key] = value.clone();
                }
            }
        }
        object.to_string()
    }
}

/// Reads an object and subscribes to it. Options: `live`, `subscribe`, `metadataOnly`, `subresource`.
pub fn get(target: &ObjectRef, options: Option<&str>) -> Result<Option<String>, Error> {
    let options = parse(options)?;
    answer(Call::Get { target: target.clone(), options: options.clone() }, |session| {
        let found =
            session.find(target).filter(|_| options["subresource"].as_str().is_none_or(|name| name == "status"));
        let mut subresources = session.harness.subresources.iter();
        let canned = subresources.find(|(name, part, _)| *name == target.name && options["subresource"] == *part);
        canned.map(|(.., object)| object).or(found).map(|object| shown(object, &options))
    })
}

/// Lists objects by namespace and name, and subscribes to the answer. Options: those of [`get`],
/// `namespace` (`*` for all in scope), `labels`, `fields`, `children`.
pub fn list(kind: &Kind, options: Option<&str>) -> Result<Vec<String>, Error> {
    let options = parse(options)?;
    answer(Call::List { kind: kind.clone(), options: options.clone() }, |session| {
        let objects = session.harness.store.list(kind, session.namespace.as_deref(), &options);
        objects.into_iter().map(|object| shown(object, &options)).collect()
    })
}

/// Server-side apply. Options: `ownership`, `adopt`, `force`, `mustExist`, `replace`, `subresource`.
pub fn apply(object: &str, options: Option<&str>) -> Result<String, Error> {
    let object = parse(object)?;
    let call = Call::Apply { object: object.clone(), options: parse(options)? };
    answer(call, |session| session.echo(object))
}

/// Creates an object. Option: `ownership`.
pub fn create(object: &str, options: Option<&str>) -> Result<String, Error> {
    let object = parse(object)?;
    let call = Call::Create { object: object.clone(), options: parse(options)? };
    answer(call, |session| session.echo(object))
}

/// Patches an object. Options: `type` (`merge`, `json` or `strategic`), `subresource`.
pub fn patch(target: &ObjectRef, body: &str, options: Option<&str>) -> Result<String, Error> {
    let call = Call::Patch { target: target.clone(), body: parse(body)?, options: parse(options)? };
    answer(call, |session| session.find(target).map(Value::to_string))?
        .ok_or_else(|| error("NotFound", format!("the harness has no {} {:?}", target.kind.kind, target.name)))
}

/// Deletes an object. `options` is a Kubernetes DeleteOptions.
pub fn delete(target: &ObjectRef, options: Option<&str>) -> Result<(), Error> {
    answer(Call::Delete { target: target.clone(), options: parse(options)? }, |_| ())
}

/// Posts to a subresource.
pub fn post(target: &ObjectRef, subresource: &str, body: &str) -> Result<String, Error> {
    let call = Call::Post { target: target.clone(), subresource: subresource.into(), body: parse(body)? };
    answer(call, |_| body.into())
}

/// Deletes the primary's children of this kind that this run has not named, and returns them.
pub fn prune(kind: &Kind) -> Result<Vec<ObjectRef>, Error> {
    answer(Call::Prune { kind: kind.clone() }, |_| Vec::new())
}

/// Applies the primary's status whole, except that conditions merge by type.
pub fn set_status(status: &str) -> Result<(), Error> {
    answer(Call::SetStatus { status: parse(status)? }, |_| ())
}

/// Sets one of the primary's conditions.
pub fn set_condition(condition: &str) -> Result<(), Error> {
    answer(Call::SetCondition { condition: parse(condition)? }, |_| ())
}

/// Removes one of the primary's conditions.
pub fn remove_condition(condition_type: &str) -> Result<(), Error> {
    answer(Call::RemoveCondition { type_: condition_type.into() }, |_| ())
}

/// Asks for another run if this one succeeds.
pub fn requeue_after(milliseconds: u64) {
    note(Call::RequeueAfter { delay: Duration::from_millis(milliseconds) });
}

/// Records an Event about the primary.
pub fn event(what: EventType, reason: &str, message: &str) {
    note(Call::Event { type_: what, reason: reason.into(), message: message.into() });
}

/// Logs a line.
pub fn log(level: Level, message: &str, fields: &[(String, String)]) {
    note(Call::Log { level, message: message.into(), fields: map(fields) });
}

/// Adds to a counter.
pub fn count(name: &str, labels: &[(String, String)], by: f64) {
    note(Call::Count { name: name.into(), labels: map(labels), by });
}

/// Sets a gauge, which lives as long as the primary.
pub fn gauge(name: &str, labels: &[(String, String)], value: f64) {
    note(Call::Gauge { name: name.into(), labels: map(labels), value });
}

pub(crate) fn now() -> Option<Timestamp> {
    session(|session| session.harness.now)
}

pub(crate) fn send(request: Request, _uri: &::http::Uri) -> crate::Result<Response> {
    let Request { method, url, headers, body, .. } = request;
    let call = Call::Http { method: method.clone(), url: url.clone(), headers: map(&headers), body: body? };
    let reply = answer(call, |session| {
        let mut replies = session.harness.replies.iter().rev();
        replies.find(|reply| reply.0 == method && reply.1 == url).map(|reply| reply.2.clone())
    })?;
    reply.unwrap_or_else(|| panic!("no reply to {method} {url}: add one with `Harness::http`"))
}
