//! Server-side apply.
//!
//! Invariant: an apply says which object it means, by UID or as "none yet", so the check of who owns it
//! holds for the object that it lands on.

mod obstacles;

use std::sync::Arc;

use serde_json::Value;

use super::body::Manifest;
use super::managed_fields::ManagedFields;
use super::ownership::{Claim, Owner};
use super::records::{ParsedApply, Records, apply_id};
use super::step::{Attempts, Change, Decision, Outcome, Reply, Step, Write};
use crate::access::{PatchType, Request, Verb};
use crate::history::Detour;
use crate::options::{self, Ownership};
use crate::{ApiError, ApiErrorKind, CallId, Error, Intent, Name, Object, Resource, Result, applied, reason};

/// No object is ever at this version: with it an apply creates, and otherwise conflicts.
const ONLY_IF_ABSENT: (&str, &str) = ("resourceVersion", "1");

/// What the caller permits besides the apply request.
#[derive(Clone, Copy)]
pub struct Rights {
    /// The module may get the object.
    pub may_get: bool,
    /// Writes are kept. In a dry run they are not, so none can prepare for another.
    pub may_store: bool,
}

pub struct Apply<'a> {
    owner: Owner<'a>,
    manifest: Manifest,
    call: CallId,
    parsed: ParsedApply,
    options: options::Apply,
    manager: String,
    rights: Rights,
    attempts: Attempts,
    current: Option<Arc<Object>>,
    state: State,
    /// Present once the object as it is has stood in the way.
    obstacle: Option<obstacles::Obstacle>,
    detour: Option<Detour>,
}

/// What the step under way is for.
enum State {
    Applying,
    /// The reply was not the object, as with `scale`, so the object is being read. This is the reply.
    ReadingResult(String),
    /// The apply conflicts with what this very manager has created, so `managedFields` is being read.
    ReadingManagers(ApiError),
    /// `managedFields` is being patched.
    MendingManagers,
    /// `managedFields` is being read, as it names this dropped version.
    ReadingVersions(Box<str>),
    Overcoming(obstacles::Stage),
}

impl<'a> Apply<'a> {
    pub fn new(
        owner: Owner<'a>,
        (mut manifest, resource, name): (Manifest, Arc<Resource>, Name),
        mut options: options::Apply,
        call: CallId,
        rights: Rights,
        records: &Records,
    ) -> Result<Self> {
        let (ownership, subresource) = (options.ownership, options.subresource.as_deref());
        let is_primary = owner.is_primary(&resource, &name);
        let is_child = ownership != Ownership::None && !(is_primary && subresource.is_some());
        owner.mark(&mut manifest, &resource, &name, if subresource.is_some() { Ownership::None } else { ownership })?;
        if subresource == Some("scale") {
            manifest.set_kind("autoscaling/v1", "Scale");
        }
        if options.replace && !(is_child && subresource.is_none()) {
            return Err(Error::invalid("replace is for a whole child: leave out subresource and ownership none"));
        }
        let force = *options.force.get_or_insert(ownership != Ownership::None);
        options.must_exist |= subresource.is_some() || is_primary;
        let parsed = ParsedApply {
            id: apply_id(name.id(&resource), is_child, subresource),
            intent: Intent::of((manifest.render(&[]), force)),
            with_status: subresource.is_some() || manifest.has_status(),
            is_child,
            resource,
            name,
        };
        if records.this_run(parsed.id).is_some_and(|earlier| earlier != parsed.intent) {
            return Err(Error::invalid(format!(
                "{} {} was already applied in this run, and a second apply would remove the fields of the first. Apply it once, whole",
                parsed.resource.kind, parsed.name
            )));
        }
        let (manager, attempts) = (owner.manager(ownership), Attempts(5));
        Ok(Self {
            owner,
            manifest,
            call,
            parsed,
            options,
            manager,
            rights,
            attempts,
            current: None,
            state: State::Applying,
            obstacle: None,
            detour: None,
        })
    }

    pub fn is_child(&self) -> bool {
        self.parsed.is_child
    }

