//! Performs the steps of a write, and brings the cache up to each reply.
//!
//! Invariant: by the time that a write returns, or its run ends, the handler's reads reflect it.

use std::sync::Arc;
use std::time::Instant;

use trimtab_core::access::{Request, Verb};
use trimtab_core::history::{Effect, Reach};
use trimtab_core::write::{CacheUpdate, Outcome, Reply, Step, Write, redact};
use trimtab_core::{ApiError, Error, Name, Object, Resource, Result, Shape, json};

use super::Run;

impl Run {
    /// Takes `write` from `current`, the object as it is known, to its outcome.
    pub(super) async fn perform(
        self: &Arc<Self>,
        mut write: impl Write,
        (resource, name): (&Arc<Resource>, &Name),
        current: Option<Arc<Object>>,
    ) -> Result<Outcome, ApiError> {
        let mut step = write.plan(current, &mut self.records.lock())?;
        loop {
            step = match step {
                Step::Send { request, before } => {
                    let reply = Box::pin(self.send(request, name, before)).await;
                    write.on_reply(reply, &mut self.records.lock())?
                }
                Step::Get => {
                    let object = Box::pin(self.current(resource, name)).await?;
                    write.on_read(Reply { object, ..Reply::default() }, &mut self.records.lock())?
                }
                Step::GetLive => {
                    let found = Box::pin(self.fetch(resource, name, false)).await?;
                    write.on_read(found, &mut self.records.lock())?
                }
                Step::Done(mut outcome) => {
                    if let Outcome::Sent { change, .. } = &mut outcome {
                        self.log.lock().current.changes.extend(change.take());
                    }
                    self.note_answer(outcome.object());
                    outcome.object().inspect(|object| self.note_secret(resource, object.json()));
                    return Ok(outcome);
                }
            };
        }
    }

    /// Gets an object from the API server, and brings the cache up to it.
    pub(super) async fn fetch(&self, resource: &Arc<Resource>, name: &Name, metadata_only: bool) -> Result<Reply> {
        let (shape, mut cached) = (Shape { metadata_only, managed_fields: false, applied: true }, Vec::new());
        let found = self.client().get(resource, name, shape, || cached = self.cached_uids(resource, name)).await?;
        match &found.object {
            Some(object) if !metadata_only => _ = self.store(resource, object),
            Some(_) => {}
            None => self.mark_deleted(resource, name, cached),
        }
        Ok(found)
    }

    /// Sends one write. `before` is the object as the run knows it, for a dry run's diff.
    pub(super) async fn send(
        self: &Arc<Self>,
        request: Request,
        name: &Name,
        before: Option<Arc<Object>>,
    ) -> Result<Reply, ApiError> {
        self.client().admit(&request).await?;
        self.strays
            .lock()
            .retain(|stray| stray.object.name() != name || !stray.resource.same_objects(&request.resource));
        {
            let mut log = self.log.lock();
            log.current.step.effect = Effect::Sent;
            log.current.reach = Reach::of(&request);
        }
        let (run, name) = (self.clone(), name.clone());
        // Not cancelled with the guest: its outcome must reach the cache before the key runs again.
        let write = async move {
            match run.engine.settings.policy.dry_run_sink() {
                Some(sink) => run.send_as_dry_run(request, &name, before, sink).await,
                None => run.commit(request, &name).await,
            }
        };
        self.writes.spawn_on(write, &self.engine.io).await.map_err(|error| Error::unavailable(error.to_string()))?
    }

    pub(super) async fn exchange(&self, request: &Request) -> Result<Reply, ApiError> {
        let is_secret = request.resource.is_secret();
        let trimtab_cluster::Reply { body, warnings } =
            self.installation().api.send(request).await.map_err(|failure| ApiError {
                error: if is_secret { redact(failure.error, &request.body) } else { failure.error },
                ..failure
            })?;
        for warning in warnings {
            let warning = Error::new(
                "Warning",
                format!("the API server warns of {request}: {}", trimtab_core::text::clip(&warning, 1024)),
            );
            if self.handler().may_log(&self.engine) {
                self.handler().tell(&if is_secret { redact(warning, &request.body) } else { warning });
            }
        }
        // Through `proxy` a tenant's own Pod answers, and its word must not enter the cache that all share.
        let is_object = request.subresource.as_deref() != Some("proxy")
            && json::member(&body, "kind").and_then(json::text).is_some_and(|kind| kind == request.resource.kind);
        let object = is_object.then(|| Object::parse(&body, &request.resource, Shape::default())).transpose();
        let object = object.map_err(|error| ApiError { may_have_landed: true, ..error.into() })?;
        Ok(Reply { object: object.map(Arc::new), body })
    }

    async fn commit(&self, request: Request, name: &Name) -> Result<Reply, ApiError> {
        let resource = &request.resource;
        let cached = if request.verb == Verb::Delete { self.cached_uids(resource, name) } else { Vec::new() };
        let reply = self.exchange(&request).await;
        match CacheUpdate::after(&request, &reply) {
            CacheUpdate::None => {}
            CacheUpdate::Store(object) => {
                self.log.lock().current.stamps.push((object.stamp(), Reach::of(&request)));
                if !self.store(resource, &object) {
                    self.mark_unconfirmed(resource, object.name());
                }
            }
            CacheUpdate::Deleted(uid) => self.mark_deleted(resource, name, uid.into_iter().chain(cached).collect()),
            CacheUpdate::Refetch => match self.fetch(resource, name, false).await {
                Ok(found) => {
                    self.log.lock().current.stamps.extend(found.object.map(|it| (it.stamp(), Reach::Anything)))
                }
                Err(_) => self.mark_unconfirmed(resource, name),
            },
            CacheUpdate::Unconfirmed => self.mark_unconfirmed(resource, name),
            CacheUpdate::ForgetKind => self.engine.forget_kinds(&resource.api_version),
        }
        reply
    }

    /// The objects of this name that the caches hold. A reply that finds none is about these, and not about a later one.
    fn cached_uids(&self, resource: &Resource, name: &Name) -> Vec<String> {
        self.engine.locked.lock().state.cached_uids(resource, name)
    }

    /// Returns whether every cache could take it.
    fn store(&self, resource: &Resource, object: &Arc<Object>) -> bool {
        self.follow_primary(resource, object);
        self.engine.change(|locked, now| locked.state.overlay(self.handler().id, resource, object, now))
    }

    fn mark_deleted(&self, resource: &Resource, name: &Name, uids: Vec<String>) {
        let uids: Vec<&str> = uids.iter().map(String::as_str).collect();
        self.log.lock().current.stamps.extend(uids.iter().map(|uid| (Object::deletion_stamp(uid), Reach::Anything)));
        self.engine.change(|locked, now| locked.state.mark_deleted(resource, name, &uids, now));
    }

    fn mark_unconfirmed(&self, resource: &Resource, name: &Name) {
        self.handler().unconfirmed.lock().add(resource, name, Instant::now());
    }
}
