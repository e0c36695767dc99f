//! The one way out to the API server, and what its replies do to the cache.
//!
//! Invariant: by the time that a write returns, or its run ends, the handler's reads reflect it.

use std::sync::Arc;
use std::time::Instant;

use trimtab_core::access::{Request, Verb};
use trimtab_core::history::Reach;
use trimtab_core::write::redact;
use trimtab_core::{Error, Name, Object, Resource, Result, Shape, json};

use super::Run;
use crate::Mode;
use trimtab_cluster::{ApiError, Reply};

pub(super) struct Written {
    /// The API server's reply, as it came.
    pub body: String,
    /// The object, unless the reply is something else, such as a Status or a Scale.
    pub object: Option<Arc<Object>>,
}

impl Run {
    /// Asks the gate, and then waits for the rate limit.
    pub(super) async fn admit(&self, request: &Request) -> Result<()> {
        self.installation().gate.check(request)?;
        self.installation().throttle(&self.engine).await
    }

    /// Gets an object from the API server and brings the cache up to it. Returns the reply as it came too.
    pub(super) async fn fetch(
        &self,
        resource: &Arc<Resource>,
        name: &Name,
        metadata_only: bool,
    ) -> Result<Option<(Arc<Object>, String)>> {
        let request = Request { metadata_only, ..Request::object(Verb::Get, resource, name) };
        self.admit(&request).await?;
        let (api, held) =
            (self.installation().api.clone(), self.engine.locked.lock().state.cached_uids(resource, name));
        match self.engine.on_io(async move { api.send(&request).await }).await? {
            Ok(reply) => {
                let shape = Shape { metadata_only, managed_fields: false, applied: true };
                let object = Arc::new(Object::parse(&reply.body, resource, shape)?);
                if !metadata_only {
                    self.learn(resource, &object);
                }
                Ok(Some((object, reply.body)))
            }
            Err(failure) if failure.is_not_found() => {
                self.bury(resource, name, held);
                Ok(None)
            }
            Err(failure) => Err(failure.into()),
        }
    }

    /// Sends a write. `before` is the object as the run knows it, for a dry run's diff.
    pub(super) async fn send(
        self: &Arc<Self>,
        request: Request,
        name: &Name,
        before: Option<&Arc<Object>>,
    ) -> Result<Written, ApiError> {
        self.admit(&request).await?;
        self.note_sending(&request);
        let (run, name, before) = (self.clone(), name.clone(), before.cloned());
        // Not cancelled with the guest: its outcome must reach the cache before the key runs again.
        let write = async move {
            match &run.engine.settings.mode {
                Mode::DryRun(observer) => run.rehearse(request, &name, before, &**observer).await,
                Mode::Live | Mode::Offline(_) => run.commit(request, &name).await,
            }
        };
        self.writes.spawn_on(write, &self.engine.io).await.map_err(|error| Error::unavailable(error.to_string()))?
    }

