//! Takes watches, cached bytes and subscriptions back from the tenant that holds most, when a late tenant's fair share
//! has overdrawn a total.
//!
//! Invariant: a key that loses a read is woken, so that it reads again and is told of the limit.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use super::State;
use crate::Target;
use crate::cache::Stream;
use crate::schedule::Wake;
use crate::{Error, HandlerId, Key, StreamId, Tenant, fair_share};

/// What the caller must stop.
#[derive(Debug, PartialEq, Eq)]
pub enum Reclaimed {
    Subscriptions,
    /// The handler no longer uses this watch.
    Watch(HandlerId, StreamId),
    /// This watch has lost its objects, and must list again later.
    Cache(StreamId, Target),
}

impl State {
    pub fn is_overdrawn(&self) -> bool {
        self.cache_overdrawn || self.watches.is_overdrawn() || self.subscriptions.is_overdrawn()
    }

    /// Takes one step toward the totals. Absent once none is overdrawn.
    pub fn reclaim(&mut self, now: Instant) -> Option<Reclaimed> {
        self.reclaim_watch(now).or_else(|| self.reclaim_cache(now)).or_else(|| self.reclaim_subscriptions(now))
    }

    /// The cached bytes that each tenant is charged for. A shared watch counts in full for each.
    pub(super) fn cache_by_tenant(&self) -> HashMap<&Tenant, usize> {
        let charges =
            self.handlers.iter().flat_map(|(id, handler)| self.charged_to(*id).map(|it| (&handler.tenant, it)));
        let mut held = HashMap::new();
        for (tenant, stream) in charges.collect::<HashSet<_>>() {
            *held.entry(tenant).or_default() += self.streams.get(stream).map_or(0, Stream::bytes);
        }
        held
    }

    fn reclaim_watch(&mut self, now: Instant) -> Option<Reclaimed> {
        let (debtor, _) = self.watches.debtor()?;
        let handlers = self.handlers.iter().filter(|(_, handler)| handler.tenant == debtor);
        let (&id, handler) = handlers.max_by_key(|(id, handler)| (handler.streams.len(), **id))?;
        let user_of = |stream: &StreamId| self.streams.get(stream)?.users.get(&id);
        // The newest, and those of primaries last: other reads can go live.
        let stream =
            *handler.streams.iter().max_by_key(|it| user_of(it).is_some_and(|user| user.primaries.is_empty()))?;
        let mut readers = Vec::new();
        user_of(&stream).inspect(|user| user.subscribers.all(|key| readers.push(key.clone())));
        self.detach(id, stream);
        readers.iter().for_each(|key| self.scheduler.wake(key, Wake::Urgent, now));
        Some(Reclaimed::Watch(id, stream))
    }

    fn reclaim_cache(&mut self, now: Instant) -> Option<Reclaimed> {
        if !std::mem::take(&mut self.cache_overdrawn) || self.cached_bytes() <= self.capacity.total_cache_bytes {
            return None;
        }
        let held = self.cache_by_tenant();
        // A watch goes on for the most modest of its users.
        let least_of_its_users = |stream: &Stream| {
            let users = stream.users.iter().filter(|(_, user)| user.access.is_ok() || !stream.has_opener());
            users.filter_map(|(id, _)| held.get(&self.handlers.get(id)?.tenant).copied()).min().unwrap_or(0)
        };
        let weighed = self.streams.iter().filter(|(_, it)| it.bytes() > 0);
        let (least, _, id) = weighed.map(|(id, stream)| (least_of_its_users(stream), stream.bytes(), *id)).max()?;
        if least <= fair_share(self.capacity.total_cache_bytes, held.len()) {
            return None;
        }
        let target = self.streams.get(&id)?.target.clone();
        let error = Error::limit(format!(
            "the cache of {target} was given up for other tenants, as this one held the most. Read with metadataOnly, narrow \
             the Handler's namespaces, or raise the host's --memory-limit or --max-total-cache-bytes"
        ));
        self.fail(id, error, now);
        self.cache_overdrawn = true;
        Some(Reclaimed::Cache(id, target))
    }

    fn reclaim_subscriptions(&mut self, now: Instant) -> Option<Reclaimed> {
        let (debtor, mut owed) = self.subscriptions.debtor()?;
        let handlers = self.handlers.iter().filter(|(_, handler)| handler.tenant == debtor);
        let (&handler, _) = handlers.max_by_key(|(id, handler)| (handler.subscriptions, **id))?;
        let mut losers = Vec::new();
        for (id, controller) in self.controllers.iter_mut().filter(|(_, controller)| controller.handler == handler) {
            for (name, key) in controller.keys.iter_mut().filter(|(_, key)| !key.subscriptions.is_empty()) {
                if owed == 0 {
                    break;
                }
                owed = owed.saturating_sub(key.subscriptions.len());
                losers.push((Key { controller: *id, name: name.clone() }, std::mem::take(&mut key.subscriptions)));
            }
        }
        let reclaimed = (!losers.is_empty()).then_some(Reclaimed::Subscriptions);
        for (key, subscriptions) in losers {
            self.unsubscribe(&key, subscriptions);
            self.scheduler.wake(&key, Wake::Urgent, now);
        }
        reclaimed
    }
}
