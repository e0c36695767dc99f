//! The primary's status and conditions.
//!
//! Invariant: each write carries the version that it was worked out from. A custom resource's `/status`
//! ignores a UID, so only that keeps a write off a namesake, and off another writer's newer conditions.

use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::json::{self, fingerprint};
use trimtab_core::write::body::{self, Fields};
use trimtab_core::write::{Ownership, conditions};
use trimtab_core::{Error, Object, Result, applied, reason};

use super::Run;
use super::apply::refuses_hollows;
use super::trail::Change;
use trimtab_cluster::{ApiError, timestamp};

const ATTEMPTS: usize = 8;
/// Merging is quadratic, and nothing interrupts the host.
const MAX_CONDITIONS: usize = 128;

/// A fingerprint of a status apart from its conditions.
fn besides_conditions(primary: &Object) -> u64 {
    let mut members = json::members(primary.status()).unwrap_or_default();
    members.retain(|(key, _)| key != "conditions");
    fingerprint(members)
}

impl Run {
    pub(super) async fn set_status(self: &Arc<Self>, text: &str) -> Result<()> {
        self.check_status()?;
        // The same text on the same status ends as it did last time, with nothing to parse.
        let (part, text_part, call) = (fingerprint("status"), fingerprint("status text"), fingerprint(text));
        let current = fingerprint(self.newest_primary().status());
        if self.trail.lock().records.settled(text_part, call, current) {
            self.trail.lock().records.renew(part);
            self.controller.metrics.skipped_writes.inc();
            return Ok(());
        }
        let mut status = body::parse_fields("status", text)?;
        body::drop_nulls(&mut status, false);
        let given = match status.remove("conditions") {
            Some(Value::Array(given)) if given.len() > MAX_CONDITIONS => {
                return Err(Error::limit(format!(
                    "a status may set {MAX_CONDITIONS} conditions. Keep other lists in a field of their own"
                )));
            }
            Some(Value::Array(given)) => given,
            None => Vec::new(),
            Some(_) => return Err(Error::invalid("status.conditions must be a list")),
        };
        let (intent, mut emptied) = (fingerprint(&status), false);
        for _ in 0..ATTEMPTS {
            let primary = self.newest_primary();
            let (mut merged, mut changed, now) = (conditions::of(primary.status()), false, timestamp());
            for condition in &given {
                changed |= conditions::merge(&mut merged, condition.clone(), &now)?;
            }
            // Others' conditions go along, since an apply replaces a list that its CRD has not made a map.
            let mut whole: Fields = status.clone();
            whole.extend((!merged.is_empty()).then(|| ("conditions".into(), merged.into())));
            let mark = || {
                let fields = Fields::from_iter([("status".into(), whole.clone().into())]);
                applied::mark(&self.owner(&primary).manager(Ownership::Owned), Some("status"), &fields)
            };
            if !changed
                && self
                    .trail
                    .lock()
                    .records
                    .holds(part, intent, besides_conditions(&primary), || primary.has_applied(mark))
            {
                self.trail.lock().records.sent(text_part, call, fingerprint(primary.status()));
                self.controller.metrics.skipped_writes.inc();
                return Ok(());
            }
            let is_empty = whole.is_empty();
            let sent = match emptied {
                // An apply cannot take away a status' last field.
                true => self.write_status(Verb::Patch(PatchType::Merge), &primary, Value::Null).await,
                false => self.write_status(Verb::Apply { may_create: false }, &primary, whole.into()).await,
            };
            match sent {
                Ok(Some(after)) => {
                    let repeated = self.trail.lock().records.sent(part, intent, besides_conditions(&after));
                    self.note_status(primary, after, repeated && !changed);
                    return Ok(());
                }
                Ok(None) => {}
                Err(failure) if refuses_hollows(&failure) && body::drop_nulls(&mut status, true) => {}
                Err(failure) if refuses_hollows(&failure) && is_empty && !emptied => emptied = true,
                Err(failure) => return Err(failure.into()),
            }
        }
        Err(self.contended())
    }

    pub(super) async fn set_condition(self: &Arc<Self>, text: &str) -> Result<()> {
        self.check_status()?;
        let condition = body::parse("condition", text)?;
        let identity = (fingerprint(("condition", &condition["type"])), fingerprint(&condition));
        self.edit_conditions(identity, |held| conditions::merge(held, condition.clone(), &timestamp())).await
    }

