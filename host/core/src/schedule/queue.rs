//! One controller's keys: which are due, which run, and when the rest come back.
//!
//! Invariant: a key never runs twice at once, and every wake-up is followed by a run that starts after it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::time::{Duration, Instant};

use super::churn::{Causes, Churn, Effects};
use super::reasons::Reasons;
use crate::history::{Cause, Reach, Timer};
use crate::units::LONGEST;
use crate::{Name, ObjectId, Retry, RunResult, Stamp};

const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1000);
const SHORTEST_TIMER: Duration = Duration::from_millis(1);
const RESYNC_BATCH: Duration = Duration::from_secs(60);
/// One start in so many goes to the background, so that it ends however busy the rest is.
const BACKGROUND_TURN: u32 = 4;
const MAX_WAKES_IN_A_RUN: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wake {
    /// `stamp` tells whether this is the echo of the key's own write.
    Changed { object: ObjectId, stamp: Stamp },
    /// An answer changed for a reason that is no single object.
    Urgent,
    /// The start-up flush, or a new module.
    Background,
}

impl Wake {
    /// For a wake-up of which no more is known.
    pub(crate) fn cause(self) -> Cause {
        if self == Self::Background { Cause::Start } else { Cause::Refresh }
    }
}

/// When a key runs next, if nothing wakes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prospect {
    Running,
    Queued,
    At(Instant, Timer),
    Never,
}

/// What the queue is to do with a key after its run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done {
        requeue: Option<Duration>,
    },
    Failed(Retry),
    /// It could not run, and something else will wake it.
    Parked,
    /// It has no primary.
    Gone,
}

impl From<&RunResult> for Outcome {
    fn from(result: &RunResult) -> Self {
        match result {
            RunResult::Done { requeue } | RunResult::Pending { requeue } => Self::Done { requeue: *requeue },
            RunResult::Failed(failure) => Self::Failed(failure.retry),
        }
    }
}

/// All that the queue needs to know of a finished run.
#[derive(Debug)]
pub struct Ending {
    pub outcome: Outcome,
    /// Run again within this time whatever the outcome, since a read could not be watched.
    pub poll: Option<Duration>,
    pub effects: Effects,
}

impl From<Outcome> for Ending {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, poll: None, effects: Effects::default() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Priority {
    Change,
    Background,
}

#[derive(Debug, Default)]
enum Phase {
    #[default]
    Idle,
    Waiting(Instant, Timer),
    Ready {
        priority: Priority,
        place: u64,
        since: Instant,
    },
    Running(Box<Running>),
}

#[derive(Debug)]
struct Running {
    began_by: Causes,
    wakes: HashSet<Wake>,
}

#[derive(Debug, Default)]
struct QueuedKey {
    phase: Phase,
    causes: Causes,
    reasons: Reasons,
    failures: u32,
    churn: Option<Box<Churn>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct QueueStats {
    pub depth: usize,
    pub adds: u64,
    pub retries: u64,
    pub running: usize,
    pub unfinished: Duration,
    pub longest_running: Duration,
}

pub(super) struct Queue {
    entries: HashMap<Name, QueuedKey>,
    ready: BTreeMap<(Priority, u64), Name>,
    timers: BTreeSet<(Instant, Name)>,
    running: HashMap<Name, Instant>,
    pub resync: Duration,
    /// Where the batches of resyncs are counted from.
    origin: Option<Instant>,
    rng: fastrand::Rng,
    places: u64,
    starts: u32,
    adds: u64,
    retries: u64,
}

impl Queue {
    pub fn new(resync: Duration, seed: u64) -> Self {
        Self {
            entries: HashMap::new(),
            ready: BTreeMap::new(),
            timers: BTreeSet::new(),
            running: HashMap::new(),
            resync,
            origin: None,
            rng: fastrand::Rng::with_seed(seed),
            places: 0,
            starts: 0,
            adds: 0,
            retries: 0,
        }
    }

    pub fn wake_for(&mut self, name: &Name, wake: Wake, cause: Cause, now: Instant) {
        self.entries.entry(name.clone()).or_default().reasons.add(cause);
        self.wake(name, wake, now);
    }

