//! The life of a Handler's module, as a state machine that does no I/O. Time is an argument.
//!
//! Invariant: the module that runs changes only when a load has ended well, or when it may no longer be trusted.

use std::time::Duration;

use tokio::time::Instant;
use trimtab_cluster::next_poll;
use trimtab_cluster::watch::pause_after;
use trimtab_core::{Error, Result, reason};
use trimtab_fetch::reason::{REGISTRY_RATE_LIMITED, REGISTRY_TIMEOUT, REGISTRY_UNAVAILABLE};

use super::pacing::Pacing;

const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// How far the spec's module has come. A revision tells whether its source has changed since.
#[derive(Debug, PartialEq)]
pub enum Phase {
    /// Another replica runs it, and this one need not load it.
    Standby,
    /// No load of this spec has ended yet.
    Pending,
    Loaded {
        revision: Option<String>,
    },
    /// The last good module, if there is one, goes on.
    Failed {
        revision: Option<String>,
        error: Error,
    },
}

/// The module that this replica holds.
enum Held<M> {
    None,
    Current(M),
    /// A standby's, when the leader has moved on. Its webhooks answer until the new one has loaded.
    Outdated(M),
}

pub enum Event<M> {
    /// Whether this replica need not load it. It is told at every turn.
    IsStandby(bool),
    /// This replica has begun or ceased to run it.
    LeadershipChanged,
    SpecChanged(Carry),
    /// The leader has resolved the spec's tag to another digest.
    LeaderMovedOn,
    /// The spec and its account have been looked at, starting at `began`.
    Checked {
        began: Instant,
        verdict: Verdict,
    },
    LoadEnded {
        attempt: Attempt<M>,
        needs_retry: bool,
    },
    LoadPanicked,
}

/// Whether the module that runs may outlast a change of the spec.
#[derive(Clone, Copy, PartialEq)]
pub enum Carry {
    Keep,
    /// The Handler has been made again, or the module lacks a signature that is now required.
    Drop,
}

#[derive(Clone, Copy)]
pub enum Verdict {
    MayRun,
    /// Its account is missing, or the API server is.
    NotYet,
    /// Only another spec can help.
    Never,
}

#[derive(Debug, PartialEq)]
pub enum Action {
    None,
    StartLoad,
    CancelLoad,
}

/// How one load ended.
pub struct Attempt<M> {
    /// Present if trying the same source again would end the same way.
    pub revision: Option<String>,
    pub unchanged: bool,
    pub trouble: Option<Error>,
    /// With `trouble`, it is the last good module.
    pub good: Option<M>,
    pub pacing: Pacing,
}

impl<M> Attempt<M> {
    pub fn unchanged(revision: Option<&str>) -> Self {
        Self {
            revision: revision.map(Into::into),
            unchanged: true,
            trouble: None,
            good: None,
            pacing: Pacing::default(),
        }
    }

    pub fn of(revision: String, built: Result<M>) -> Self {
        match built {
            Ok(good) => Self { revision: Some(revision), unchanged: false, good: Some(good), ..Self::unchanged(None) },
            Err(error) => {
                Self { revision: (!error.is(reason::UNAVAILABLE)).then_some(revision), ..Self::failed(error) }
            }
        }
    }

    pub fn failed(error: Error) -> Self {
        Self { unchanged: false, trouble: Some(error), ..Self::unchanged(None) }
    }
}

pub fn is_outage(error: &Error) -> bool {
    [reason::UNAVAILABLE, REGISTRY_UNAVAILABLE, REGISTRY_TIMEOUT, REGISTRY_RATE_LIMITED].iter().any(|it| error.is(it))
}

pub struct Lifecycle<M> {
    phase: Phase,
    held: Held<M>,
    is_loading: bool,
    pacing: Pacing,
    /// A registry's outage, met while looking for a change.
    recheck_problem: Option<Error>,
    poll_interval: Duration,
    failures: u32,
    changed_at: Instant,
    checked_at: Instant,
    next_check: Instant,
}

