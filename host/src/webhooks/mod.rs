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
mod secret;

use std::sync::Arc;
use std::time::{Duration, Instant};

use http::{HeaderValue, Method, StatusCode, header};
use http_body_util::BodyExt;
use hyper::body::Body;
use trimtab_core::descriptor::{Webhook, WebhookType};
use trimtab_core::text::one_line;
use trimtab_core::{Error, Name, reason, units};

pub use authority::{Authority, Terms};
pub use inject::{inject, injected_objects};
pub use offline::Admitter;
pub use secret::keep_in_secret;

use crate::engine::{Engine, Invocation, Served, Unserved};
use crate::server::{self, Request, Response};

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

pub fn admission_path(handler: &Name, webhook: &Webhook) -> String {
    format!("/{}/{handler}/{}", webhook.webhook_type.function(), webhook.name)
}

pub fn conversion_path(handler: &Name) -> String {
    format!("/convert/{handler}")
}

pub struct Webhooks {
    pub engine: Arc<Engine>,
    /// The longest that one admission may take.
    pub timeout: Duration,
}

impl Webhooks {
    pub async fn answer(&self, request: Request) -> Response {
        let (began, path, mut served) = (Instant::now(), request.uri().path().to_owned(), None);
        let mut response = match self.route(request, began, &mut served).await {
            Ok(review) => server::respond(StatusCode::OK, "application/json", review),
            Err((status, why)) => server::text(status, one_line(&why)),
        };
        let status = response.status();
        match (served, &path.split('/').collect::<Vec<_>>()[..]) {
            (Some((served, label)), _) => served.count(&label, status.as_str(), began.elapsed()),
            (None, [_, _, namespace, name, ..]) => {
                self.engine.count_unserved(&[&format!("{namespace}/{name}"), name], status.as_str(), began.elapsed());
            }
            _ => {}
        }
        // The API server then opens its next connection to a replica that stays.
        if self.engine.is_stopping() {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    /// Sets `found` once the request is known to be for a declared webhook, with its metrics' label.
    async fn route(
        &self,
        request: Request,
        began: Instant,
        found: &mut Option<(Arc<Served>, String)>,
    ) -> Result<String, Refusal> {
        let (head, body) = request.into_parts();
        let (function, namespace, name, webhook) = match head.uri.path().split('/').collect::<Vec<_>>()[..] {
            ["", function @ ("validate" | "mutate"), namespace, name, webhook] => (function, namespace, name, webhook),
            ["", "convert", namespace, name] => ("convert", namespace, name, ""),
            _ => return Err((StatusCode::NOT_FOUND, "no such webhook. `trimtab manifests` prints their paths".into())),
        };
        if head.method != Method::POST {
            return Err((StatusCode::METHOD_NOT_ALLOWED, "a webhook takes a POST of a review".into()));
        }
        let given = server::parameter(&head.uri, "timeout").and_then(|text| units::duration(&text).ok());
        // A conversion may be of a whole list, and the API server waits 30 s for it.
        let own = if function == "convert" { Duration::from_secs(30) } else { self.timeout };
        let deadline = began + given.map_or(own, |given| own.min(given.saturating_sub(MARGIN).max(given / 2)));

        // Under `run` and `dev` a handler has only its module's name.
        let handler = format!("{namespace}/{name}");
        let served = self.engine.served(&[&handler, name], deadline).await.map_err(|unserved| match unserved {
            Unserved::Unknown => (
                StatusCode::NOT_FOUND,
                format!("this host has no Handler {handler}. Apply it, or delete its webhook configurations"),
            ),
            Unserved::Because(why) => {
                (StatusCode::SERVICE_UNAVAILABLE, format!("Handler {handler} cannot answer: {why}"))
            }
        })?;
        let descriptor = served.descriptor();
        let declared =
            descriptor.webhooks.iter().find(|it| it.name == webhook && it.webhook_type.function() == function);
        if declared.is_none() && (function != "convert" || descriptor.converters.is_empty()) {
            let why =
                format!("the module of Handler {handler} has no such webhook. Apply its `trimtab manifests` again");
            return Err((StatusCode::NOT_FOUND, why));
        }
        *found =
            Some((served.clone(), format!("/{function}/{}/{webhook}", served.name()).trim_end_matches('/').into()));

        let mut invocation = Invocation::new(&self.engine, &served, deadline);
        let most = if declared.is_some() { MAX_ADMISSION_BYTES } else { MAX_CONVERSION_BYTES };
        let late = |_| (StatusCode::REQUEST_TIMEOUT, "the request's body did not arrive in time".to_owned());
        let text =
            tokio::time::timeout_at(deadline.into(), read(body, most, &mut invocation)).await.map_err(late)??;
        let answered = match declared {
            Some(webhook) => admission::answer(&mut invocation, webhook, &text).await,
            None => conversion::answer(&mut invocation, &text).await,
        };
        answered.map_err(|error| match error.reason.as_str() {
            BAD_REQUEST => (StatusCode::BAD_REQUEST, error.message),
            reason::LIMIT_EXCEEDED => (StatusCode::SERVICE_UNAVAILABLE, error.message),
            why => (StatusCode::INTERNAL_SERVER_ERROR, format!("Handler {handler} gave no verdict ({why}): {error}")),
        })
    }
}

const BAD_REQUEST: &str = "BadRequest";

fn bad_request(why: impl Into<String>) -> Error {
    Error::new(BAD_REQUEST, why)
}

async fn read(mut body: hyper::body::Incoming, most: usize, invocation: &mut Invocation) -> Result<String, Refusal> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the request may hold {} MiB", most >> 20));
    if body.size_hint().lower() > most as u64 {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))?.into_data().unwrap_or_default();
        if bytes.len() + data.len() > most {
            return Err(too_large());
        }
        // Once as it is, and once as the guest's argument or the reply.
        invocation.reserve(2 * data.len()).map_err(|error| (StatusCode::SERVICE_UNAVAILABLE, error.message))?;
        bytes.extend_from_slice(&data);
    }
    String::from_utf8(bytes).map_err(|_| (StatusCode::BAD_REQUEST, "the request is not UTF-8".into()))
}
