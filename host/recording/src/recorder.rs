//! Stands between a guest and its host, and keeps what passes.

use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use trimtab_sandbox::{Call, EntryPoint, Fault, Host, Limits, Reply, Verdict};

use super::exchange::{self, Answer};
use super::{
    Ending, Exchange, FORMAT, Function, MAX_RUN_BYTES, ModuleId, Omission, Policy, RecordedLimits, Recording, VERSION,
    nanos, redact,
};

/// For each clock. A guest that spins on one is still worth recording.
const MAX_READINGS: usize = 20_000;

/// The run that was recorded.
pub struct Subject<'a> {
    pub handler: &'a str,
    /// Its name, version and digest.
    pub module: [&'a str; 3],
    pub entry: EntryPoint,
    /// The controller, the object and the config.
    pub arguments: (&'a str, &'a str, &'a str),
    pub limits: Limits,
}

#[derive(Default)]
struct Tape {
    seed: Option<[u8; 32]>,
    wall_clock: Vec<u64>,
    monotonic_clock: Vec<u64>,
    calls: Vec<Exchange>,
    bytes: usize,
    /// Why nothing more is kept.
    spoiled: Option<String>,
}

pub struct Recorder<H> {
    host: H,
    tape: Mutex<Tape>,
    reserve: Box<dyn Fn(usize) -> bool + Send + Sync>,
}

impl<H: Host> Recorder<H> {
    /// `reserve` says whether the host can spare so many more bytes.
    pub fn new(host: H, reserve: impl Fn(usize) -> bool + Send + Sync + 'static) -> Self {
        Self { host, tape: Mutex::default(), reserve: Box::new(reserve) }
    }

    pub fn finish(
        &self,
        subject: &Subject<'_>,
        ended: &Result<Verdict, Fault>,
        policy: Policy,
    ) -> Result<Recording, String> {
        let (tape, (controller, object, config)) = (std::mem::take(&mut *self.tape.lock()), subject.arguments);
        if let Some(why) = tape.spoiled {
            return Err(why);
        }
        let ([name, version, digest], limits) = (subject.module.map(String::from), subject.limits);
        let is_cut = tape.wall_clock.len().max(tape.monotonic_clock.len()) == MAX_READINGS;
        let mut recording = Recording {
            format: FORMAT.into(),
            version: VERSION,
            handler: subject.handler.into(),
            module: ModuleId { name, version, digest },
            controller: controller.into(),
            function: if subject.entry == EntryPoint::Finalize { Function::Finalize } else { Function::Reconcile },
            object: object.into(),
            config: config.into(),
            limits: RecordedLimits {
                memory: limits.memory as u64,
                cpu_millis: limits.cpu_time.as_millis() as u64,
                timeout_millis: limits.timeout.as_millis() as u64,
            },
            seed: tape.seed.map(hex::encode),
            wall_clock: tape.wall_clock,
            monotonic_clock: tape.monotonic_clock,
            calls: tape.calls,
            result: Ending::of(ended),
            left_out: is_cut.then_some(Omission::ClockReadings).into_iter().collect(),
        };
        redact::redact(&mut recording, policy, &*self.reserve)?;
        Ok(recording)
    }

    /// Returns whether there is room for so many more bytes.
    fn grow(&self, tape: &mut Tape, bytes: usize) -> bool {
        if tape.spoiled.is_none() {
            tape.bytes += bytes;
            if tape.bytes > MAX_RUN_BYTES {
                tape.spoiled =
                    Some(format!("it passed and got more than {} MiB. Read less at once", MAX_RUN_BYTES >> 20));
            } else if !(self.reserve)(bytes) {
                tape.spoiled = Some(redact::NO_MEMORY.into());
            }
        }
        tape.spoiled.is_none()
    }
}

impl<H: Host> Host for Recorder<H> {
    fn call(&self, call: Call) -> BoxFuture<'_, Reply> {
        let is_wall_clock = matches!(call, Call::WallClock);
        let place = exchange::describe(&call).and_then(|call| {
            let mut tape = self.tape.lock();
            self.grow(&mut tape, exchange::call_size(&call)).then(|| {
                tape.calls.push(Exchange { call, reply: None });
                tape.calls.len() - 1
            })
        });
        Box::pin(async move {
            let reply = self.host.call(call).await;
            let tape = &mut *self.tape.lock();
            match (&reply, place) {
                (Reply::Seed(seed), _) => tape.seed = Some(*seed),
                (Reply::Time(time), _) => {
                    let readings = if is_wall_clock { &mut tape.wall_clock } else { &mut tape.monotonic_clock };
                    readings.extend((readings.len() < MAX_READINGS).then_some(nanos(*time)));
                }
                (_, Some(place)) if self.grow(tape, exchange::reply_size(&reply)) => {
                    tape.calls
                        .get_mut(place)
                        .into_iter()
                        .for_each(|exchange| exchange.reply = Some(Answer::of(&reply)));
                }
                _ => {}
            }
            reply
        })
    }

    fn reserve_memory(&self, bytes: usize) -> BoxFuture<'_, bool> {
        self.host.reserve_memory(bytes)
    }

    fn waited(&self) -> Duration {
        self.host.waited()
    }

    fn runs_long(&self) {
        self.host.runs_long();
    }

    fn account(&self, cpu_time: Duration, memory: usize) {
        self.host.account(cpu_time, memory);
    }
}
