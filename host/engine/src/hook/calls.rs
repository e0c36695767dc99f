//! The host that a webhook's guest sees. Reads go to the API server, as a standby has no cache.

use std::sync::Arc;
use std::time::Instant;

use futures::future::BoxFuture;
use tracing::Level;
use trimtab_core::access::{Request, Verb};
use trimtab_core::options::{self, Get, List};
use trimtab_core::text::clip;
use trimtab_core::{Error, Name, Object, Resource, Result, Selector, Shape, View, reason};
use trimtab_sandbox::{Call, Host, Kind, ObjectRef, Reply};

use super::{Invocation, Served};
use crate::guest_log::{self, Speaker};
use crate::memory::InstanceMemory;
use crate::run::{check_list_size, check_selector, error_reply, namespace_of};
use trimtab_cluster::watch;
use trimtab_telemetry::traces::Span;

pub(super) struct Calls {
    memory: InstanceMemory,
    invocation: Invocation,
    webhook: String,
    may_read: bool,
    object: Name,
    span: Option<Span>,
}

impl Host for Calls {
    fn call(&self, call: Call) -> BoxFuture<'_, Reply> {
        if let Some(reply) = call.ambient_reply() {
            return Box::pin(std::future::ready(reply));
        }
        Box::pin(async move {
            let span = self.span.as_ref().and_then(|span| span.child(call.function()));
            self.answer(call).await.unwrap_or_else(|error| {
                span.inspect(|span| span.fail(&error.reason));
                let served = &self.invocation.served;
                if error.refusal && served.problems.lock().is_news(&error.message, Instant::now()) {
                    tracing::warn!(handler = served.name, webhook = self.webhook, reason = error.reason, "{error}");
                }
                error_reply(error)
            })
        })
    }

    fn reserve_memory(&self, bytes: usize) -> BoxFuture<'_, bool> {
        Box::pin(self.memory.grow(bytes))
    }
}

impl Calls {
    pub fn new(of: &Invocation, function: &str, webhook: &str, object: Name) -> Self {
        Self {
            memory: InstanceMemory::new(&of.account),
            invocation: of.sibling(),
            webhook: webhook.into(),
            may_read: function != "convert",
            span: span(&of.served, function, webhook, &object),
            object,
        }
    }

    pub fn report(&self, error: &Error, trace: &str) {
        self.span.as_ref().inspect(|span| span.fail(&error.reason));
        if self.may_log(Level::ERROR) {
            let (handler, webhook, object) = (&self.invocation.served.name, &self.webhook, self.object.to_string());
            let (reason, error, backtrace) = (&error.reason, &error.message, clip(trace, 24 << 10));
            let backtrace = Some(&*backtrace).filter(|trace| !trace.is_empty());
            tracing::error!(handler, webhook, object, reason, error, backtrace, "webhook failed");
        }
    }

    async fn answer(&self, call: Call) -> Result<Reply> {
        match call {
            Call::Get { .. } | Call::List { .. } if self.may_read && !self.invocation.is_identified => {
                Err(self.refuse_unidentified())
            }
            Call::Get { target, options } if self.may_read => {
                Box::pin(self.get(&target, options::parse(options.as_deref())?)).await.map(Reply::Object)
            }
            Call::List { kind, options } if self.may_read => {
                Box::pin(self.list(&kind, options::parse(options.as_deref())?)).await.map(Reply::Objects)
            }
            Call::Log { level, message, fields } => {
                Ok(self.log(guest_log::level_of(level), &message, guest_log::pack_fields(&fields).as_deref(), None))
            }
            Call::Output { stream, line } => Ok(self.log(Level::INFO, &line, None, Some(stream))),
            call => {
                let can = if self.may_read { "a webhook can only read and log" } else { "a converter can only log" };
                Err(Error::refusal(
                    reason::FORBIDDEN,
                    format!("{can}, and this one called {}. Leave that to a controller", call.function()),
                ))
            }
        }
    }

    fn may_log(&self, level: Level) -> bool {
        let Invocation { engine, served, .. } = &self.invocation;
        guest_log::is_shown(level) && self.invocation.share().may_log(&served.log_rate, engine)
    }

    fn refuse_unidentified(&self) -> Error {
        let Invocation { engine, served, .. } = &self.invocation;
        let why = "a webhook may read only for a caller that the host can identify, and this request's path lacks the \
                   Handler's token. Apply `trimtab manifests` again";
        // If the Handler has a token, the API server uses it, and this caller is someone else.
        if !engine.has_webhook_token(&served.name) {
            served.report(Error::new("WebhookCannotRead", why));
        }
        Error::refusal(reason::FORBIDDEN, why)
    }

