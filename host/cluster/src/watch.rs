//! Lists and watches, on raw JSON.
//!
//! kube's `watcher` cannot change its identity, retries a 403 or 404 for ever and builds a tree of every
//! object, so the loop is written here.

use std::sync::Arc;
use std::time::Duration;

use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout};
use trimtab_core::Target;
use trimtab_core::access::{Request, Verb};
use trimtab_core::frames::{Items, Lines};
use trimtab_core::{ApiErrorKind, Error, Object, Result, Shape, json};

use super::api::within_request_timeout;
use super::errors::{from_status, no_reply};
use super::transport::Query;
use super::{Api, ApiError, builtin};
use trimtab_telemetry::metrics;

const PAGE: usize = 500;
/// Keeps a server that ends every watch at once from being asked in a tight loop.
const SHORTEST_WATCH: Duration = Duration::from_millis(250);
const LONGEST_THROTTLE: Duration = Duration::from_secs(30);
/// A watch that has been throttled for so long is given up, as its cache falls behind.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(90);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListMeta {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Page {
    #[serde(default)]
    metadata: ListMeta,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

fn malformed(error: serde_json::Error) -> Error {
    Error::unavailable(format!("the API server's reply is malformed at byte {}", error.column()))
}

/// Hands a consistent list to `take`, as it arrives. Returns the list's resourceVersion.
///
/// It comes in pages, unless `request` has a `limit`.
pub async fn list(
    api: &Api,
    request: &Request,
    shape: Shape,
    mut take: impl FnMut(Vec<Arc<Object>>) -> Result<()>,
) -> Result<String, ApiError> {
    let mut token = String::new();
    loop {
        let limit = if request.parameter("limit").is_some() { String::new() } else { PAGE.to_string() };
        let request = request.clone().with("limit", limit).with("continue", &token);
        let page = async {
            let (mut body, mut items) = (api.open(Query::Resource(&request)).await?.into_body(), Items::default());
            while let Some(frame) = body.frame().await {
                let frame = frame.map_err(|error| no_reply(format!("its reply was cut off: {error}")))?;
                let mut objects = Vec::new();
                items.feed(&frame.into_data().unwrap_or_default(), |item| {
                    Object::parse(item, &request.resource, shape).map(|object| objects.push(Arc::new(object)))
                })?;
                take(objects)?;
            }
            Ok::<Page, ApiError>(serde_json::from_slice(items.envelope()).map_err(malformed)?)
        };
        let ListMeta { resource_version, r#continue } = within_request_timeout(page).await?.metadata;
        if r#continue.is_empty() {
            return Ok(resource_version);
        }
        token = r#continue;
    }
}

/// Whether a watch on `target` would be accepted, without waiting for any event.
pub(crate) async fn try_open(api: &Api, target: &Target) -> Result<(), ApiError> {
    let request = Request::of(Verb::Watch, target).with("resourceVersion", 0).with("timeoutSeconds", 1);
    let late = |_| no_reply("it did not answer".into());
    timeout(Duration::from_secs(30), api.open(Query::Resource(&request))).await.map_err(late)?.map(drop)
}

/// How one connection ended.
enum End {
    TimedOut,
    Early,
    Stalled,
    Expired,
}

