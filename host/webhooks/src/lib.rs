//! Answers the API server's admission and conversion requests, and keeps the certificate that they need.
//!
//! Invariant: a request outside a Handler's namespaces, kinds or operations never reaches its guest.

mod admission;
mod authority;
mod conversion;
mod inject;
mod offline;
mod partial;
mod patch;
mod route;
mod secret;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::time::timeout_at;
use trimtab_core::descriptor::{Webhook, WebhookType};
use trimtab_core::text::one_line;
use trimtab_core::{Error, Name, reason, units};

pub use authority::{Authority, Terms};
pub use inject::{inject, injected_objects};
pub use offline::Admitter;
use route::{Destination, Route, Router};
pub use secret::keep_in_secret;

use trimtab_engine::{Engine, Invocation, Reservation, Served};
use trimtab_net::server::{self, Request, Response};

/// An update holds two objects, of up to 3 MiB each.
const MAX_ADMISSION_BYTES: usize = 8 << 20;
/// A list is converted in one request.
const MAX_CONVERSION_BYTES: usize = 32 << 20;
/// So that the API server hears why, and does not just give up.
const MARGIN: Duration = Duration::from_millis(500);

type Refusal = (StatusCode, String);

/// The name of a Handler's two configurations. A namespace has no dot, so no two can collide.
pub fn configuration_name(handler: &Name) -> String {
    format!("{}.{}.trimtab.dev", handler.name(), handler.namespace().unwrap_or_default())
}

pub fn configuration_kind(webhook_type: WebhookType) -> &'static str {
    match webhook_type {
        WebhookType::Mutating => "MutatingWebhookConfiguration",
        WebhookType::Validating => "ValidatingWebhookConfiguration",
    }
}

/// Without a token, the webhook cannot read.
pub fn admission_path(handler: &Name, webhook: &Webhook, token: Option<&str>) -> String {
    let secret = token.map(|token| format!("/{token}")).unwrap_or_default();
    format!("/{}/{handler}/{}{secret}", webhook.webhook_type.function(), webhook.name)
}

pub fn conversion_path(handler: &Name) -> String {
    format!("/convert/{handler}")
}

pub struct Webhooks {
    engine: Arc<Engine>,
    router: Router,
    /// The longest that one admission may take.
    timeout: Duration,
    /// Whether TLS lets in only the API server.
    checks_clients: bool,
}

impl Webhooks {
    pub fn new(engine: &Arc<Engine>, timeout: Duration, checks_clients: bool) -> Self {
        Self { engine: engine.clone(), router: Router::default(), timeout, checks_clients }
    }

    pub async fn answer(&self, request: Request) -> Response {
        let (began, path, mut served) = (Instant::now(), request.uri().path().to_owned(), None);
        let mut response = match self.review(request, began, &mut served).await {
            Ok(review) => server::respond(StatusCode::OK, "application/json", review),
            Err((status, why)) => {
                // The API server passes on the message of a Status, and replaces any other body with its own words.
                let (message, code) = (one_line(&why), status.as_u16());
                let body = serde_json::json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "message": message, "code": code});
                server::respond(status, "application/json", body.to_string())
            }
        };
        let status = response.status();
        match (served, Route::parse(&path)) {
            (Some(served), Some(route)) => served.count(&route.label(served.name()), status.as_str(), began.elapsed()),
            (None, Some(route)) => self.engine.count_unserved(&route.names(), status.as_str(), began.elapsed()),
            _ => {}
        }
        // The API server then opens its next connection to a replica that stays.
        if self.engine.is_stopping() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// Sets `found` once the request is known to be for a declared webhook.
    async fn review(
        &self,
        request: Request,
        began: Instant,
        found: &mut Option<Arc<Served>>,
    ) -> Result<String, Refusal> {
        let (head, body) = request.into_parts();
        let no_route = || (StatusCode::NOT_FOUND, "no such webhook. `trimtab manifests` prints their paths".into());
        let route = Route::parse(head.uri.path()).ok_or_else(no_route)?;
        if head.method != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "a webhook takes a POST of a review".into()));
        }
        let given = server::parameter(&head.uri, "timeout").and_then(|text| units::duration(&text).ok());
        // A conversion may be of a whole list, and the API server waits 30 s for it.
        let own = if route.is_conversion() { Duration::from_secs(30) } else { self.timeout };
        let deadline = began + given.map_or(own, |given| own.min(given.saturating_sub(MARGIN).max(given / 2)));

        let (served, has_token) = match self.router.find(&self.engine, &route, deadline).await? {
            Destination::Served { served, has_token } => (found.insert(served), has_token),
            Destination::Gone(warning) => {
                let mut memory = self.engine.open_unserved_account(2 * MAX_ADMISSION_BYTES).reservation();
                let text = read(body, MAX_ADMISSION_BYTES, &mut memory, deadline).await?;
                return admission::allow(&text, &warning).map_err(|error| (StatusCode::BAD_REQUEST, error.message));
            }
        };
        let declared = route.webhook_in(served.descriptor());
        let mut invocation = Invocation::new(&self.engine, served, has_token || self.checks_clients, deadline);
        let account = invocation.account().clone();
        let answer = async {
            let most = if declared.is_some() { MAX_ADMISSION_BYTES } else { MAX_CONVERSION_BYTES };
            let mut memory = account.reservation();
            let text = read(body, most, &mut memory, deadline).await?;
            let answered = match declared {
                Some(webhook) => admission::answer(&mut invocation, webhook, &text).await,
                None => conversion::answer(&mut invocation, &text).await,
            };
            answered.map_err(|error| match error.reason.as_str() {
                BAD_REQUEST => (StatusCode::BAD_REQUEST, error.message),
                reason::LIMIT_EXCEEDED => (StatusCode::SERVICE_UNAVAILABLE, error.message),
                why => {
                    let why = format!("Handler {} gave no verdict ({why}): {error}", route.handler);
                    (StatusCode::INTERNAL_SERVER_ERROR, why)
                }
            })
        };
        account.unless_evicted(answer).await.map_err(|evicted| (StatusCode::SERVICE_UNAVAILABLE, evicted.message))?
    }
}

const BAD_REQUEST: &str = "BadRequest";

fn bad_request(why: impl Into<String>) -> Error {
    Error::new(BAD_REQUEST, why)
}

async fn read(mut body: Incoming, most: usize, memory: &mut Reservation, deadline: Instant) -> Result<String, Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the request may hold {} MiB", most >> 20));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let late = |_| (StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time".to_owned());
    let mut bytes = Vec::new();
    while let Some(frame) = timeout_at(deadline.into(), body.frame()).await.map_err(late)? {
        let data = frame.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > most {
            return Err(too_large());
        }
        // Once as it is, and once as the guest's argument or the reply.
        let reserved = memory.grow_by(2 * data.len(), deadline).await;
        reserved.map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.message))?;
        bytes.extend_from_slice(&data);
    }
    String::from_utf8(bytes).map_err(|_| (StatusCode::BAD_REQUEST, "the request is not UTF-8".into()))
}
