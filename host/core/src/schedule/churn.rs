//! Notices a key whose own writes keep bringing it back, and slows it step by step.
//!
//! A run feeds itself if it changed something, and all that woke it was the echo of its writes or
//! changes to the very objects that it has now changed again. Any other change starts the count afresh.

use std::time::{Duration, Instant};

use super::wakeups::Wakeups;
use crate::history::Reach;
use crate::{ObjectId, Stamp};

/// So many steps of a state machine go at full speed.
const FREE_RUNS: u32 = 10;
const REPORT_AT: u32 = FREE_RUNS + 5;
const FIRST_DELAY: Duration = Duration::from_millis(10);
const LONGEST_DELAY: Duration = Duration::from_secs(30);
/// This long without a write, beyond the delay, ends a streak.
const CALM: Duration = Duration::from_secs(10);
const MAX_OBJECTS: usize = 64;

/// What a run's writes did.
#[derive(Debug, Default)]
pub struct Effects {
    /// The stamps of its writes, by which their echoes are known.
    pub stamps: Vec<(Stamp, Reach)>,
    /// The stamp of the condition in which the host told how the run ended. Its echo wakes nothing.
    pub report: Option<Stamp>,
    /// Whether any write changed anything.
    pub changed: bool,
    /// The objects that it changed; the primary only if that undid someone else's change.
    pub objects: Vec<ObjectId>,
}

#[derive(Debug)]
pub(super) struct Churn {
    streak: u32,
    until: Instant,
    objects: Vec<ObjectId>,
}

impl Churn {
    /// Takes in a finished run. Returns whether the streak has just become worth a report.
    pub fn update(churn: &mut Option<Box<Self>>, began_by: &Wakeups, effects: &Effects, now: Instant) -> bool {
        churn.take_if(|churn| churn.until + CALM <= now);
        if !effects.changed || !began_by.any_change() {
            return false;
        }
        if !began_by.all_among(&effects.objects) {
            *churn = None;
            return false;
        }
        let streak = churn.as_ref().map_or(0, |churn| churn.streak).saturating_add(1);
        let delay = match streak.checked_sub(FREE_RUNS + 1) {
            Some(step) => (FIRST_DELAY * (1 << step.min(16))).min(LONGEST_DELAY),
            None => Duration::ZERO,
        };
        let objects = effects.objects.iter().take(MAX_OBJECTS).copied().collect();
        *churn = Some(Box::new(Self { streak, until: now + delay, objects }));
        streak == REPORT_AT
    }

    /// The time until which these wake-ups must wait, if they are all part of the churn.
    pub fn holds(&self, wakeups: &Wakeups, now: Instant) -> Option<Instant> {
        (self.until > now && wakeups.all_among(&self.objects)).then_some(self.until)
    }
}
