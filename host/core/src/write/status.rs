//! The primary's status and conditions.
//!
//! Invariant: each write carries the version that it was worked out from. A custom resource's `/status`
//! ignores a UID, so only that keeps a write off a namesake, and off another writer's newer conditions.

use std::sync::Arc;

use serde_json::{Value, json};

use super::body::{self, Fields};
use super::conditions;
use super::ownership::Owner;
use super::records::Records;
use super::step::{Attempts, Change, Decision, Outcome, Reply, Step, Write};
use crate::access::{PatchType, Request, Verb};
use crate::options::Ownership;
use crate::{ApiError, ApiErrorKind, Error, Intent, Object, Observed, Result, WriteId, applied, json, reason};

/// Merging is quadratic, and nothing interrupts the host.
const MAX_CONDITIONS: usize = 128;
const MERGE: Verb = Verb::Patch(PatchType::Merge);

/// Gives the time as Kubernetes writes it.
type Clock = fn() -> String;

/// What the writes to `/status` have in common.
struct StatusWriter<'a> {
    owner: Owner<'a>,
    now: Clock,
    attempts: Attempts,
    /// The state that the last request was worked out from.
    sent_for: Option<Arc<Object>>,
    got_not_found: bool,
}

impl<'a> StatusWriter<'a> {
    fn new(owner: Owner<'a>, now: Clock) -> Self {
        Self { owner, now, attempts: Attempts(8), sent_for: None, got_not_found: false }
    }

    /// The primary, unless it is gone.
    fn begin_attempt(&mut self, current: Option<Arc<Object>>) -> Result<Option<Arc<Object>>> {
        let Some(primary) = current.filter(|object| self.owner.is(object)) else { return Ok(None) };
        if self.got_not_found {
            let kind = &self.owner.resource.kind;
            let message = format!("{kind} has no status subresource. Add `subresources: {{status: {{}}}}` to its CRD");
            return Err(Error::refusal(reason::INVALID, message));
        }
        self.attempts.take(self.owner.resource, primary.name(), "written").map(|()| Some(primary))
    }

    fn send(&mut self, verb: Verb, primary: Arc<Object>, status: Value) -> Step {
        let (resource, name) = (self.owner.resource, primary.name());
        let metadata =
            json!({"name": name.name(), "uid": primary.uid(), "resourceVersion": primary.resource_version()});
        let object =
            json!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "status": status});
        let request = Request::object(verb, resource, name)
            .subresource(Some("status"))
            .with("fieldManager", self.owner.manager(Ownership::Owned))
            .body(body::yaml_safe(object.to_string()));
        let request =
            if verb == MERGE { request.with("fieldValidation", "Strict") } else { request.with("force", true) };
        self.sent_for = Some(primary);
        Step::Send { request, before: self.sent_for.clone() }
    }

    /// `record` notes the write, and returns whether it was a repair.
    fn finish(&mut self, reply: Reply, record: impl FnOnce(&Object) -> bool) -> Step {
        let change = self.sent_for.take().map(|before| {
            let after = reply.object.clone().unwrap_or_else(|| before.clone());
            let (is_effective, is_repair) = (before.status() != after.status(), record(&after));
            let change = Change::of(self.owner.resource, before.name());
            Change { before: Some(before), after: Some(after), is_effective, is_repair, ..change }
        });
        Step::sent(reply, change)
    }

    fn on_failure(&mut self, failure: ApiError) -> Decision {
        // A 404 means that the primary is gone or has no `/status`. Reading it tells which.
        self.got_not_found = failure.is_absent();
        if failure.is_stale() || failure.kind == ApiErrorKind::WrongUid { Ok(Step::GetLive) } else { Err(failure) }
    }
}

/// `set-status`: sets the status whole, but merges its conditions by type.
pub struct SetStatus<'a> {
    writer: StatusWriter<'a>,
    text: &'a str,
    /// Absent until it is needed.
    parsed: Option<ParsedStatus>,
    changes_conditions: bool,
    /// An apply cannot take away a status' last field, so a merge patch must.
    clears_by_patch: bool,
    was_empty: bool,
}

struct ParsedStatus {
    /// All but the conditions.
    fields: Fields,
    conditions: Vec<Value>,
    intent: Intent,
}

impl ParsedStatus {
    fn parse(text: &str) -> Result<Self> {
        let mut fields = body::parse_fields("status", text)?;
        body::drop_nulls(&mut fields, false);
        let conditions = match fields.remove("conditions") {
            Some(Value::Array(given)) if given.len() > MAX_CONDITIONS => {
                return Err(Error::limit(format!(
                    "a status may set {MAX_CONDITIONS} conditions. Keep other lists in a field of their own"
                )));
            }
            Some(Value::Array(given)) => given,
            None => Vec::new(),
            Some(_) => return Err(Error::invalid("status.conditions must be a list")),
        };
        Ok(Self { intent: Intent::of(&fields), fields, conditions })
    }
}

