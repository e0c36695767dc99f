//! `set-status`.

use std::sync::Arc;

use serde_json::Value;

use super::body::{self, Fields};
use super::conditions;
use super::managed_fields::ManagedFields;
use super::ownership::Owner;
use super::records::Records;
use super::repair::{self, Repair};
use super::status_writer::{Clock, MERGE, StatusWriter};
use super::step::{Attempts, Decision, Outcome, Reply, Step, Write};
use crate::access::Verb;
use crate::history::Detour;
use crate::options::Ownership;
use crate::{ApiError, ApiErrorKind, Error, Intent, Object, Observed, Result, WriteId, applied, json};

/// Merging is quadratic, and nothing interrupts the host.
const MAX_CONDITIONS: usize = 128;
/// Ends the name of the field manager of repairs. An apply never drops its fields, so the host does.
const REPAIRER: &str = "/repair";

/// `set-status`: sets the status whole, but merges its conditions by type.
pub struct SetStatus<'a> {
    writer: StatusWriter<'a>,
    text: &'a str,
    /// Absent until it is needed.
    parsed: Option<ParsedStatus>,
    changes_conditions: bool,
    /// An apply cannot take away a status' last field, so a merge patch must.
    clears_by_patch: bool,
    /// `{status: ...}`, as it was last applied.
    intent: Fields,
    stage: Stage,
    /// With the apply's failure, which stands if nothing helps.
    repair: Option<(Repair, ApiError)>,
}

