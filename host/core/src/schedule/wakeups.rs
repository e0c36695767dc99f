//! What has woken a key since its last run began. Scheduling, churn and history all derive from this one list.

use std::collections::HashMap;
use std::sync::Arc;

use crate::history::{Cause, Change, Reach, Timer};
use crate::{ObjectId, Stamp};

/// Later wake-ups are shown to people as "more changes".
const MAX_EXPLAINED: usize = 12;
/// Past this, a key that waits no longer tells objects apart.
const MAX_OBJECTS: usize = 64;
/// Any of these may turn out to be an echo, so each is kept with its stamp.
const MAX_DURING_A_RUN: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wake {
    /// `stamp` tells whether this is the echo of the key's own write.
    Changed { object: ObjectId, stamp: Stamp },
    /// An answer changed for a reason that is no single object.
    Urgent,
    /// The cache never showed a change, as a write's reply overtook it. A key that has taken the reply for its own echo,
    /// and backs off, has missed it.
    Overtaken,
    /// The start-up flush, or a new module.
    Background,
}

impl Wake {
    /// For a wake-up of which no more is known.
    pub(crate) fn cause(self) -> Cause {
        if self == Self::Background { Cause::Start } else { Cause::Refresh }
    }

    fn object(self) -> Option<ObjectId> {
        if let Self::Changed { object, .. } = self { Some(object) } else { None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Timer,
    /// The key's own write, and which fields that can have changed.
    Echo(Reach),
    Foreign(Wake),
}

#[derive(Debug, Default)]
pub(super) struct Wakeups(Vec<(Origin, Cause)>);

impl Wakeups {
    pub fn add(&mut self, wake: Wake, cause: Cause, is_running: bool) {
        let most = if is_running { MAX_DURING_A_RUN } else { MAX_EXPLAINED + MAX_OBJECTS };
        let wake = if self.0.len() < most { wake } else { Wake::Urgent };
        let is_explained = self.0.len() < MAX_EXPLAINED;
        let wakeup = (Origin::Foreign(wake), if is_explained { cause } else { Cause::More });
        let is_known = match (is_explained, is_running) {
            (true, _) => self.0.contains(&wakeup),
            (false, true) => self.0.last() == Some(&wakeup),
            (false, false) => {
                let is_alike =
                    |known: Wake| known == wake || wake.object().is_some() && known.object() == wake.object();
                self.0.len() > MAX_EXPLAINED && self.foreign().any(is_alike)
            }
        };
        if !is_known {
            // Nearly every key has one.
            self.0.reserve_exact(usize::from(is_explained));
            self.0.push(wakeup);
        }
    }

    pub fn add_timer(&mut self, timer: Timer) {
        self.0.push((Origin::Timer, Cause::Timer(timer)));
    }

    /// Drops the echo of the host's report, and what matters only to a key that backs off.
    pub fn drop_needless(&mut self, report: Option<Stamp>, backs_off: bool) {
        self.0.retain(|(origin, _)| match origin {
            Origin::Foreign(Wake::Changed { stamp, .. }) => report != Some(*stamp),
            Origin::Foreign(Wake::Overtaken) => backs_off,
            _ => true,
        });
    }

    /// Tells the changes that a run made itself from those of others, and drops them unless `they_wake`.
    pub fn mark_echoes(&mut self, own: &HashMap<Stamp, Reach>, they_wake: bool) {
        self.0.retain_mut(|(origin, _)| match *origin {
            Origin::Foreign(Wake::Changed { stamp, .. }) if let Some(reach) = own.get(&stamp) => {
                *origin = Origin::Echo(*reach);
                they_wake
            }
            _ => true,
        });
    }

    /// Whether anything but a timer has woken the key.
    pub fn any_change(&self) -> bool {
        self.0.iter().any(|(origin, _)| *origin != Origin::Timer)
    }

    pub fn is_background(&self) -> bool {
        self.0.iter().all(|(origin, _)| *origin == Origin::Foreign(Wake::Background))
    }

    /// Whether each is a timer, an echo, or a change of one of these objects.
    pub fn all_among(&self, objects: &[ObjectId]) -> bool {
        self.foreign().all(|wake| wake.object().is_some_and(|object| objects.contains(&object)))
    }

    /// For history.
    pub fn causes(&self) -> Vec<Cause> {
        let mut causes = Vec::with_capacity(self.0.len().min(MAX_EXPLAINED));
        for (origin, cause) in &self.0 {
            let parts = match (origin, cause) {
                (Origin::Echo(reach), Cause::Changed(change)) => attribute(change, *reach),
                _ => [Some(cause.clone()), None],
            };
            for part in parts.into_iter().flatten() {
                if !causes.contains(&part) {
                    causes.push(part);
                }
            }
        }
        causes
    }

    fn foreign(&self) -> impl Iterator<Item = Wake> {
        self.0.iter().filter_map(|(origin, _)| if let Origin::Foreign(wake) = origin { Some(*wake) } else { None })
    }
}

/// A reply that overtook the watch also shows what others have changed.
fn attribute(change: &Arc<Change>, reach: Reach) -> [Option<Cause>; 2] {
    let part = |difference| Arc::new(Change { difference, ..Change::clone(change) });
    match reach.divide(&change.difference) {
        Some((echo, foreign)) => [Some(Cause::Changed(part(foreign))), echo.map(part).map(Cause::Echo)],
        None => [Some(Cause::Echo(change.clone())), None],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changed(object: usize, stamp: usize) -> Wake {
        Wake::Changed { object: ObjectId::of(object), stamp: Stamp::of(stamp) }
    }

    #[test]
    fn endless_changes_of_one_object_stay_few_and_of_many_become_urgent() {
        let (mut one, mut many) = (Wakeups::default(), Wakeups::default());
        for n in 0..1000 {
            one.add(changed(0, n), Cause::Refresh, false);
            many.add(changed(n, n), Cause::Refresh, false);
        }
        assert!(one.0.len() == MAX_EXPLAINED + 1 && one.all_among(&[ObjectId::of(0usize)]));
        assert_eq!(one.causes(), [Cause::Refresh, Cause::More]);
        let all: Vec<_> = (0..1000usize).map(ObjectId::of).collect();
        assert!(many.0.len() <= MAX_EXPLAINED + MAX_OBJECTS + 1 && !many.all_among(&all));
    }

    #[test]
    fn an_echo_that_wakes_nothing_is_not_given_as_a_cause() {
        let mut wakeups = Wakeups::default();
        (0..100).for_each(|n| wakeups.add(changed(n, n), Cause::Refresh, true));
        wakeups.mark_echoes(&(0..100usize).map(|n| (Stamp::of(n), Reach::Anything)).collect(), false);
        assert!(!wakeups.any_change() && wakeups.causes().is_empty());
    }
}
