//! A Handler's status, and the Events and log lines that go with its changes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::failing::Summary;
use trimtab_core::text::clip;
use trimtab_core::write::conditions;
use trimtab_core::{Error, Object, json};

use super::finalizers::{self, FinalizerUse};
use super::last_good::LoadedModule;
use crate::resource::handlers;
use trimtab_cluster::events::{Event, Recorder};
use trimtab_cluster::watch::pause_after;
use trimtab_cluster::{Api, ApiError, timestamp};
use trimtab_fetch::Image;
use trimtab_telemetry::metrics::ConditionSeries;

/// The shortest time between two writes, so that a guest cannot make the host flood the API server.
const PACE: Duration = Duration::from_millis(500);

/// How often `lastHeartbeatTime` is renewed, which shows that a host still stands behind the conditions.
const HEARTBEAT: Duration = Duration::from_secs(300);

type Latest = Option<(Arc<Object>, Arc<Report>)>;

pub enum Readiness {
    Running,
    Loading,
    Not(Error),
}

pub struct Report {
    pub readiness: Readiness,
    /// What goes wrong while it runs.
    pub problems: Vec<Error>,
    pub failing: Summary,
    /// What the module asks for and is not granted. Absent until that is known.
    pub lacks: Option<Vec<String>>,
    pub good: Option<LoadedModule>,
    /// The finalizers that it adds now.
    pub finalizers: Vec<FinalizerUse>,
    /// Those that it once added, and that no object is left with.
    pub cleared: Vec<FinalizerUse>,
    pub holds_namespace: bool,
    /// Whether `status.webhookFailure` still holds.
    pub has_webhook_failure: bool,
}

#[derive(Default)]
pub struct Publisher {
    /// The reply to the last write, until the watch has caught up with it.
    written: Option<Arc<Object>>,
    events: Recorder,
    series: Vec<ConditionSeries>,
}

/// Whether the last module that loaded has any. Every replica must then load it.
pub fn has_webhooks(handler: &Object) -> bool {
    json::member(handler.status(), "webhooks") == Some("true")
}

pub fn generation(handler: &Object) -> u64 {
    handler.metadata("generation").unwrap_or_default()
}

/// Whether `Ready` has this status for the current spec.
pub fn is_ready(handler: &Object, status: &str) -> bool {
    let all: Vec<Value> =
        json::at(handler.status(), "conditions").and_then(|it| json::parse(it).ok()).unwrap_or_default();
    all.iter()
        .any(|it| it["type"] == "Ready" && it["status"] == status && it["observedGeneration"] == generation(handler))
}

/// Whether a time in a status is less than `limit` ago.
pub fn is_recent(time: &Value, limit: Duration) -> bool {
    let time = time.as_str().and_then(|time| time.parse::<jiff::Timestamp>().ok());
    time.is_some_and(|time| jiff::Timestamp::now().duration_since(time).unsigned_abs() < limit)
}

/// A write of a Handler's status, as the host.
pub fn status_patch(handler: &Object, patch_type: PatchType, patch: Value) -> Request {
    let request = Request::object(Verb::Patch(patch_type), handlers(), handler.name()).subresource(Some("status"));
    request.with("fieldManager", "trimtab").body(patch)
}

impl Publisher {
    /// Writes the latest report that is sent, in a task of its own, so that a slow write never delays a revocation.
    pub fn start(api: Api) -> (watch::Sender<Latest>, AbortOnDropHandle<()>) {
        let (reports, mut latest) = watch::channel(Latest::None);
        let task = tokio::spawn(async move {
            let (mut publisher, mut failures) = (Self::default(), 0);
            while failures > 0 || latest.changed().await.is_ok() {
                let Some((handler, report)) = latest.borrow_and_update().clone() else { continue };
                match publisher.publish(&api, &handler, &report).await {
                    Ok(wrote) => {
                        failures = 0;
                        tokio::time::sleep(if wrote { PACE } else { Duration::ZERO }).await;
                    }
                    Err(failure) => {
                        if failures == 0 && !failure.is_absent() {
                            tracing::warn!(
                                handler = handler.name().to_string(),
                                "cannot write the Handler's status: {failure}"
                            );
                        }
                        failures += 1;
                        tokio::time::sleep(pause_after(failures, Duration::from_secs(30))).await;
                    }
                }
            }
        });
        (reports, AbortOnDropHandle::new(task))
    }