/// What the step under way is for.
enum Stage {
    Applying,
    /// `managedFields` is being read, as the status that is there makes the apply fail.
    Reading,
    /// This is the primary with its `managedFields`.
    Repairing(String),
    /// `managedFields` names a dropped version. Any patch has the API server drop them all, and after that no apply
    /// could remove what is there. So this one removes the applier's fields, if that leaves the status valid.
    Resetting {
        removes: bool,
    },
    /// The status has been applied, and fields that a repair had set are being removed.
    Tidying,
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
        let (intent, stage) = (Fields::new(), Stage::Applying);
        Self {
            writer,
            text,
            parsed: None,
            changes_conditions: false,
            clears_by_patch: false,
            intent,
            stage,
            repair: None,
        }
    }

    fn patch(&mut self, stage: Stage, primary: Arc<Object>, mut patch: Fields) -> Step {
        self.stage = stage;
        let status = patch.remove("status").unwrap_or_else(|| Fields::new().into());
        self.writer.send_as(self.manager() + REPAIRER, MERGE, primary, status)
    }

    fn manager(&self) -> String {
        self.writer.owner.manager(Ownership::Owned)
    }

    /// A patch that removes what `manager` owns of the status in `live`, and `kept` lacks. Conditions always stay.
    fn removal(manager: &str, live: &str, kept: &Fields) -> Fields {
        let mut held = body::parse_fields("object", live).unwrap_or_default();
        held.retain(|key, _| key == "status");
        let mut kept = Value::from(kept.clone());
        kept["status"]["conditions"] = true.into();
        let sets = ManagedFields::of(live).sets(manager, Some("status"));
        repair::removal(&held, &sets, kept.as_object().unwrap_or(&Fields::new()))
    }

    fn try_repair(&mut self, primary: Arc<Object>, live: String, records: &mut Records) -> Decision {
        let owned = ManagedFields::of(&live).sets(&self.manager(), Some("status"));
        let Some((repair, failure)) = &mut self.repair else {
            let patch = Self::removal(&self.manager(), &live, &Fields::new());
            return Ok(self.patch(Stage::Resetting { removes: true }, primary, patch));
        };
        match repair.next(&primary.value(), &self.intent, &owned) {
            Some(patch) => Ok(self.patch(Stage::Repairing(live), primary, patch)),
            None => {
                records.record(WriteId::of("status repair"), Intent::of(self.text), besides_conditions(&primary));
                Err(failure.clone())
            }
        }
    }

    fn on_applied(&mut self, reply: Reply, records: &mut Records) -> Step {
        if !matches!(self.stage, Stage::Tidying)
            && reply.body.contains(REPAIRER)
            && let Some(primary) = reply.object.clone()
        {
            let patch = Self::removal(&(self.manager() + REPAIRER), &reply.body, &self.intent);
            if !patch.is_empty() {
                return self.patch(Stage::Tidying, primary, patch);
            }
        }
        self.writer.finish(reply, |after| {
            let record =
                |it: &ParsedStatus| records.record(WriteId::of("status"), it.intent, besides_conditions(after));
            self.parsed.as_ref().is_some_and(record) && !self.changes_conditions
        })
    }

    fn on_refused(&mut self, failure: ApiError, records: &mut Records) -> Decision {
        let Some((parsed, primary)) = self.parsed.as_mut().zip(self.writer.sent_for.clone()) else {
            return Err(failure);
        };
        match &failure.kind {
            ApiErrorKind::NullRefused => {
                if !body::drop_nulls(&mut parsed.fields, true) {
                    if self.intent["status"].as_object().is_some_and(|it| !it.is_empty()) || self.clears_by_patch {
                        return Err(failure);
                    }
                    self.clears_by_patch = true;
                }
                return self.plan(Some(primary), records);
            }
            ApiErrorKind::Invalid { fields } if self.repair.is_none() => {
                let (id, text) = (WriteId::of("status repair"), Intent::of(self.text));
                let is_hopeless =
                    primary.status().is_empty() || records.is_settled(id, text, besides_conditions(&primary));
                let Some(repair) = Repair::of(fields).filter(|_| !is_hopeless) else { return Err(failure) };
                self.writer.attempts = Attempts(12);
                self.repair = Some((repair, failure));
            }
            ApiErrorKind::Invalid { .. } => {}
            ApiErrorKind::StaleManagers { .. } if self.writer.detour.is_none() => {}
            _ => return self.writer.on_failure(failure),
        }
        self.stage = Stage::Reading;
        Ok(Step::GetLive)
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
        self.intent = Fields::from_iter([("status".into(), status.clone().into())]);
        Ok(match self.clears_by_patch {
            true => self.writer.send(MERGE, primary, Value::Null),
            false => self.writer.send(Verb::Apply { may_create: false }, primary, status.into()),
        })
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        if let (Stage::Applying | Stage::Tidying, Ok(_)) = (&self.stage, &reply) {
            return Ok(self.on_applied(reply?, records));
        }
        match (std::mem::replace(&mut self.stage, Stage::Applying), reply, self.writer.sent_for.clone()) {
            (Stage::Applying, Err(failure), _) => self.on_refused(failure, records),
            (stage, Ok(reply), _) => {
                let is_repair = matches!(stage, Stage::Repairing(_));
                self.writer.detour = Some(if is_repair { Detour::Repaired } else { Detour::MovedVersion });
                self.plan(reply.object, records)
            }
            (Stage::Repairing(live), Err(failure), Some(primary)) if failure.is_invalid() => {
                self.try_repair(primary, live, records)
            }
            (Stage::Resetting { removes: true }, Err(failure), Some(primary)) if failure.is_invalid() => {
                Ok(self.patch(Stage::Resetting { removes: false }, primary, Fields::new()))
            }
            (_, Err(failure), _) => {
                self.repair.iter_mut().for_each(|(repair, _)| repair.repeat());
                self.writer.on_failure(failure)
            }
        }
    }

    fn on_read(&mut self, found: Reply, records: &mut Records) -> Decision {
        let sent_for = self.writer.sent_for.as_ref().map(|primary| primary.stamp());
        match (std::mem::replace(&mut self.stage, Stage::Applying), found.object) {
            (Stage::Reading, Some(primary)) if sent_for == Some(primary.stamp()) => {
                self.try_repair(primary, found.body, records)
            }
            (_, primary) => self.plan(primary, records),
        }
    }
}
