//! `apply` and `create`.
//!
//! Invariant: an apply says which object it means, by UID or as "none yet", so the check of who owns it
//! holds for the object that it lands on.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::json::{self, fingerprint};
use trimtab_core::write::body::Manifest;
use trimtab_core::write::{Claim, Ownership, Parsed, Part};
use trimtab_core::{Error, Name, Object, Resource, Result, applied, options, reason};

use super::Run;
use super::send::Written;
use super::trail::Change;
use trimtab_cluster::ApiError;

const ATTEMPTS: usize = 5;
/// No object is ever at this version: with it an apply creates, and otherwise conflicts.
const ONLY_IF_ABSENT: (&str, &str) = ("resourceVersion", "1");

/// What a key remembers of its applies to one object, as its owner or as a stranger.
pub(super) fn apply_part(id: u64, as_child: bool, subresource: Option<&str>) -> Part {
    fingerprint(("apply", id, as_child, subresource))
}

/// A fingerprint of what an apply could have set.
fn applied_state(object: &Object, with_status: bool) -> u64 {
    if with_status { object.stamp() } else { fingerprint((object.uid(), object.content())) }
}

/// A custom resource refuses a null, and a map that an apply has emptied, in these words.
pub(super) fn refuses_hollows(failure: &ApiError) -> bool {
    failure.code == 422 && failure.mentions("Invalid value: \"null\"")
}

/// The object is not the one, or not in the state, that the request named.
fn missed(failure: &ApiError) -> bool {
    failure.code == 409 && !failure.mentions("Apply failed with")
        || failure.code == 422 && failure.mentions("metadata.uid")
}

impl Run {
    async fn manifest(&self, text: &str, subresource: Option<&str>) -> Result<(Manifest, Arc<Resource>, Name)> {
        let mut manifest = Manifest::parse(text)?;
        let (api_version, kind) = manifest.kind()?;
        let resource = self.resolve(api_version, kind).await?;
        let namespace = self.namespace_for(&resource, manifest.text("namespace"))?;
        let name = Name::new(namespace.unwrap_or_default(), manifest.text("name").unwrap_or_default());
        manifest.settle(&resource, name.namespace(), subresource);
        self.note_subject(&resource, &name);
        Ok((manifest, resource, name))
    }

    pub(super) async fn create(self: &Arc<Self>, text: &str, options: Option<&str>) -> Result<String> {
        let options::Create { ownership } = options::parse(options)?;
        let (mut manifest, resource, name) = self.manifest(text, None).await?;
        let request = Request::collection(Verb::Create, &resource, name.namespace());
        self.installation().gate.check(&request)?;
        let primary = self.primary();
        // A review is answered and not stored: it has no name, and can be no child.
        let ownership = if resource.watchable { ownership } else { Ownership::None };
        self.journal(|step| step.is_child = ownership != Ownership::None);
        self.owner(&primary).mark(&mut manifest, &resource, &name, ownership)?;
        if !name.name().is_empty() {
            Request::object(Verb::Create, &resource, &name).validate()?;
            self.note_named(&resource, &name, false)?;
        }
        let request =
            request.with("fieldManager", self.owner(&primary).manager(ownership)).with("fieldValidation", "Strict");
        let written = self.send(request.body(manifest.render(&[])), &name, None).await;
        // Every run after the first finds the object there, and must still hear of its deletion.
        if written.as_ref().is_err_and(|failure| failure.code == 409) && !name.name().is_empty() {
            self.subscribe_after_create(&resource, &name, |_| true).await;
        }
        let written = written?;
        let Some(object) = written.object else { return Ok(written.body) };
        if resource.watchable {
            self.note_named(&resource, object.name(), false)?;
            self.note_change(
                Change {
                    resource: resource.clone(),
                    name: object.name().clone(),
                    before: None,
                    after: None,
                    repaired: false,
                },
                true,
            );
            self.subscribe_after_create(&resource, object.name(), |seen| seen.stamp() == object.stamp()).await;
        }
        Ok(object.json().into())
    }

    /// A change may have come between the reply and the subscription: `as_replied` says whether none has.
    async fn subscribe_after_create(
        &self,
        resource: &Arc<Resource>,
        name: &Name,
        as_replied: impl Fn(&Object) -> bool,
    ) {
        let readable = self.installation().gate.declares("get", &Request::object(Verb::Get, resource, name));
        if self.is_dry_run() || !readable || !self.may_watch(resource, name.namespace()) {
            self.trail.lock().polled |= readable;
            return;
        }
        let seen = self.current(resource, name).await;
        if seen.is_ok_and(|seen| seen.is_none_or(|seen| !as_replied(&seen))) {
            self.engine.change(|locked, now| locked.state.wake(&self.key, now));
        }
    }

