//! All that the host's one lock guards: caches, subscriptions and queues, changed together.
//!
//! Invariant: a read and the note of it are one step, so no change can fall between them.

mod explain;
mod keys;
mod reclaim;
mod streams;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use explain::{Outlook, Usage};
pub use keys::{Job, Memory, Next, Reader};
pub use reclaim::Reclaimed;
pub use streams::{Attached, StreamStats};

use crate::Target;
use crate::cache::{Primaries, Stream, Wakes};
use crate::schedule::{QueueStats, Scheduler};
use crate::{ControllerId, HandlerId, Name, Pool, StreamId, Tenant};

/// The bounds that `State` enforces. Totals are shared as a [`Pool`] is.
#[derive(Clone, Debug)]
pub struct Capacity {
    pub runs: usize,
    pub cache_bytes: usize,
    pub total_cache_bytes: usize,
    pub subscriptions: usize,
    pub total_subscriptions: usize,
    pub watches: usize,
    pub total_watches: usize,
}

struct Handler {
    tenant: Tenant,
    streams: Vec<StreamId>,
    subscriptions: usize,
}

struct Controller {
    handler: HandlerId,
    primaries: Arc<Primaries>,
    /// The watches that hold its primaries.
    sources: Vec<StreamId>,
    keys: HashMap<Name, keys::KeyState>,
}

pub struct State {
    capacity: Capacity,
    streams: HashMap<StreamId, Stream>,
    /// By group, plural and namespace, so that a write finds every watch that must show it.
    streams_of: HashMap<streams::Family, HashMap<Target, StreamId>>,
    handlers: HashMap<HandlerId, Handler>,
    controllers: HashMap<ControllerId, Controller>,
    scheduler: Scheduler,
    subscriptions: Pool,
    watches: Pool,
    /// A fair share may have taken the cache past its total.
    cache_overdrawn: bool,
    last_id: u64,
    explains: bool,
}

impl State {
    /// `seed` drives the jitter of timers.
    pub fn new(capacity: Capacity, seed: u64) -> Self {
        Self {
            streams: HashMap::new(),
            streams_of: HashMap::new(),
            handlers: HashMap::new(),
            controllers: HashMap::new(),
            scheduler: Scheduler::new(capacity.runs, seed),
            subscriptions: Pool::new(capacity.total_subscriptions),
            watches: Pool::new(capacity.total_watches),
            cache_overdrawn: false,
            last_id: 0,
            explains: true,
            capacity,
        }
    }

    /// Whether to work out which change is behind each wake-up. Only history needs that.
    pub fn explaining(self, explains: bool) -> Self {
        Self { explains, ..self }
    }

    fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    pub fn add_handler(&mut self, tenant: Tenant) -> HandlerId {
        let id = HandlerId(self.next_id());
        self.handlers.insert(id, Handler { tenant, streams: Vec::new(), subscriptions: 0 });
        id
    }

    /// Its controllers must have been removed.
    pub fn remove_handler(&mut self, handler: HandlerId) {
        self.detach_all(handler);
        self.handlers.remove(&handler);
    }

    pub fn add_controller(&mut self, handler: HandlerId) -> ControllerId {
        let id = ControllerId(self.next_id());
        let controller = Controller { handler, primaries: Arc::default(), sources: Vec::new(), keys: HashMap::new() };
        self.controllers.insert(id, controller);
        id
    }

    /// Sets a controller's pace, and runs all of its keys again. With no workers it is paused.
    pub fn configure(&mut self, id: ControllerId, workers: usize, resync: Duration, now: Instant) {
        let handler = self.controllers.get(&id).and_then(|controller| self.handlers.get(&controller.handler));
        if let Some(handler) = handler {
            self.scheduler.configure(id, &handler.tenant, workers, resync, now);
        }
    }

    /// Says where a controller's primaries come from, and wakes those that are there already.
    pub fn set_primaries(&mut self, id: ControllerId, sources: Vec<StreamId>, primaries: Arc<Primaries>, now: Instant) {
        let Some(controller) = self.controllers.get_mut(&id) else { return };
        let mut wakes = Wakes::new(self.explains);
        for source in &controller.sources {
            if let Some(user) = self.streams.get_mut(source).and_then(|s| s.users.get_mut(&controller.handler)) {
                user.primaries.retain(|(known, _)| *known != id);
                user.last_used = now;
            }
        }
        for source in &sources {
            let Some(stream) = self.streams.get_mut(source) else { continue };
            let Some(user) = stream.users.get_mut(&controller.handler) else { continue };
            user.primaries.push((id, primaries.clone()));
            if user.access.is_ok() {
                stream.flush(id, &primaries, &mut wakes);
            }
        }
        (controller.sources, controller.primaries) = (sources, primaries);
        self.deliver(wakes, now);
    }

    pub fn remove_controller(&mut self, id: ControllerId, now: Instant) {
        self.set_primaries(id, Vec::new(), Arc::default(), now);
        let names: Vec<Name> = self.controllers.get(&id).into_iter().flat_map(|c| c.keys.keys().cloned()).collect();
        names.into_iter().for_each(|name| self.forget(&crate::Key { controller: id, name }));
        self.controllers.remove(&id);
        self.scheduler.remove(id);
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.scheduler.next_deadline()
    }

    /// Whether a key may be able to start now.
    pub fn has_ready(&self) -> bool {
        self.scheduler.has_ready()
    }

    /// Nothing runs and nothing is ready, though timers may be set.
    pub fn is_idle(&self) -> bool {
        self.scheduler.is_idle()
    }

    pub fn queue_stats(&self, id: ControllerId, now: Instant) -> QueueStats {
        self.scheduler.stats(id, now).unwrap_or_default()
    }

    pub fn subscriptions(&self, handler: HandlerId) -> usize {
        self.handlers.get(&handler).map_or(0, |handler| handler.subscriptions)
    }

    /// Returns whether anything was woken.
    fn deliver(&mut self, wakes: Wakes, now: Instant) -> bool {
        wakes.with_causes().for_each(|(key, wake, cause)| self.scheduler.wake_for(key, wake, cause, now));
        !wakes.is_empty()
    }
}