impl<M> Lifecycle<M> {
    pub fn new(poll_interval: Duration, now: Instant) -> Self {
        Self {
            phase: Phase::Pending,
            held: Held::None,
            is_loading: false,
            pacing: Pacing::default(),
            recheck_problem: None,
            poll_interval,
            failures: 0,
            changed_at: now,
            checked_at: now,
            next_check: now,
        }
    }

    pub fn step(&mut self, event: Event<M>, now: Instant) -> Action {
        match event {
            Event::IsStandby(true) => {
                self.held = match self.take_held() {
                    Held::Current(_) => Held::None,
                    held => held,
                };
                self.next_check = now + self.poll_interval;
                return self.forget_loads(Phase::Standby);
            }
            Event::IsStandby(false) if self.phase == Phase::Standby => {
                self.phase = Phase::Pending;
                self.next_check = now;
            }
            Event::IsStandby(false) => {}
            Event::LeadershipChanged => self.changed_at = now,
            Event::SpecChanged(carry) => {
                // An outdated module's signers were not checked against this spec.
                self.held = match self.take_held() {
                    Held::Current(module) if carry == Carry::Keep => Held::Current(module),
                    _ => Held::None,
                };
                return self.start_over(now);
            }
            Event::LeaderMovedOn => {
                self.held = match self.take_held() {
                    Held::Current(module) | Held::Outdated(module) => Held::Outdated(module),
                    Held::None => Held::None,
                };
                return self.start_over(now);
            }
            Event::Checked { began, verdict } => {
                self.checked_at = began;
                self.next_check = next_poll(began, self.poll_interval);
                match verdict {
                    Verdict::MayRun if !std::mem::replace(&mut self.is_loading, true) => return Action::StartLoad,
                    Verdict::NotYet => self.retry_soon(now),
                    Verdict::MayRun | Verdict::Never => {}
                }
            }
            Event::LoadEnded { attempt, needs_retry } => self.end_load(attempt, needs_retry, now),
            Event::LoadPanicked => {
                self.is_loading = false;
                self.retry_soon(now);
            }
        }
        Action::None
    }

    pub fn phase(&self) -> &Phase {
        &self.phase
    }

    /// The module whose controllers may run.
    pub fn current(&self) -> Option<&M> {
        if let Held::Current(module) = &self.held { Some(module) } else { None }
    }

    /// The module whose webhooks answer.
    pub fn serving(&self) -> Option<&M> {
        if let Held::Current(module) | Held::Outdated(module) = &self.held { Some(module) } else { None }
    }

    /// Of the source when it was last tried.
    pub fn revision(&self) -> Option<&str> {
        if let Phase::Loaded { revision } | Phase::Failed { revision, .. } = &self.phase {
            revision.as_deref()
        } else {
            None
        }
    }

    pub fn pacing(&self) -> &Pacing {
        &self.pacing
    }

    pub fn recheck_problem(&self) -> Option<&Error> {
        self.recheck_problem.as_ref()
    }

    pub fn changed_at(&self) -> Instant {
        self.changed_at
    }

    pub fn next_check(&self) -> Instant {
        self.next_check
    }

    fn take_held(&mut self) -> Held<M> {
        std::mem::replace(&mut self.held, Held::None)
    }

    fn forget_loads(&mut self, phase: Phase) -> Action {
        self.phase = phase;
        self.pacing = Pacing::default();
        self.is_loading = false;
        Action::CancelLoad
    }

    fn start_over(&mut self, now: Instant) -> Action {
        self.recheck_problem = None;
        self.failures = 0;
        self.changed_at = now;
        self.next_check = now;
        self.forget_loads(Phase::Pending)
    }

    fn retry_soon(&mut self, now: Instant) {
        self.failures += 1;
        self.next_check = self.next_check.min(now + pause_after(self.failures, LONGEST_RETRY));
    }