    /// The object, if this very call has passed the gate and been skipped before, and would be again.
    async fn still_applied(&self, call: u64) -> Result<Option<Arc<Object>>> {
        let parsed = self.trail.lock().records.parsed(call).cloned();
        let Some(Parsed { resource, name, part, intent, with_status }) = parsed else { return Ok(None) };
        // Where the read would be a request, the long way must not make it twice.
        if !self.may_watch(&resource, name.namespace()) {
            return Ok(None);
        }
        self.note_named(&resource, &name, false)?;
        self.note_subject(&resource, &name);
        self.journal(|step| step.is_child = part == apply_part(name.id(&resource), true, None));
        let holds =
            |object: &Arc<Object>| self.trail.lock().records.settled(part, intent, applied_state(object, with_status));
        let object = self.current(&resource, &name).await?.filter(holds);
        self.controller.metrics.skipped_writes.inc_by(u64::from(object.is_some()));
        Ok(object)
    }

    pub(super) async fn apply(self: &Arc<Self>, text: &str, options: Option<&str>) -> Result<String> {
        // Another module makes other marks of the same text.
        let call = fingerprint((text, options, self.installation().serial));
        if let Some(object) = self.still_applied(call).await? {
            return Ok(object.json().into());
        }
        let options: options::Apply = options::parse(options)?;
        let (ownership, subresource) = (options.ownership, options.subresource.as_deref());
        let (mut manifest, resource, name) = self.manifest(text, subresource).await?;
        if name.name().is_empty() {
            return Err(Error::invalid("apply needs a metadata.name; for generateName, use create"));
        }
        let (gate, primary) = (&self.installation().gate, self.primary());
        let address =
            |may_create| Request::object(Verb::Apply { may_create }, &resource, &name).subresource(subresource);
        gate.check(&address(false))?;
        self.note_named(&resource, &name, false)?;

        let (owner, is_primary) = (self.owner(&primary), self.is_primary(&resource, &name));
        let as_child = ownership != Ownership::None && !(is_primary && subresource.is_some());
        self.journal(|step| step.is_child = as_child);
        owner.mark(&mut manifest, &resource, &name, if subresource.is_some() { Ownership::None } else { ownership })?;
        if subresource == Some("scale") {
            manifest.set_kind("autoscaling/v1", "Scale");
        }
        let (manager, force) = (owner.manager(ownership), options.force.unwrap_or(ownership != Ownership::None));
        let must_exist = options.must_exist || subresource.is_some() || is_primary;
        let (part, intent) =
            (apply_part(name.id(&resource), as_child, subresource), fingerprint((manifest.render(&[]), force)));
        if self.trail.lock().records.this_run(part).is_some_and(|earlier| earlier != intent) {
            return Err(Error::invalid(format!(
                "{} {name} was already applied in this run, and a second apply would remove the fields of the first. Apply it once, whole",
                resource.kind
            )));
        }
        let with_status = subresource.is_some() || manifest.has_status();
        let state_of = |object: &Object| applied_state(object, with_status);

        // Setting fields on someone else's object is the one apply that can do without reading it.
        let blind = !as_child && !must_exist && !gate.declares("get", &Request::object(Verb::Get, &resource, &name));
        let mut current = if blind { None } else { self.current(&resource, &name).await? };
        let pinned = blind || manifest.text("uid").is_some() || manifest.text("resourceVersion").is_some();
        for _ in 0..ATTEMPTS {
            // Neither a deleted primary nor its namesake is this run's to write.
            current.take_if(|object| is_primary && object.uid() != primary.uid());
            let preconditions = match &current {
                None if must_exist => {
                    return Err(Error::new(reason::NOT_FOUND, format!("{} {name} does not exist", resource.kind)));
                }
                None if as_child => vec![ONLY_IF_ABSENT],
                None => Vec::new(),
                Some(object) if as_child && owner.claim(&resource, object, options.adopt)? == Claim::Adopted => {
                    vec![("uid", object.uid()), ("resourceVersion", object.resource_version())]
                }
                Some(object)
                    if self.trail.lock().records.holds(part, intent, state_of(object), || {
                        object.has_applied(|| applied::mark(&manager, subresource, &manifest.owned_fields()))
                    }) =>
                {
                    self.trail.lock().records.note_parsed(call, Parsed { resource, name, part, intent, with_status });
                    self.controller.metrics.skipped_writes.inc();
                    return Ok(object.json().into());
                }
                Some(object) => vec![("uid", object.uid())],
            };
            // The guest's own preconditions take the place of the host's, and must not lead past the check above.
            let names_another = |key, held: fn(&Object) -> &str| {
                manifest.text(key).is_some_and(|own| current.as_deref().map(held) != Some(own))
            };
            if as_child
                && (names_another("uid", Object::uid) || names_another("resourceVersion", Object::resource_version))
            {
                return Err(Error::new(
                    reason::CONFLICT,
                    format!(
                        "{} {name} does not have the uid or resourceVersion that the applied object names",
                        resource.kind
                    ),
                ));
            }
            let request = address(current.is_none()).with("fieldManager", &manager).with("force", force);
            let failure = match self.send(request.body(manifest.render(&preconditions)), &name, current.as_ref()).await
            {
                Ok(written)
                    if subresource.is_none()
                        && self.merge_managers(&resource, &name, &written.body, &manager).await? =>
                {
                    current = written.object;
                    continue;
                }
                Ok(Written { object, body }) => {
                    let after = match object {
                        None if !self.is_dry_run() => self.current(&resource, &name).await?,
                        object => object,
                    };
                    let Some(after) = after else { return Ok(body) };
                    let repaired = self.trail.lock().records.sent(part, intent, state_of(&after));
                    let changed = current.as_ref().is_none_or(|before| state_of(before) != state_of(&after))
                        && !(blind && repaired);
                    self.note_change(
                        Change { resource, name, before: current, after: Some(after.clone()), repaired },
                        changed,
                    );
                    return Ok(after.json().into());
                }
                Err(failure) => failure,
            };
            if missed(&failure) && !pinned {
                current = self.fetch_quietly(&resource, &name).await?;
            } else if failure.code == 409 && failure.mentions(&format!("with \"{manager}\" using")) && !blind {
                let Some((_, live)) = self.fetch(&resource, &name, false).await? else { return Err(failure.into()) };
                if !self.merge_managers(&resource, &name, &live, &manager).await? {
                    return Err(failure.into());
                }
            } else if !(refuses_hollows(&failure) && manifest.drop_hollows()) {
                return Err(failure.into());
            }
        }
        Err(Error::new(reason::CONFLICT, format!("{} {name} kept changing while it was being applied", resource.kind)))
    }

