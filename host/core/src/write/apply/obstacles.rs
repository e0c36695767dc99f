//! What an apply does when the child that is there makes it invalid: it repairs the child in place or, if the module has
//! asked for that, replaces it.
//!
//! Invariant: nothing is deleted before the API server has said that it would take the new object.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Apply, State};
use crate::access::{PatchType, Request, Verb};
use crate::history::Detour;
use crate::write::managed_fields::ManagedFields;
use crate::write::repair::Repair;
use crate::write::step::Attempts;
use crate::write::{Decision, Records, Reply, Step};
use crate::{ApiError, ApiErrorKind, Error, Object, WriteId, options, reason};

pub(super) struct Obstacle {
    /// The object as it was at first.
    pub found: Arc<Object>,
    /// The apply's own, which stands if nothing helps.
    failure: ApiError,
    repair: Option<Repair>,
    /// The object with its `managedFields`.
    live: String,
}

pub(super) enum Stage {
    Reading,
    Patching,
    /// A dry run of the new object's creation.
    Rehearsing,
    Deleting,
}

impl Apply<'_> {
    pub(super) fn on_invalid(&mut self, failure: ApiError, records: &mut Records) -> Decision {
        let is_ours = self.is_child() && self.options.subresource.is_none() && !self.is_pinned();
        // A policy that forbids a change is no obstacle to get around.
        let is_denied = failure.error.is_denial && failure.kind != ApiErrorKind::Immutable;
        let Some(found) = self.current.clone().filter(|_| is_ours && !is_denied) else { return Err(failure) };
        if self.obstacle.is_none() {
            let is_hopeless = records.is_settled(self.hopeless_id(), self.parsed.intent, self.parsed.observe(&found));
            let repair = match &failure.kind {
                ApiErrorKind::Invalid { fields } if self.options.force == Some(true) && !is_hopeless => {
                    Repair::of(fields)
                }
                _ => None,
            };
            self.attempts = Attempts(12);
            self.obstacle = Some(Obstacle { found, failure, repair, live: String::new() });
        }
        if self.obstacle.as_ref().is_some_and(|obstacle| obstacle.repair.is_some()) {
            self.state = State::Overcoming(Stage::Reading);
            return Ok(Step::GetLive);
        }
        self.give_up_repair(records)
    }

    pub(super) fn go_on(&mut self, stage: Stage, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        let is_current =
            |object: &Arc<Object>| self.current.as_ref().is_some_and(|known| known.stamp() == object.stamp());
        match (stage, reply) {
            // It is repaired only in the state in which it was claimed.
            (Stage::Reading, Ok(found)) if found.object.as_ref().is_some_and(is_current) => {
                self.obstacle.as_mut().into_iter().zip([found.body]).for_each(|(obstacle, live)| obstacle.live = live);
                self.try_repair(records)
            }
            (Stage::Reading, Ok(found)) => self.plan_from(found.object, records),
            (Stage::Patching, Ok(reply)) => {
                self.detour = Some(Detour::Repaired);
                if self.rights.may_store {
                    self.plan_from(reply.object, records)
                } else {
                    Ok(self.finish(reply, records))
                }
            }
            (Stage::Patching, Err(failure)) if failure.is_invalid() => self.try_repair(records),
            (Stage::Rehearsing, Ok(_)) => self.delete(),
            (Stage::Rehearsing, Err(failure)) if failure.is_conflict() => self.delete(),
            (Stage::Deleting, Ok(reply)) => {
                self.detour = Some(Detour::Replaced);
                match reply.object.filter(|object| object.terminating() && !object.is_gone()) {
                    _ if !self.rights.may_store => {
                        Ok(Step::sent(Reply { body: self.manifest.render(&[]), object: None }, None))
                    }
                    Some(_) => Err(self.still_there().into()),
                    None => self.plan_from(None, records),
                }
            }
            (Stage::Patching | Stage::Deleting, Err(failure)) if failure.is_stale() => {
                // The patch that lost the race was not judged, so it is tried again.
                self.obstacle.iter_mut().flat_map(|obstacle| &mut obstacle.repair).for_each(Repair::repeat);
                Ok(Step::GetLive)
            }
            (_, Err(failure)) => Err(failure),
        }
    }

    fn plan_from(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision {
        self.current = current;
        self.plan_again(records)
    }

    fn try_repair(&mut self, records: &mut Records) -> Decision {
        let patch = self.obstacle.as_mut().zip(self.current.as_ref()).and_then(|(obstacle, current)| {
            let owned = ManagedFields::of(&obstacle.live).sets(&self.manager, None);
            let mut patch = obstacle.repair.as_mut()?.next(&current.value(), &self.manifest.content(), &owned)?;
            patch.insert("metadata".into(), json!({"resourceVersion": current.resource_version()}));
            Some(Value::from(patch))
        });
        match patch {
            // Under the applier's name, so that the apply which follows takes these fields over.
            Some(patch) => {
                Ok(self.patch(State::Overcoming(Stage::Patching), PatchType::Merge, self.manager.clone(), patch))
            }
            None => self.give_up_repair(records),
        }
    }

    fn give_up_repair(&mut self, records: &mut Records) -> Decision {
        let (Some(obstacle), Some(current)) = (&self.obstacle, &self.current) else { return self.plan_again(records) };
        records.record(self.hopeless_id(), self.parsed.intent, self.parsed.observe(current));
        if !self.options.replace {
            let mut failure = obstacle.failure.clone();
            if failure.kind == ApiErrorKind::Immutable {
                failure.error.message += ". To have it deleted and made again, apply it with the option replace";
            }
            return Err(failure);
        }
        let request = Request::collection(Verb::Create, &self.parsed.resource, self.parsed.name.namespace());
        self.state = State::Overcoming(Stage::Rehearsing);
        Ok(Step::Send { request: request.with("dryRun", "All").body(self.manifest.render(&[])), before: None })
    }

    fn delete(&mut self) -> Decision {
        let Some(current) = self.current.clone().filter(|it| !it.terminating()) else {
            return Err(self.still_there().into());
        };
        let request = Request::object(Verb::Delete, &self.parsed.resource, &self.parsed.name);
        self.state = State::Overcoming(Stage::Deleting);
        Ok(Step::Send { request: request.body(options::Delete::of_uid(current.uid()).body()), before: Some(current) })
    }

    fn still_there(&self) -> Error {
        let (kind, name) = (&self.parsed.resource.kind, &self.parsed.name);
        Error::new(reason::CONFLICT, format!("{kind} {name} is being deleted, and will be made again once it has gone"))
    }

    /// Its record says that no repair helps this intent on this object, so that a retry need not try them all again.
    fn hopeless_id(&self) -> WriteId {
        WriteId::of(("repair", self.parsed.id))
    }
}
