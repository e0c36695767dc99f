//! `patch`, `post`, `delete` and `prune`.

use std::sync::Arc;

use trimtab_core::access::{Request, Verb};
use trimtab_core::json::fingerprint;
use trimtab_core::write::body;
use trimtab_core::{Error, Name, Object, Resource, Result, options, reason};
use trimtab_sandbox::{Kind, ObjectRef};

use super::Run;
use super::apply::apply_part;
use super::trail::Change;

impl Run {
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
        self.note_named(&resource, &name, false)?;
        body::parse("patch", &text)?;

        let (part, intent) = (fingerprint(("patch", name.id(&resource), &subresource)), fingerprint(&text));
        let before =
            self.engine.locked.lock().state.peek(self.handler().id, &resource, &name, std::time::Instant::now());
        let request =
            request.with("fieldManager", self.owner(&self.primary()).patch_manager()).with("fieldValidation", "Strict");
        let written = self.send(request.body(text), &name, before.as_ref()).await?;
        let Some(after) = written.object else { return Ok(written.body) };
        let repaired = self.trail.lock().records.sent(part, intent, 0);
        // With no watch on the object nothing can wake the key, so there is no churn to find.
        let changed = before.as_ref().is_some_and(|before| before.stamp() != after.stamp());
        self.note_change(Change { resource, name, before, after: Some(after.clone()), repaired }, changed);
        Ok(after.json().into())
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
        let gate = &self.installation().gate;
        gate.check(&Request::object(Verb::Delete, &resource, &name))?;
        let (id, body) = (name.id(&resource), options.body());
        let (part, intent) = (fingerprint(("delete", id)), fingerprint(&body));

        // "Make sure that it is gone" writes nothing at rest. That is safe only with a subscription, and is
        // done only once the key has seen the object absent or deleted it, as the cache may lag behind others.
        let mut before = None;
        if self.may_watch(&resource, name.namespace())
            && gate.declares("get", &Request::object(Verb::Get, &resource, &name))
        {
            let current = self.current(&resource, &name).await;
            let mut trail = self.trail.lock();
            let needless = match &current {
                Ok(None) => trail.records.settled(part, intent, 0) || trail.named.get(&id) == Some(&true),
                Ok(Some(object)) => {
                    object.terminating() && trail.records.settled(part, intent, fingerprint(object.uid()))
                }
                Err(_) => false,
            };
            if needless {
                self.controller.metrics.skipped_writes.inc();
                return Ok(());
            }
            before = current.ok().flatten();
        }
        let held = self.remove(&resource, &name, body, before).await?;
        self.trail.lock().records.sent(part, intent, held.map_or(0, |object| fingerprint(object.uid())));
        Ok(())
    }

    pub(super) async fn prune(self: &Arc<Self>, kind: &Kind) -> Result<Vec<ObjectRef>> {
        let resource = self.resolve(&kind.api_version, &kind.kind).await?;
        self.note_subject(&resource, &Name::new("", ""));
        let gate = &self.installation().gate;
        // Before there is anything to delete, so that the author meets a missing rule at once.
        let anywhere = gate.scope().spans(&resource).first().copied().flatten();
        gate.check_rights(&Request::collection(Verb::List, &resource, anywhere), &["list", "delete"])?;
        if self.trail.lock().write_failed {
            return Err(Error::new(
                reason::CONFLICT,
                "prune is refused, as a write of this run failed: what it would delete may still be needed",
            ));
        }
        let mut pruned = Vec::new();
        for child in self.read_list(&resource, &options::List::children()).await? {
            let name = child.name().clone();
            if child.terminating() || self.trail.lock().named.contains_key(&name.id(&resource)) {
                continue;
            }
            match self.remove(&resource, &name, options::Delete::of_uid(child.uid()).body(), Some(child)).await {
                // A namesake has taken its place.
                Err(error) if error.is(reason::CONFLICT) => continue,
                removed => removed?,
            };
            pruned.push(ObjectRef {
                kind: kind.clone(),
                namespace: name.namespace().map(Into::into),
                name: name.name().into(),
            });
        }
        Ok(pruned)
    }

    /// Returns the object if finalizers or a grace period still hold it.
    async fn remove(
        self: &Arc<Self>,
        resource: &Arc<Resource>,
        name: &Name,
        options: String,
        before: Option<Arc<Object>>,
    ) -> Result<Option<Arc<Object>>> {
        let written =
            match self.send(Request::object(Verb::Delete, resource, name).body(options), name, before.as_ref()).await {
                Err(failure) if failure.is_not_found() => return Ok(None),
                written => written?,
            };
        // So that the run may make it again, differently.
        for as_child in [true, false] {
            self.trail.lock().records.forget(apply_part(name.id(resource), as_child, None));
        }
        self.note_change(
            Change { resource: resource.clone(), name: name.clone(), before: None, after: None, repaired: false },
            true,
        );
        Ok(written.object.filter(|object| object.terminating() && !object.is_gone()))
    }
}
