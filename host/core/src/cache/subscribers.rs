//! Which of one handler's keys read what from one watch.
//!
//! Invariant: a change wakes every key whose answer it alters, at a cost that depends on those keys and
//! not on the others. Where a handler's selectors are too many to keep that cost down, they are
//! widened, so that this handler alone runs more often than it needs.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::json::fingerprint;
use crate::{Key, Name, Object, Path, Selector, StreamId, View};

const MAX_PATHS: usize = 16;
const MAX_QUERIES_IN_A_BUCKET: usize = 64;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Query {
    /// Absent: all that the watch covers.
    pub namespace: Option<String>,
    pub selector: Selector,
}

impl Query {
    pub fn matches(&self, object: &Object) -> bool {
        (self.namespace.is_none() || self.namespace.as_deref() == object.name().namespace())
            && self.selector.matches(&View::new(object))
    }

    fn bucket(&self) -> u64 {
        bucket(self.namespace.as_deref(), self.selector.anchor())
    }
}

fn bucket(namespace: Option<&str>, anchor: Option<(&Path, &str)>) -> u64 {
    fingerprint((namespace, anchor))
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Interest {
    Object(Name),
    List(Arc<Query>),
    /// The watch could not be read, or its next list may skip what the key has seen: wake after that list.
    Recovery,
}

impl Interest {
    /// How many subscriptions it counts as: a long selector is more than one.
    pub fn weight(&self) -> usize {
        match self {
            Self::List(query) => 1 + query.selector.weight() / 256,
            _ => 1,
        }
    }
}

/// One answer that a key depends on.
pub type Subscription = (StreamId, Interest);

/// Nearly always one key, so that case costs no table.
enum Keys {
    One(Key),
    Many(HashSet<Key>),
}

impl Keys {
    fn insert(&mut self, key: &Key) {
        match self {
            Self::One(only) if only == key => {}
            Self::One(only) => *self = Self::Many(HashSet::from([only.clone(), key.clone()])),
            Self::Many(keys) => drop(keys.insert(key.clone())),
        }
    }

    /// Returns whether none is left.
    fn remove(&mut self, key: &Key) -> bool {
        match self {
            Self::One(only) => only == key,
            Self::Many(keys) => keys.remove(key) && keys.is_empty(),
        }
    }

    fn each(&self, visit: &mut impl FnMut(&Key)) {
        match self {
            Self::One(only) => visit(only),
            Self::Many(keys) => keys.iter().for_each(visit),
        }
    }
}

/// The lists whose keys one batch of changes has already woken.
#[derive(Default)]
pub struct Told(HashSet<usize>);

#[derive(Default)]
pub struct Subscribers {
    objects: HashMap<Name, Keys>,
    /// By namespace and anchor.
    lists: HashMap<u64, Vec<(Arc<Query>, Keys)>>,
    /// Every path that a list looks at, and how many do.
    paths: HashMap<Path, usize>,
    waiting: HashSet<Key>,
}

impl Subscribers {
    pub fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.lists.is_empty() && self.waiting.is_empty()
    }

    /// Whether a key has read this object by its name.
    pub fn names(&self, name: &Name) -> bool {
        self.objects.contains_key(name)
    }

    /// The objects that keys have read by their names.
    pub fn named(&self) -> impl Iterator<Item = &Name> {
        self.objects.keys()
    }

    /// The interest to note for `query`: itself, or something wider.
    pub fn interest_in(&self, query: &Query) -> Interest {
        let bucket = self.lists.get(&query.bucket()).map_or(&[][..], Vec::as_slice);
        if let Some((known, _)) = bucket.iter().find(|(known, _)| **known == *query) {
            return Interest::List(known.clone());
        }
        let new_paths = query.selector.paths().filter(|path| !self.paths.contains_key(path)).count();
        let selector = if self.paths.len() + new_paths <= MAX_PATHS && bucket.len() < MAX_QUERIES_IN_A_BUCKET {
            query.selector.clone()
        } else {
            let anchor = query.selector.anchor().filter(|(path, _)| self.paths.contains_key(path));
            anchor.map(|(path, value)| Selector::default().anchored(path.clone(), value)).unwrap_or_default()
        };
        Interest::List(Arc::new(Query { namespace: query.namespace.clone(), selector }))
    }

    pub fn add(&mut self, key: &Key, interest: &Interest) {
        match interest {
            Interest::Object(name) => match self.objects.get_mut(name) {
                Some(keys) => keys.insert(key),
                None => drop(self.objects.insert(name.clone(), Keys::One(key.clone()))),
            },
            Interest::List(query) => {
                let bucket = self.lists.entry(query.bucket()).or_default();
                if let Some((_, keys)) = bucket.iter_mut().find(|(known, _)| known == query) {
                    return keys.insert(key);
                }
                bucket.push((query.clone(), Keys::One(key.clone())));
                query.selector.paths().for_each(|path| *self.paths.entry(path.clone()).or_default() += 1);
            }
            Interest::Recovery => drop(self.waiting.insert(key.clone())),
        }
    }

    pub fn remove(&mut self, key: &Key, interest: &Interest) {
        match interest {
            Interest::Object(name) => {
                if self.objects.get_mut(name).is_some_and(|keys| keys.remove(key)) {
                    self.objects.remove(name);
                }
            }
            Interest::List(query) => {
                let Some(bucket) = self.lists.get_mut(&query.bucket()) else { return };
                let Some(at) = bucket.iter().position(|(known, _)| known == query) else { return };
                if !bucket[at].1.remove(key) {
                    return;
                }
                bucket.swap_remove(at);
                if bucket.is_empty() {
                    self.lists.remove(&query.bucket());
                }
                for path in query.selector.paths() {
                    self.paths.entry(path.clone()).and_modify(|count| *count -= 1);
                }
                self.paths.retain(|_, count| *count > 0);
            }
            Interest::Recovery => drop(self.waiting.remove(key)),
        }
    }

    /// Visits the keys whose answers hold the object. Call it for both sides of a change. Lists in `told`
    /// are passed over, so that many changes at once cost their sum with the subscribers, not their product.
    pub fn affected(&self, view: &View<'_>, told: &mut Told, mut visit: impl FnMut(&Key)) {
        let object = view.object();
        if let Some(keys) = self.objects.get(object.name()) {
            keys.each(&mut visit);
        }
        if self.lists.is_empty() {
            return;
        }
        let values: Vec<(&Path, Cow<'_, str>)> =
            self.paths.keys().filter_map(|path| Some((path, view.value(path)?))).collect();
        let value = |wanted: &Path| values.iter().find(|(path, _)| *path == wanted).map(|(_, value)| &**value);
        for namespace in [None].into_iter().chain(object.name().namespace().map(Some)) {
            for anchor in [None].into_iter().chain(values.iter().map(|(path, value)| Some((*path, &**value)))) {
                for (query, keys) in self.lists.get(&bucket(namespace, anchor)).into_iter().flatten() {
                    if query.selector.matches_values(value) && told.0.insert(std::ptr::from_ref(keys).addr()) {
                        keys.each(&mut visit);
                    }
                }
            }
        }
    }

    /// Like `affected`, for those of the keys that also wait for the next list.
    pub fn followers(&self, object: &Object, mut visit: impl FnMut(&Key)) {
        if !self.waiting.is_empty() {
            self.affected(&View::new(object), &mut Told::default(), |key| {
                if self.waiting.contains(key) {
                    visit(key)
                }
            });
        }
    }

    /// Visits the keys that have read this object by its name.
    pub fn naming(&self, name: &Name, mut visit: impl FnMut(&Key)) {
        self.objects.get(name).inspect(|keys| keys.each(&mut visit));
    }

    /// Visits every key that holds an answer.
    pub fn readers(&self, mut visit: impl FnMut(&Key)) {
        let lists = self.lists.values().flatten().map(|(_, keys)| keys);
        self.objects.values().chain(lists).for_each(|keys| keys.each(&mut visit));
    }

    /// Also visits those that wait for the watch to recover.
    pub fn all(&self, mut visit: impl FnMut(&Key)) {
        self.readers(&mut visit);
        self.waiting.iter().for_each(visit);
    }

    pub fn take_waiting(&mut self) -> HashSet<Key> {
        std::mem::take(&mut self.waiting)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ControllerId;
    use crate::fixtures::{for_seeds, thing};

    #[test]
    fn every_matching_list_is_woken_and_nothing_is_left_behind() {
        for_seeds(40, |rng| {
            let mut subscribers = Subscribers::default();
            let (count, paths) = (rng.usize(1..300), rng.usize(1..40));
            let reads: Vec<_> = (0..count)
                .map(|n| {
                    let labels = ["", "color=red", "color=blue", "color!=red"][rng.usize(..4)];
                    let selector = Selector::parse(labels, &format!("spec.f{}!={n}", rng.usize(..paths))).unwrap();
                    let query = Query { namespace: [None, Some("ns"), Some("other")][n % 3].map(Into::into), selector };
                    let key = Key { controller: ControllerId(0), name: Name::new("ns", &n.to_string()) };
                    let interest = subscribers.interest_in(&query);
                    subscribers.add(&key, &interest);
                    (key, query, interest)
                })
                .collect();
            assert!(subscribers.paths.len() <= MAX_PATHS);

            let (object, mut woken) = (thing("a", 1, 1, "red"), HashSet::new());
            subscribers.affected(&View::new(&object), &mut Told::default(), |key| _ = woken.insert(key.clone()));
            for (key, query, interest) in &reads {
                let widened = *interest != Interest::List(Arc::new(query.clone()));
                assert!(woken.contains(key) == query.matches(&object) || widened && woken.contains(key));
                subscribers.remove(key, interest);
            }
            assert!(subscribers.is_empty() && subscribers.paths.is_empty());
        });
    }
}
