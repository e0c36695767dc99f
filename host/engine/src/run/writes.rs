//! A guest's writes. Each finds its object, asks the gate, reads what `core` needs to decide, and has it performed.
//!
//! The gate is asked even where the write is then skipped, so that a missing rule shows at once.

use std::sync::Arc;
use std::time::Instant;

use trimtab_cluster::timestamp;
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::write::body::{self, Manifest};
use trimtab_core::write::{
    Apply, Create, Delete, EditCondition, Knowledge, Outcome, Ownership, Patch, Reply, Rights, SetStatus, Write,
};
use trimtab_core::{CallId, Error, Name, Object, Resource, Result, options, reason};
use trimtab_sandbox::{Kind, ObjectRef};

use super::Run;

impl Run {
    pub(super) async fn apply(self: &Arc<Self>, text: &str, options: Option<&str>) -> Result<String> {
        // With the installation, as another module would give the same text other ownership metadata.
        let call = CallId::of((text, options, self.installation().serial));
        if let Some(object) = self.still_applied(call).await? {
            self.note_answer(Some(&object));
            return Ok(self.count_skip(Outcome::Skipped(Some(object))).into_json());
        }
        let options: options::Apply = options::parse(options)?;
        let subresource = options.subresource.as_deref();
        let (manifest, resource, name) = self.manifest(text, subresource).await?;
        if name.name().is_empty() {
            return Err(Error::invalid("apply needs a metadata.name; for generateName, use create"));
        }
        let request = Request::object(Verb::Apply { may_create: false }, &resource, &name).subresource(subresource);
        self.installation().gate.check(&request)?;
        if options.replace {
            self.installation().gate.check_rights(&request, &["create", "delete"])?;
        }
        self.note_named(&resource, &name)?;

        let rights = Rights { may_get: self.may_get(&resource, &name), may_store: self.stores_writes() };
        let (primary, object) = (self.primary(), (manifest, resource.clone(), name.clone()));
        let mut apply = Apply::new(self.owner(&primary), object, options, call, rights, &self.records.lock())?;
        self.describe_call(|step| step.is_child = apply.is_child());
        let current = if apply.is_blind() { None } else { self.current(&resource, &name).await? };
        if let Some(child) = current.as_ref().filter(|_| apply.is_child())
            && self.must_take_back(&resource, child).await?
        {
            apply.adopt();
        }
        Ok(self.count_skip(self.perform(apply, (&resource, &name), current).await?).into_json())
    }

    /// The object, if this very call has passed the gate and been skipped before, and would be again.
    async fn still_applied(&self, call: CallId) -> Result<Option<Arc<Object>>> {
        let parsed = self.records.lock().parsed(call).cloned();
        // Only for reads from the cache: a miss would otherwise cost two requests.
        let Some(parsed) = parsed.filter(|it| self.may_watch(&it.resource, it.name.namespace())) else {
            return Ok(None);
        };
        self.note_named(&parsed.resource, &parsed.name)?;
        self.note_subject(&parsed.resource, &parsed.name);
        self.describe_call(|step| step.is_child = parsed.is_child);
        let current = self.current(&parsed.resource, &parsed.name).await?;
        current.as_ref().inspect(|object| self.note_secret(&parsed.resource, object.json()));
        Ok(current.filter(|object| self.records.lock().is_settled(parsed.id, parsed.intent, parsed.observe(object))))
    }

