//! The API server as one identity sees it.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use http::Response;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use trimtab_core::access::{Request, Rule, Verb};
use trimtab_core::{ApiErrorKind, Error, reason};

use super::ApiError;
use super::errors::{from_status, no_reply};
use super::lease::{Fence, LOST};
use super::pace::Pace;
use super::transport::{Body, Query, Transport};

/// The API server gives up after 60 s.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);
const MAX_REPLY_BYTES: usize = 32 << 20;
const ATTEMPTS: u32 = 10;
/// For all the pauses that the API server asks of one request.
const PATIENCE: Duration = Duration::from_secs(20);

/// A ServiceAccount to impersonate. Its name is never empty, which would mean the host itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub namespace: String,
    pub name: String,
}

impl std::fmt::Display for Account {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "system:serviceaccount:{}:{}", self.namespace, self.name)
    }
}

pub struct Reply {
    pub body: String,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Api {
    transport: Arc<dyn Transport>,
    account: Option<Account>,
    fence: Option<Arc<Fence>>,
    pace: Arc<Pace>,
    is_urgent: bool,
    /// What the module declares, so that a refusal can name the whole missing rule.
    declared: Arc<[Rule]>,
}

impl Api {
    pub(super) fn new(transport: Arc<dyn Transport>) -> Self {
        Self { transport, account: None, fence: None, pace: Arc::default(), is_urgent: false, declared: Arc::new([]) }
    }

    pub fn acting_as(&self, account: Option<Account>, declared: Vec<Rule>) -> Self {
        Self { account, declared: declared.into(), ..self.clone() }
    }

    pub(super) fn unknown_kind(&self, what: &str) -> trimtab_core::Error {
        self.transport.unknown_kind(what)
    }

    /// Starts no write while `fence` is closed.
    pub fn fenced(&self, fence: Option<Arc<Fence>>) -> Self {
        Self { fence, ..self.clone() }
    }

    /// For effects that are no requests of its own.
    pub fn check_fence(&self) -> Result<(), Error> {
        if self.fence.as_ref().is_some_and(|fence| !fence.is_open()) { Err(Error::unavailable(LOST)) } else { Ok(()) }
    }

    /// An urgent request waits for no [turn](Pace), so its sender must have a bound of its own.
    pub fn urgent(&self, is_urgent: bool) -> Self {
        Self { is_urgent, ..self.clone() }
    }

    pub fn account(&self) -> Option<&Account> {
        self.account.as_ref()
    }

    pub(super) fn declared(&self) -> &[Rule] {
        &self.declared
    }

    pub async fn send(&self, request: &Request) -> Result<Reply, ApiError> {
        self.exchange(Query::Resource(request)).await
    }

    pub(super) async fn exchange(&self, query: Query<'_>) -> Result<Reply, ApiError> {
        let whole = async {
            let response = self.open(query).await?;
            let warnings = response.headers().get_all(http::header::WARNING).iter().filter_map(warning_text).collect();
            Ok(Reply { body: read(response).await?, warnings })
        };
        within_request_timeout(whole).await
    }

    /// Returns a successful response with its body unread. Repeats only what is known to have had no effect.
    pub(super) async fn open(&self, query: Query<'_>) -> Result<Response<Body>, ApiError> {
        let request = if let Query::Resource(request) = query { Some(request) } else { None };
        let is_write = request.is_some_and(|request| request.verb.is_write());
        // An eviction's 429 is its answer, and a watch has a back-off of its own.
        let is_final =
            request.is_some_and(|it| it.verb == Verb::Watch || it.verb == Verb::Create && it.subresource.is_some());
        let fence = self.fence.as_ref().filter(|_| is_write);
        let (mut attempt, mut paused) = (0, Duration::ZERO);
        loop {
            attempt += 1;
            let send = async {
                if is_write {
                    self.check_fence()?;
                }
                Ok::<_, ApiError>(self.transport.send(query, self.account.as_ref(), fence).await)
            };
            let tenant = self.account.as_ref().map(|account| account.namespace.as_str());
            let sent = if self.is_urgent { send.await } else { Box::pin(self.pace.in_turn(tenant, send)).await };
            let response = match sent? {
                Ok(response) if matches!(response.status().as_u16(), 101 | 200..300) => return Ok(response),
                Ok(response) => response,
                // A pooled connection may have been closed under us.
                Err(_) if !is_write && attempt == 1 => continue,
                Err(why) => return Err(no_reply(why)),
            };
            let (code, asked) = (response.status().as_u16(), retry_after(&response));
            // After any other 5xx, a write may have landed.
            let may_repeat = !is_final && (matches!(code, 429 | 503) || code >= 500 && !is_write);
            if let Some(pause) = asked.filter(|pause| may_repeat && attempt < ATTEMPTS && paused + *pause <= PATIENCE) {
                paused += pause;
                tokio::time::sleep(pause).await;
                continue;
            }
            let mut failure = from_status(code, &read(response).await.unwrap_or_default(), request, self);
            if let ApiErrorKind::Throttled { retry_after } = &mut failure.kind {
                *retry_after = asked;
            }
            return Err(failure);
        }
    }
}

pub(super) async fn within_request_timeout<T>(
    exchange: impl Future<Output = Result<T, ApiError>>,
) -> Result<T, ApiError> {
    let late = |_| no_reply(format!("it did not answer within {REQUEST_TIMEOUT:?}"));
    tokio::time::timeout(REQUEST_TIMEOUT, exchange).await.map_err(late)?
}

async fn read(response: Response<Body>) -> Result<String, ApiError> {
    let body = Limited::new(response.into_body(), MAX_REPLY_BYTES).collect().boxed().await.map_err(|error| {
        if error.is::<LengthLimitError>() {
            let message = format!("the API server's reply is larger than {} MiB", MAX_REPLY_BYTES >> 20);
            return ApiError::from(Error::new(reason::LIMIT_EXCEEDED, message));
        }
        no_reply(format!("its reply was cut off: {error}"))
    })?;
    let body = Vec::from(body.to_bytes());
    Ok(String::from_utf8(body).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

fn retry_after(response: &Response<Body>) -> Option<Duration> {
    let seconds: u64 = response.headers().get(http::header::RETRY_AFTER)?.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds.min(10)))
}

/// The quoted text of `299 - "text"`.
fn warning_text(header: &http::HeaderValue) -> Option<String> {
    let header = String::from_utf8_lossy(header.as_bytes());
    serde_json::from_str(&header[header.find('"')?..]).ok()
}