    pub fn take_causes(&mut self, name: &Name) -> Vec<Cause> {
        self.entries.get_mut(name).map(|entry| entry.reasons.take()).unwrap_or_default()
    }

    pub fn prospect(&self, name: &Name) -> Option<(Prospect, u32)> {
        let entry = self.entries.get(name)?;
        let prospect = match entry.phase {
            Phase::Idle => Prospect::Never,
            Phase::Waiting(due, timer) => Prospect::At(due, timer),
            Phase::Ready { .. } => Prospect::Queued,
            Phase::Running(_) => Prospect::Running,
        };
        Some((prospect, entry.failures))
    }

    pub fn wake(&mut self, name: &Name, wake: Wake, now: Instant) {
        let entry = self.entries.entry(name.clone()).or_default();
        if let Phase::Running(running) = &mut entry.phase {
            running.wakes.insert(if running.wakes.len() < MAX_WAKES_IN_A_RUN { wake } else { Wake::Urgent });
            return;
        }
        entry.causes.add(object_of(wake));
        match entry.churn.as_ref().and_then(|churn| churn.holds(&entry.causes, now)) {
            Some(until) => self.wait(name, until, Timer::Slowed),
            None => self.make_ready(name, priority_of(wake), now),
        }
    }

    /// Makes ready the keys whose time has come.
    pub fn advance(&mut self, now: Instant) {
        while self.next_deadline().is_some_and(|due| due <= now) {
            let Some((_, name)) = self.timers.pop_first() else { break };
            if let Some(QueuedKey { phase: Phase::Waiting(_, timer), reasons, .. }) = self.entries.get_mut(&name) {
                reasons.add(Cause::Timer(*timer));
                let priority = if *timer == Timer::Resync { Priority::Background } else { Priority::Change };
                self.make_ready(&name, priority, now);
            }
        }
    }

    /// Hands out a ready key, and how long it has been ready.
    pub fn start(&mut self, now: Instant) -> Option<(Name, Duration)> {
        self.starts = self.starts.wrapping_add(1);
        let background = self.ready.range((Priority::Background, 0)..).next();
        let turn = background.filter(|_| self.starts.is_multiple_of(BACKGROUND_TURN));
        let place = *turn.or(self.ready.first_key_value())?.0;
        let name = self.ready.remove(&place)?;
        let entry = self.entries.get_mut(&name)?;
        let running = Running { began_by: std::mem::take(&mut entry.causes), wakes: HashSet::new() };
        let waited = match std::mem::replace(&mut entry.phase, Phase::Running(Box::new(running))) {
            Phase::Ready { since, .. } => now.saturating_duration_since(since),
            _ => Duration::ZERO,
        };
        self.running.insert(name.clone(), now);
        Some((name, waited))
    }

    /// Decides what follows a run. Returns whether the key's churn should be reported.
    pub fn finish(&mut self, name: &Name, Ending { outcome, poll, effects }: Ending, now: Instant) -> bool {
        self.running.remove(name);
        let Some(entry) = self.entries.get_mut(name) else { return false };
        let Phase::Running(running) = std::mem::take(&mut entry.phase) else { return false };
        let report = Churn::update(&mut entry.churn, &running.began_by, &effects, now);

        let (retry, backing_off) = match outcome {
            Outcome::Done { requeue } => (requeue.zip(Some(Timer::Requeue)), false),
            Outcome::Failed(Retry::Backoff) => (Some((backoff(entry.failures, self.rng.f64()), Timer::Backoff)), true),
            Outcome::Failed(Retry::After(delay)) => (Some((delay, Timer::Retry)), true),
            Outcome::Failed(Retry::OnChange) | Outcome::Parked | Outcome::Gone => (None, false),
        };
        entry.failures = if matches!(outcome, Outcome::Failed(_)) { entry.failures.saturating_add(1) } else { 0 };
        self.retries += u64::from(retry.is_some());

        // Of two writes with one stamp, the later changed nothing.
        let own: HashMap<Stamp, Reach> = effects.stamps.into_iter().rev().collect();
        let is_echo = |wake: &Wake| matches!(wake, Wake::Changed { stamp, .. } if own.contains_key(stamp));
        let (echoes, foreign): (Vec<Wake>, Vec<Wake>) = running.wakes.into_iter().partition(is_echo);
        entry.causes.echo = !echoes.is_empty() && !backing_off;
        let echo_due = entry
            .causes
            .echo
            .then(|| entry.churn.as_ref().map_or(now, |churn| churn.holds(&entry.causes, now).unwrap_or(now)));
        entry.reasons.mark_echoes(&own, !backing_off);

        if outcome == Outcome::Gone {
            self.entries.remove(name);
        }
        if matches!(outcome, Outcome::Done { .. }) {
            let due = self.resync_time(now);
            self.wait(name, due, Timer::Resync);
        }
        for (delay, timer) in retry.into_iter().chain(poll.zip(Some(Timer::Poll))) {
            self.wait(name, now + delay.clamp(SHORTEST_TIMER, LONGEST), timer);
        }
        match echo_due {
            Some(due) if due > now => self.wait(name, due, Timer::Slowed),
            Some(_) => self.make_ready(name, Priority::Change, now),
            None => {}
        }
        foreign.into_iter().for_each(|wake| self.wake(name, wake, now));
        report
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.entries.keys()
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.timers.first().map(|(due, _)| *due)
    }

