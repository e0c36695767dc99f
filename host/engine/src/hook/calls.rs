//! The host that a webhook's guest sees. Reads go to the API server, as a standby has no cache.

use std::time::Instant;

use futures::future::BoxFuture;
use tracing::Level;
use trimtab_core::access::{Request, Verb};
use trimtab_core::options::{self, Get, GetOne, List};
use trimtab_core::text::clip;
use trimtab_core::{Error, Name, Result, Selector, reason};
use trimtab_sandbox::{Call, Host, Kind, ObjectRef, Reply};

use super::{Invocation, Served};
use crate::client::{check_selector, namespace_of, shape_for_guest};
use crate::guest_log::{self, Speaker};
use crate::memory::InstanceMemory;
use crate::run::error_reply;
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

    fn memory_flag(&self) -> &'static str {
        super::MEMORY_FLAG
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
                let options: GetOne = options::parse(options.as_deref())?;
                if options.subresource.is_some() {
                    let why = "a webhook cannot get a subresource. Leave that to a controller";
                    return Err(Error::refusal(reason::FORBIDDEN, why));
                }
                Box::pin(self.get(&target, options.read())).await.map(Reply::Object)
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
        self.invocation.could_not_read.store(true, std::sync::atomic::Ordering::Relaxed);
        Error::refusal(reason::FORBIDDEN, super::invocation::CANNOT_READ)
    }

    fn log(&self, level: Level, message: &str, fields: Option<&str>, stream: Option<&str>) -> Reply {
        if self.may_log(level) {
            let (handler, webhook) = (&self.invocation.served.name, Some(self.webhook.as_str()));
            Speaker { handler, controller: None, webhook, object: self.object.to_string() }
                .log(level, message, fields, stream);
        }
        Reply::Done
    }

    async fn get(&self, target: &ObjectRef, read: Get) -> Result<Option<String>> {
        let client = self.invocation.client();
        let resource = client.resolve(&target.kind.api_version, &target.kind.kind).await?;
        let namespace = namespace_of(&resource, target.namespace.as_deref(), &self.object)?;
        let name = Name::new(namespace.unwrap_or_default(), &target.name);
        Ok(client.get(&resource, &name, shape_for_guest(read), || {}).await?.object.map(|object| object.json().into()))
    }

    async fn list(&self, kind: &Kind, options: List) -> Result<Vec<String>> {
        if options.children {
            return Err(Error::invalid("a webhook has no primary, and so no children. Select by labels"));
        }
        let (client, read) = (self.invocation.client(), options.read());
        let resource = client.resolve(&kind.api_version, &kind.kind).await?;
        let selector = Selector::parse(&options.labels, &options.fields)?;
        check_selector(&selector, read)?;
        let namespaces = match options.namespace.as_deref() {
            Some("*") => client.gate.scope().spans(&resource),
            named => vec![namespace_of(&resource, named, &self.object)?],
        };
        let most = self.invocation.served.plan.program.limits.memory;
        let (mut found, mut memory) = (Vec::new(), self.invocation.account.reservation());
        for namespace in namespaces {
            let request = Request::collection(Verb::List, &resource, namespace);
            let request =
                Request { metadata_only: read.metadata_only, ..request }.with("labelSelector", options.labels.trim());
            let (objects, held) = self.invocation.client().list(request, selector.clone(), read, memory, most).await?;
            found.extend(objects);
            memory = held;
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
