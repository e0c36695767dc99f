//! Runs a module on a recording in place of a cluster.
//!
//! After the first call that differs it goes on as well as it can, so that a fix can be seen to succeed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::Notify;
use trimtab_core::text::clip;
use trimtab_sandbox::{Call, CallError, EntryPoint, Host, Limits, Module, Reply, Turns};

use super::compare::{Difference, differences, text_matches};
use super::exchange::{self, Answer, summary};
use super::{Ending, Function, Omission, Recording};

/// A recording is a file from anywhere, and may not lift the sandbox's limits beyond these.
const CEILING: Limits =
    Limits { memory: 4 << 30, cpu_time: Duration::from_secs(300), timeout: Duration::from_secs(600) };
const MAX_STEPS: usize = 20_000;
/// The calls whose reply cannot be made up.
const NEED_AN_ANSWER: [&str; 11] =
    ["get", "list", "http", "patch", "post", "exec", "logs", "connect", "start-tls", "send", "receive"];

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    pub call: String,
    pub is_same: bool,
    /// The recorded call that stood in its place, if it is not the same.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recorded: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differences: Vec<Difference>,
    /// The error that it was answered with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
    /// Present if the recording has no reply to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guess: Option<Guess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Guess {
    /// A write that the recording knows nothing against.
    Succeeds,
    /// The recorded write to its object failed.
    MayFail,
    /// Only a cluster or a server could answer it.
    NoAnswer,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replay {
    pub is_same: bool,
    pub calls: Vec<Step>,
    /// Recorded calls that were not made.
    pub not_made: Vec<String>,
    /// Absent if it reached the call in which the recorded run was cut off.
    pub result: Option<Ending>,
    pub is_same_result: bool,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub backtrace: String,
}

struct Progress {
    used: Vec<bool>,
    steps: Vec<Step>,
    /// For each clock: the readings taken, and when the last recorded one was.
    readings: [(usize, Instant); 2],
}

struct Player {
    recording: Arc<Recording>,
    progress: Mutex<Progress>,
    cut_off: Notify,
}

pub async fn replay(recording: Arc<Recording>, module: &Module, turns: &Turns) -> Replay {
    let progress =
        Progress { used: vec![false; recording.calls.len()], steps: Vec::new(), readings: [(0, Instant::now()); 2] };
    let player =
        Arc::new(Player { recording: recording.clone(), progress: Mutex::new(progress), cut_off: Notify::new() });
    let limits = Limits {
        memory: (recording.limits.memory as usize).min(CEILING.memory),
        cpu_time: Duration::from_millis(recording.limits.cpu_millis).min(CEILING.cpu_time),
        timeout: Duration::from_millis(recording.limits.timeout_millis).min(CEILING.timeout),
    };
    let entry =
        if matches!(recording.function, Function::Finalize) { EntryPoint::Finalize } else { EntryPoint::Reconcile };
    let arguments = (recording.controller.as_str(), recording.object.as_str(), recording.config.as_str());
    let ended = tokio::select! {
        ended = module.run(entry, arguments, player.clone(), limits, turns) => Some(ended),
        () = player.cut_off.notified() => None,
    };
    let (result, progress) = (ended.as_ref().map(Ending::of), player.progress.lock());
    let is_same_result = match (&recording.result, &result) {
        (
            Ending::Failed { reason, message, retry },
            Some(Ending::Failed { reason: now, message: said, retry: asked }),
        ) => text_matches(reason, now) && retry == asked && text_matches(message, said),
        (Ending::Fault { reason, message }, Some(Ending::Fault { reason: now, message: said })) => {
            reason == now && text_matches(message, said)
        }
        (recorded, result) => result.as_ref().is_none_or(|result| result == recorded),
    };
    let unused = recording.calls.iter().zip(&progress.used).filter(|(_, used)| !**used);
    let not_made: Vec<String> = unused.map(|(exchange, _)| summary(&exchange.call)).collect();
    Replay {
        is_same: is_same_result && not_made.is_empty() && progress.steps.iter().all(|step| step.is_same),
        calls: progress.steps.clone(),
        not_made,
        result,
        is_same_result,
        backtrace: ended.and_then(Result::err).map(|fault| fault.trace).unwrap_or_default(),
    }
}

impl Replay {
    /// Why its success would say nothing of the real run, if that is so.
    pub fn doubt(&self, recording: &Recording, is_same_module: bool) -> Option<String> {
        let guessed = |guess| self.calls.iter().find(|step| step.guess == Some(guess)).map(|step| &step.call);
        let stand_ins =
            [Omission::SecretsRead, Omission::HttpResponses, Omission::StreamsReceived, Omission::Randomness];
        if self.is_same {
            None
        } else if stand_ins.iter().any(|omission| recording.left_out.contains(omission)) {
            Some(
                "it ran on stand-ins for what the recording left out. Record the run with secrets, http and streams"
                    .into(),
            )
        } else if let Some(call) = guessed(Guess::NoAnswer) {
            Some(format!("the recording has no reply to `{call}`. Record a run of this module"))
        } else if let Some(call) = guessed(Guess::MayFail) {
            Some(format!(
                "`{call}` failed when it was recorded, and only a cluster can judge the new one. Try `trimtab run --dry-run`"
            ))
        } else {
            let is_time = |reason: &str| matches!(reason, "Timeout" | "CpuTimeExceeded");
            let ran_out = matches!(&recording.result, Ending::Fault { reason, .. } if is_time(reason));
            (is_same_module && ran_out).then(|| "this very module ran out of time on the same replies".into())
        }
    }
}

