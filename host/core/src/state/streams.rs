//! A watch's side of the state: who uses it, what it delivers, and how large it may grow.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::State;
use crate::Target;
use crate::cache::{Held, IndexSeed, Listing, Stream, Unreadable, User, Wakes};
use crate::schedule::Wake;
use crate::units::show_bytes;
use crate::{Error, HandlerId, Key, Name, Object, Resource, Result, Shape, StreamId, View, fair_share};

/// A watch outlives its last use by this long, so that a swap or a rare read does not list again.
const LINGER: Duration = Duration::from_secs(120);
/// A watch's bound is worked out again each time that it has grown by this much.
const GROWTH_STEP: usize = 256 << 10;

pub struct Attached {
    pub stream: StreamId,
    /// The caller must start the watch.
    pub new_stream: bool,
    /// The caller must start the handler's access reviews, if it has them.
    pub new_user: bool,
}

pub struct StreamStats {
    pub resource: Arc<Resource>,
    pub objects: usize,
    pub bytes: usize,
}

pub(super) type Family = (String, String, Option<String>);

fn family(resource: &Resource, namespace: Option<&str>) -> Family {
    (resource.group().into(), resource.plural.clone(), namespace.map(Into::into))
}

impl State {
    /// Makes `handler` a user of the watch on `target`. If `reviewed`, it reads nothing before `set_access`.
    pub fn attach(&mut self, id: HandlerId, target: &Target, reviewed: bool, now: Instant) -> Result<Attached> {
        let family = family(&target.resource, target.namespace.as_deref());
        let known = self.streams_of.get(&family).and_then(|streams| streams.get(target)).copied();
        if let Some(stream) = known
            && let Some(user) = self.streams.get_mut(&stream).and_then(|stream| stream.users.get_mut(&id))
        {
            user.last_used = now;
            return Ok(Attached { stream, new_stream: false, new_user: false });
        }
        let stream = known.unwrap_or_else(|| StreamId(self.next_id()));
        let handler = self.handlers.get_mut(&id).ok_or_else(|| Error::unavailable("the handler has stopped"))?;
        if handler.streams.len() >= self.capacity.watches {
            return Err(Error::limit(format!(
                "the handler already uses {} watches (--max-watches). Give it the whole cluster in place of many \
                 namespaces, or raise that flag",
                self.capacity.watches
            )));
        }
        if !self.watches.take(&handler.tenant, 1) {
            return Err(Error::limit(
                "the handler's tenant already uses its share of the host's watches. Give Handlers the whole cluster in \
                 place of many namespaces, or raise the host's --memory-limit or --max-total-watches",
            ));
        }
        handler.streams.push(stream);
        self.streams_of.entry(family).or_default().insert(target.clone(), stream);
        let access = if reviewed { Err(Unreadable::Pending) } else { Ok(None) };
        let user = User { access, subscribers: Default::default(), primaries: Vec::new(), last_used: now };
        self.streams.entry(stream).or_insert_with(|| Stream::new(target.clone())).users.insert(id, user);
        Ok(Attached { stream, new_stream: known.is_none(), new_user: true })
    }

    /// Ends all of a handler's reads. Returns the watches that it used.
    pub fn detach_all(&mut self, handler: HandlerId) -> Vec<StreamId> {
        let streams = self.handlers.get(&handler).map(|handler| handler.streams.clone()).unwrap_or_default();
        streams.iter().for_each(|stream| self.detach(handler, *stream));
        streams
    }

    /// Lets go of what has not been used for a while. Returns who left which watch.
    pub fn sweep(&mut self, now: Instant) -> Vec<(HandlerId, StreamId)> {
        let mut idle = Vec::new();
        for (id, stream) in &mut self.streams {
            stream.store.expire(now);
            stream.drop_unread_bodies();
            for (handler, user) in &mut stream.users {
                if !user.subscribers.is_empty() || !user.primaries.is_empty() {
                    user.last_used = now;
                } else if user.last_used + LINGER <= now {
                    idle.push((*handler, *id));
                }
            }
        }
        idle.iter().for_each(|(handler, stream)| self.detach(*handler, *stream));
        idle
    }

    /// Compresses about `budget` bytes of large caches. Returns whether there may be more to do.
    pub fn pack(&mut self, mut budget: usize) -> bool {
        self.streams.values_mut().for_each(|stream| stream.store.pack(&mut budget));
        budget == 0
    }