    /// Lets it take the object though no owner reference says that it may.
    pub fn adopt(&mut self) {
        self.options.adopt = true;
    }

    /// Whether it is sent without reading the object. Only setting fields on someone else's object can do that.
    pub fn is_blind(&self) -> bool {
        !self.is_child() && !self.options.must_exist && !self.rights.may_get
    }

    /// Whether the preconditions are not the host's, so that reading the object again cannot cure a conflict.
    fn is_pinned(&self) -> bool {
        self.is_blind() || self.manifest.text("uid").is_some() || self.manifest.text("resourceVersion").is_some()
    }

    fn is_at_rest(&self, object: &Object, records: &mut Records) -> bool {
        let fields =
            || applied::fields_of(&self.manager, self.options.subresource.as_deref(), &self.manifest.owned_fields());
        records.is_settled_or(self.parsed.id, self.parsed.intent, self.parsed.observe(object), || {
            object.has_applied(fields)
        })
    }

    /// The guest's own preconditions take the place of the host's, so they must name the object that was checked.
    fn check_guests_preconditions(&self) -> Result<()> {
        let names_another = |key, held: fn(&Object) -> &str| {
            self.manifest.text(key).is_some_and(|own| self.current.as_deref().map(held) != Some(own))
        };
        if names_another("uid", Object::uid) || names_another("resourceVersion", Object::resource_version) {
            let (kind, name) = (&self.parsed.resource.kind, &self.parsed.name);
            let message =
                format!("{kind} {name} does not have the uid or resourceVersion that the applied object names");
            return Err(Error::new(reason::CONFLICT, message));
        }
        Ok(())
    }

    fn plan_again(&mut self, records: &mut Records) -> Decision {
        self.plan(self.current.clone(), records)
    }

    fn patch(&mut self, state: State, patch_type: PatchType, manager: String, patch: Value) -> Step {
        self.state = state;
        let request = Request::object(Verb::Patch(patch_type), &self.parsed.resource, &self.parsed.name)
            .subresource(self.options.subresource.as_deref());
        Step::Send { request: request.body(patch).with("fieldManager", manager), before: self.current.clone() }
    }

    fn hand_over(&mut self, live: &str) -> Option<Step> {
        let is_possible = self.rights.may_store && self.options.subresource.is_none();
        let patch = is_possible.then(|| ManagedFields::of(live).hand_over(&self.manager))??;
        Some(self.patch(State::MendingManagers, PatchType::Json, self.owner.patch_manager(), patch))
    }

    fn on_applied(&mut self, reply: Reply, records: &mut Records) -> Step {
        if let Some(step) = self.hand_over(&reply.body) {
            self.current = reply.object;
            return step;
        }
        if reply.object.is_none() && self.rights.may_store {
            self.state = State::ReadingResult(reply.body);
            return Step::Get;
        }
        self.finish(reply, records)
    }

    fn on_failure(&mut self, failure: ApiError, records: &mut Records) -> Decision {
        match &failure.kind {
            ApiErrorKind::Conflict | ApiErrorKind::WrongUid if !self.is_pinned() => Ok(Step::GetLive),
            ApiErrorKind::FieldConflict { updaters } if updaters.contains(&self.manager) && !self.is_blind() => {
                self.state = State::ReadingManagers(failure);
                Ok(Step::GetLive)
            }
            ApiErrorKind::NullRefused => match self.manifest.drop_nulls_and_empty_maps() {
                true => self.plan_again(records),
                false => Err(failure),
            },
            ApiErrorKind::StaleManagers { api_version } if self.rights.may_store => {
                self.detour = Some(Detour::MovedVersion);
                if self.is_blind() || self.options.subresource.is_some() {
                    // Any write but an apply has the API server drop the entries that it cannot read.
                    let nothing = Value::Object(Default::default());
                    return Ok(self.patch(
                        State::MendingManagers,
                        PatchType::Merge,
                        self.owner.patch_manager(),
                        nothing,
                    ));
                }
                self.state = State::ReadingVersions(api_version.clone());
                Ok(Step::GetLive)
            }
            ApiErrorKind::Invalid { .. } | ApiErrorKind::Immutable => self.on_invalid(failure, records),
            _ => Err(failure),
        }
    }

