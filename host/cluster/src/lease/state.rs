//! The states of a Lease and of its holder, and what to write in each. It does no I/O, and time is an argument.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::time::Instant;

/// No rival waits longer than this, whatever a Lease says.
const LONGEST_DURATION: Duration = Duration::from_secs(24 * 3600);
/// client-go's, for a Lease that names none.
const DEFAULT_DURATION: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct ObservedLease {
    pub(super) lease: Lease,
    /// When its spec was first seen so.
    pub(super) since: Instant,
    pub(super) version: u64,
    /// Its holder may write on until its own deadline, so what was seen still counts.
    pub deleted: bool,
}

/// A Lease, to one replica.
#[derive(Debug, PartialEq)]
pub(super) enum LeaseState<'a> {
    /// It is absent, was released or has run out.
    Free,
    Ours,
    HeldBy(&'a str),
}

impl ObservedLease {
    pub fn holder(&self) -> &str {
        self.lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default()
    }

    pub fn expiry(&self) -> Instant {
        let seconds = self.lease.spec.as_ref().and_then(|spec| u64::try_from(spec.lease_duration_seconds?).ok());
        self.since + seconds.map_or(DEFAULT_DURATION, Duration::from_secs).min(LONGEST_DURATION)
    }

    /// Its holder, unless it is free or has run out.
    pub fn live_holder(&self) -> Option<&str> {
        self.holder_at(Instant::now())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.lease.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    fn holder_at(&self, now: Instant) -> Option<&str> {
        Some(self.holder()).filter(|holder| !holder.is_empty() && now < self.expiry())
    }
}

pub(super) fn state_of<'a>(seen: Option<&'a ObservedLease>, identity: &str, now: Instant) -> LeaseState<'a> {
    match seen {
        Some(seen) if seen.holder() == identity => {
            if seen.deleted {
                LeaseState::Free
            } else {
                LeaseState::Ours
            }
        }
        _ => seen.and_then(|seen| seen.holder_at(now)).map_or(LeaseState::Free, LeaseState::HeldBy),
    }
}

/// The spec by which `identity` takes or renews the Lease.
pub(super) fn claimed(seen: Option<&ObservedLease>, identity: &str, duration: Duration, now: MicroTime) -> LeaseSpec {
    let mut spec = seen.and_then(|seen| seen.lease.spec.clone()).unwrap_or_default();
    if spec.holder_identity.as_deref() != Some(identity) {
        spec.acquire_time = Some(now.clone());
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
    }
    spec.holder_identity = Some(identity.into());
    spec.lease_duration_seconds = Some(duration.as_secs_f64().ceil() as i32);
    spec.renew_time = Some(now);
    spec
}

/// The spec that lets a rival take over at once.
pub(super) fn released(seen: &ObservedLease) -> LeaseSpec {
    let spec = seen.lease.spec.clone().unwrap_or_default();
    LeaseSpec { holder_identity: Some(String::new()), lease_duration_seconds: Some(1), ..spec }
}

/// What came of one try to take or renew a Lease.
pub(super) enum Attempt {
    Held,
    HeldBy(String),
    Failed(String),
    Unanswered,
}

/// A replica that has taken a Lease.
#[derive(Debug, PartialEq)]
pub(super) enum Holder {
    /// With the last failure, which is why it may come to lose the Lease.
    Renewing(Option<String>),
    Lost(String),
}

impl Holder {
    /// `attempt` is absent if the renew deadline came first.
    pub fn step(self, attempt: Option<Attempt>) -> Self {
        match (self, attempt) {
            (Self::Lost(why), _) => Self::Lost(why),
            (Self::Renewing(failure), None) => {
                Self::Lost(failure.unwrap_or_else(|| "the API server did not answer".into()))
            }
            (Self::Renewing(_), Some(Attempt::HeldBy(rival))) => Self::Lost(format!("{rival} holds it now")),
            (Self::Renewing(_), Some(Attempt::Failed(why))) => Self::Renewing(Some(why)),
            (Self::Renewing(_), Some(Attempt::Held)) => Self::Renewing(None),
            (renewing, Some(Attempt::Unanswered)) => renewing,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SIX: Duration = Duration::from_secs(6);

    fn seen(spec: LeaseSpec, since: Instant) -> ObservedLease {
        ObservedLease { lease: Lease { spec: Some(spec), ..Lease::default() }, since, version: 1, deleted: false }
    }

    fn time(second: i64) -> MicroTime {
        MicroTime(jiff::Timestamp::from_second(second).unwrap())
    }

    #[test]
    fn a_rivals_lease_is_free_only_once_it_has_run_out_or_been_released_and_not_when_it_is_deleted() {
        let now = Instant::now();
        let held = seen(claimed(None, "a", SIX, time(0)), now);
        let deleted = ObservedLease { deleted: true, ..held.clone() };
        assert_eq!(state_of(Some(&held), "a", now + SIX), LeaseState::Ours);
        assert_eq!(state_of(Some(&deleted), "b", now + SIX / 2), LeaseState::HeldBy("a"));
        assert_eq!(state_of(Some(&held), "b", now + SIX), LeaseState::Free);
        assert_eq!(state_of(Some(&seen(released(&held), now)), "b", now), LeaseState::Free);
    }

    #[test]
    fn only_a_change_of_holder_is_a_transition() {
        let first = seen(claimed(None, "a", SIX, time(0)), Instant::now());
        let after = |identity| {
            let spec = claimed(Some(&first), identity, SIX, time(9));
            (spec.lease_transitions, spec.acquire_time, spec.renew_time)
        };
        assert_eq!(after("a"), (Some(0), Some(time(0)), Some(time(9))));
        assert_eq!(after("b"), (Some(1), Some(time(9)), Some(time(9))));
    }

    #[test]
    fn a_holder_rides_out_failures_until_its_deadline_and_never_comes_back() {
        let failing = Holder::Renewing(None).step(Some(Attempt::Failed("503".into()))).step(Some(Attempt::Unanswered));
        assert_eq!(failing, Holder::Renewing(Some("503".into())));
        assert_eq!(failing.step(None).step(Some(Attempt::Held)), Holder::Lost("503".into()));
        assert_eq!(
            Holder::Renewing(None).step(Some(Attempt::HeldBy("b".into()))),
            Holder::Lost("b holds it now".into())
        );
    }
}
