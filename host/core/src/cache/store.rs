//! The objects of one watch.
//!
//! Invariant: an object never moves back to an older state. A write's reply enters as an early watch
//! event, and the watch's older events for that object are then passed over.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Instant;

use super::held::{Dictionary, PACKED_FROM};
use super::{Held, Listing, Query, WATCH_CATCHES_UP};
use crate::json::fingerprint;
use crate::{Name, Object, Path, View};

/// Past this, a list on yet another path scans.
const MAX_INDEXES: usize = 16;
const MAX_UIDS_IN_A_TOMBSTONE: usize = 16;
const INDEX_ENTRY_BYTES: usize = 40;

/// At least one side is there.
pub struct Change {
    pub old: Option<Held>,
    pub new: Option<Held>,
}

/// Hides what a watch may still deliver about an object that a write removed.
struct Tombstone {
    uids: Vec<String>,
    floor: u64,
    added: Instant,
}

/// The values of one path, read outside the lock, from which an index is made.
pub struct IndexSeed {
    path: Path,
    values: Vec<(Held, u64)>,
}

impl IndexSeed {
    pub fn new(path: Path) -> Self {
        Self { path, values: Vec::new() }
    }

    /// Objects must come in the order of their names.
    pub fn push(&mut self, held: &Held, object: &Object) {
        self.values.push((held.clone(), indexed(&self.path, &View::new(object))));
    }
}

fn indexed(path: &Path, object: &View<'_>) -> u64 {
    fingerprint(object.value(path).as_deref())
}

/// A superset of a query's answer, in order, to be filtered outside the lock.
pub struct Candidates {
    pub objects: Vec<Held>,
    /// Set when `objects` is everything, and an index on this path would have spared that.
    pub wanted_index: Option<Path>,
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Name, Held>,
    dictionary: Option<Arc<Dictionary>>,
    /// Objects that have changed since the last packing.
    loose: BTreeSet<Name>,
    /// How far the watch has come.
    version: u64,
    /// The replies that it has shown ahead of the watch, by their versions.
    ahead: BTreeMap<u64, Name>,
    bytes: usize,
    indexes: HashMap<Path, BTreeSet<(u64, Name)>>,
    tombstones: HashMap<Name, Tombstone>,
    tombstones_by_age: VecDeque<(Instant, Name)>,
}

impl Store {
    pub fn get(&self, name: &Name) -> Option<Arc<Object>> {
        self.held(name).map(Held::open)
    }

    pub fn held(&self, name: &Name) -> Option<&Held> {
        self.objects.get(name)
    }

    /// An empty list that packs its objects as this store does.
    pub fn listing(&self) -> Listing {
        Listing::with(self.dictionary.clone())
    }

    pub fn iter(&self) -> impl Iterator<Item = &Held> {
        self.objects.values()
    }

    pub fn len(&self) -> usize {
        self.objects.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes + self.indexes.len() * self.objects.len() * INDEX_ENTRY_BYTES
    }

    /// A watch event.
    pub fn observe(&mut self, object: Arc<Object>, deleted: bool) -> Option<Change> {
        self.version = self.version.max(object.version());
        let name = object.name().clone();
        if !deleted {
            let is_stale = self.has_tombstone(&object) || self.is_superseded(&object);
            return if is_stale { None } else { self.set(name, Some(object.into())) };
        }
        if self.objects.get(&name)?.version() > object.version() {
            return None;
        }
        self.set(name, None)
    }

    /// The watch has come to `version`. Returns the replies up to there that were shown ahead of it.
    pub fn catch_up(&mut self, version: u64) -> Vec<(u64, Name)> {
        self.ahead.extract_if(..=version, |_, _| true).collect()
    }