    /// Whether the handler already uses the watch on `target`.
    pub fn uses(&self, handler: HandlerId, target: &Target) -> bool {
        let siblings = self.streams_of.get(&family(&target.resource, target.namespace.as_deref()));
        siblings
            .and_then(|streams| self.streams.get(streams.get(target)?))
            .is_some_and(|s| s.users.contains_key(&handler))
    }

    pub(super) fn detach(&mut self, handler: HandlerId, id: StreamId) {
        if let Some(handler) = self.handlers.get_mut(&handler) {
            handler.streams.retain(|stream| *stream != id);
            self.watches.give_back(&handler.tenant, 1);
        }
        let Some(stream) = self.streams.get_mut(&id) else { return };
        stream.users.remove(&handler);
        if stream.users.is_empty() {
            let family = family(&stream.target.resource, stream.target.namespace.as_deref());
            let siblings = self.streams_of.entry(family.clone()).or_default();
            siblings.remove(&stream.target);
            if siblings.is_empty() {
                self.streams_of.remove(&family);
            }
            self.streams.remove(&id);
        }
    }

    pub fn is_user(&self, handler: HandlerId, stream: StreamId) -> bool {
        self.streams.get(&stream).is_some_and(|stream| stream.users.contains_key(&handler))
    }

    pub fn has_stream(&self, stream: StreamId) -> bool {
        self.streams.contains_key(&stream)
    }

    pub fn users(&self, stream: StreamId) -> impl Iterator<Item = HandlerId> {
        self.streams.get(&stream).into_iter().flat_map(|stream| stream.users.keys().copied())
    }

    /// The handlers as which the watch may be opened.
    pub fn openers(&self, stream: StreamId) -> impl Iterator<Item = HandlerId> {
        let users = self.streams.get(&stream).into_iter().flat_map(|stream| &stream.users);
        users.filter(|(_, user)| user.access.is_ok()).map(|(handler, _)| *handler)
    }

    pub fn readable(&self, handler: HandlerId, stream: StreamId, now: Instant) -> Result<(), Unreadable> {
        self.streams.get(&stream).map_or(Err(Unreadable::Pending), |stream| stream.readable(handler, now))
    }

    /// Records an access review: allowed until some time, or why not.
    pub fn set_access(&mut self, handler: HandlerId, stream: StreamId, access: Result<Instant>, now: Instant) {
        let user = self.streams.get(&stream).and_then(|stream| Some((&stream.target, stream.users.get(&handler)?)));
        // Primaries that were deleted while it could not see must run too, to be forgotten.
        let mut known = Vec::new();
        if let Some((target, user)) = user.filter(|(_, user)| user.access.is_err() && access.is_ok()) {
            for (id, controller) in user.primaries.iter().filter_map(|(id, _)| self.controllers.get_key_value(id)) {
                let names = controller.keys.keys().filter(|name| target.covers(name.namespace()));
                known.extend(names.map(|name| (Key { controller: *id, name: name.clone() }, Wake::Background)));
            }
        }
        self.change(stream, now, |stream, wakes| {
            wakes.append(&mut known);
            stream.set_access(handler, access, now, wakes);
        });
    }

    /// Nothing feeds the watch until its next list. A failure stays in view until that succeeds.
    pub fn interrupt(&mut self, stream: StreamId, listing: bool) {
        if let Some(stream) = self.streams.get_mut(&stream) {
            stream.health = stream.health.clone().and(Err(Unreadable::Pending));
            (stream.listing, stream.listed_bytes) = (listing, 0);
        }
    }

    /// Notes that a list is on its way, and gives what it is to be gathered in.
    pub fn begin_listing(&mut self, stream: StreamId) -> Listing {
        self.interrupt(stream, true);
        self.streams.get(&stream).map(|stream| stream.store.listing()).unwrap_or_default()
    }

    /// What the store holds under the names of a page, so that a relist need not keep two of each.
    pub fn cached_versions(&self, stream: StreamId, page: &[Arc<Object>]) -> Vec<Option<Held>> {
        let store = self.streams.get(&stream).map(|stream| &stream.store);
        page.iter().map(|object| store?.held(object.name()).cloned()).collect()
    }