    fn log(&self, level: Level, message: &str, fields: Option<&str>, stream: Option<&str>) -> Reply {
        if self.may_log(level) {
            let (handler, webhook) = (&self.invocation.served.name, Some(self.webhook.as_str()));
            Speaker { handler, controller: None, webhook, object: self.object.to_string() }
                .log(level, message, fields, stream);
        }
        Reply::Done
    }

    async fn throttle(&self) -> Result<()> {
        let Invocation { engine, served, deadline, .. } = &self.invocation;
        let totals = [&self.invocation.share().webhooks.api_rate, &engine.hooks.api_rate]
            .map(|rate| (rate, "--max-total-api-rate"));
        for (rate, setting) in
            served.api_rate.iter().map(|rate| (rate, "limits.apiRate")).chain(totals).collect::<Vec<_>>()
        {
            let now = Instant::now();
            let wait = rate.lock().reserve(deadline.saturating_duration_since(now) / 2, now);
            let wait = wait
                .ok_or_else(|| Error::limit(format!("its reads would wait too long. Read less, or raise {setting}")))?;
            if !wait.is_zero() {
                tokio::time::sleep(wait).await;
            }
        }
        Ok(())
    }

    async fn resolve(&self, kind: &Kind) -> Result<Arc<Resource>> {
        let Invocation { engine, served, .. } = &self.invocation;
        if let Some(resource) = engine.discovery.cached(&kind.api_version, &kind.kind) {
            return Ok(resource);
        }
        self.throttle().await?;
        let (asker, api, kind) = (engine.clone(), served.api.clone(), kind.clone());
        engine.on_io(async move { asker.discovery.resolve(&api, &kind.api_version, &kind.kind).await }).await?
    }

    async fn admit(&self, request: &Request) -> Result<()> {
        self.invocation.served.gate.check(request)?;
        self.throttle().await
    }

    async fn get(&self, target: &ObjectRef, Get { live, metadata_only, .. }: Get) -> Result<Option<String>> {
        let resource = self.resolve(&target.kind).await?;
        let namespace = namespace_of(&resource, target.namespace.as_deref(), &self.object)?;
        let name = Name::new(namespace.unwrap_or_default(), &target.name);
        let request = Request { metadata_only, ..Request::object(Verb::Get, &resource, &name) };
        self.admit(&request).await?;
        let api = self.invocation.served.api.clone();
        match self.invocation.engine.on_io(async move { api.send(&request).await }).await? {
            Ok(reply) => {
                let shape = Shape { metadata_only, managed_fields: live, applied: false };
                Ok(Some(Object::parse(&reply.body, &resource, shape)?.json().into()))
            }
            Err(failure) if failure.is_not_found() => Ok(None),
            Err(failure) => Err(failure.into()),
        }
    }

    async fn list(&self, kind: &Kind, options: List) -> Result<Vec<String>> {
        let (Invocation { engine, served, .. }, read) = (&self.invocation, options.read());
        if options.children {
            return Err(Error::invalid("a webhook has no primary, and so no children. Select by labels"));
        }
        let (resource, selector) = (self.resolve(kind).await?, Selector::parse(&options.labels, &options.fields)?);
        check_selector(&selector, read)?;
        let namespaces = match options.namespace.as_deref() {
            Some("*") => served.gate.scope().spans(&resource),
            named => vec![namespace_of(&resource, named, &self.object)?],
        };
        let (mut found, mut memory) = (Vec::new(), self.invocation.sibling());
        for namespace in namespaces {
            let request =
                Request::collection(Verb::List, &resource, namespace).with("labelSelector", options.labels.trim());
            self.admit(&request).await?;
            let (request, selector) = (Request { metadata_only: read.metadata_only, ..request }, selector.clone());
            let listing = engine.on_io(async move {
                let (api, most) = (memory.served.api.clone(), memory.served.plan.program.limits.memory);
                let take = |page: Vec<Arc<Object>>| {
                    memory.memory.grow_at_once(page.iter().map(|object| object.json().len()).sum())?;
                    found.extend(page.into_iter().filter(|object| selector.matches(&View::new(object))));
                    check_list_size(memory.memory.bytes(), most, &request.resource)
                };
                let shape = Shape { metadata_only: read.metadata_only, managed_fields: read.live, applied: false };
                watch::list(&api, &request, shape, take).await.map(|_| (found, memory))
            });
            (found, memory) = listing.await??;
        }
        found.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(found.iter().map(|object| object.json().into()).collect())
    }
}

fn span(served: &Served, function: &str, webhook: &str, object: &Name) -> Option<Span> {
    let span = Span::root(|| if function == webhook { function.into() } else { format!("{function} {webhook}") })?;
    span.set("trimtab.handler", &served.name);
    span.set("trimtab.webhook", webhook);
    span.set("k8s.namespace.name", object.namespace().unwrap_or_default());
    span.set("trimtab.object.name", object.name());
    Some(span)
}
