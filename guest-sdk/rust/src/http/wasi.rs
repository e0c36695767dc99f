//! Sends a request through `wasi:http`.

use ::http::Uri;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme,
};
use wasip2::io::streams::StreamError;

use super::{Request, Response};
use crate::{Error, Result};

/// The most that `blocking-write-and-flush` takes.
const WRITE_SIZE: usize = 4096;
const READ_SIZE: u64 = 64 * 1024;

pub(super) fn send(request: Request, uri: &Uri) -> Result<Response> {
    let content = request.body.as_ref().map_err(Error::clone)?;
    let outgoing = head(&request, uri, content.len())?;
    let body = outgoing.body().map_err(|()| broken())?;
    let reply = outgoing_handler::handle(outgoing, options(&request)).map_err(failure)?;
    // A refusal closes the body early, and the reply says more about it than the write does.
    let written = write(body, content);
    reply.subscribe().block();
    let incoming = reply.get().and_then(Result::ok).ok_or_else(broken)?.map_err(failure)?;
    match written {
        Err(error) if incoming.status() < 300 => Err(error),
        _ => read(&incoming),
    }
}

fn head(request: &Request, uri: &Uri, length: usize) -> Result<OutgoingRequest> {
    let fields = Fields::new();
    let length = (length > 0).then(|| ("content-length".to_owned(), length.to_string()));
    let given = request.headers.iter().filter(|(name, _)| name != "content-length");
    for (name, value) in given.chain(&length) {
        fields
            .append(name, value.as_bytes())
            .map_err(|_| Error::new("Invalid", format!("the host does not let a module set header {name}")))?;
    }
    let method = match request.method.as_str() {
        "GET" => Method::Get,
        "HEAD" => Method::Head,
        "POST" => Method::Post,
        "PUT" => Method::Put,
        "PATCH" => Method::Patch,
        "DELETE" => Method::Delete,
        other => Method::Other(other.into()),
    };
    let scheme = match uri.scheme_str() {
        Some("http") => Scheme::Http,
        _ => Scheme::Https,
    };
    let target = match uri.query() {
        Some(query) => format!("{}?{query}", uri.path()),
        None => uri.path().into(),
    };
    let outgoing = OutgoingRequest::new(fields);
    outgoing
        .set_method(&method)
        .and(outgoing.set_scheme(Some(&scheme)))
        .and(outgoing.set_authority(uri.authority().map(|authority| authority.as_str())))
        .and(outgoing.set_path_with_query(Some(&target)))
        .map_err(|()| Error::new("Invalid", "the host does not accept this method or URL"))?;
    Ok(outgoing)
}

fn options(request: &Request) -> Option<RequestOptions> {
    let nanoseconds = Some(u64::try_from(request.timeout?.as_nanos()).unwrap_or(u64::MAX));
    let options = RequestOptions::new();
    options
        .set_connect_timeout(nanoseconds)
        .and(options.set_first_byte_timeout(nanoseconds))
        .and(options.set_between_bytes_timeout(nanoseconds))
        .ok()?;
    Some(options)
}

fn write(body: OutgoingBody, content: &[u8]) -> Result<()> {
    let stream = body.write().map_err(|()| broken())?;
    for chunk in content.chunks(WRITE_SIZE) {
        stream.blocking_write_and_flush(chunk).map_err(interrupted)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None).map_err(failure)
}

fn read(incoming: &IncomingResponse) -> Result<Response> {
    let mut response = Response::new(incoming.status(), []);
    for (name, value) in incoming.headers().entries() {
        response = response.with_header(&name, String::from_utf8_lossy(&value));
    }
    let body = incoming.consume().map_err(|()| broken())?;
    let stream = body.stream().map_err(|()| broken())?;
    loop {
        match stream.blocking_read(READ_SIZE) {
            Ok(chunk) => response.body.extend_from_slice(&chunk),
            Err(StreamError::Closed) => return Ok(response),
            Err(error) => return Err(interrupted(error)),
        }
    }
}

fn broken() -> Error {
    Error::new("HttpError", "the exchange ended early")
}

fn interrupted(error: StreamError) -> Error {
    match error {
        StreamError::LastOperationFailed(cause) => {
            wasip2::http::types::http_error_code(&cause).map_or_else(broken, failure)
        }
        StreamError::Closed => broken(),
    }
}

/// The host words a refusal as `Reason: message`.
fn failure(code: ErrorCode) -> Error {
    let ErrorCode::InternalError(Some(text)) = code else {
        let code = format!("{code:?}");
        return Error::new("HttpError", code.trim_start_matches("ErrorCode::"));
    };
    match text.split_once(": ") {
        Some((reason, message)) if is_reason(reason) => Error::new(reason, message),
        _ => Error::new("HttpError", text),
    }
}

fn is_reason(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_uppercase())
        && word.chars().all(|letter| letter.is_ascii_alphabetic())
}
