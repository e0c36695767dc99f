//! A key's side of the state: starting a run, its reads, and what stays when it ends.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use super::State;
use crate::cache::{Candidates, Held, Interest, Query, Store, Subscription, Unreadable};
use crate::json::fingerprint;
use crate::schedule::{Ending, Outcome, Ticket, Wake};
use crate::write::Records;
use crate::{ControllerId, Error, HandlerId, Key, Object, StreamId};

/// What the host keeps for a key from one run to the next. None of it reaches the guest.
#[derive(Debug, Default)]
pub struct Memory {
    pub records: Records,
    /// A fingerprint of the last failure, so that it is logged once.
    pub failure: Option<u64>,
    primary: u64,
}

#[derive(Default)]
pub(super) struct KeyState {
    pub subscriptions: HashSet<Subscription>,
    /// Watches whose next list it has come to wait for during this run, through no read of its own.
    awaited: Vec<StreamId>,
    memory: Memory,
}

pub struct Job {
    pub ticket: Ticket,
    pub primary: Arc<Object>,
    pub memory: Memory,
}

pub enum Next {
    Run(Job),
    /// The key has no primary any more, and has been forgotten.
    Gone(Key),
}

/// Who reads, and which key to wake, if any, when the answer changes.
pub struct Reader<'a> {
    handler: HandlerId,
    key: Option<&'a Key>,
    /// Those that its reads have made. They go into the run's log, and come back in its [`Ending`].
    pub subscriptions: Vec<Subscription>,
}

impl<'a> Reader<'a> {
    pub fn new(handler: HandlerId, key: Option<&'a Key>) -> Self {
        Self { handler, key, subscriptions: Vec::new() }
    }
}

impl State {
    pub fn start(&mut self, now: Instant) -> Option<Next> {
        loop {
            let ticket = self.scheduler.start(now)?;
            let key = ticket.key().clone();
            let controller = self.controllers.get_mut(&key.controller)?;
            let covers = |id: &&StreamId| self.streams.get(id).is_some_and(|s| s.target.covers(key.name.namespace()));
            let source = controller.sources.iter().find(covers).and_then(|id| self.streams.get_key_value(id));
            if let Some((&id, _)) = source.filter(|(_, stream)| stream.readable(controller.handler, now).is_err()) {
                // Past the bound on subscriptions a key cannot wait to be told, so it asks again.
                let parked = self.subscribe(&key, id, Interest::Recovery).is_ok();
                let outcome = if parked { Outcome::Parked } else { Outcome::Failed(crate::schedule::Retry::Backoff) };
                self.scheduler.finish(ticket, outcome.into(), now);
                continue;
            }
            let primary = source.and_then(|(_, stream)| stream.store.get(&key.name));
            let Some(primary) = primary.filter(|primary| controller.primaries.include(primary)) else {
                self.forget(&key);
                self.scheduler.finish(ticket, Outcome::Gone.into(), now);
                return Some(Next::Gone(key));
            };
            let state = controller.keys.entry(key.name).or_default();
            state.awaited.clear();
            let mut memory = std::mem::take(&mut state.memory);
            if memory.primary != fingerprint(primary.uid()) {
                memory = Memory { primary: fingerprint(primary.uid()), ..Memory::default() };
            }
            return Some(Next::Run(Job { ticket, primary, memory }));
        }
    }

    /// A success replaces the key's subscriptions; a failure adds to them. Returns whether the key's
    /// churn should be reported.
    pub fn finish(&mut self, ticket: Ticket, mut memory: Memory, mut ending: Ending, now: Instant) -> bool {
        let succeeded = matches!(ending.outcome, Outcome::Done { .. });
        let key = ticket.key();
        if let Some(state) = self.controllers.get_mut(&key.controller).and_then(|c| c.keys.get_mut(&key.name)) {
            memory.records.end_run(succeeded);
            state.memory = memory;
            ending.subscriptions.extend(state.awaited.drain(..).map(|stream| (stream, Interest::Recovery)));
            let is_stale = |held: &Subscription| succeeded && !ending.subscriptions.contains(held);
            let stale: Vec<_> = state.subscriptions.extract_if(is_stale).collect();
            self.unsubscribe(key, stale);
        }
        self.scheduler.finish(ticket, ending, now)
    }

