//! Rules 2 and 3 for one key: what it has read, and so when it must run and when it must not.

use std::time::{Duration, Instant};

use trimtab_core::StreamId;
use trimtab_core::schedule::{Outcome, Retry};

use crate::server::{Scope, Slot, Snapshot, Version};

pub const POLL: Duration = Duration::from_secs(30);
const FREE_RUNS: u32 = 10;
const LONGEST_SLOWING: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    State(Slot, Version),
    Removal(Slot, Version),
    /// A relist, a recovery, or a new module.
    Other,
}

impl Cause {
    fn is_among(self, slots: &[Slot]) -> bool {
        matches!(self, Self::State(slot, _) | Self::Removal(slot, _) if slots.contains(&slot))
    }
}

pub struct Read {
    pub stream: StreamId,
    pub scope: Scope,
    /// Absent until a live read has its reply.
    pub answer: Option<Snapshot>,
    pub by_last_run: bool,
    /// For an answer from the API server, how far its log had come, until the answer has been checked.
    pub as_of: Option<Version>,
}

/// What a run's writes did.
#[derive(Default)]
pub struct Deeds {
    pub echoes: Vec<Cause>,
    pub changed: Vec<Slot>,
}

#[derive(Default)]
pub struct Ledger {
    /// The version of the primary that the last run was given, or 0 if the key is unknown.
    pub primary: Version,
    pub running: bool,
    pub reads: Vec<Read>,
    /// Watches that the last run could not read.
    pub awaited: Vec<StreamId>,
    /// The last run failed, and its own writes' echoes wait for the retry.
    pub echo_deferred: bool,
    /// Wake-ups since the last run began.
    owed: Vec<Cause>,
    echo_owed: bool,
    backing_off: bool,
    began_by: Vec<Cause>,
    /// The next run needs no cause that is known here.
    excused: bool,
    /// It holds an answer that no cache gave, so it may be woken to be safe: by an earlier run, and by the last.
    unsure: [bool; 2],
    /// The earliest and the latest time for its timer.
    timer: Option<(Instant, Instant)>,
    /// The least and the most failures in a row. Parking, which cannot be seen from outside, clears the count.
    failures: (u32, u32),
    /// At least as many runs as have fed themselves in a row, what they changed, and when the last one ended.
    streak: Option<(u32, Vec<Slot>, Instant)>,
}

impl Ledger {
    pub fn owe(&mut self, cause: Cause) {
        self.owed.push(cause);
    }

    pub fn is_owed(&self) -> bool {
        self.echo_owed || !self.owed.is_empty()
    }

    /// Whether nothing is known that would bring the key back, or hold it back, if its answers were out of date.
    pub fn is_settled(&self) -> bool {
        !self.running
            && !self.is_owed()
            && !self.backing_off
            && self.streak.as_ref().is_none_or(|streak| streak.0 <= FREE_RUNS)
    }

    pub fn unsure(&mut self) {
        self.unsure[1] = true;
    }

    /// A reply may have overtaken a change, which a key that backs off must hear of.
    pub fn may_be_overtaken(&mut self) {
        self.excused |= self.running || self.failures.1 > 0;
    }

    /// A new module starts afresh.
    pub fn forget_failures(&mut self) {
        self.failures = (0, 0);
    }

    pub fn may_be_parked(&mut self) {
        (self.excused, self.failures.0) = (true, 0);
    }

    pub fn begin(&mut self, key: usize, primary: Version, now: Instant) {
        assert!(!self.running, "rule 3: key {key} runs twice at once");
        let has_cause = self.is_owed() || self.excused || self.unsure != [false; 2];
        if !has_cause && self.timer.is_none_or(|(earliest, _)| now < earliest) {
            assert!(!self.echo_deferred, "rule 3: the back-off of key {key} was cut short");
            panic!("rule 2: key {key} runs, though nothing that it subscribes to has changed");
        }
        self.reads.iter_mut().for_each(|read| read.by_last_run = false);
        self.awaited.clear();
        self.began_by = std::mem::take(&mut self.owed);
        (self.primary, self.running, self.unsure) = (primary, true, [self.unsure != [false; 2], false]);
        (self.echo_owed, self.echo_deferred, self.excused, self.timer) = (false, false, false, None);
    }

    pub fn end(&mut self, outcome: Outcome, polled: bool, deeds: &Deeds, resync: Duration, now: Instant) {
        let exactly = |delay: Duration| (delay, delay);
        let backoff =
            |failures: u32| (Duration::from_millis(5) * (1 << failures.min(20))).min(Duration::from_secs(1000));
        let (retry, succeeded) = match outcome {
            Outcome::Done { requeue } => (requeue.map(exactly), true),
            Outcome::Failed(Retry::Backoff) => {
                (Some((backoff(self.failures.0), backoff(self.failures.1) * 11 / 10)), false)
            }
            Outcome::Failed(Retry::After(delay)) => (Some(exactly(delay)), false),
            _ => (None, false),
        };
        let timers = [retry, polled.then_some(exactly(POLL)), succeeded.then_some((resync * 9 / 10, resync))];
        let soonest = timers.into_iter().flatten().reduce(|a, b| (a.0.min(b.0), a.1.min(b.1)));
        self.timer = soonest.map(|(earliest, latest)| (now + earliest, now + latest));
        self.failures = if succeeded { (0, 0) } else { (self.failures.0 + 1, self.failures.1 + 1) };

        let wakes = self.owed.len();
        self.owed.retain(|cause| !deeds.echoes.contains(cause));
        let (echoed, backing_off) = (self.owed.len() < wakes, !succeeded && retry.is_some());
        (self.echo_owed, self.echo_deferred, self.running) = (echoed && !backing_off, echoed && backing_off, false);
        self.backing_off = backing_off;
        if succeeded {
            self.reads.retain(|read| read.by_last_run);
            self.excused |= std::mem::take(&mut self.unsure[0]);
        }
        if !deeds.changed.is_empty() {
            let (count, mut slots, _) = self.streak.take().unwrap_or((0, Vec::new(), now));
            slots.extend(&deeds.changed);
            let fed_itself = self.began_by.iter().all(|cause| cause.is_among(&deeds.changed));
            self.streak = fed_itself.then_some((count + 1, slots, now));
        }
    }

    /// For a key that could have started and did not. Returns whether it is being slowed.
    pub fn check_idle(&self, key: usize, now: Instant) -> bool {
        assert!(self.timer.is_none_or(|(_, latest)| now < latest), "rule 3: the timer of key {key} did not fire");
        if !self.is_owed() {
            return false;
        }
        let slowed = self.streak.as_ref().is_some_and(|(count, slots, last)| {
            *count > FREE_RUNS && now < *last + LONGEST_SLOWING && self.owed.iter().all(|cause| cause.is_among(slots))
        });
        assert!(slowed || !self.echo_owed, "rule 3: key {key} was not woken by the echo of its write");
        assert!(slowed, "rule 2 or 3: key {key} was not woken by {:?}", self.owed);
        true
    }
}
