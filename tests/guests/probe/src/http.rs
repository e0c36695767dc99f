//! The `http` step. It uses `wasi:http` directly, so that the host sees whatever the test wrote.

use std::io::{Read, Write};

use serde_json::{Map, Value, json};
use trimtab_sdk::raw::Error;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{ErrorCode, Fields, Method, OutgoingBody, OutgoingRequest, Scheme};

use crate::step::Step;

pub fn send(step: &Step) -> Result<Value, Error> {
    let request = request(step).ok_or_else(|| error("Invalid", "wasi:http refused a part of the request"))?;
    let body = request.body().expect("the body is taken once");
    let pending = outgoing_handler::handle(request, None).map_err(failure)?;
    // If the body is refused, the reply says why.
    let _ = body.write().expect("the stream is taken once").write_all(step.text("body").as_bytes());
    let _ = OutgoingBody::finish(body, None);
    pending.subscribe().block();
    let reply = pending.get().and_then(Result::ok).expect("the reply is ready").map_err(failure)?;

    let (incoming, mut content) = (reply.consume().expect("the body is taken once"), Vec::new());
    let read = incoming.stream().expect("the stream is taken once").read_to_end(&mut content);
    read.map_err(|cause| error("HttpError", &cause.to_string()))?;
    let headers = reply.headers().entries().into_iter();
    let headers: Map<_, _> = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into())).collect();
    Ok(json!({"status": reply.status(), "headers": headers, "body": String::from_utf8_lossy(&content)}))
}

fn request(step: &Step) -> Option<OutgoingRequest> {
    let headers = Fields::new();
    for (name, value) in step.pairs("headers") {
        headers.append(&name, value.as_bytes()).ok()?;
    }
    let (scheme, rest) = step.text("url").split_once("://")?;
    let (authority, path) = rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash));
    let scheme = match scheme {
        "http" => Scheme::Http,
        "https" => Scheme::Https,
        other => Scheme::Other(other.into()),
    };
    let method = step.value("method").as_str().map_or(Method::Get, |name| Method::Other(name.into()));

    let request = OutgoingRequest::new(headers);
    request.set_method(&method).ok()?;
    request.set_scheme(Some(&scheme)).ok()?;
    request.set_authority(Some(authority)).ok()?;
    request.set_path_with_query(Some(path)).ok()?;
    Some(request)
}

fn failure(code: ErrorCode) -> Error {
    if let ErrorCode::InternalError(Some(text)) = &code
        && let Some((reason, message)) = text.split_once(": ")
    {
        return error(reason, message);
    }
    error("HttpError", &format!("{code:?}"))
}

fn error(reason: &str, message: &str) -> Error {
    Error { reason: reason.into(), message: message.into(), status: None }
}