    pub fn get(
        &mut self,
        reader: &mut Reader<'_>,
        stream: StreamId,
        name: &crate::Name,
        now: Instant,
    ) -> Read<Option<Arc<Object>>> {
        self.read(reader, stream, now, |_| Interest::Object(name.clone()), |store| store.get(name))
    }

    /// The whole of an object whose metadata a watch has just given, if it has been read in this state.
    pub fn body(&self, stream: StreamId, metadata: &Object) -> Option<Arc<Object>> {
        self.streams.get(&stream)?.bodies.of(metadata)
    }

    pub fn list(&mut self, reader: &mut Reader<'_>, stream: StreamId, query: &Query, now: Instant) -> Read<Candidates> {
        self.read(reader, stream, now, |user| user.subscribers.interest_in(query), |store| store.candidates(query))
    }

    /// Subscribes as `list` does, for a caller that takes its answer from elsewhere.
    pub fn follow(&mut self, reader: &mut Reader<'_>, stream: StreamId, query: &Query, now: Instant) -> Read<()> {
        let followed = self.read(reader, stream, now, |user| user.subscribers.interest_in(query), |_| ())?;
        // That answer may hold an object that comes and goes between two lists, which then do not differ.
        if followed.is_ok() {
            self.note_read(reader, stream, Interest::Recovery)?;
        }
        Ok(followed)
    }

    /// A reply has shown `object` to one of the handler's keys. If the store lacks it even so, no change will tell of its end.
    pub(super) fn mind_unseen(&mut self, handler: HandlerId, id: StreamId, object: &Object, now: Instant) {
        let Some(stream) = self.streams.get(&id).filter(|stream| stream.store.held(object.name()).is_none()) else {
            return;
        };
        let Some(user) = stream.users.get(&handler).filter(|user| user.access.is_ok()) else { return };
        let (mut keys, is_gone) = (Vec::new(), stream.takes_writes());
        user.subscribers.naming(object.name(), |key| keys.push(key.clone()));
        let wake = Wake::Changed {
            object: object.name().id(&stream.target.resource),
            stamp: Object::deletion_stamp(object.uid()),
        };
        for key in keys {
            if is_gone {
                self.scheduler.wake(&key, wake, now);
            } else {
                // Past the bound on subscriptions, the resync must do.
                _ = self.subscribe(&key, id, Interest::Recovery);
                let state = self.controllers.get_mut(&key.controller).and_then(|it| it.keys.get_mut(&key.name));
                state.filter(|state| !state.awaited.contains(&id)).into_iter().for_each(|state| state.awaited.push(id));
            }
        }
    }

    /// For a change that came before the key could subscribe to it.
    pub fn wake(&mut self, key: &Key, now: Instant) {
        self.scheduler.wake(key, Wake::Urgent, now);
    }

    /// The key's primary as the cache has it now, if its handler may still see it.
    pub fn primary(&self, key: &Key, now: Instant) -> Option<Arc<Object>> {
        let controller = self.controllers.get(&key.controller)?;
        let streams = controller.sources.iter().filter_map(|source| self.streams.get(source));
        streams
            .filter(|stream| stream.readable(controller.handler, now).is_ok())
            .find_map(|stream| stream.store.get(&key.name))
    }

    /// The objects of this controller's kind, whether selected or not, to be opened outside the lock.
    pub fn objects_of(&self, id: ControllerId) -> Vec<Held> {
        let Some(controller) = self.controllers.get(&id) else { return Vec::new() };
        let streams = controller.sources.iter().filter_map(|source| self.streams.get(source));
        // A handler that has lost its access is told only of keys that it knew.
        let objects = streams.flat_map(|stream| {
            let allowed = stream.users.get(&controller.handler).is_some_and(|user| user.access.is_ok());
            stream.store.iter().filter(move |object| allowed || controller.keys.contains_key(object.name()))
        });
        objects.cloned().collect()
    }