/// Hands each change after `version`, which it advances, to `take`, with whether it is a deletion.
/// Returns `Ok` when only a new list can bring the caller up to date.
pub(crate) async fn follow(
    api: &Api,
    target: &Target,
    version: &mut String,
    period: Duration,
    mut take: impl FnMut(Arc<Object>, bool) -> Result<()>,
) -> Result<(), ApiError> {
    let is_custom = builtin::find(&target.resource.api_version, &target.resource.kind).is_none();
    let (mut throttles, mut throttled_for) = (0, Duration::ZERO);
    loop {
        let opened = Instant::now();
        let end = match connection(api, target, version, period, &mut take).await {
            Err(failure) if failure.kind == ApiErrorKind::Expired => End::Expired,
            // So a server answers while its cache warms up, and a list is the last thing that it needs then.
            Err(ApiError { kind: ApiErrorKind::Throttled { retry_after }, .. })
                if throttled_for < THROTTLE_PATIENCE =>
            {
                let pause = pause_after(throttles + 2, LONGEST_THROTTLE).max(retry_after.unwrap_or_default());
                (throttles, throttled_for) = (throttles + 1, throttled_for + pause);
                tokio::time::sleep(pause).await;
                continue;
            }
            end => end?,
        };
        (throttles, throttled_for) = (0, Duration::ZERO);
        if matches!(end, End::Stalled) {
            metrics::WATCH_STALLS.with_label_values(&[target.resource.qualified()]).inc();
            tracing::warn!("the watch of {target} fell silent; reconnecting");
        }
        match end {
            End::Expired => return Ok(()),
            // A change to the CRD ends a watch early, after events that may lack the new fields.
            End::Early if is_custom => return Ok(()),
            End::Early | End::Stalled if history_was_rewound(api, target, version).await? => return Ok(()),
            End::TimedOut | End::Early | End::Stalled => tokio::time::sleep_until(opened + SHORTEST_WATCH).await,
        }
    }
}

/// After a restore from backup our version lies in the future, and a watch from it is accepted and silent.
async fn history_was_rewound(api: &Api, target: &Target, version: &str) -> Result<bool, ApiError> {
    let request = Request { metadata_only: true, ..Request::of(Verb::List, target) }.with("limit", 1);
    let reply = api.send(&request).await?;
    let page: Page = serde_json::from_str(&reply.body).map_err(malformed)?;
    Ok(
        matches!((page.metadata.resource_version.parse::<u64>(), version.parse::<u64>()), (Ok(theirs), Ok(ours)) if theirs < ours),
    )
}

async fn connection(
    api: &Api,
    target: &Target,
    version: &mut String,
    period: Duration,
    take: &mut impl FnMut(Arc<Object>, bool) -> Result<()>,
) -> Result<End, ApiError> {
    // The server ends the watch after `lifetime`, so a longer silence means that the connection is dead.
    let lifetime = period.mul_f64(1.0 - fastrand::f64() / 5.0).as_secs().max(1);
    let silence = Duration::from_secs(lifetime) + (period / 5).max(Duration::from_secs(2));
    let request = Request::of(Verb::Watch, target)
        .with("resourceVersion", &*version)
        .with("allowWatchBookmarks", true)
        .with("timeoutSeconds", lifetime);
    let opened = Instant::now();
    let Ok(response) = timeout(silence, api.open(Query::Resource(&request))).await else { return Ok(End::Stalled) };
    let (mut body, mut lines) = (response?.into_body(), Lines::default());
    loop {
        let data = match timeout(silence, body.frame()).await {
            Err(_) => return Ok(End::Stalled),
            Ok(None) if opened.elapsed().as_secs() >= lifetime && lines.is_between_lines() => return Ok(End::TimedOut),
            Ok(None | Some(Err(_))) => return Ok(End::Early),
            Ok(Some(Ok(frame))) => frame.into_data().unwrap_or_default(),
        };
        lines.feed(&data, |line| {
            let event: Event<'_> = serde_json::from_str(line).map_err(malformed)?;
            let text = event.object.get();
            match event.r#type {
                "ERROR" => {
                    let code = json::member(text, "code").and_then(|code| code.parse().ok()).unwrap_or(500);
                    return Err(from_status(code, text, Some(&request), api));
                }
                "BOOKMARK" => {
                    if let Some(marked) = json::at(text, "metadata.resourceVersion").and_then(json::text) {
                        *version = marked.into_owned();
                    }
                }
                change => {
                    let shape = Shape { metadata_only: target.metadata_only, ..Shape::default() };
                    let object = Object::parse(text, &target.resource, shape)?;
                    object.resource_version().clone_into(version);
                    take(Arc::new(object), change == "DELETED")?;
                }
            }
            Ok(())
        })?;
    }
}

/// The pause before a failed list, watch or review is tried again.
pub fn pause_after(failures: u32, longest: Duration) -> Duration {
    (Duration::from_millis(200) * (1 << failures.min(16))).min(longest).mul_f64(1.0 - fastrand::f64() / 5.0)
}
