//! A call and its reply, as a recording holds them.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use trimtab_core::json;
use trimtab_core::text::clip;
use trimtab_sandbox::{Call, CallError, HttpResponse, Kind, ObjectRef, Reply};

/// The arguments that hold JSON as text.
pub(super) const JSON_ARGUMENTS: [&str; 5] = ["object", "body", "status", "condition", "options"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Reference {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Payload {
    Text(String),
    Base64(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Answer {
    Done,
    Object(Option<String>),
    Objects(Vec<String>),
    Refs(Vec<Reference>),
    Http { status: u16, headers: Vec<(String, String)>, payload: Payload },
    Exited { code: i32, stdout: Payload, stderr: Payload },
    Connection(u32),
    Bytes(Payload),
    Error { reason: String, message: String, status: Option<String> },
}

impl Payload {
    fn of(bytes: &[u8]) -> Self {
        std::str::from_utf8(bytes).map_or_else(|_| Self::Base64(STANDARD.encode(bytes)), |text| Self::Text(text.into()))
    }

    fn bytes(&self) -> Result<Bytes, String> {
        match self {
            Self::Text(text) => Ok(text.clone().into()),
            Self::Base64(text) => STANDARD.decode(text).map(Into::into).map_err(|error| error.to_string()),
        }
    }
}

/// A header's value is bytes, and each is kept as one character.
fn pairs(headers: &HeaderMap) -> impl Iterator<Item = (String, String)> {
    headers.iter().map(|(name, value)| (name.to_string(), value.as_bytes().iter().copied().map(char::from).collect()))
}

/// Absent for what is not recorded as a call: log lines, closing a connection, clocks and randomness.
pub(super) fn describe(call: &Call) -> Option<Value> {
    let of_kind = |kind: &Kind| json!({"apiVersion": kind.api_version, "kind": kind.kind});
    let of_target = |target: &ObjectRef| json!(Reference::from(target));
    let mut arguments = match call {
        Call::Get { target, options } | Call::Delete { target, options } => {
            json!({"target": of_target(target), "options": options})
        }
        Call::List { kind, options } => json!({"target": of_kind(kind), "options": options}),
        Call::Apply { object, options } | Call::Create { object, options } => {
            json!({"object": object, "options": options})
        }
        Call::Patch { target, body, options } => json!({"target": of_target(target), "body": body, "options": options}),
        Call::Post { target, subresource, body } => {
            json!({"target": of_target(target), "subresource": subresource, "body": body})
        }
        Call::Prune { kind } => json!({"target": of_kind(kind)}),
        Call::SetStatus { status } => json!({"status": status}),
        Call::SetCondition { condition } => json!({"condition": condition}),
        Call::RemoveCondition { condition_type } => json!({"type": condition_type}),
        Call::RequeueAfter { delay } => json!({"milliseconds": delay.as_millis() as u64}),
        Call::Event { warning, reason, message } => json!({"warning": warning, "reason": reason, "message": message}),
        Call::Count { name, labels, by: value } | Call::Gauge { name, labels, value } => {
            json!({"name": name, "labels": labels.iter().cloned().collect::<BTreeMap<_, _>>(), "value": value})
        }
        Call::Http(request) => {
            let mut headers = BTreeMap::<String, Vec<String>>::new();
            pairs(request.headers()).for_each(|(name, value)| headers.entry(name).or_default().push(value));
            let (method, url) = (request.method().as_str(), request.uri().to_string());
            json!({"method": method, "url": url, "headers": headers, "payload": Payload::of(request.body())})
        }
        Call::Exec { pod, command, stdin, options } => {
            let (program, arguments) = (command.first(), command.get(1..));
            json!({"name": pod, "program": program, "arguments": arguments, "payload": Payload::of(stdin), "options": options})
        }
        Call::Logs { pod, options } => json!({"name": pod, "options": options}),
        Call::Connect { host, port, options } => json!({"name": format!("{host}:{port}"), "options": options}),
        Call::StartTls { connection, options } => json!({"connection": connection, "options": options}),
        Call::Send { connection, data } => json!({"connection": connection, "payload": Payload::of(data)}),
        Call::Receive { connection, most, .. } => json!({"connection": connection, "most": most}),
        _ => return None,
    };
    arguments["function"] = call.function().into();
    Some(arguments)
}

/// What a call is about, in a few words.
pub(super) fn summary(call: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let field = |path: &str| json::at(call["object"].as_str()?, path).and_then(json::text).map(String::from);
    let about = match call["function"].as_str() {
        Some("apply" | "create") => [field("kind"), field("metadata.name").or_else(|| field("metadata.generateName"))]
            .map(Option::unwrap_or_default),
        Some("http") => [text(&call["method"]), text(&call["url"]).split('?').next().unwrap_or_default().into()],
        Some("set-condition") => {
            [json::at(&text(&call["condition"]), "type").and_then(json::text).unwrap_or_default().into(), String::new()]
        }
        Some("requeue-after") => [format!("{}ms", call["milliseconds"]), String::new()],
        _ if call["target"].is_object() => [text(&call["target"]["kind"]), text(&call["target"]["name"])],
        _ => [text(&call["reason"]) + &text(&call["type"]), text(&call["name"])],
    };
    let words = [text(&call["function"])].into_iter().chain(about).filter(|word| !word.is_empty());
    clip(&words.collect::<Vec<_>>().join(" "), 200).into()
}

impl From<&ObjectRef> for Reference {
    fn from(ObjectRef { kind, namespace, name }: &ObjectRef) -> Self {
        Self {
            api_version: kind.api_version.clone(),
            kind: kind.kind.clone(),
            namespace: namespace.clone(),
            name: name.clone(),
        }
    }
}

impl Answer {
    pub fn of(reply: &Reply) -> Self {
        match reply {
            Reply::Done | Reply::Time(_) | Reply::Seed(_) => Self::Done,
            Reply::Object(object) => Self::Object(object.clone()),
            Reply::Objects(objects) => Self::Objects(objects.clone()),
            Reply::Refs(refs) => Self::Refs(refs.iter().map(Into::into).collect()),
            Reply::Http(response) => Self::Http {
                status: response.status().as_u16(),
                headers: pairs(response.headers()).collect(),
                payload: Payload::of(response.body()),
            },
            Reply::Exited { code, stdout, stderr } => {
                Self::Exited { code: *code, stdout: Payload::of(stdout), stderr: Payload::of(stderr) }
            }
            Reply::Connection(number) => Self::Connection(*number),
            Reply::Bytes(bytes) => Self::Bytes(Payload::of(bytes)),
            Reply::Error(CallError { reason, message, status }) => {
                Self::Error { reason: reason.clone(), message: message.clone(), status: status.clone() }
            }
        }
    }

    pub fn to_reply(&self) -> Result<Reply, String> {
        Ok(match self.clone() {
            Self::Done => Reply::Done,
            Self::Object(object) => Reply::Object(object),
            Self::Objects(objects) => Reply::Objects(objects),
            Self::Refs(refs) => Reply::Refs(
                refs.into_iter()
                    .map(|Reference { api_version, kind, namespace, name }| ObjectRef {
                        kind: Kind { api_version, kind },
                        namespace,
                        name,
                    })
                    .collect(),
            ),
            Self::Http { status, headers, payload } => {
                let mut response = HttpResponse::new(payload.bytes()?);
                *response.status_mut() = StatusCode::from_u16(status).map_err(|error| error.to_string())?;
                for (name, value) in headers {
                    let name = HeaderName::try_from(name).map_err(|error| error.to_string())?;
                    let value = HeaderValue::from_bytes(&value.chars().map(|c| c as u8).collect::<Vec<_>>());
                    let added = response.headers_mut().try_append(name, value.map_err(|error| error.to_string())?);
                    added.map_err(|error| error.to_string())?;
                }
                Reply::Http(Box::new(response))
            }
            Self::Exited { code, stdout, stderr } => {
                Reply::Exited { code, stdout: stdout.bytes()?.into(), stderr: stderr.bytes()?.into() }
            }
            Self::Connection(number) => Reply::Connection(number),
            Self::Bytes(payload) => Reply::Bytes(payload.bytes()?.into()),
            Self::Error { reason, message, status } => Reply::Error(CallError { reason, message, status }),
        })
    }
}

/// Roughly the bytes that a recording needs for it.
pub(super) fn reply_size(reply: &Reply) -> usize {
    match reply {
        Reply::Object(Some(object)) => object.len(),
        Reply::Objects(objects) => objects.iter().map(|object| object.len() + 32).sum(),
        Reply::Refs(refs) => refs.len() * 512,
        Reply::Http(response) => {
            response.body().len() + pairs(response.headers()).map(|(_, value)| value.len() + 128).sum::<usize>()
        }
        Reply::Exited { stdout, stderr, .. } => stdout.len() + stderr.len(),
        Reply::Bytes(bytes) => bytes.len(),
        Reply::Error(error) => error.message.len() + error.status.as_ref().map_or(0, String::len),
        _ => 0,
    }
}

pub(super) fn call_size(call: &Value) -> usize {
    match call {
        Value::String(text) => 32 + text.len(),
        Value::Array(items) => 32 + items.iter().map(call_size).sum::<usize>(),
        Value::Object(fields) => 640 + fields.iter().map(|(key, value)| key.len() + call_size(value)).sum::<usize>(),
        _ => 32,
    }
}