    pub(super) async fn create(self: &Arc<Self>, text: &str, options: Option<&str>) -> Result<String> {
        let options::Create { ownership } = options::parse(options)?;
        let (manifest, resource, name) = self.manifest(text, None).await?;
        self.installation().gate.check(&Request::collection(Verb::Create, &resource, name.namespace()))?;
        // A review is answered and not stored: it has no name, and can be no child.
        let ownership = if resource.watchable { ownership } else { Ownership::None };
        self.describe_call(|step| step.is_child = ownership != Ownership::None);
        let create = Create::new(self.owner(&self.primary()), manifest, &resource, &name, ownership)?;
        let is_named = !name.name().is_empty();
        if is_named {
            self.note_named(&resource, &name)?;
        }
        let outcome = self.perform(create, (&resource, &name), None).await;
        match &outcome {
            // Every run after the first finds the object there, and must still hear of its deletion.
            Err(failure) if failure.is_conflict() && is_named => {
                self.subscribe_after_create(&resource, &name, None).await
            }
            Ok(Outcome::Sent { reply: Reply { object: Some(object), .. }, .. }) if resource.watchable => {
                self.note_named(&resource, object.name())?;
                self.subscribe_after_create(&resource, object.name(), Some(object)).await;
            }
            _ => {}
        }
        Ok(outcome?.into_json())
    }

    /// A change may have come between the reply and the subscription, and then the key must run again.
    async fn subscribe_after_create(&self, resource: &Arc<Resource>, name: &Name, created: Option<&Object>) {
        let may_get = self.may_get(resource, name);
        if !self.stores_writes() || !may_get || !self.may_watch(resource, name.namespace()) {
            self.log.lock().current.needs_polling |= may_get;
            return;
        }
        let differs = |seen: Arc<Object>| created.is_some_and(|created| created.stamp() != seen.stamp());
        let seen = self.current(resource, name).await;
        seen.iter().flatten().for_each(|seen| self.note_if_stray(resource, seen));
        if seen.is_ok_and(|seen| seen.is_none_or(differs)) {
            self.engine.change(|locked, now| locked.state.wake(&self.key, now));
        }
    }

    pub(super) async fn patch(
        self: &Arc<Self>,
        target: &ObjectRef,
        text: String,
        options: Option<&str>,
    ) -> Result<String> {
        let options::Patch { patch_type, subresource } = options::parse(options)?;
        let (resource, name) = self.locate(target).await?;
        let request = Request::object(Verb::Patch(patch_type), &resource, &name).subresource(subresource.as_deref());
        self.installation().gate.check(&request)?;
        self.note_named(&resource, &name)?;
        self.note_secret(&resource, &text);
        let patch = Patch::new(self.owner(&self.primary()), request, &name, text)?;
        let cached = self.engine.locked.lock().state.peek(self.handler().id, &resource, &name, Instant::now());
        Ok(self.perform(patch, (&resource, &name), cached).await?.into_json())
    }

    pub(super) async fn post(self: &Arc<Self>, target: &ObjectRef, subresource: &str, text: String) -> Result<String> {
        let (resource, name) = self.locate(target).await?;
        let request = Request::object(Verb::Create, &resource, &name).subresource(Some(subresource));
        self.installation().gate.check(&request)?;
        body::parse_fields("body", &text)?;
        Ok(self.send(request.body(text), &name, None).await?.body)
    }

    pub(super) async fn delete(self: &Arc<Self>, target: &ObjectRef, options: Option<&str>) -> Result<()> {
        let options: options::Delete = options::parse(options)?;
        let (resource, name) = self.locate(target).await?;
        self.installation().gate.check(&Request::object(Verb::Delete, &resource, &name))?;
        let is_watched = self.may_watch(&resource, name.namespace()) && self.may_get(&resource, &name);
        let read = if is_watched { self.current(&resource, &name).await.ok() } else { None };
        let knowledge = match &read {
            None => Knowledge::Unwatched,
            Some(_) if self.log.lock().found_absent(name.id(&resource)) => Knowledge::FoundAbsent,
            Some(_) => Knowledge::Watched,
        };
        let delete = Delete::new(&resource, &name, options, knowledge);
        self.count_skip(self.perform(delete, (&resource, &name), read.flatten()).await?);
        Ok(())
    }