    /// The watch will say no more of this object, so it need not be hidden any longer.
    pub fn unbury(&mut self, object: &Object) {
        if let Some(tombstone) = self.tombstones.get_mut(object.name()) {
            tombstone.uids.retain(|uid| uid != object.uid());
            if tombstone.uids.is_empty() && tombstone.floor <= self.version {
                self.tombstones.remove(object.name());
            }
        }
    }

    /// A reply to a write or to a live read. `belongs` is false if the watch's selector leaves it out.
    pub fn overlay(&mut self, object: Arc<Object>, belongs: bool, now: Instant) -> Option<Change> {
        if object.version() <= self.version || self.is_superseded(&object) {
            return None;
        }
        if belongs && !self.has_tombstone(&object) {
            self.ahead.insert(object.version(), object.name().clone());
            return self.set(object.name().clone(), Some(object.into()));
        }
        // It is not to be seen, and nor is anything older.
        self.add_tombstone(object.name(), &[], object.version(), now);
        self.set(object.name().clone(), None)
    }

    /// The objects with these UIDs, the latest first, are known to be gone.
    pub fn mark_deleted(&mut self, name: &Name, uids: &[&str], now: Instant) -> Option<Change> {
        let dead = self.get(name).filter(|held| uids.contains(&held.uid())).map(|held| held.version());
        self.add_tombstone(name, uids, dead.unwrap_or(0), now);
        dead.and_then(|_| self.set(name.clone(), None))
    }

    /// Swaps in a full list, taken at `version`, and returns only the differences.
    pub fn replace(&mut self, listing: Listing, version: u64) -> Vec<Change> {
        // A cluster restored from a backup has a new history, of which nothing that we hold is ahead.
        let rolled_back = version < self.version;
        if rolled_back {
            self.tombstones.clear();
            self.ahead.clear();
        }
        (self.version, self.dictionary) = (version, listing.dictionary);
        let ahead = |held: &Held| !rolled_back && held.version() > version;
        let vanished: Vec<Name> = (self.objects.iter())
            .filter(|(name, held)| !listing.objects.contains_key(name) && !ahead(held))
            .map(|(name, _)| name.clone())
            .collect();
        let mut changes: Vec<Change> = vanished.into_iter().filter_map(|name| self.set(name, None)).collect();
        for (name, object) in listing.objects {
            match self.objects.get(&name) {
                Some(held) if ahead(held) => {}
                // The list's may be packed.
                Some(held) if held.equals(&object) => drop(self.objects.insert(name, object)),
                _ if self.tombstones.contains_key(&name) && self.has_tombstone(&object.open()) => {
                    changes.extend(self.set(name, None))
                }
                _ => changes.extend(self.set(name, Some(object))),
            }
        }
        changes
    }

    pub fn candidates(&self, query: &Query) -> Candidates {
        let first = Name::new(query.namespace.as_deref().unwrap_or_default(), "");
        let in_namespace = |name: &Name| query.namespace.is_none() || name.namespace() == query.namespace.as_deref();
        let Some((path, value)) = query.selector.anchor().filter(|(path, _)| self.can_index(path)) else {
            let range = self.objects.range(first..).take_while(|(name, _)| in_namespace(name));
            return Candidates { objects: range.map(|(_, object)| object.clone()).collect(), wanted_index: None };
        };
        let Some(index) = self.indexes.get(path) else {
            return Candidates { objects: self.iter().cloned().collect(), wanted_index: Some(path.clone()) };
        };
        let value = fingerprint(Some(value));
        let hits = index.range((value, first)..).take_while(|(hit, name)| *hit == value && in_namespace(name));
        Candidates { objects: hits.filter_map(|(_, name)| self.held(name).cloned()).collect(), wanted_index: None }
    }