    pub fn stats(&self, now: Instant) -> QueueStats {
        let ages = || self.running.values().map(|since| now.saturating_duration_since(*since));
        QueueStats {
            depth: self.ready.len(),
            adds: self.adds,
            retries: self.retries,
            running: self.running.len(),
            unfinished: ages().sum(),
            longest_running: ages().max().unwrap_or_default(),
        }
    }

    /// Up to a tenth early, so that keys spread out; but in batches, as waking costs more than a run does.
    fn resync_time(&mut self, now: Instant) -> Instant {
        let period = self.resync.min(LONGEST);
        let (origin, batch) = (*self.origin.get_or_insert(now), (period / 20).clamp(SHORTEST_TIMER, RESYNC_BATCH));
        let due = now + period.mul_f64(1.0 - self.rng.f64() / 20.0);
        due - Duration::from_nanos(((due - origin).as_nanos() % batch.as_nanos()) as u64)
    }

    /// Sets the key's timer, unless it would run sooner anyway.
    fn wait(&mut self, name: &Name, due: Instant, timer: Timer) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        match entry.phase {
            Phase::Idle => {}
            Phase::Waiting(set, _) if due < set => drop(self.timers.remove(&(set, name.clone()))),
            _ => return,
        }
        entry.phase = Phase::Waiting(due, timer);
        self.timers.insert((due, name.clone()));
    }

    fn make_ready(&mut self, name: &Name, priority: Priority, now: Instant) {
        let Some(entry) = self.entries.get_mut(name) else { return };
        let mut ready_since = now;
        match entry.phase {
            Phase::Ready { priority: held, place, since } if priority < held => {
                self.ready.remove(&(held, place));
                ready_since = since;
            }
            Phase::Ready { .. } | Phase::Running(_) => return,
            Phase::Waiting(due, _) => {
                self.timers.remove(&(due, name.clone()));
                self.adds += 1;
            }
            Phase::Idle => self.adds += 1,
        }
        self.places += 1;
        entry.phase = Phase::Ready { priority, place: self.places, since: ready_since };
        self.ready.insert((priority, self.places), name.clone());
    }
}

fn object_of(wake: Wake) -> Option<ObjectId> {
    match wake {
        Wake::Changed { object, .. } => Some(object),
        Wake::Urgent | Wake::Background => None,
    }
}

fn priority_of(wake: Wake) -> Priority {
    if wake == Wake::Background { Priority::Background } else { Priority::Change }
}

/// Doubles with each failure, and adds up to a tenth so that keys that failed together drift apart.
fn backoff(failures: u32, jitter: f64) -> Duration {
    (FIRST_BACKOFF * (1 << failures.min(20))).min(LONGEST_BACKOFF).mul_f64(1.0 + jitter / 10.0)
}

#[cfg(test)]
#[path = "queue_tests.rs"]
mod tests;
