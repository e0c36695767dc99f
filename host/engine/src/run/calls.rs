//! Routes each call of a guest, and makes sure that no refusal is silent.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use trimtab_core::history::{Cost, Step};
use trimtab_core::run_log::{Answer, CallRecord};
use trimtab_core::text::clip;
use trimtab_core::{Error, Result, json, options};
use trimtab_sandbox::{Call, CallError, Host, Reply};

use super::Run;
use super::log::trace_step;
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
        Ok(Reply::Exited { code, .. }) => Answer::Exited(*code),
        Ok(Reply::Connection(_)) => Answer::Connected,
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
            let is_about_objects = is_write
                || matches!(call, Call::Get { .. } | Call::List { .. } | Call::Exec { .. } | Call::Logs { .. });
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
                let options: options::GetOne = options::parse(options.as_deref())?;
                match &options.subresource {
                    Some(name) => {
                        Box::pin(self.get_subresource(&target, name, options.read())).await.map(Reply::Object)
                    }
                    None => self.get(&target, options.read()).await.map(Reply::Object),
                }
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
                let detail = format!("{} {}", request.method(), request.uri().host().unwrap_or_default());
                let sent = async { self.http(*request).await.map(|response| Reply::Http(Box::new(response))) };
                self.call_out(("http", &detail), span, Box::pin(sent)).await
            }
            Call::Exec { pod, command, stdin, options } => {
                Box::pin(self.exec(&pod, command, stdin, options::parse(options.as_deref())?)).await
            }
            Call::Logs { pod, options } => Box::pin(self.logs(&pod, options::parse(options.as_deref())?)).await,
            Call::Connect { host, port, options } => {
                let connected = Box::pin(self.connect(&host, port, options::parse(options.as_deref())?));
                self.call_out(("connect", &format!("{}:{port}", clip(&host, 253))), span, connected).await
            }
            Call::StartTls { connection, options } => {
                let connection = self.connections.get(connection)?;
                let secured = Box::pin(self.start_tls(&connection, options::parse(options.as_deref())?));
                self.call_out(("start-tls", &connection.to_string()), span, secured).await
            }
            Call::Send { connection, data } => {
                self.installation().api.check_fence()?;
                let sent = self.connections.get(connection)?.send(&data).await;
                sent.inspect_err(|error| self.log.lock().note_error(error)).map(done)
            }
            Call::Receive { connection, most, timeout_ms } => {
                let received = self.connections.get(connection)?.receive(most, timeout_ms).await;
                received.inspect_err(|error| self.log.lock().note_error(error)).map(Reply::Bytes)
            }
            Call::Close { connection } => {
                self.connections.close(connection);
                Ok(Reply::Done)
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

    /// For a call that may overlap others, and so brings its own record.
    async fn call_out(
        &self,
        (function, detail): (&'static str, &str),
        span: Option<&Span>,
        call: impl Future<Output = Result<Reply>>,
    ) -> Result<Reply> {
        let step = Step { function, detail: clip(detail, 300).into(), ..Step::default() };
        let answer = call.await;
        let logged = if function == "start-tls" && answer.is_ok() { Answer::Connected } else { logged(&answer) };
        self.log.lock().append(CallRecord { step, ..CallRecord::default() }, logged, |step| trace_step(span, step));
        answer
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
}
