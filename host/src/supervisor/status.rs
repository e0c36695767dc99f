//! A Handler's status, and the Events and log lines that go with its changes.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::text::clip;
use trimtab_core::write::conditions;
use trimtab_core::{Error, Object};

use super::{Recipe, handlers};
use crate::cluster::events::{Event, Recorder};
use crate::cluster::watch::pause_after;
use crate::cluster::{Api, ApiError, timestamp};
use crate::engine::Program;
use crate::fetch::{Image, PublicKey, Trust};
use crate::telemetry::metrics::ConditionSeries;

/// The shortest time between two writes, so that a guest cannot make the host flood the API server.
const PACE: Duration = Duration::from_millis(500);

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
    /// What the module asks for and is not granted. Absent until that is known.
    pub lacks: Option<Vec<String>>,
    pub good: Option<Good>,
}

/// A module that has loaded.
#[derive(Clone)]
pub struct Good {
    pub recipe: Recipe,
    pub program: Arc<Program>,
    /// With its digest, if it came from a registry.
    pub image: Option<Image>,
    /// Those of `trust`'s keys that have signed it.
    pub signers: Vec<PublicKey>,
    pub trust: Trust,
}

/// What a status keeps of a `Good`, to load it again.
pub struct LastGood {
    pub recipe: Recipe,
    pub digest: String,
    pub image: Option<Image>,
}

impl Good {
    pub fn record(&self) -> LastGood {
        LastGood { recipe: self.recipe.clone(), digest: self.program.digest.clone(), image: self.image.clone() }
    }
}

#[derive(Default)]
pub struct Publisher {
    /// The reply to the last write, until the watch has caught up with it.
    written: Option<Arc<Object>>,
    events: Recorder,
    series: Vec<ConditionSeries>,
}

pub fn last_good(handler: &Object) -> Option<LastGood> {
    let mut status: Value = serde_json::from_str(handler.status()).ok()?;
    Some(LastGood {
        recipe: serde_json::from_value(status.get_mut("lastGood")?.take()).ok()?,
        digest: status["digest"].as_str()?.into(),
        image: status["image"].as_str().and_then(|image| image.parse().ok()),
    })
}

/// Whether the last module that loaded has any. Every replica must then load it.
pub fn has_webhooks(handler: &Object) -> bool {
    trimtab_core::json::member(handler.status(), "webhooks") == Some("true")
}

pub fn generation(handler: &Object) -> u64 {
    handler.metadata("generation").unwrap_or_default()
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
                        if failures == 0 && failure.code != 404 {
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
        // A restart, or a change of leader, is no news.
        if matches!(report.readiness, Readiness::Loading) && before["observedGeneration"] == observed {
            return Ok(false);
        }
        let (ready, degraded) = (ready_condition(report), degraded_condition(&report.problems));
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
        if let Some(Good { recipe, program, image, .. }) = &report.good {
            let webhooks = program.descriptor.has_webhooks().then_some(true);
            json_patch::merge(
                &mut status,
                &json!({"image": image.as_ref().map(Image::to_string), "webhooks": webhooks}),
            );
            status["module"] = json!({"name": program.descriptor.name, "version": program.descriptor.version});
            (status["digest"], status["lastGood"]) = (json!(program.digest), json!(recipe));
        }
        if status == before {
            return Ok(false);
        }
        let patch = json!([{"op": "test", "path": "/metadata/uid", "value": handler.uid()}, {"op": "add", "path": "/status", "value": status}]);
        let request =
            Request::object(Verb::Patch(PatchType::Json), handlers(), handler.name()).subresource(Some("status"));
        let reply = api.send(&request.with("fieldManager", "trimtab").body(patch)).await?;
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
        Readiness::Running => ("True", "Running".into(), "Every controller is running.".into()),
        Readiness::Loading => {
            ("Unknown", "Loading".into(), "The module is being loaded, or its watches started.".into())
        }
        Readiness::Not(error) => ("False", error.reason.clone(), error.message.clone()),
    }
}

fn granted_condition(lacks: &[String]) -> Condition {
    if lacks.is_empty() {
        return ("True", "AllGranted".into(), "The module has all that it asks for.".into());
    }
    let remedy = "the module asks for more than it is granted. Apply its `trimtab manifests`, or add";
    ("False", "AsksForMore".into(), format!("{remedy}:\n{}", lacks.join("\n")))
}

fn degraded_condition(problems: &[Error]) -> Condition {
    let messages: Vec<&str> = problems.iter().take(4).map(|problem| problem.message.as_str()).collect();
    match problems.first() {
        Some(first) => ("True", first.reason.clone(), messages.join("\n")),
        None => ("False", "NoProblems".into(), "Nothing is being refused.".into()),
    }
}
