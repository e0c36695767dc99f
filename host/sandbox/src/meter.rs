//! Shares the processor between guests, and counts what each one uses.
//!
//! A guest yields at every tick. To go on it needs one of its tenant's turns and, once it has run for
//! long, one of a few turns that all long runs share. A short run so never waits behind many long ones.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::task::Poll;
use std::thread::{self, Thread};
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use tokio::sync::Semaphore;
use wasmtime::Engine;

use crate::Host;
use crate::deadline::Deadline;

const TICK: Duration = Duration::from_millis(2);
/// While every slice is short a tick interrupts nothing, and waking for it would cost as much as the runs do.
const SLOW_TICK: Duration = Duration::from_millis(10);
const FAST_TICKS_AFTER_A_LONG_SLICE: usize = 100;
const LONG_RUN: Duration = Duration::from_millis(10);

/// One tenant's share of the threads that run guests.
pub struct Turns(Semaphore, Lane);

/// Each has threads of its own, and so its own turns for long runs.
#[derive(Clone, Copy)]
pub(crate) enum Lane {
    Controllers,
    Webhooks,
}

#[derive(Default)]
struct Activity {
    executing: AtomicUsize,
    /// Whether a guest has executed since the last tick.
    recent: AtomicBool,
    fast_ticks: AtomicUsize,
    ticker_parked: AtomicBool,
    stopped: AtomicBool,
}

pub(crate) struct Processor {
    engine: Engine,
    threads: usize,
    long_runs: [Semaphore; 2],
    activity: Arc<Activity>,
    ticker: Thread,
}

/// The CPU time of one run.
#[derive(Default)]
pub(crate) struct Meter(AtomicU64);

impl Meter {
    pub fn used(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }

    pub fn is_long(&self) -> bool {
        self.used() > LONG_RUN
    }
}

fn thread_cpu_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime).try_into().unwrap_or_default()
}

/// Ticks only while guests execute, so that an idle host never wakes.
fn tick(engine: &Engine, activity: &Activity) {
    while !activity.stopped.load(SeqCst) {
        let is_fast = activity.fast_ticks.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)).is_ok();
        thread::sleep(if is_fast { TICK } else { SLOW_TICK });
        engine.increment_epoch();
        if !activity.recent.swap(false, SeqCst) {
            activity.ticker_parked.store(true, SeqCst);
            if activity.executing.load(SeqCst) == 0 {
                thread::park();
            }
            activity.ticker_parked.store(false, SeqCst);
        }
    }
}

impl Processor {
    pub fn start(engine: Engine, threads: usize) -> std::io::Result<Arc<Self>> {
        let activity = Arc::<Activity>::default();
        let (ticked, watched) = (engine.clone(), activity.clone());
        let ticker = thread::Builder::new().name("epoch".into()).spawn(move || tick(&ticked, &watched))?;
        Ok(Arc::new(Self {
            engine,
            threads,
            long_runs: [(); 2].map(|()| Semaphore::new(threads)),
            activity,
            ticker: ticker.thread().clone(),
        }))
    }

    pub fn turns(&self, lane: Lane) -> Turns {
        Turns(Semaphore::new(self.threads), lane)
    }

    /// Drives a guest one slice at a time.
    pub async fn drive<T>(
        &self,
        guest: impl Future<Output = T>,
        host: &dyn Host,
        turns: &Turns,
        meter: &Meter,
        deadline: &Deadline,
    ) -> T {
        let (mut guest, long_runs) = (pin!(guest), &self.long_runs[turns.1 as usize]);
        loop {
            let turn = turns.0.acquire().await;
            let long_turn = if meter.is_long() { Some(long_runs.acquire().await) } else { None };
            if deadline.has_passed() {
                // So that a guest woken at its deadline traps where it slept.
                self.engine.increment_epoch();
            }
            let slice = poll_fn(|context| Poll::Ready(self.measure(meter, || guest.as_mut().poll(context)))).await;
            drop((turn, long_turn));
            if meter.is_long() {
                host.runs_long();
            }
            match slice {
                Poll::Ready(output) => return output,
                Poll::Pending => futures::pending!(),
            }
        }
    }

    fn measure<T>(&self, meter: &Meter, slice: impl FnOnce() -> T) -> T {
        self.activity.executing.fetch_add(1, SeqCst);
        self.activity.recent.store(true, SeqCst);
        if self.activity.ticker_parked.load(SeqCst) {
            self.ticker.unpark();
        }
        let before = thread_cpu_time();
        let output = slice();
        let used = thread_cpu_time().saturating_sub(before);
        meter.0.fetch_add(used.as_nanos() as u64, Relaxed);
        if used > TICK / 2 {
            self.activity.fast_ticks.store(FAST_TICKS_AFTER_A_LONG_SLICE, Relaxed);
        }
        self.activity.executing.fetch_sub(1, SeqCst);
        output
    }
}

impl Drop for Processor {
    fn drop(&mut self) {
        self.activity.stopped.store(true, SeqCst);
        self.ticker.unpark();
    }
}