    /// Fields set by `create` belong to the same manager under another operation, so an apply would never
    /// drop them. Hands them to the applier, and returns whether there were any.
    async fn merge_managers(
        self: &Arc<Self>,
        resource: &Arc<Resource>,
        name: &Name,
        live: &str,
        manager: &str,
    ) -> Result<bool> {
        #[derive(serde::Deserialize)]
        struct Entry<'a> {
            manager: Option<std::borrow::Cow<'a, str>>,
            operation: &'a str,
            subresource: Option<&'a str>,
        }
        let Some(text) = json::at(live, "metadata.managedFields").filter(|_| !self.is_dry_run()) else {
            return Ok(false);
        };
        let entries: Vec<Entry<'_>> = serde_json::from_str(text).unwrap_or_default();
        let ours = |operation| {
            entries.iter().position(|e| {
                e.manager.as_deref() == Some(manager) && e.operation == operation && e.subresource.is_none()
            })
        };
        let Some(created) = ours("Update") else { return Ok(false) };
        let version = json::at(live, "metadata.resourceVersion").and_then(json::text);
        let mut patch: Vec<Value> = vec![
            json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version}),
            json!({"op": "replace", "path": format!("/metadata/managedFields/{created}/operation"), "value": "Apply"}),
        ];
        // The apply that follows claims these fields again.
        patch.extend(
            ours("Apply").map(|applied| json!({"op": "remove", "path": format!("/metadata/managedFields/{applied}")})),
        );
        let request = Request::object(Verb::Patch(PatchType::Json), resource, name).body(Value::from(patch));
        match self.send(request.with("fieldManager", self.owner(&self.primary()).patch_manager()), name, None).await {
            Err(failure) if !matches!(failure.code, 404 | 409) => Err(failure.into()),
            _ => Ok(true),
        }
    }
}