    /// Notes the size of the list so far, and refuses it once it is too large.
    pub fn grow_listing(&mut self, id: StreamId, bytes: usize) -> Result<()> {
        if let Some(stream) = self.streams.get_mut(&id) {
            stream.listed_bytes = bytes;
        }
        self.check_size(id)
    }

    pub fn replace(&mut self, stream: StreamId, listing: Listing, version: u64, now: Instant) {
        self.change(stream, now, |stream, wakes| stream.replace(listing, version, wakes));
    }

    /// A watch event. Returns whether it woke a key, or that the watch has outgrown its bound.
    pub fn observe(&mut self, id: StreamId, object: Arc<Object>, deleted: bool, now: Instant) -> Result<bool> {
        let woke = self.change(id, now, |stream, wakes| stream.observe(object, deleted, wakes));
        self.check_size(id).map(|()| woke)
    }

    pub fn fail(&mut self, stream: StreamId, error: Error, now: Instant) {
        self.change(stream, now, |stream, wakes| stream.fail(error, wakes));
    }

    pub fn add_index(&mut self, stream: StreamId, seed: &IndexSeed) {
        if let Some(stream) = self.streams.get_mut(&stream) {
            stream.store.add_index(seed);
        }
    }

    /// Lays the reply to a write, or to a live read, over every watch that covers it. Returns false
    /// if one that `writer` reads cannot take it, being of another API version.
    pub fn overlay(&mut self, writer: HandlerId, resource: &Resource, object: &Arc<Object>, now: Instant) -> bool {
        let mut whole = object.version() != 0;
        let watching: Vec<StreamId> = self.watching(resource, object.name()).collect();
        for &id in &watching {
            if !self.streams.get(&id).is_some_and(Stream::takes_writes) {
                continue;
            }
            self.change(id, now, |stream, wakes| {
                if stream.target.resource.api_version != resource.api_version {
                    whole &= !stream.users.contains_key(&writer);
                    return;
                }
                let trimmed =
                    stream.target.metadata_only.then(|| Object::parse(object.json(), resource, Shape::METADATA).ok());
                let object = trimmed.flatten().map_or_else(|| object.clone(), Arc::new);
                let belongs = stream.filter.matches(&View::new(&object));
                if let Some(change) = stream.store.overlay(object, belongs, now) {
                    stream.publish(&change, wakes);
                }
            });
            if resource.is_secret() {
                self.keep_body(id, writer, object);
            }
        }
        if whole {
            watching.into_iter().for_each(|id| self.mind_unseen(writer, id, object, now));
        }
        whole
    }

    /// A body that would not fit is fetched again at each read.
    fn keep_body(&mut self, id: StreamId, reader: HandlerId, body: &Arc<Object>) {
        let Some(stream) = self.streams.get_mut(&id).filter(|stream| stream.target.metadata_only) else { return };
        let is_current = stream.store.get(body.name()).is_some_and(|metadata| metadata.stamp() == body.stamp());
        if is_current && stream.users.get(&reader).is_some_and(|user| user.access.is_ok()) {
            stream.bodies.insert(body.clone());
            if self.check_size(id).is_err() {
                self.streams.entry(id).and_modify(|stream| stream.bodies.remove(body.name()));
            }
        }
    }

    /// An object, if a watch that the handler already reads holds it whole.
    pub fn peek(&self, handler: HandlerId, resource: &Resource, name: &Name, now: Instant) -> Option<Arc<Object>> {
        let streams = self.covering(resource, name).into_iter().filter_map(|id| self.streams.get(&id));
        let same_version = streams.filter(|stream| stream.target.resource.api_version == resource.api_version);
        same_version.filter(|stream| stream.readable(handler, now).is_ok()).find_map(|stream| stream.whole(name))
    }

    /// The UIDs that watches hold under this name. Taken before a request, they are all gone if it finds nothing.
    pub fn cached_uids(&self, resource: &Resource, name: &Name) -> Vec<String> {
        let held = self.covering(resource, name).into_iter().filter_map(|id| self.streams.get(&id)?.store.get(name));
        held.map(|object| object.uid().to_owned()).collect::<HashSet<_>>().into_iter().collect()
    }

