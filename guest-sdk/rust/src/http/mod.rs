//! A small blocking HTTP client. Only a module that sends a request imports `wasi:http`.
//!
//! A request goes out only to a host that the module declares with
//! [`Module::egress`](crate::Module::egress), and that the Handler and the host allow. Bodies are
//! buffered, and redirects are not followed. Errors never quote a header, a query or a body.
//!
//! ```
//! use std::time::Duration;
//! use trimtab_sdk::{Context, Result, http};
//!
//! fn quota(cx: &Context, team: &str, token: &str) -> Result<u32> {
//!     // Nothing outside the cluster can be watched.
//!     cx.requeue_after(Duration::from_secs(300));
//!     let url = format!("https://quota.example.com/teams/{}", http::encode(team));
//!     http::Request::get(url).bearer_auth(token).send(cx)?.error_for_status()?.json()
//! }
//! ```

#[cfg(target_family = "wasm")]
mod wasi;

use std::fmt;
use std::time::Duration;

use ::http::{HeaderName, HeaderValue, Method, Uri};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::mismatch::Mismatch;
#[cfg(not(target_family = "wasm"))]
use crate::testing::imports::send;
use crate::{Context, Error, Result, json};
#[cfg(target_family = "wasm")]
use wasi::send;

/// Percent-encodes text for use as one path segment or one query value.
///
/// ```
/// assert_eq!(trimtab_sdk::http::encode("a/b?c d"), "a%2Fb%3Fc%20d");
/// ```
pub fn encode(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

/// A request that is being put together. Mistakes in it are reported by [`send`](Self::send).
#[derive(Clone)]
#[must_use]
pub struct Request {
    pub(crate) method: String,
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) body: Result<Vec<u8>>,
    pub(crate) timeout: Option<Duration>,
}

impl Request {
    /// A request with any method.
    pub fn new(method: &str, url: impl Into<String>) -> Self {
        Self { method: method.into(), url: url.into(), headers: Vec::new(), body: Ok(Vec::new()), timeout: None }
    }

    /// A `GET` request.
    pub fn get(url: impl Into<String>) -> Self {
        Self::new("GET", url)
    }

    /// A `POST` request.
    pub fn post(url: impl Into<String>) -> Self {
        Self::new("POST", url)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.to_ascii_lowercase(), value.into()));
        self
    }

    /// Adds `Authorization: Bearer TOKEN`, without the line end that a token from a file often has.
    pub fn bearer_auth(self, token: &str) -> Self {
        self.header("authorization", format!("Bearer {}", token.trim()))
    }

    /// Has the host show the `tls.crt` of this Secret, which the module must be allowed to get.
    pub fn client_certificate(self, secret: &str) -> Self {
        self.header("trimtab-client-certificate", secret)
    }

    /// Sets the body.
    pub fn body(mut self, body: impl Into<Vec<u8>>) -> Self {
        self.body = Ok(body.into());
        self
    }

    /// Sets a JSON body and its content type.
    pub fn json(mut self, body: &impl Serialize) -> Self {
        self.body = json::text(body).map(String::into_bytes);
        self.header("content-type", "application/json")
    }

    /// Bounds each wait: for the connection, for the reply and between its parts. The host's own
    /// limits hold in any case.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// Sends the request and reads the whole reply, whatever its status.
    ///
    /// Fails with `Invalid` for a malformed request, with the host's reason (`NotDeclared`,
    /// `Forbidden`, `LimitExceeded`, ...) for a refusal, and with `HttpError` when no reply comes.
    pub fn send(self, _cx: &Context) -> Result<Response> {
        let uri = self.checked_uri().map_err(|why| Error::new("Invalid", why))?;
        let authority = uri.authority().map_or("", |authority| authority.as_str());
        let request = format!("{} {authority}{}", self.method, uri.path());
        match send(self, &uri) {
            Ok(response) => Ok(Response { request, ..response }),
            Err(error) => Err(error.context(request)),
        }
    }

    fn checked_uri(&self) -> Result<Uri, String> {
        if Method::from_bytes(self.method.as_bytes()).is_err() {
            return Err(format!("{:?} is not an HTTP method", self.method));
        }
        for (name, value) in &self.headers {
            if HeaderName::from_bytes(name.as_bytes()).is_err() {
                return Err(format!("{name:?} is not a header name"));
            }
            if HeaderValue::from_bytes(value.as_bytes()).is_err() {
                return Err(format!("header {name} holds a line end or another control character"));
            }
        }
        let uri: Uri = self
            .url
            .parse()
            .map_err(|error| format!("the URL is malformed ({error}): pass its parts through `http::encode`"))?;
        match (uri.scheme_str(), uri.authority()) {
            (_, Some(authority)) if authority.as_str().contains('@') => {
                Err("the URL holds credentials: send them in a header".into())
            }
            (Some("http" | "https"), Some(_)) => Ok(uri),
            _ => Err("the URL must start with https:// or http://".into()),
        }
    }
}

/// A whole reply.
#[derive(Clone)]
pub struct Response {
    /// Method, host and path, for errors.
    request: String,
    status: u16,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
}

impl Response {
    /// A reply for a test to serve.
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self { request: String::new(), status, headers: Vec::new(), body: body.into() }
    }

    /// Adds a header to a reply for a test to serve.
    #[must_use]
    pub fn with_header(mut self, name: &str, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// The status code.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// The first header of this name, in any case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let found = self.headers.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str())
    }

    /// Fails with `HttpError` unless the status is 2xx. A redirect fails too, as it was not followed.
    pub fn error_for_status(self) -> Result<Self> {
        match self.status {
            200..300 => Ok(self),
            status => Err(self.error(&format!("the server answered {status}"))),
        }
    }

    /// The body.
    pub fn bytes(&self) -> &[u8] {
        &self.body
    }

    /// The body, which must be UTF-8, less any byte order mark.
    pub fn text(&self) -> Result<&str> {
        let text = str::from_utf8(&self.body).map_err(|_| self.error("the reply is not UTF-8"))?;
        Ok(text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    /// The body, parsed as JSON. An error names the field, and not its value.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let text = self.text()?;
        serde_json::from_str(text).map_err(|error| {
            let cause = Mismatch::without_value(text, &error);
            self.error(&format!("the reply is not the expected JSON: {cause}"))
        })
    }

    fn error(&self, message: &str) -> Error {
        Error::new("HttpError", message).context(&self.request)
    }
}

impl fmt::Debug for Response {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Response").field("request", &self.request).field("status", &self.status).finish_non_exhaustive()
    }
}
