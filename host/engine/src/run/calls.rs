//! Routes each call of a guest, and makes sure that no refusal is silent.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::Method;
use trimtab_core::history::{Cost, Effect, Step};
use trimtab_core::text::clip;
use trimtab_core::{Error, Result, json, options, reason};
use trimtab_sandbox::{Call, CallError, Host, HttpRequest, HttpResponse, Reply};

use super::{Run, journal};
use crate::egress;
use crate::memory::{InstanceMemory, Reservation};
use trimtab_telemetry::traces::Span;

/// One run keeps no more distinct refusals than this for its Handler's status.
const MAX_REFUSALS: usize = 4;

/// The API server takes 3 MiB, and should be the one to say so; this only spares the host from parsing far more.
const MAX_BODY_BYTES: usize = 4 << 20;

pub(super) struct Calls {
    run: Arc<Run>,
    /// With its HTTP bodies.
    memory: InstanceMemory,
}

impl Calls {
    pub fn new(run: &Arc<Run>) -> Self {
        Self { run: run.clone(), memory: InstanceMemory::new(&run.memory) }
    }
}

pub fn error_reply(Error { reason, message, status, .. }: Error) -> Reply {
    Reply::Error(CallError { reason, message, status })
}

impl Host for Calls {
    fn call(&self, call: Call) -> BoxFuture<'_, Reply> {
        if let Some(reply) = call.ambient_reply() {
            return Box::pin(std::future::ready(reply));
        }
        Box::pin(async move {
            let (run, is_step) = (&self.run, journal::is_step(&call));
            let span = run.span.as_ref().and_then(|span| span.child(call.function()));
            if is_step {
                run.open_step(call.function());
            }
            let answer = run.noting(run.answer(call, span.as_ref()).await);
            if is_step {
                run.close_step(answer.as_ref(), span.as_ref());
            }
            answer.unwrap_or_else(|error| {
                span.inspect(|span| span.fail(&error.reason));
                error_reply(error)
            })
        })
    }

    fn runs_long(&self) {
        self.run.is_long.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    fn account(&self, cpu_time: Duration, memory: usize) {
        self.run.journal.as_ref().inspect(|journal| journal.lock().cost = Cost { cpu_time, memory, ..Cost::default() });
    }

    fn reserve_memory(&self, bytes: usize) -> BoxFuture<'_, bool> {
        Box::pin(self.memory.grow(bytes))
    }

    fn waited(&self) -> Duration {
        self.run.memory.waited()
    }
}