    /// Hides the objects with these UIDs, the latest first, until the watches have seen them go.
    pub fn mark_deleted(&mut self, resource: &Resource, name: &Name, uids: &[&str], now: Instant) {
        for id in self.covering(resource, name).into_iter().filter(|_| !uids.is_empty()) {
            self.change(id, now, |stream, wakes| {
                if let Some(change) = stream.store.mark_deleted(name, uids, now) {
                    stream.publish(&change, wakes);
                }
            });
        }
    }

    pub fn stream_stats(&self) -> impl Iterator<Item = StreamStats> {
        self.streams.values().map(|stream| StreamStats {
            resource: stream.target.resource.clone(),
            objects: stream.store.len(),
            bytes: stream.bytes(),
        })
    }

    pub(super) fn watching(&self, resource: &Resource, name: &Name) -> impl Iterator<Item = StreamId> {
        let namespaces = [None].into_iter().chain(name.namespace().map(Some));
        let families = namespaces.filter_map(|namespace| self.streams_of.get(&family(resource, namespace)));
        families.flat_map(HashMap::values).copied()
    }

    fn covering(&self, resource: &Resource, name: &Name) -> Vec<StreamId> {
        self.watching(resource, name).filter(|id| self.streams.get(id).is_some_and(Stream::takes_writes)).collect()
    }

    fn change(&mut self, id: StreamId, now: Instant, change: impl FnOnce(&mut Stream, &mut Wakes)) -> bool {
        let mut wakes = Wakes::new(self.explains);
        if let Some(stream) = self.streams.get_mut(&id) {
            change(stream, &mut wakes);
        }
        self.deliver(wakes, now)
    }

    /// A handler is charged for the watches that it may read, and for those that nobody may and that it keeps alive.
    pub(super) fn charged_to(&self, handler: HandlerId) -> impl Iterator<Item = &StreamId> {
        let is_charged = move |stream: &Stream| {
            stream.users.get(&handler).is_some_and(|user| user.access.is_ok()) || !stream.has_opener()
        };
        let streams = self.handlers.get(&handler).into_iter().flat_map(|handler| &handler.streams);
        streams.filter(move |id| self.streams.get(id).is_some_and(is_charged))
    }

    pub(super) fn cached_bytes(&self) -> usize {
        self.streams.values().map(Stream::bytes).sum()
    }

    /// A watch may grow while any handler that may read it has room, so a full one harms no other.
    fn check_size(&mut self, id: StreamId) -> Result<()> {
        let Some(stream) = self.streams.get(&id).filter(|stream| stream.bytes() > stream.cleared_bytes) else {
            return Ok(());
        };
        let weigh = |streams: &mut dyn Iterator<Item = &StreamId>| -> usize {
            streams.filter_map(|id| self.streams.get(id)).map(Stream::bytes).sum()
        };
        let (total, cached) = (self.capacity.total_cache_bytes, self.cached_bytes());
        let fair = std::cell::LazyCell::new(|| fair_share(total, self.cache_by_tenant().len()));
        let mut bound = format!("{} (--max-cache-bytes)", show_bytes(self.capacity.cache_bytes));
        let room = self.openers(id).find_map(|opener| {
            let own_room = self.capacity.cache_bytes.checked_sub(weigh(&mut self.charged_to(opener)))?;
            bound = "its tenant's share (--memory-limit or --max-total-cache-bytes)".into();
            let tenant = &self.handlers.get(&opener)?.tenant;
            let siblings = self.handlers.iter().filter(|(_, handler)| handler.tenant == *tenant);
            let held: HashSet<&StreamId> = siblings.flat_map(|(sibling, _)| self.charged_to(*sibling)).collect();
            let held = weigh(&mut held.into_iter());
            let half_of_the_rest = total.saturating_sub(cached).checked_sub(held).map(|room| room / 2);
            Some(own_room.min(half_of_the_rest.or_else(|| fair.checked_sub(held))?))
        });
        let cleared = stream.bytes() + room.unwrap_or(0).min(GROWTH_STEP);
        if room.is_none() && self.openers(id).next().is_some() {
            return Err(Error::limit(format!(
                "caching {} would take the handler's cache past {bound}. Read with metadataOnly, narrow the \
                 Handler's namespaces, or raise that flag",
                stream.target
            )));
        }
        self.cache_overdrawn |= cached > total;
        self.streams.entry(id).and_modify(|stream| stream.cleared_bytes = cleared);
        Ok(())
    }
}