impl Player {
    /// Past the recorded readings, time goes on from the last of them.
    fn read_clock(&self, clock: usize) -> Duration {
        let recorded = [&self.recording.wall_clock, &self.recording.monotonic_clock][clock];
        let (taken, since) = &mut self.progress.lock().readings[clock];
        match recorded.get(*taken) {
            Some(reading) => {
                (*taken, *since) = (*taken + 1, Instant::now());
                Duration::from_nanos(*reading)
            }
            None => Duration::from_nanos(recorded.last().copied().unwrap_or(1_000_000_000)) + since.elapsed(),
        }
    }

    /// Notes the call, and returns the place of the recorded one whose reply it should get.
    fn place(&self, call: &Value) -> Option<usize> {
        let (calls, progress, about) = (&self.recording.calls, &mut *self.progress.lock(), summary(call));
        let is_http = |call: &Value| call["function"] == "http";
        let is_same = |at: &usize| {
            calls[*at].call["function"] == call["function"] && differences(&calls[*at].call, call).is_empty()
        };
        // HTTP requests overlap each other and the rest, so their order is not the guest's doing.
        let unused = (0..calls.len()).filter(|at| !progress.used[*at] && is_http(&calls[*at].call) == is_http(call));
        let (next, same) = (unused.clone().next(), unused.clone().find(is_same));
        let alike = same.or_else(|| unused.clone().find(|at| summary(&calls[*at].call) == about));
        let in_step =
            same.is_some() && (same == next || is_http(call) || progress.steps.iter().any(|step| !step.is_same));
        let differences =
            alike.filter(|_| same.is_none()).map(|at| differences(&calls[at].call, call)).unwrap_or_default();
        let recorded = next.filter(|_| !in_step && differences.is_empty()).map(|at| summary(&calls[at].call));
        let is_read = matches!(call["function"].as_str(), Some("get" | "list"));
        let answered = same.or_else(|| (0..calls.len()).rev().filter(|_| is_read).find(is_same));
        if progress.steps.len() < MAX_STEPS {
            let failure = |at: usize| match &calls[at].reply {
                Some(Answer::Error { reason, message, .. }) => Some(format!("{reason}: {}", clip(message, 300))),
                _ => None,
            };
            let guess = match call["function"].as_str().unwrap_or_default() {
                _ if answered.is_some() => None,
                function if NEED_AN_ANSWER.contains(&function) => Some(Guess::NoAnswer),
                "event" | "requeue-after" | "count" | "gauge" => None,
                _ if (0..calls.len()).any(|at| failure(at).is_some() && summary(&calls[at].call) == about) => {
                    Some(Guess::MayFail)
                }
                _ => Some(Guess::Succeeds),
            };
            let failure = answered.and_then(failure);
            progress.steps.push(Step { call: about, is_same: in_step, recorded, differences, failure, guess });
        }
        alike.inspect(|at| progress.used[*at] = true);
        answered
    }
}

/// The reply to a call that is not in the recording: a write is taken to succeed, and a read has no answer.
fn improvise(call: Call) -> Reply {
    match call {
        Call::Apply { object, .. } | Call::Create { object, .. } => Reply::Object(Some(object)),
        Call::Prune { .. } => Reply::Refs(Vec::new()),
        call if NEED_AN_ANSWER.contains(&call.function()) => Reply::Error(CallError {
            reason: trimtab_core::reason::UNAVAILABLE.into(),
            message: format!("the recording holds no reply to this {}", call.function()),
            status: None,
        }),
        _ => Reply::Done,
    }
}

impl Host for Player {
    fn call(&self, call: Call) -> BoxFuture<'_, Reply> {
        let reply = match &call {
            Call::Seed => Some(Reply::Seed(self.recording.seed().unwrap_or_default())),
            Call::WallClock => Some(Reply::Time(self.read_clock(0))),
            Call::MonotonicClock => Some(Reply::Time(self.read_clock(1))),
            Call::Log { message: line, .. } | Call::Output { line, .. } => {
                tracing::info!(controller = self.recording.controller, "{}", clip(line, 8 << 10));
                Some(Reply::Done)
            }
            _ => match exchange::describe(&call).and_then(|described| self.place(&described)) {
                Some(at) => self.recording.calls[at].reply.as_ref().and_then(|reply| reply.to_reply().ok()),
                None => Some(improvise(call)),
            },
        };
        Box::pin(async move {
            if let Some(reply) = reply {
                return reply;
            }
            // Else the guest gave the call up by itself, and will again.
            if matches!(&self.recording.result, Ending::Fault { reason, .. } if reason == "Timeout") {
                self.cut_off.notify_one();
            }
            std::future::pending().await
        })
    }
}
