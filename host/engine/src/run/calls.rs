//! Routes each call of a guest, and makes sure that no refusal is silent.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use http::Method;
use trimtab_core::history::{Cost, Step};
use trimtab_core::run_log::{Answer, CallRecord};
use trimtab_core::text::clip;
use trimtab_core::{Error, Result, json, options, reason};
use trimtab_sandbox::{Call, CallError, Host, HttpRequest, HttpResponse, Reply};

use super::Run;
use super::log::trace_step;
use crate::egress;
use crate::memory::{InstanceMemory, Reservation};
use trimtab_telemetry::traces::Span;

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

pub fn error_reply(error: Error) -> Reply {
    Reply::Error(CallError { message: error.to_string(), reason: error.reason, status: error.status })
}

fn is_write(call: &Call) -> bool {
    call.body().is_some() || matches!(call, Call::Delete { .. } | Call::Prune { .. } | Call::RemoveCondition { .. })
}

fn logged(answer: &Result<Reply>) -> Answer<'_> {
    match answer {
        Err(error) => Answer::Failed(error),
        Ok(Reply::Object(None)) => Answer::Absent,
        Ok(Reply::Objects(objects)) => Answer::Listed(objects.len()),
        Ok(Reply::Http(response)) => Answer::Status(response.status().as_u16()),
        Ok(_) => Answer::Done,
    }
}

impl Host for Calls {
    fn call(&self, call: Call) -> BoxFuture<'_, Reply> {
        if let Some(reply) = call.ambient_reply() {
            return Box::pin(std::future::ready(reply));
        }
        Box::pin(async move {
            let (run, is_write) = (&self.run, is_write(&call));
            let is_about_objects = is_write || matches!(call, Call::Get { .. } | Call::List { .. });
            let span = run.span.as_ref().and_then(|span| span.child(call.function()));
            if is_about_objects {
                run.begin_call(call.function(), is_write);
            }
            let answer = run.noting(run.answer(call, span.as_ref()).await);
            if is_about_objects {
                run.end_call(logged(&answer), span.as_ref());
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
        *self.run.cost.lock() = Cost { cpu_time, memory, ..Cost::default() };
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
            Some(body) => Some(self.reserve_tree(body).await?),
            None => None,
        };
        let object = |json: String| Reply::Object(Some(json));
        let done = |()| Reply::Done;
        // Writes are boxed, so that a read or a log line does not allocate their large futures.
        match call {
            Call::Get { target, options } => {
                self.get(&target, options::parse(options.as_deref())?).await.map(Reply::Object)
            }
            Call::List { kind, options } => {
                self.list(&kind, &options::parse(options.as_deref())?).await.map(Reply::Objects)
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
                let record =
                    CallRecord { step: Step { function: "http", detail, ..Step::default() }, ..CallRecord::default() };
                let answer = Box::pin(self.http(*request)).await.map(|response| Reply::Http(Box::new(response)));
                self.log.lock().append(record, logged(&answer), |step| trace_step(span, step));
                answer
            }
            Call::Exceeded { message } => Err(Error::limit(message)),
            Call::RequeueAfter { delay } => {
                self.log.lock().append(
                    CallRecord { requeue: Some(delay), ..CallRecord::default() },
                    Answer::Done,
                    |_| {},
                );
                Ok(Reply::Done)
            }
            Call::Event { warning, reason, message } => self.guest_event(warning, &reason, &message).map(done),
            Call::Log { level, message, fields } => self.guest_log(level, &message, &fields).map(done),
            Call::Output { stream, line } => self.output(stream, &line).map(done),
            Call::Count { name, labels, by } => {
                self.measure(|series, admit| series.count(&self.key, &name, labels, by, admit)).map(done)
            }
            Call::Gauge { name, labels, value } => {
                self.measure(|series, admit| series.gauge(&self.key, &name, labels, value, admit)).map(done)
            }
            Call::WallClock | Call::MonotonicClock | Call::Seed => {
                Err(Error::unavailable("the host has no randomness"))
            }
        }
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

    async fn http(&self, request: HttpRequest) -> Result<HttpResponse> {
        let installation = self.installation();
        let endpoint = egress::admit(&installation.egress, &request)?;
        if !self.engine.settings.policy.allows_side_effects()
            && !matches!(*request.method(), Method::GET | Method::HEAD)
        {
            return Err(Error::new(
                reason::FORBIDDEN,
                format!("render and a dry run send only GET and HEAD requests, and this one to {endpoint} is neither"),
            ));
        }
        let _slot = self.http_slots.acquire().await;
        self.client().throttle().await?;
        let new_client =
            || Arc::new(egress::Client::new(installation.egress.clone(), &installation.plan.access.ca_bundle));
        self.engine.on_io(egress::send(installation.http.get_or_init(new_client).clone(), endpoint, request)).await?
    }
}
