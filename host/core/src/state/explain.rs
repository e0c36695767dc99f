//! What the state can tell a person who asks about a handler or a key. It changes nothing.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::State;
use crate::cache::{Interest, Stream};
use crate::schedule::Prospect;
use crate::{ControllerId, HandlerId, Key, Name, Resource};

const MAX_LISTED: usize = 200;

/// What lies ahead of a key.
pub struct Outlook {
    pub prospect: Prospect,
    /// Failures in a row.
    pub failures: u32,
    /// Some of the reads that would wake it.
    pub subscriptions: Vec<(Arc<Resource>, Interest)>,
    pub subscription_count: usize,
}

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub watches: usize,
    pub cache_bytes: usize,
    pub subscriptions: usize,
}

impl State {
    /// Absent if the key is not known.
    pub fn outlook(&self, key: &Key) -> Option<Outlook> {
        let (prospect, failures) = self.scheduler.prospect(key)?;
        let held = self.controllers.get(&key.controller)?.keys.get(&key.name).map(|state| &state.subscriptions);
        let subscriptions = held.into_iter().flatten().take(MAX_LISTED);
        let subscriptions = subscriptions
            .filter_map(|(id, interest)| Some((self.streams.get(id)?.target.resource.clone(), interest.clone())));
        let subscription_count = held.map_or(0, |held| held.len());
        Some(Outlook { prospect, failures, subscriptions: subscriptions.collect(), subscription_count })
    }

    pub fn usage(&self, handler: HandlerId) -> Usage {
        Usage {
            watches: self.handlers.get(&handler).map_or(0, |handler| handler.streams.len()),
            cache_bytes: self.charged_to(handler).filter_map(|id| self.streams.get(id)).map(Stream::bytes).sum(),
            subscriptions: self.subscriptions(handler),
        }
    }

    /// The kinds that a handler watches, once for each watch.
    pub fn watched_kinds(&self, handler: HandlerId) -> impl Iterator<Item = &Arc<Resource>> {
        self.readable_by(handler).map(|stream| &stream.target.resource)
    }

    /// The objects of this kind and name that the handler can see, in any namespace.
    pub fn namesakes(&self, handler: HandlerId, resource: &Resource, name: &str) -> BTreeSet<Name> {
        let streams = self.readable_by(handler).filter(|stream| stream.target.resource.same_objects(resource));
        let names = streams.flat_map(|stream| stream.store.iter()).map(|held| held.name());
        names.filter(|held| held.name() == name).cloned().collect()
    }

    /// The objects of this kind and name that the handler's keys have read, whether or not they exist.
    pub fn namesakes_read(&self, handler: HandlerId, resource: &Resource, name: &str) -> BTreeSet<Name> {
        let streams = self.readable_by(handler).filter(|stream| stream.target.resource.same_objects(resource));
        let read = streams.filter_map(|stream| stream.users.get(&handler)).flat_map(|user| user.subscribers.named());
        read.filter(|read| read.name() == name).cloned().collect()
    }

    /// The primaries that a controller has begun to run.
    pub fn keys_of(&self, controller: ControllerId) -> Vec<Name> {
        self.controllers.get(&controller).into_iter().flat_map(|it| it.keys.keys().cloned()).collect()
    }

    /// The handler's keys that have read or applied this object by its name.
    pub fn readers_of(&self, handler: HandlerId, resource: &Resource, name: &Name) -> HashSet<Key> {
        let mut keys = HashSet::new();
        for user in self.watching(resource, name).filter_map(|id| self.streams.get(&id)?.users.get(&handler)) {
            user.subscribers.naming(name, |key| _ = keys.insert(key.clone()));
        }
        keys
    }

    fn readable_by(&self, handler: HandlerId) -> impl Iterator<Item = &Stream> {
        let ids = self.handlers.get(&handler).into_iter().flat_map(|handler| &handler.streams);
        let streams = ids.filter_map(|id| self.streams.get(id));
        streams.filter(move |stream| stream.users.get(&handler).is_some_and(|user| user.access.is_ok()))
    }
}
