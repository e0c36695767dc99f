//! One watch: its objects, its health, and the handlers that use it.
//!
//! Invariant: a handler that may not read the watch learns nothing from it, not even by being woken.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::bodies::Bodies;
use super::store::{Change, Store};
use super::subscribers::{Subscribers, Told};
use super::{Held, Listing, Primaries, Wakes};
use crate::Target;
use crate::history::{self, Difference};
use crate::schedule::Wake;
use crate::{ControllerId, Error, HandlerId, Key, Name, Object, Selector, View, reason};

/// A flush holds the lock, so it evaluates selectors on no more than this.
const MAX_BYTES_READ_IN_A_FLUSH: usize = 16 << 20;
/// So does a new list, whose changes are told field by field only if they are few.
const MAX_CHANGES_EXPLAINED: usize = 64;

/// Why a watch cannot be read now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// A list or an access review is on its way: worth a short wait.
    Pending,
    Failed(Error),
}

pub(crate) struct User {
    /// `Ok` holds when the last access review runs out, if there are reviews.
    pub access: Result<Option<Instant>, Unreadable>,
    pub subscribers: Subscribers,
    pub primaries: Vec<(ControllerId, Arc<Primaries>)>,
    pub last_used: Instant,
}

pub(crate) struct Stream {
    pub target: Target,
    pub filter: Selector,
    pub store: Store,
    pub bodies: Bodies,
    pub health: Result<(), Unreadable>,
    /// A list is on its way that may predate a write.
    pub listing: bool,
    /// The size of the list on its way, so far.
    pub listed_bytes: usize,
    /// The size up to which it may grow before its bound is worked out again.
    pub cleared_bytes: usize,
    pub users: BTreeMap<HandlerId, User>,
    ever_listed: bool,
}

impl Stream {
    pub fn new(target: Target) -> Self {
        Self {
            filter: Selector::parse(&target.labels, "").unwrap_or_default(),
            target,
            store: Store::default(),
            bodies: Bodies::default(),
            health: Err(Unreadable::Pending),
            listing: false,
            listed_bytes: 0,
            cleared_bytes: 0,
            users: BTreeMap::new(),
            ever_listed: false,
        }
    }

    pub fn bytes(&self) -> usize {
        self.store.bytes().max(self.listed_bytes) + self.bodies.bytes()
    }

    /// The object with its body, if that is at hand.
    pub fn whole(&self, name: &Name) -> Option<Arc<Object>> {
        let object = self.store.get(name)?;
        if self.target.metadata_only { self.bodies.of(&object) } else { Some(object) }
    }

    /// Forgets the bodies that are out of date, or that no key reads.
    pub fn drop_unread_bodies(&mut self) {
        self.bodies.retain(|body| {
            self.store.get(body.name()).is_some_and(|metadata| metadata.stamp() == body.stamp())
                && self.users.values().any(|user| user.subscribers.names(body.name()))
        });
    }

    pub fn readable(&self, handler: HandlerId, now: Instant) -> Result<(), Unreadable> {
        let ended = |why: &str| Unreadable::Failed(Error::unavailable(format!("cannot read {}: {why}", self.target)));
        match self.users.get(&handler).map(|user| &user.access) {
            None => Err(ended("the handler has stopped")),
            Some(Err(unreadable)) => Err(unreadable.clone()),
            Some(Ok(Some(until))) if *until <= now => Err(ended("its access review is overdue")),
            Some(Ok(_)) => self.health.clone(),
        }
    }

    /// Whether a write must be laid over the store. If not, the next list will hold it.
    pub fn takes_writes(&self) -> bool {
        self.health.is_ok() || self.listing
    }

    pub fn observe(&mut self, object: Arc<Object>, deleted: bool, wakes: &mut Wakes) {
        let was_shown = self.store.catch_up(object.version()).iter().any(|(version, _)| *version == object.version());
        match self.store.observe(object.clone(), deleted) {
            Some(change) => self.publish(&change, wakes),
            None if deleted
                || self.store.held(object.name()).is_some_and(|held| held.version() == object.version()) => {}
            // The store never shows this state, but a live list may have.
            None => {
                let wake = Wake::Changed { object: object.name().id(&self.target.resource), stamp: object.stamp() };
                for user in self.users.values().filter(|user| user.access.is_ok()) {
                    user.subscribers.followers(&object, |key| wakes.push((key.clone(), wake)));
                }
                if !was_shown {
                    self.wake_overtaken(object.clone().into(), wakes);
                }
            }
        }
        // Under a selector it may only have left, and come back before its real end.
        if deleted && self.target.labels.is_empty() {
            self.store.unbury(&object);
        }
    }

    pub fn publish(&self, change: &Change, wakes: &mut Wakes) {
        let Some(subject) = change.new.as_ref().or(change.old.as_ref()).map(Held::open) else { return };
        let wake = Wake::Changed {
            object: subject.name().id(&self.target.resource),
            stamp: if change.new.is_some() { subject.stamp() } else { Object::deletion_stamp(subject.uid()) },
        };
        self.wake_for(change, wake, true, &mut Told::default(), wakes);
    }