    /// Only objects that changed since the seed was taken are read again.
    pub fn add_index(&mut self, seed: &IndexSeed) {
        if self.indexes.contains_key(&seed.path) || !self.can_index(&seed.path) {
            return;
        }
        let mut seeds = seed.values.iter().peekable();
        let entries = self.objects.iter().map(|(name, object)| {
            while seeds.next_if(|(seeded, _)| seeded.name() < name).is_some() {}
            let known = seeds.next_if(|(seeded, _)| seeded.is_same(object));
            (known.map_or_else(|| indexed(&seed.path, &View::new(&object.open())), |(_, value)| *value), name.clone())
        });
        self.indexes.insert(seed.path.clone(), entries.collect());
    }

    /// Packs objects that have changed, out of a budget of bytes. Those that change often are so left as text between sweeps.
    pub fn pack(&mut self, budget: &mut usize) {
        if self.dictionary.is_none() && self.bytes > PACKED_FROM {
            self.dictionary = Some(Dictionary::of(self.objects.values()));
            self.loose = self.objects.keys().cloned().collect();
        }
        while *budget > 0
            && let Some(name) = self.loose.pop_first()
        {
            if let Some((held, dictionary)) = self.objects.get_mut(&name).zip(self.dictionary.as_ref()) {
                *budget = budget.saturating_sub(held.weight());
                held.pack(dictionary);
            }
        }
    }

    /// Forgets tombstones that the watch must have passed.
    pub fn expire(&mut self, now: Instant) {
        while let Some((added, name)) =
            self.tombstones_by_age.pop_front_if(|(added, _)| *added + WATCH_CATCHES_UP <= now)
        {
            if self.tombstones.get(&name).is_some_and(|tombstone| tombstone.added == added) {
                self.tombstones.remove(&name);
            }
        }
    }

    fn can_index(&self, path: &Path) -> bool {
        self.indexes.len() < MAX_INDEXES || self.indexes.contains_key(path)
    }

    fn add_tombstone(&mut self, name: &Name, uids: &[&str], floor: u64, now: Instant) {
        let tombstone =
            self.tombstones.entry(name.clone()).or_insert(Tombstone { uids: Vec::new(), floor, added: now });
        tombstone.uids.retain(|known| !uids.contains(&known.as_str()));
        tombstone.uids.splice(..0, uids.iter().map(|uid| uid.to_string()));
        tombstone.uids.truncate(MAX_UIDS_IN_A_TOMBSTONE);
        (tombstone.floor, tombstone.added) = (tombstone.floor.max(floor), now);
        self.tombstones_by_age.push_back((now, name.clone()));
    }

    fn has_tombstone(&self, object: &Object) -> bool {
        self.tombstones.get(object.name()).is_some_and(|tombstone| {
            (1..=tombstone.floor).contains(&object.version()) || tombstone.uids.iter().any(|uid| uid == object.uid())
        })
    }

    fn is_superseded(&self, object: &Object) -> bool {
        self.objects.get(object.name()).is_some_and(|held| (1..=held.version()).contains(&object.version()))
    }

    fn set(&mut self, name: Name, new: Option<Held>) -> Option<Change> {
        if self.dictionary.is_some() && new.as_ref().is_some_and(|new| !new.is_packed()) {
            self.loose.insert(name.clone());
        }
        let old = match &new {
            Some(object) => self.objects.insert(name.clone(), object.clone()),
            None => Some(self.objects.remove(&name)?),
        };
        let weight = |side: &Option<Held>| side.as_ref().map_or(0, |object| object.weight());
        self.bytes = self.bytes + weight(&new) - weight(&old);
        let opened = [&old, &new].map(|side| side.as_ref().filter(|_| !self.indexes.is_empty()).map(Held::open));
        let [before, after] = opened.each_ref().map(|side| side.as_deref().map(View::new));
        for (path, index) in &mut self.indexes {
            if let Some(old) = &before {
                index.remove(&(indexed(path, old), name.clone()));
            }
            if let Some(new) = &after {
                index.insert((indexed(path, new), name.clone()));
            }
        }
        Some(Change { old, new })
    }
}

#[cfg(test)]
#[path = "store_tests.rs"]
mod tests;