fn besides_conditions(primary: &Object) -> Observed {
    let mut members = json::members(primary.status()).unwrap_or_default();
    members.retain(|(key, _)| key != "conditions");
    Observed::of(members)
}

impl<'a> SetStatus<'a> {
    pub fn new(owner: Owner<'a>, text: &'a str, now: Clock) -> Self {
        let writer = StatusWriter::new(owner, now);
        Self { writer, text, parsed: None, changes_conditions: false, clears_by_patch: false, was_empty: false }
    }
}

impl Write for SetStatus<'_> {
    fn plan(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision {
        let Some(primary) = self.writer.begin_attempt(current)? else { return Ok(Step::Done(Outcome::PrimaryGone)) };
        // The same text on the same status ends as it did last time, with nothing to parse.
        let (id, text_id) = (WriteId::of("status"), WriteId::of("status text"));
        let (text, whole_status) = (Intent::of(self.text), Observed::of(primary.status()));
        if records.is_settled(text_id, text, whole_status) {
            records.keep(id);
            return Ok(Step::Done(Outcome::Skipped(None)));
        }
        let parsed = match &self.parsed {
            Some(parsed) => parsed,
            None => self.parsed.insert(ParsedStatus::parse(self.text)?),
        };
        let (mut merged, now) = (conditions::of(primary.status()), (self.writer.now)());
        self.changes_conditions = false;
        for condition in &parsed.conditions {
            self.changes_conditions |= conditions::merge(&mut merged, condition.clone(), &now)?;
        }
        // Others' conditions go along, since an apply replaces a list that its CRD has not made a map.
        let mut status = parsed.fields.clone();
        status.extend((!merged.is_empty()).then(|| ("conditions".into(), merged.into())));
        let fields = || {
            let fields = Fields::from_iter([("status".into(), status.clone().into())]);
            applied::fields_of(&self.writer.owner.manager(Ownership::Owned), Some("status"), &fields)
        };
        if !self.changes_conditions
            && records.is_settled_or(id, parsed.intent, besides_conditions(&primary), || primary.has_applied(fields))
        {
            records.record(text_id, text, whole_status);
            return Ok(Step::Done(Outcome::Skipped(None)));
        }
        self.was_empty = status.is_empty();
        Ok(match self.clears_by_patch {
            true => self.writer.send(MERGE, primary, Value::Null),
            false => self.writer.send(Verb::Apply { may_create: false }, primary, status.into()),
        })
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        match (reply, &mut self.parsed) {
            (Ok(reply), parsed) => Ok(self.writer.finish(reply, |after| {
                let record =
                    |it: &ParsedStatus| records.record(WriteId::of("status"), it.intent, besides_conditions(after));
                parsed.as_ref().is_some_and(record) && !self.changes_conditions
            })),
            (Err(failure), Some(parsed)) if failure.kind == ApiErrorKind::NullRefused => {
                if !body::drop_nulls(&mut parsed.fields, true) {
                    if !self.was_empty || self.clears_by_patch {
                        return Err(failure);
                    }
                    self.clears_by_patch = true;
                }
                self.plan(self.writer.sent_for.clone(), records)
            }
            (Err(failure), _) => self.writer.on_failure(failure),
        }
    }
}

/// `set-condition` and `remove-condition`.
pub struct EditCondition<'a> {
    writer: StatusWriter<'a>,
    condition_type: Value,
    /// Absent to remove it.
    condition: Option<Value>,
}

impl<'a> EditCondition<'a> {
    pub fn set(owner: Owner<'a>, text: &str, now: Clock) -> Result<Self> {
        let condition = body::parse("condition", text)?;
        Ok(Self {
            writer: StatusWriter::new(owner, now),
            condition_type: condition["type"].clone(),
            condition: Some(condition),
        })
    }

    pub fn remove(owner: Owner<'a>, condition_type: &str, now: Clock) -> Self {
        Self { writer: StatusWriter::new(owner, now), condition_type: condition_type.into(), condition: None }
    }

    fn id(&self) -> WriteId {
        WriteId::of(("condition", &self.condition_type))
    }
}

impl Write for EditCondition<'_> {
    fn plan(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision {
        let Some(primary) = self.writer.begin_attempt(current)? else { return Ok(Step::Done(Outcome::PrimaryGone)) };
        let mut all = conditions::of(primary.status());
        let changes = match &self.condition {
            Some(condition) => conditions::merge(&mut all, condition.clone(), &(self.writer.now)())?,
            None => all.extract_if(.., |condition| condition["type"] == self.condition_type).count() > 0,
        };
        if !changes {
            // The record is how a fight over this condition is recognised.
            records.keep(self.id());
            return Ok(Step::Done(Outcome::Skipped(None)));
        }
        Ok(self.writer.send(MERGE, primary, json!({"conditions": all})))
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        let (id, intent) = (self.id(), Intent::of(&self.condition));
        match reply {
            Ok(reply) => Ok(self.writer.finish(reply, |_| records.record(id, intent, Observed::of(())))),
            Err(failure) => self.writer.on_failure(failure),
        }
    }
}