    fn wake_overtaken(&self, object: Held, wakes: &mut Wakes) {
        self.wake_for(&Change { old: None, new: Some(object) }, Wake::Overtaken, false, &mut Told::default(), wakes);
    }

    fn wake_for(&self, change: &Change, wake: Wake, with_fields: bool, told: &mut Told, wakes: &mut Wakes) {
        let first = wakes.len();
        let opened = [&change.old, &change.new].map(|side| side.as_ref().map(Held::open));
        let sides = opened.each_ref().map(|side| side.as_deref().map(View::new));
        let Some(name) = sides.iter().flatten().map(|view| view.object().name()).next() else { return };
        for user in self.users.values().filter(|user| user.access.is_ok()) {
            for (controller, _) in user.primaries.iter().filter(|(_, primaries)| primaries.woken_by(&sides)) {
                wakes.push((Key { controller: *controller, name: name.clone() }, wake));
            }
            for view in sides.iter().flatten() {
                user.subscribers.affected(view, told, |key| wakes.push((key.clone(), wake)));
            }
        }
        if !matches!(wake, Wake::Background | Wake::Overtaken) {
            wakes.explain(first, || history::Change {
                resource: self.target.resource.clone(),
                name: name.clone(),
                difference: match opened.each_ref().map(Option::as_deref) {
                    [Some(_), Some(_)] if !with_fields => Difference::Updated(Default::default()),
                    [old, new] => Difference::between(old, new),
                },
            });
        }
    }

    /// Wakes a controller's primaries. In a large store it wakes others too, which are dropped as their turn comes.
    pub fn flush(&self, controller: ControllerId, primaries: &Primaries, wakes: &mut Wakes) {
        let mut read = 0;
        let keys = self.store.iter().filter(|object| {
            read += object.weight();
            read > MAX_BYTES_READ_IN_A_FLUSH || primaries.include(&object.open())
        });
        wakes.extend(keys.map(|object| (Key { controller, name: object.name().clone() }, Wake::Background)));
    }

    pub fn replace(&mut self, listing: Listing, version: u64, wakes: &mut Wakes) {
        let (wake, mut told) = (if self.ever_listed { Wake::Urgent } else { Wake::Background }, Told::default());
        let changes = self.store.replace(listing, version);
        let with_fields = changes.len() <= MAX_CHANGES_EXPLAINED;
        for change in changes {
            self.wake_for(&change, wake, with_fields, &mut told, wakes);
        }
        // The watch will never tell what came before these.
        for (_, name) in self.store.catch_up(version) {
            self.store.held(&name).inspect(|held| self.wake_overtaken(Held::clone(held), wakes));
        }
        (self.health, self.listing, self.listed_bytes, self.ever_listed) = (Ok(()), false, 0, true);
        for user in self.users.values_mut().filter(|user| user.access.is_ok()) {
            wakes.extend(user.subscribers.take_waiting().into_iter().map(|key| (key, Wake::Urgent)));
        }
    }

    pub fn fail(&mut self, error: Error, wakes: &mut Wakes) {
        // An outage changes no answer, so it wakes nobody. A refusal does.
        let is_news = !matches!(&self.health, Err(Unreadable::Failed(known)) if known.reason == error.reason);
        if is_news && !error.is(reason::UNAVAILABLE) {
            for user in self.users.values().filter(|user| user.access.is_ok()) {
                user.subscribers.readers(|key| wakes.push((key.clone(), Wake::Urgent)));
            }
        }
        if error.is(reason::LIMIT_EXCEEDED) {
            // Keys of dropped primaries must run, to be parked until the watch is back.
            for user in self.users.values().filter(|user| user.access.is_ok()) {
                user.primaries.iter().for_each(|(controller, primaries)| self.flush(*controller, primaries, wakes));
            }
            (self.store, self.bodies, self.cleared_bytes) = Default::default();
        }
        (self.health, self.listing, self.listed_bytes) = (Err(Unreadable::Failed(error)), false, 0);
    }

    pub fn has_opener(&self) -> bool {
        self.users.values().any(|user| user.access.is_ok())
    }

    pub fn set_access(&mut self, handler: HandlerId, access: Result<Instant, Error>, now: Instant, wakes: &mut Wakes) {
        let Some(user) = self.users.get_mut(&handler) else { return };
        let before = std::mem::replace(&mut user.access, access.map(Some).map_err(Unreadable::Failed));
        if before.is_ok() != user.access.is_ok() {
            user.subscribers.readers(|key| wakes.push((key.clone(), Wake::Urgent)));
        }
        if user.access.is_ok() && !before.as_ref().is_ok_and(|until| until.is_none_or(|until| now < until)) {
            if self.health.is_ok() {
                wakes.extend(user.subscribers.take_waiting().into_iter().map(|key| (key, Wake::Urgent)));
            }
            for (controller, primaries) in user.primaries.clone() {
                self.flush(controller, &primaries, wakes);
            }
        }
    }
}
