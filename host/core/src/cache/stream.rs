//! One watch: its objects, its health, and the handlers that use it.
//!
//! Invariant: a handler that may not read the watch learns nothing from it, not even by being woken.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::store::{Change, Listing, Store};
use super::subscribers::Subscribers;
use crate::schedule::Wake;
use crate::{ControllerId, Error, HandlerId, Key, Object, Resource, Selector, reason};

/// What is asked of the API server. Handlers that need the same one share a watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub resource: Arc<Resource>,
    /// Absent: the whole cluster.
    pub namespace: Option<String>,
    pub labels: String,
    pub metadata_only: bool,
}

impl Target {
    pub fn new(resource: Arc<Resource>, namespace: Option<&str>) -> Self {
        Self { resource, namespace: namespace.map(Into::into), labels: String::new(), metadata_only: false }
    }

    pub fn covers(&self, namespace: Option<&str>) -> bool {
        self.namespace.is_none() || self.namespace.as_deref() == namespace
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.resource.qualified())?;
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in namespace {namespace}"))
    }
}

/// Why a watch cannot be read now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    /// A list or an access review is on its way: worth a short wait.
    Pending,
    Failed(Error),
}

/// Which objects of a watch are a controller's primaries.
#[derive(Debug, Default)]
pub struct Primaries {
    pub selector: Selector,
    pub finalizer: Option<String>,
    pub ignore_status_changes: bool,
}

impl Primaries {
    pub fn holds_finalizer(&self, object: &Object) -> bool {
        self.finalizer.as_ref().is_some_and(|finalizer| object.finalizers().contains(finalizer))
    }

    /// A terminating object is only ever finalized, whether or not it is still selected.
    pub fn include(&self, object: &Object) -> bool {
        if object.terminating() { self.holds_finalizer(object) } else { self.selector.matches(object) }
    }

    fn woken_by(&self, change: &Change) -> bool {
        let [old, new] = [&change.old, &change.new].map(|side| side.as_ref().filter(|object| self.include(object)));
        match (old, new) {
            (Some(old), Some(new)) => !self.ignore_status_changes || old.content() != new.content(),
            (old, new) => old.is_some() || new.is_some(),
        }
    }
}

pub(crate) struct User {
    /// `Ok` holds when the last access review runs out, if there are reviews.
    pub access: Result<Option<Instant>, Unreadable>,
    pub subscribers: Subscribers,
    pub primaries: Vec<(ControllerId, Arc<Primaries>)>,
    pub last_used: Instant,
}

pub(crate) type Wakes = Vec<(Key, Wake)>;

pub(crate) struct Stream {
    pub target: Target,
    pub filter: Selector,
    pub store: Store,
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
            health: Err(Unreadable::Pending),
            listing: false,
            listed_bytes: 0,
            cleared_bytes: 0,
            users: BTreeMap::new(),
            ever_listed: false,
        }
    }

    pub fn bytes(&self) -> usize {
        self.store.bytes().max(self.listed_bytes)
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

    /// `wake` overrides the kind of wake-up that a change gives.
    pub fn publish(&self, change: &Change, wake: Option<Wake>, wakes: &mut Wakes) {
        let Some(subject) = change.new.as_ref().or(change.old.as_ref()) else { return };
        let wake = wake.unwrap_or_else(|| Wake::Changed {
            object: subject.name().id(&self.target.resource),
            stamp: if change.new.is_some() { subject.stamp() } else { Object::deletion_stamp(subject.uid()) },
        });
        for user in self.users.values().filter(|user| user.access.is_ok()) {
            for (controller, _) in user.primaries.iter().filter(|(_, primaries)| primaries.woken_by(change)) {
                wakes.push((Key { controller: *controller, name: subject.name().clone() }, wake));
            }
            for object in [&change.old, &change.new].into_iter().flatten() {
                user.subscribers.affected(object, |key| wakes.push((key.clone(), wake)));
            }
        }
    }

    pub fn flush(&self, controller: ControllerId, primaries: &Primaries, wakes: &mut Wakes) {
        let keys = self.store.iter().filter(|object| primaries.include(object));
        wakes.extend(keys.map(|object| (Key { controller, name: object.name().clone() }, Wake::Background)));
    }

    pub fn replace(&mut self, listing: Listing, version: u64, wakes: &mut Wakes) {
        let wake = (!self.ever_listed).then_some(Wake::Background);
        for change in self.store.replace(listing, version) {
            self.publish(&change, wake, wakes);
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
            (self.store, self.cleared_bytes) = (Store::default(), 0);
        }
        (self.health, self.listing, self.listed_bytes) = (Err(Unreadable::Failed(error)), false, 0);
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