impl Run {
    async fn answer(self: &Arc<Self>, call: Call, span: Option<&Span>) -> Result<Reply> {
        self.installation().check_current()?;
        let _tree = match call.body() {
            Some(body) => Some(self.reserve_tree(body).await.inspect_err(|_| self.trail.lock().write_failed = true)?),
            None => None,
        };
        let object = |json: String| Reply::Object(Some(json));
        let done = |()| Reply::Done;
        // Writes are boxed, so that a read or a log line does not allocate their large futures.
        let written = match call {
            Call::Get { target, options } => {
                return self.get(&target, options::parse(options.as_deref())?).await.map(Reply::Object);
            }
            Call::List { kind, options } => {
                return self.list(&kind, &options::parse(options.as_deref())?).await.map(Reply::Objects);
            }
            Call::Apply { object: json, options } => Box::pin(self.apply(&json, options.as_deref())).await.map(object),
            Call::Create { object: json, options } => {
                Box::pin(self.create(&json, options.as_deref())).await.map(object)
            }
            Call::Patch { target, body, options } => {
                Box::pin(self.patch(&target, body, options.as_deref())).await.map(object)
            }
            Call::Delete { target, options } => Box::pin(self.delete(&target, options.as_deref())).await.map(done),
            Call::Post { target, subresource, body } => {
                Box::pin(self.post(&target, &subresource, body)).await.map(object)
            }
            Call::Prune { kind } => Box::pin(self.prune(&kind)).await.map(Reply::Refs),
            Call::SetStatus { status } => Box::pin(self.set_status(&status)).await.map(done),
            Call::SetCondition { condition } => Box::pin(self.set_condition(&condition)).await.map(done),
            Call::RemoveCondition { condition_type } => {
                Box::pin(self.remove_condition(&condition_type)).await.map(done)
            }
            Call::Http(request) => {
                // A path or a query may hold a secret.
                let detail =
                    clip(&format!("{} {}", request.method(), request.uri().host().unwrap_or_default()), 300).into();
                let answer = Box::pin(self.http(*request)).await;
                let effect = answer
                    .as_ref()
                    .map_or_else(journal::failed, |response| Effect::Answered(response.status().as_u16()));
                self.note_step(Step { function: "http", detail, effect, ..Step::default() }, span);
                return answer.map(|response| Reply::Http(Box::new(response)));
            }
            Call::Exceeded { message } => return Err(Error::limit(message)),
            Call::RequeueAfter { delay } => {
                let mut trail = self.trail.lock();
                trail.requeue = Some(trail.requeue.map_or(delay, |earlier| earlier.min(delay)));
                return Ok(Reply::Done);
            }
            Call::Event { warning, reason, message } => return self.guest_event(warning, &reason, &message).map(done),
            Call::Log { level, message, fields } => return self.guest_log(level, &message, &fields).map(done),
            Call::Output { stream, line } => return self.output(stream, &line).map(done),
            Call::Count { name, labels, by } => {
                return self.measure(|series, admit| series.count(&self.key, &name, labels, by, admit)).map(done);
            }
            Call::Gauge { name, labels, value } => {
                return self.measure(|series, admit| series.gauge(&self.key, &name, labels, value, admit)).map(done);
            }
            Call::WallClock | Call::MonotonicClock | Call::Seed => {
                return Err(Error::unavailable("the host has no randomness"));
            }
        };
        self.trail.lock().write_failed |= written.is_err();
        written
    }

    /// Room to parse `body`.
    async fn reserve_tree(&self, body: &str) -> Result<Reservation> {
        if body.len() > MAX_BODY_BYTES {
            let most = MAX_BODY_BYTES >> 20;
            return Err(Error::limit(format!("the body of a write may hold {most} MiB. Split the object")));
        }
        let mut reservation = self.memory.reservation();
        reservation.grow(json::tree_size(body.as_bytes())).await.map(|()| reservation)
    }

    /// Passes `result` on, after reporting it if it is a refusal.
    pub(super) fn noting<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.note(error))
    }

    pub(super) fn note(&self, error: &Error) {
        let mut trail = self.trail.lock();
        if !error.refusal
            || trail.refusals.len() >= MAX_REFUSALS
            || trail.refusals.iter().any(|known| known.message == error.message)
        {
            return;
        }
        // No watch tells when a rule is granted or a CRD is installed.
        trail.polled |= error.is(reason::FORBIDDEN) || error.is(reason::UNKNOWN_KIND);
        trail.refusals.push(Error { status: None, ..error.clone() });
        drop(trail);
        if self.handler().tell(error) {
            self.event(true, &error.reason, &error.message);
        }
    }

    async fn http(&self, request: HttpRequest) -> Result<HttpResponse> {
        let installation = self.installation();
        let endpoint = egress::admit(installation, &request)?;
        let is_live = matches!(self.engine.settings.mode, crate::Mode::Live);
        if !is_live && !matches!(*request.method(), Method::GET | Method::HEAD) {
            return Err(Error::new(
                reason::FORBIDDEN,
                format!("render and a dry run send only GET and HEAD requests, and this one to {endpoint} is neither"),
            ));
        }
        let _slot = self.http_slots.acquire().await;
        installation.throttle(&self.engine).await?;
        self.engine.on_io(egress::send(installation.clone(), endpoint, request)).await?
    }
}
