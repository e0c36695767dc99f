//! One controller's keys: which are due, which run, and when the rest come back.
//!
//! Invariant: a key never runs twice at once, and every wake-up is followed by a run that starts after it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use super::churn::Churn;
use super::ending::{Ending, Outcome};
use super::outages::Outages;
use super::wakeups::{Wake, Wakeups};
use crate::history::{Cause, Reach, Timer};
use crate::units::LONGEST;
use crate::{Name, Retry, Stamp};

const FIRST_BACKOFF: Duration = Duration::from_millis(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(1000);
const SHORTEST_TIMER: Duration = Duration::from_millis(1);
const RESYNC_BATCH: Duration = Duration::from_secs(60);
/// One start in so many goes to the background, so that it ends however busy the rest is.
const BACKGROUND_TURN: u32 = 4;

/// When a key runs next, if nothing wakes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prospect {
    Running,
    Queued,
    At(Instant, Timer),
    Never,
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
    Running {
        began_by: Wakeups,
    },
}

#[derive(Debug, Default)]
struct QueuedKey {
    phase: Phase,
    wakeups: Wakeups,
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
    outages: Outages,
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
            outages: Outages::default(),
            resync,
            origin: None,
            rng: fastrand::Rng::with_seed(seed),
            places: 0,
            starts: 0,
            adds: 0,
            retries: 0,
        }
    }

    pub fn wake(&mut self, name: &Name, wake: Wake, cause: Cause, now: Instant) {
        let may_back_off = |entry: &QueuedKey| {
            matches!(entry.phase, Phase::Running { .. })
                || entry.failures > 0 && matches!(entry.phase, Phase::Waiting(..))
        };
        if wake == Wake::Overtaken && !self.entries.get(name).is_some_and(may_back_off) {
            return;
        }
        let entry = self.entries.entry(name.clone()).or_default();
        let is_running = matches!(entry.phase, Phase::Running { .. });
        entry.wakeups.add(wake, cause, is_running);
        if !is_running {
            self.enqueue(name, wake == Wake::Background, now);
        }
    }

    /// What failed or churned under another module or setting says nothing of this one.
    pub fn forget_failures(&mut self) {
        self.outages = Outages::default();
        for entry in self.entries.values_mut() {
            entry.failures = 0;
            entry.churn = None;
        }
    }

    pub fn prospect(&self, name: &Name) -> Option<(Prospect, u32)> {
        let entry = self.entries.get(name)?;
        let prospect = match entry.phase {
            Phase::Idle => Prospect::Never,
            Phase::Waiting(due, timer) => Prospect::At(due, timer),
            Phase::Ready { .. } => Prospect::Queued,
            Phase::Running { .. } => Prospect::Running,
        };
        Some((prospect, entry.failures))
    }

    /// Makes ready the keys whose time has come.
    pub fn advance(&mut self, now: Instant) {
        self.outages.advance(now).iter().for_each(|name| self.retry_early(name, now));
        while self.timers.first().is_some_and(|(due, _)| *due <= now) {
            let Some((_, name)) = self.timers.pop_first() else { break };
            if let Some(QueuedKey { phase: Phase::Waiting(_, timer), wakeups, .. }) = self.entries.get_mut(&name) {
                wakeups.add_timer(*timer);
                let priority = if *timer == Timer::Resync { Priority::Background } else { Priority::Change };
                self.make_ready(&name, priority, now);
            }
        }
    }

    /// Hands out a ready key, with how long it has been ready and why.
    pub fn start(&mut self, now: Instant) -> Option<(Name, Duration, Vec<Cause>)> {
        self.starts = self.starts.wrapping_add(1);
        let background = self.ready.range((Priority::Background, 0)..).next();
        let turn = background.filter(|_| self.starts.is_multiple_of(BACKGROUND_TURN));
        let place = *turn.or(self.ready.first_key_value())?.0;
        let name = self.ready.remove(&place)?;
        let entry = self.entries.get_mut(&name)?;
        let began_by = std::mem::take(&mut entry.wakeups);
        let causes = began_by.causes();
        let waited = match std::mem::replace(&mut entry.phase, Phase::Running { began_by }) {
            Phase::Ready { since, .. } => now.saturating_duration_since(since),
            _ => Duration::ZERO,
        };
        self.running.insert(name.clone(), now);
        Some((name, waited, causes))
    }

    /// Decides what follows a run. Returns whether the key's churn should be reported.
    pub fn finish(&mut self, name: &Name, ending: Ending, now: Instant) -> bool {
        let Ending { outcome, poll, outage, effects, .. } = ending;
        let outage = outage.filter(|_| outcome == Outcome::Failed(Retry::Backoff));
        self.outages.finish(name, outage, now).iter().for_each(|other| self.retry_early(other, now));
        self.running.remove(name);
        let Some(entry) = self.entries.get_mut(name) else { return false };
        let Phase::Running { began_by } = std::mem::take(&mut entry.phase) else { return false };
        let report = Churn::update(&mut entry.churn, &began_by, &effects, now);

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
        entry.wakeups.drop_needless(effects.report, backing_off);
        entry.wakeups.mark_echoes(&own, !backing_off && outcome != Outcome::Gone);
        let (is_woken, is_background) = (entry.wakeups.any_change(), entry.wakeups.is_background());

        if outcome == Outcome::Gone && !is_woken {
            self.entries.remove(name);
        }
        if matches!(outcome, Outcome::Done { .. }) {
            let due = self.resync_time(now);
            self.wait(name, due, Timer::Resync);
        }
        for (delay, timer) in retry.into_iter().chain(poll.zip(Some(Timer::Poll))) {
            self.wait(name, now + delay.clamp(SHORTEST_TIMER, LONGEST), timer);
        }
        if is_woken {
            self.enqueue(name, is_background, now);
        }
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
        self.timers.first().map(|(due, _)| *due).into_iter().chain(self.outages.next_probe()).min()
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

    fn retry_early(&mut self, name: &Name, now: Instant) {
        if let Some(QueuedKey { phase: Phase::Waiting(..), wakeups, .. }) = self.entries.get_mut(name) {
            wakeups.add_timer(Timer::Backoff);
            self.make_ready(name, Priority::Background, now);
        }
    }

    /// Makes a woken key ready, unless all that woke it is part of its churn.
    fn enqueue(&mut self, name: &Name, is_background: bool, now: Instant) {
        let slowed = self.entries.get(name).and_then(|entry| entry.churn.as_ref()?.holds(&entry.wakeups, now));
        match slowed {
            Some(until) => self.wait(name, until, Timer::Slowed),
            None => self.make_ready(name, if is_background { Priority::Background } else { Priority::Change }, now),
        }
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
            Phase::Ready { .. } | Phase::Running { .. } => return,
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

/// Doubles with each failure, and adds up to a tenth so that keys that failed together drift apart.
fn backoff(failures: u32, jitter: f64) -> Duration {
    (FIRST_BACKOFF * (1 << failures.min(20))).min(LONGEST_BACKOFF).mul_f64(1.0 + jitter / 10.0)
}

#[cfg(test)]
#[path = "queue_tests.rs"]
mod tests;