    fn read<T>(
        &mut self,
        reader: &mut Reader<'_>,
        id: StreamId,
        now: Instant,
        interest: impl FnOnce(&crate::cache::User) -> Interest,
        answer: impl FnOnce(&Store) -> T,
    ) -> Read<T> {
        let Some(stream) = self.streams.get(&id) else {
            return Ok(Err(Unreadable::Failed(Error::unavailable("the watch has stopped"))));
        };
        let answer = stream.readable(reader.handler, now).map(|()| answer(&stream.store));
        if let Some(user) = reader.key.and(stream.users.get(&reader.handler)) {
            match &answer {
                Ok(_) => self.note_read(reader, id, interest(user))?,
                Err(Unreadable::Failed(_)) => self.note_read(reader, id, Interest::Recovery)?,
                Err(Unreadable::Pending) => {}
            }
        }
        Ok(answer)
    }

    fn note_read(&mut self, reader: &mut Reader<'_>, stream: StreamId, interest: Interest) -> Result<(), Error> {
        let Some(key) = reader.key else { return Ok(()) };
        self.subscribe(key, stream, interest.clone()).map(|()| reader.subscriptions.push((stream, interest)))
    }

    fn subscribe(&mut self, key: &Key, stream: StreamId, interest: Interest) -> Result<(), Error> {
        let Some(controller) = self.controllers.get_mut(&key.controller) else { return Ok(()) };
        let Some(handler) = self.handlers.get_mut(&controller.handler) else { return Ok(()) };
        let user = self.streams.get_mut(&stream).and_then(|stream| stream.users.get_mut(&controller.handler));
        let Some(user) = user else { return Ok(()) };
        let subscriptions = &mut controller.keys.entry(key.name.clone()).or_default().subscriptions;
        let (weight, subscription) = (interest.weight(), (stream, interest));
        if !subscriptions.contains(&subscription) {
            let exceeded = if handler.subscriptions + weight > self.capacity.subscriptions {
                Some(format!("{} (--max-subscriptions)", self.capacity.subscriptions))
            } else {
                let granted = self.subscriptions.take(&handler.tenant, weight);
                (!granted).then(|| "its tenant's share (--memory-limit or --max-total-subscriptions)".into())
            };
            if let Some(bound) = exceeded {
                return Err(Error::limit(format!(
                    "the handler's subscriptions would exceed {bound}. Use one list in place of many gets, \
                     read with subscribe: false, or raise that flag"
                )));
            }
            handler.subscriptions += weight;
        }
        user.subscribers.add(key, &subscription.1);
        subscriptions.insert(subscription);
        Ok(())
    }

    pub(super) fn forget(&mut self, key: &Key) {
        if let Some(state) = self.controllers.get_mut(&key.controller).and_then(|c| c.keys.remove(&key.name)) {
            self.unsubscribe(key, state.subscriptions);
        }
    }

    pub(super) fn unsubscribe(&mut self, key: &Key, stale: impl IntoIterator<Item = Subscription>) {
        let Some(id) = self.controllers.get(&key.controller).map(|controller| controller.handler) else { return };
        let Some(handler) = self.handlers.get_mut(&id) else { return };
        for (stream, interest) in stale {
            handler.subscriptions -= interest.weight();
            self.subscriptions.give_back(&handler.tenant, interest.weight());
            if let Some(user) = self.streams.get_mut(&stream).and_then(|stream| stream.users.get_mut(&id)) {
                user.subscribers.remove(key, &interest);
            }
        }
    }
}

/// The outer error is the bound on subscriptions.
type Read<T> = Result<Result<T, Unreadable>, Error>;