    /// Writes the status if it differs, as the host. Returns whether it did.
    async fn publish(&mut self, api: &Api, handler: &Arc<Object>, report: &Report) -> Result<bool, ApiError> {
        let newer = self
            .written
            .as_ref()
            .filter(|written| written.uid() == handler.uid() && written.version() > handler.version());
        let before = Value::Object(serde_json::from_str(newer.unwrap_or(handler).status()).unwrap_or_default());
        let observed = generation(handler);
        // After a restart, the trouble that was last found says more.
        if matches!(report.readiness, Readiness::Loading) && is_ready(newer.unwrap_or(handler), "False") {
            return Ok(false);
        }
        let (ready, degraded) = (ready_condition(report), degraded_condition(report));
        let mut held = before["conditions"].as_array().cloned().unwrap_or_default();
        let mut news = Vec::new();
        let granted = report.lacks.as_deref().map(|lacks| ("Granted", granted_condition(lacks), "False"));
        let all = [("Ready", ready, "False"), ("Degraded", degraded, "True")].into_iter().chain(granted);
        self.series.clear();
        for (kind, (status, reason, message), is_bad) in all {
            self.series.push(ConditionSeries::new(&handler.name().to_string(), kind, status, &reason));
            let message = clip(&message, 8192).into_owned();
            let was = held.iter().find(|held| held["type"] == kind);
            let changed = was.is_none_or(|was| was["reason"] != reason || was["message"] != message);
            news.extend(
                (changed && (status == is_bad || (kind, status) == ("Ready", "True")))
                    .then(|| (status == is_bad, reason.clone(), message.clone())),
            );
            let condition = json!({"type": kind, "status": status, "reason": reason, "message": message, "observedGeneration": observed});
            conditions::merge(&mut held, condition, &timestamp())?;
        }
        let mut status = before.clone();
        (status["conditions"], status["observedGeneration"]) = (held.into(), observed.into());
        if let Some(good @ LoadedModule { program, image, .. }) = &report.good {
            let webhooks = program.descriptor.has_webhooks().then_some(true);
            json_patch::merge(
                &mut status,
                &json!({"image": image.as_ref().map(Image::to_string), "webhooks": webhooks}),
            );
            status["module"] = json!({"name": program.descriptor.name, "version": program.descriptor.version});
            (status["digest"], status["lastGood"]) = (json!(program.digest), good.stored(handler));
        }
        let finalizers = finalizers::to_record(&before["finalizers"], &report.finalizers, &report.cleared);
        let fields = json!({
            "finalizers": Some(finalizers).filter(|all| !all.is_empty()),
            "failing": {"objects": report.failing.objects, "reason": Some(&report.failing.reason).filter(|it| !it.is_empty())},
            "holdsNamespace": report.holds_namespace.then_some(true),
            "webhookFailure": Some(&before["webhookFailure"]).filter(|_| report.has_webhook_failure),
        });
        json_patch::merge(&mut status, &fields);
        if status == before && is_recent(&before["lastHeartbeatTime"], HEARTBEAT) {
            return Ok(false);
        }
        status["lastHeartbeatTime"] = timestamp().into();
        let patch = json!([{"op": "test", "path": "/metadata/uid", "value": handler.uid()}, {"op": "add", "path": "/status", "value": status}]);
        let reply = api.send(&status_patch(handler, PatchType::Json, patch)).await?;
        self.written = Some(Arc::new(Object::parse(&reply.body, handlers(), Default::default())?));
        for (warning, reason, message) in news {
            let event = Event {
                resource: handlers(),
                about: handler,
                reporter: "host",
                warning,
                reason: &reason,
                message: &message,
            };
            if let Some(recording) = self.events.prepare(&event) {
                // In a terminating namespace there can be none, and the status says it all.
                let _ = recording.send(api).await;
            }
        }
        Ok(true)
    }
}

type Condition = (&'static str, String, String);

fn ready_condition(report: &Report) -> Condition {
    match &report.readiness {
        Readiness::Running => {
            ("True", "Running".into(), "Every controller is running, as of status.lastHeartbeatTime.".into())
        }
        Readiness::Loading => {
            ("Unknown", "Loading".into(), "The module is being loaded, or its watches started.".into())
        }
        Readiness::Not(error) => ("False", error.reason.clone(), error.to_string()),
    }
}

fn granted_condition(lacks: &[String]) -> Condition {
    if lacks.is_empty() {
        return ("True", "AllGranted".into(), "The module has all that it asks for.".into());
    }
    let remedy = "the module asks for more than it is granted. Apply its `trimtab manifests`, or add";
    ("False", "AsksForMore".into(), format!("{remedy}:\n{}", lacks.join("\n")))
}

fn degraded_condition(Report { problems, failing, .. }: &Report) -> Condition {
    let messages: Vec<String> = problems.iter().take(4).map(Error::to_string).collect();
    match problems.first() {
        Some(first) => ("True", first.reason.clone(), messages.join("\n")),
        None if failing.objects > 0 => {
            let message =
                "Nothing is being refused, but runs are failing. See status.failing, and each object's Events.";
            ("False", "ObjectsFailing".into(), message.into())
        }
        None => ("False", "NoProblems".into(), "Nothing is being refused, and nothing is failing.".into()),
    }
}
