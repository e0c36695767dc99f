//! Keys that back off for one outside cause. One of them at a time tries early, and each that gets past the cause brings
//! a few more along. So they recover together, and a cause that lasts costs one run now and then.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};

use crate::{Name, OutageId};

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(20);
const BROUGHT_ALONG: usize = 4;

struct Outage {
    since: Instant,
    next_probe: Instant,
    /// In the order in which they failed.
    waiting: BTreeMap<u64, Name>,
    /// Those too that are trying now.
    members: usize,
}

#[derive(Default)]
pub(super) struct Outages {
    outages: HashMap<OutageId, Outage>,
    members: HashMap<Name, (OutageId, u64)>,
    probes: BTreeSet<(Instant, OutageId)>,
    places: u64,
}

impl Outages {
    /// Takes in the end of a run, and returns the keys that should now try.
    pub fn finish(&mut self, name: &Name, cause: Option<OutageId>, now: Instant) -> Vec<Name> {
        let before = match cause {
            Some(id) => self.join(name, id, now),
            None => self.members.remove(name),
        };
        let Some((id, place)) = before else { return Vec::new() };
        let Some(outage) = self.outages.get_mut(&id) else { return Vec::new() };
        outage.waiting.remove(&place);
        outage.members -= 1;
        let count = if cause == Some(id) { 0 } else { BROUGHT_ALONG };
        let along = std::iter::from_fn(|| outage.waiting.pop_first()).take(count).map(|(_, name)| name).collect();
        if outage.members == 0 {
            self.probes.remove(&(outage.next_probe, id));
            self.outages.remove(&id);
        }
        along
    }

    pub fn next_probe(&self) -> Option<Instant> {
        self.probes.first().map(|(due, _)| *due)
    }

    /// The keys whose turn it is to try.
    pub fn advance(&mut self, now: Instant) -> Vec<Name> {
        let mut due = Vec::new();
        while let Some(&(_, id)) = self.probes.first().filter(|(time, _)| *time <= now) {
            due.extend(self.outages.get_mut(&id).and_then(|outage| outage.waiting.pop_first()).map(|(_, name)| name));
            self.postpone(id, now);
        }
        due
    }

    /// Returns the key's place before.
    fn join(&mut self, name: &Name, id: OutageId, now: Instant) -> Option<(OutageId, u64)> {
        let new = Outage { since: now, next_probe: now, waiting: BTreeMap::new(), members: 0 };
        let outage = self.outages.entry(id).or_insert(new);
        self.places += 1;
        outage.waiting.insert(self.places, name.clone());
        outage.members += 1;
        // A key that keeps failing must not put off the others' turns.
        if outage.members == 1 {
            self.postpone(id, now);
        }
        self.members.insert(name.clone(), (id, self.places))
    }

    fn postpone(&mut self, id: OutageId, now: Instant) {
        let Some(outage) = self.outages.get_mut(&id) else { return };
        self.probes.remove(&(outage.next_probe, id));
        outage.next_probe = now + ((now - outage.since) / 5).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
        self.probes.insert((outage.next_probe, id));
    }
}