    fn finish(&mut self, reply: Reply, records: &mut Records) -> Step {
        let change = reply.object.clone().map(|after| {
            let before = self.obstacle.take().map(|obstacle| obstacle.found).or(self.current.take());
            let observed = self.parsed.observe(&after);
            let is_repair = records.record(self.parsed.id, self.parsed.intent, observed);
            let differs = before.as_ref().is_none_or(|before| self.parsed.observe(before) != observed);
            // A blind apply has nothing to compare with, so one that is repeated counts as no change.
            let is_effective = differs && !(self.is_blind() && is_repair);
            let change = Change::of(&self.parsed.resource, &self.parsed.name);
            Change { before, after: Some(after), is_effective, is_repair, detour: self.detour, ..change }
        });
        Step::sent(reply, change)
    }
}

impl Write for Apply<'_> {
    fn plan(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision {
        let ParsedApply { resource, name, is_child, .. } = &self.parsed;
        self.attempts.take(resource, name, "applied")?;
        // A namesake of the primary is not this run's to write.
        let is_namesake = |object: &Object| self.owner.is_primary(resource, name) && !self.owner.is(object);
        self.current = current.filter(|object| !is_namesake(object));
        let mut claim = Claim::Held;
        if let Some(object) = self.current.as_ref().filter(|_| *is_child) {
            claim = self.owner.claim(resource, object, self.options.adopt)?;
            self.owner.keep_reference(&mut self.manifest, object);
            self.detour = self.detour.or((claim == Claim::Inherited).then_some(Detour::Inherited));
        }
        let preconditions = match &self.current {
            None if self.options.must_exist => {
                return Err(Error::new(reason::NOT_FOUND, format!("{} {name} does not exist", resource.kind)).into());
            }
            None if *is_child => vec![ONLY_IF_ABSENT],
            None => Vec::new(),
            Some(object) if claim != Claim::Held => {
                vec![("uid", object.uid()), ("resourceVersion", object.resource_version())]
            }
            Some(object) if self.is_at_rest(object, records) => {
                records.note_parsed(self.call, self.parsed.clone());
                return Ok(Step::Done(Outcome::Skipped(Some(object.clone()))));
            }
            Some(object) => vec![("uid", object.uid())],
        };
        if *is_child {
            self.check_guests_preconditions()?;
        }
        let request = Request::object(Verb::Apply { may_create: self.current.is_none() }, resource, name)
            .subresource(self.options.subresource.as_deref())
            .with("fieldManager", &self.manager)
            .with("force", self.options.force == Some(true))
            .body(self.manifest.render(&preconditions));
        Ok(Step::Send { request, before: self.current.clone() })
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        match (std::mem::replace(&mut self.state, State::Applying), reply) {
            (State::MendingManagers, Err(failure)) if !failure.is_stale() => Err(failure),
            (State::MendingManagers, _) => self.plan_again(records),
            (State::Overcoming(stage), reply) => self.go_on(stage, reply, records),
            (_, Ok(reply)) => Ok(self.on_applied(reply, records)),
            (_, Err(failure)) => self.on_failure(failure, records),
        }
    }

    fn on_read(&mut self, found: Reply, records: &mut Records) -> Decision {
        match std::mem::replace(&mut self.state, State::Applying) {
            State::ReadingResult(body) => Ok(self.finish(Reply { body, object: found.object }, records)),
            State::ReadingManagers(conflict) => self.hand_over(&found.body).ok_or(conflict),
            State::ReadingVersions(dropped) if found.object.is_some() => {
                let patch = ManagedFields::of(&found.body).move_version(&dropped, &self.parsed.resource.api_version);
                Ok(self.patch(State::MendingManagers, PatchType::Json, self.owner.patch_manager(), patch))
            }
            State::Overcoming(stage) => self.go_on(stage, Ok(found), records),
            State::Applying | State::MendingManagers | State::ReadingVersions(_) => self.plan(found.object, records),
        }
    }
}