    fn end_load(&mut self, attempt: Attempt<M>, needs_retry: bool, now: Instant) {
        let Attempt { revision, unchanged, trouble, good, pacing } = attempt;
        self.is_loading = false;
        self.pacing = pacing;
        if let Some(good) = good {
            self.held = Held::Current(good);
        }
        // A passing outage, met while looking for a change, says nothing about the module that runs.
        let outage = trouble.as_ref().filter(|error| matches!(self.phase, Phase::Loaded { .. }) && is_outage(error));
        if !unchanged || !self.pacing.is_failing() {
            self.recheck_problem = outage.filter(|outage| !outage.is(reason::UNAVAILABLE)).cloned();
        }
        let next_pull = self.pacing.not_before.filter(|_| !self.pacing.is_due(self.checked_at));
        self.next_check = self.next_check.min(next_pull.unwrap_or(self.next_check));
        if revision.is_none() && next_pull.is_none() || needs_retry {
            self.retry_soon(now);
        } else {
            self.failures = 0;
        }
        if !unchanged && outage.is_none() {
            self.phase = match trouble {
                None => Phase::Loaded { revision },
                Some(error) => Phase::Failed { revision, error },
            };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const POLL: Duration = Duration::from_secs(30);

    fn load(life: &mut Lifecycle<&'static str>, built: Result<&'static str>, now: Instant) {
        assert_eq!(life.step(Event::Checked { began: now, verdict: Verdict::MayRun }, now), Action::StartLoad);
        life.step(Event::LoadEnded { attempt: Attempt::of("revision".into(), built), needs_retry: false }, now);
    }

    fn running() -> (Lifecycle<&'static str>, Instant) {
        let now = Instant::now();
        let mut life = Lifecycle::new(POLL, now);
        load(&mut life, Ok("v1"), now);
        (life, now)
    }

    #[test]
    fn the_last_good_module_runs_until_another_has_loaded() {
        let (mut life, now) = running();
        assert_eq!(life.step(Event::SpecChanged(Carry::Keep), now), Action::CancelLoad);
        assert_eq!((life.phase(), life.current(), life.next_check()), (&Phase::Pending, Some(&"v1"), now));
        load(&mut life, Err(Error::invalid("damaged")), now);
        assert!(matches!(life.phase(), Phase::Failed { .. }) && life.current() == Some(&"v1"));
        load(&mut life, Ok("v2"), now);
        assert!(matches!(life.phase(), Phase::Loaded { .. }) && life.current() == Some(&"v2"));
    }

    #[test]
    fn a_module_that_is_no_longer_trusted_stops_at_once() {
        let (mut life, now) = running();
        life.step(Event::SpecChanged(Carry::Drop), now);
        assert_eq!(life.serving(), None);
    }

    #[test]
    fn an_outage_does_not_fail_a_module_that_runs_and_is_tried_again_soon() {
        let (mut life, now) = running();
        load(&mut life, Err(Error::unavailable("down")), now);
        assert!(matches!(life.phase(), Phase::Loaded { .. }) && life.next_check() < now + Duration::from_secs(1));
    }

    #[test]
    fn one_load_is_under_way_at_a_time() {
        let (mut life, now) = running();
        let mut check = |verdict| life.step(Event::Checked { began: now, verdict }, now);
        assert_eq!(
            [Verdict::Never, Verdict::MayRun, Verdict::MayRun].map(&mut check),
            [Action::None, Action::StartLoad, Action::None]
        );
        life.step(Event::LoadPanicked, now);
        load(&mut life, Ok("v2"), now);
    }

    #[test]
    fn a_module_that_the_leader_has_left_answers_webhooks_only_and_not_past_a_new_spec() {
        let (mut life, now) = running();
        life.step(Event::LeaderMovedOn, now);
        assert_eq!((life.current(), life.serving()), (None, Some(&"v1")));
        life.step(Event::SpecChanged(Carry::Keep), now);
        assert_eq!(life.serving(), None);
    }

    #[test]
    fn a_standby_holds_nothing_and_loads_as_soon_as_it_is_needed() {
        let (mut life, now) = running();
        life.step(Event::IsStandby(true), now);
        assert_eq!((life.serving(), life.next_check()), (None, now + POLL));
        life.step(Event::IsStandby(false), now);
        assert_eq!((life.phase(), life.next_check()), (&Phase::Pending, now));
    }
}
