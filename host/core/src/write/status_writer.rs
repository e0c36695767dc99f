//! What the writes to the primary's `/status` have in common.
//!
//! Invariant: each write carries the version that it was worked out from. A custom resource's `/status`
//! ignores a UID, so only that keeps a write off a namesake, and off another writer's newer conditions.

use std::sync::Arc;

use serde_json::{Value, json};

use super::body;
use super::ownership::Owner;
use super::step::{Attempts, Change, Decision, Reply, Step};
use crate::access::{PatchType, Request, Verb};
use crate::history::Detour;
use crate::options::Ownership;
use crate::{ApiError, ApiErrorKind, Error, Object, Result, reason};

pub(super) const MERGE: Verb = Verb::Patch(PatchType::Merge);

/// Gives the time as Kubernetes writes it.
pub(super) type Clock = fn() -> String;

pub(super) struct StatusWriter<'a> {
    pub owner: Owner<'a>,
    pub now: Clock,
    pub attempts: Attempts,
    pub detour: Option<Detour>,
    /// The state that the last request was worked out from.
    pub sent_for: Option<Arc<Object>>,
    got_not_found: bool,
}

impl<'a> StatusWriter<'a> {
    pub fn new(owner: Owner<'a>, now: Clock) -> Self {
        Self { owner, now, attempts: Attempts(8), detour: None, sent_for: None, got_not_found: false }
    }

    /// The primary, unless it is gone.
    pub fn begin_attempt(&mut self, current: Option<Arc<Object>>) -> Result<Option<Arc<Object>>> {
        let Some(primary) = current.filter(|object| self.owner.is(object)) else { return Ok(None) };
        if self.got_not_found {
            let kind = &self.owner.resource.kind;
            let message = format!("{kind} has no status subresource. Add `subresources: {{status: {{}}}}` to its CRD");
            return Err(Error::refusal(reason::INVALID, message));
        }
        self.attempts.take(self.owner.resource, primary.name(), "written").map(|()| Some(primary))
    }

    pub fn send(&mut self, verb: Verb, primary: Arc<Object>, status: Value) -> Step {
        self.send_as(self.owner.manager(Ownership::Owned), verb, primary, status)
    }

    pub fn send_as(&mut self, manager: String, verb: Verb, primary: Arc<Object>, status: Value) -> Step {
        let (resource, name) = (self.owner.resource, primary.name());
        let metadata =
            json!({"name": name.name(), "uid": primary.uid(), "resourceVersion": primary.resource_version()});
        let object =
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
        let request = Request::object(verb, resource, name)
            .subresource(Some("status"))
            .with("fieldManager", manager)
            .body(body::yaml_safe(object.to_string()));
        let request =
            if verb == MERGE { request.with("fieldValidation", "Strict") } else { request.with("force", true) };
        self.sent_for = Some(primary);
        Step::Send { request, before: self.sent_for.clone() }
    }

    /// `record` notes the write, and returns whether it was a repair.
    pub fn finish(&mut self, reply: Reply, record: impl FnOnce(&Object) -> bool) -> Step {
        let change = self.sent_for.take().map(|before| {
            let after = reply.object.clone().unwrap_or_else(|| before.clone());
            let (is_effective, is_repair) = (before.status() != after.status(), record(&after));
            let change = Change::of(self.owner.resource, before.name());
            Change { before: Some(before), after: Some(after), is_effective, is_repair, detour: self.detour, ..change }
        });
        Step::sent(reply, change)
    }

    pub fn on_failure(&mut self, failure: ApiError) -> Decision {
        // A 404 means that the primary is gone or has no `/status`. Reading it tells which.
        self.got_not_found = failure.is_absent();
        if failure.is_stale() || failure.kind == ApiErrorKind::WrongUid { Ok(Step::GetLive) } else { Err(failure) }
    }
}