    pub(super) async fn remove_condition(self: &Arc<Self>, condition_type: &str) -> Result<()> {
        self.check_status()?;
        let identity = (fingerprint(("condition", &Value::from(condition_type))), 0);
        self.edit_conditions(identity, |held| {
            Ok(held.extract_if(.., |condition| condition["type"] == condition_type).count() > 0)
        })
        .await
    }

    /// `edit` returns whether it changed anything.
    async fn edit_conditions(
        self: &Arc<Self>,
        (part, intent): (u64, u64),
        edit: impl Fn(&mut Vec<Value>) -> Result<bool>,
    ) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let primary = self.newest_primary();
            let mut held = conditions::of(primary.status());
            if !edit(&mut held)? {
                // Keeps the record, by which a fight over this condition is known.
                self.trail.lock().records.renew(part);
                self.controller.metrics.skipped_writes.inc();
                return Ok(());
            }
            if let Some(after) =
                self.write_status(Verb::Patch(PatchType::Merge), &primary, json!({"conditions": held})).await?
            {
                let repaired = self.trail.lock().records.sent(part, intent, 0);
                self.note_status(primary, after, repaired);
                return Ok(());
            }
        }
        Err(self.contended())
    }

    /// Asked even where the write is then skipped, so that a missing rule shows at once.
    fn check_status(&self) -> Result<()> {
        self.installation().gate.check(&self.status_request(Verb::Patch(PatchType::Merge)))
    }

    fn status_request(&self, verb: Verb) -> Request {
        Request::object(verb, &self.controller.resource, self.name()).subresource(Some("status"))
    }

    /// Returns `None` if `primary` was out of date, and has been read again.
    async fn write_status(
        self: &Arc<Self>,
        verb: Verb,
        primary: &Arc<Object>,
        status: Value,
    ) -> Result<Option<Arc<Object>>, ApiError> {
        let resource = &self.controller.resource;
        let metadata =
            json!({"name": self.name().name(), "uid": primary.uid(), "resourceVersion": primary.resource_version()});
        let object =
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
        let request = self.status_request(verb).with("fieldManager", self.owner(primary).manager(Ownership::Owned));
        let request = if matches!(verb, Verb::Apply { .. }) {
            request.with("force", true)
        } else {
            request.with("fieldValidation", "Strict")
        };
        match self.send(request.body(body::yaml_safe(object.to_string())), self.name(), Some(primary)).await {
            Ok(written) => Ok(Some(written.object.unwrap_or_else(|| primary.clone()))),
            Err(failure) if matches!(failure.code, 404 | 409) || failure.mentions("metadata.uid") => {
                if !self.reread_primary().await? {
                    return Err(Error::new(
                        reason::NOT_FOUND,
                        format!("{} {} has been deleted", resource.kind, self.name()),
                    )
                    .into());
                }
                if failure.code == 404 {
                    let message = format!(
                        "{} has no status subresource. Add `subresources: {{status: {{}}}}` to its CRD",
                        resource.kind
                    );
                    return Err(Error::refusal(reason::INVALID, message).into());
                }
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }

    fn note_status(&self, before: Arc<Object>, after: Arc<Object>, repaired: bool) {
        let (resource, name, changed) =
            (self.controller.resource.clone(), self.name().clone(), before.status() != after.status());
        self.note_change(Change { resource, name, before: Some(before), after: Some(after), repaired }, changed);
    }

    /// The cache may have moved on since the run began, and a write from the older state would only conflict.
    pub(super) fn newest_primary(&self) -> Arc<Object> {
        let cached = self.engine.locked.lock().state.primary(&self.key, Instant::now());
        if let Some(cached) = cached.filter(|cached| cached.version() > self.primary().version()) {
            self.follow_primary(&self.controller.resource, &cached);
        }
        self.primary()
    }

    /// Returns whether the primary, and no namesake, is still there.
    pub(super) async fn reread_primary(&self) -> Result<bool> {
        let live = self.fetch_quietly(&self.controller.resource, self.name()).await?;
        let exists = live.is_some_and(|live| live.uid() == self.primary().uid());
        self.trail.lock().primary_gone = !exists;
        Ok(exists)
    }

    pub(super) fn contended(&self) -> Error {
        Error::new(
            reason::CONFLICT,
            format!("{} {} kept changing while it was being written", self.controller.resource.kind, self.name()),
        )
    }
}