    async fn exchange(&self, request: &Request) -> Result<Written, ApiError> {
        let is_secret = request.resource.is_secret();
        let Reply { body, warnings } = self.installation().api.send(request).await.map_err(|failure| ApiError {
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
        Ok(Written { object: object.map_err(|error| ApiError { error, code: 0, in_doubt: true })?.map(Arc::new), body })
    }

    async fn commit(&self, request: Request, name: &Name) -> Result<Written, ApiError> {
        let resource = &request.resource;
        let is_deletion = request.verb == Verb::Delete;
        let mut held =
            if is_deletion { self.engine.locked.lock().state.cached_uids(resource, name) } else { Vec::new() };
        let written = self.exchange(&request).await;
        match &written {
            Ok(_)
                if is_deletion && json::member(&request.body, "dryRun").is_some_and(|asked| asked.contains("All")) => {}
            // Removing the last finalizer answers with the object as it was, and so do some deletions.
            Ok(Written { object: Some(object), .. }) if object.is_gone() || is_deletion && !object.terminating() => {
                held.insert(0, object.uid().into());
                self.bury(resource, name, held);
            }
            Ok(Written { object: Some(object), .. }) => {
                self.trail.lock().effects.stamps.push((object.stamp(), Reach::of(&request)));
                if !self.learn(resource, object) {
                    self.doubt(resource, object.name());
                }
            }
            Ok(Written { body, .. }) if is_deletion => {
                held.splice(..0, json::at(body, "details.uid").and_then(json::text).map(Into::into));
                self.bury(resource, name, held);
            }
            Err(failure) if is_deletion && failure.is_not_found() => self.bury(resource, name, held),
            // These change nothing. Any other subresource may have changed the object, without showing how.
            Ok(_) if matches!(request.subresource.as_deref(), Some("token" | "proxy")) => {}
            Ok(_) => match self.fetch_quietly(resource, name).await {
                Ok(Some(object)) => self.trail.lock().effects.stamps.push((object.stamp(), Reach::Anything)),
                Ok(None) => {}
                Err(_) => self.doubt(resource, name),
            },
            Err(failure) if failure.in_doubt => self.doubt(resource, name),
            Err(failure) if failure.error.is(trimtab_core::reason::UNKNOWN_KIND) => {
                self.engine.forget_kinds(&resource.api_version)
            }
            Err(_) => {}
        }
        written
    }

    async fn rehearse(
        &self,
        mut request: Request,
        name: &Name,
        mut before: Option<Arc<Object>>,
        observer: &dyn crate::Observer,
    ) -> Result<Written, ApiError> {
        let removes = request.verb == Verb::Delete || request.subresource.as_deref() == Some("eviction");
        if request.verb == Verb::Delete {
            // Where a deletion has a body, the API server does not look at its query.
            let mut options = trimtab_core::write::body::parse_fields("options", &request.body)?;
            options.insert("dryRun".into(), serde_json::json!(["All"]));
            request = request.body(serde_json::Value::from(options));
        } else if request.subresource.as_deref().is_some_and(|sub| {
            !["status", "scale", "eviction", "binding", "resize", "ephemeralcontainers", "approval", "finalize"]
                .contains(&sub)
        }) {
            return Err(Error::new(
                trimtab_core::reason::FORBIDDEN,
                format!("{request} has no dry run, so it was not sent"),
            )
            .into());
        }
        if before.is_none() && request.name.is_some() {
            before = match self.fetch_quietly(&request.resource, name).await {
                Ok(live) => live,
                // What the module may not read it may still delete, and that must show.
                Err(_) => {
                    let known = serde_json::json!({"metadata": {"name": name.name(), "namespace": name.namespace()}});
                    Some(Arc::new(Object::parse(&known.to_string(), &request.resource, Shape::default())?))
                }
            };
        }
        let request = request.with("dryRun", "All");
        let written = self.exchange(&request).await?;
        let after = written.object.as_ref().filter(|object| !removes && !object.is_gone());
        if after.is_some() || removes || written.object.is_some() {
            observer.would_write(
                &request.resource,
                after.map_or(name, |object| object.name()),
                before.as_deref(),
                after.map(|object| &**object),
            );
        } else {
            self.log(tracing::Level::INFO, &format!("would write to {request}: {name}"));
        }
        after.inspect(|object| self.follow_primary(&request.resource, object));
        Ok(written)
    }

    pub(super) async fn fetch_quietly(&self, resource: &Arc<Resource>, name: &Name) -> Result<Option<Arc<Object>>> {
        Ok(self.fetch(resource, name, false).await?.map(|(object, _)| object))
    }

    /// Returns whether every cache could take it.
    pub(super) fn learn(&self, resource: &Resource, object: &Arc<Object>) -> bool {
        self.follow_primary(resource, object);
        self.engine.change(|locked, now| locked.state.overlay(self.handler().id, resource, object, now))
    }

    pub(super) fn follow_primary(&self, resource: &Resource, object: &Arc<Object>) {
        let mut primary = self.primary.lock();
        let same = resource.api_version == self.controller.resource.api_version && object.uid() == primary.uid();
        if same && self.is_primary(resource, object.name()) && object.version() >= primary.version() {
            *primary = object.clone();
        }
    }

    fn bury(&self, resource: &Resource, name: &Name, uids: Vec<String>) {
        let uids: Vec<&str> = uids.iter().map(String::as_str).collect();
        self.trail.lock().effects.stamps.extend(uids.iter().map(|uid| (Object::deletion_stamp(uid), Reach::Anything)));
        self.engine.change(|locked, now| locked.state.bury(resource, name, &uids, now));
    }

    fn doubt(&self, resource: &Resource, name: &Name) {
        self.handler().doubts.lock().add(resource, name, Instant::now());
    }
}