    pub(super) async fn prune(self: &Arc<Self>, kind: &Kind) -> Result<Vec<ObjectRef>> {
        let resource = self.resolve(&kind.api_version, &kind.kind).await?;
        self.note_subject(&resource, &Name::new("", ""));
        let gate = &self.installation().gate;
        let anywhere = gate.scope().spans(&resource).first().copied().flatten();
        gate.check_rights(&Request::collection(Verb::List, &resource, anywhere), &["list", "delete"])?;
        if self.log.lock().has_failed_write() {
            return Err(Error::new(
                reason::CONFLICT,
                "prune is refused, as a write of this run failed: what it would delete may still be needed",
            ));
        }
        let mut pruned = Vec::new();
        for child in self.read_list(&resource, &options::List::children()).await? {
            let name = child.name().clone();
            if child.terminating() || self.log.lock().has_named(name.id(&resource)) {
                continue;
            }
            let delete = Delete::new(&resource, &name, options::Delete::of_uid(child.uid()), Knowledge::Unwatched);
            match self.perform(delete, (&resource, &name), Some(child)).await {
                // A namesake has taken its place.
                Err(failure) if failure.is_conflict() => continue,
                outcome => outcome?,
            };
            pruned.push(ObjectRef {
                kind: kind.clone(),
                namespace: name.namespace().map(Into::into),
                name: name.name().into(),
            });
        }
        Ok(pruned)
    }

    pub(super) async fn set_status(self: &Arc<Self>, text: &str) -> Result<()> {
        let primary = self.primary_for_status()?;
        self.write_status(SetStatus::new(self.owner(&primary), text, timestamp), &primary).await
    }

    pub(super) async fn set_condition(self: &Arc<Self>, text: &str) -> Result<()> {
        let primary = self.primary_for_status()?;
        self.write_status(EditCondition::set(self.owner(&primary), text, timestamp)?, &primary).await
    }

    pub(super) async fn remove_condition(self: &Arc<Self>, condition_type: &str) -> Result<()> {
        let primary = self.primary_for_status()?;
        self.write_status(EditCondition::remove(self.owner(&primary), condition_type, timestamp), &primary).await
    }

    fn primary_for_status(&self) -> Result<Arc<Object>> {
        self.note_subject(&self.controller.resource, self.name());
        let request = Request::object(Verb::Patch(PatchType::Merge), &self.controller.resource, self.name());
        self.installation().gate.check(&request.subresource(Some("status"))).map(|()| self.newest_primary())
    }

    async fn write_status(self: &Arc<Self>, write: impl Write, primary: &Arc<Object>) -> Result<()> {
        let (resource, name) = (&self.controller.resource, self.name());
        if let Outcome::PrimaryGone =
            self.count_skip(self.perform(write, (resource, name), Some(primary.clone())).await?)
        {
            self.log.lock().current.found_primary_gone = true;
            return Err(Error::new(reason::NOT_FOUND, format!("{} {name} has been deleted", resource.kind)));
        }
        Ok(())
    }

    async fn manifest(&self, text: &str, subresource: Option<&str>) -> Result<(Manifest, Arc<Resource>, Name)> {
        let mut manifest = Manifest::parse(text)?;
        let (api_version, kind) = manifest.kind()?;
        let resource = self.resolve(api_version, kind).await?;
        let namespace = self.namespace_for(&resource, manifest.text("namespace"))?;
        let name = Name::new(namespace.unwrap_or_default(), manifest.text("name").unwrap_or_default());
        self.note_secret(&resource, text);
        manifest.settle(&resource, name.namespace(), subresource);
        self.note_subject(&resource, &name);
        Ok((manifest, resource, name))
    }

    fn may_get(&self, resource: &Arc<Resource>, name: &Name) -> bool {
        self.installation().gate.declares("get", &Request::object(Verb::Get, resource, name))
    }

    fn stores_writes(&self) -> bool {
        self.engine.settings.policy.dry_run_sink().is_none()
    }

    fn count_skip(&self, outcome: Outcome) -> Outcome {
        if matches!(outcome, Outcome::Skipped(_)) {
            self.controller.metrics.skipped_writes.inc();
        }
        outcome
    }
}
