//! The engine's watch tasks and access reviews, and the wake-ups that each change to a cache calls for.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use trimtab_core::Target;
use trimtab_core::cache::Listing;
use trimtab_core::{Error, HandlerId, Object, Shape, StreamId, reason};

use crate::ledger::{Cause, Ledger};
use crate::server::{self, SLOTS, Scope, Slot, Snapshot, THINGS, Version};
use crate::world::{HANDLERS, World, note};

pub enum Phase {
    Stopped,
    Asked(Listing),
    /// The list is on its way back.
    Listed(Listing, Version),
    /// Events up to this version have been delivered.
    Watching(Version),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Unused,
    Pending,
    Denied,
    Until(Instant),
}

impl Access {
    fn is_granted(self) -> bool {
        matches!(self, Self::Until(_))
    }
}

pub struct Watch {
    pub id: StreamId,
    pub scope: Scope,
    pub phase: Phase,
    pub access: [Access; HANDLERS],
    /// What the store held when it was last looked at.
    pub shown: Snapshot,
    pub stalled_until: u64,
    target: Target,
    newest_shown: Snapshot,
    over_limit: bool,
}

impl Watch {
    pub fn is_readable(&self, handler: usize, now: Instant) -> bool {
        matches!((&self.phase, self.access[handler]), (Phase::Watching(_), Access::Until(until)) if now < until)
    }
}

/// `cached_versions` looks into a store whatever its health, by the names of the objects that it is given.
static PROBES: LazyLock<[Arc<Object>; SLOTS]> = LazyLock::new(|| {
    std::array::from_fn(|slot| {
        let name = server::name(slot);
        let text = serde_json::json!({"metadata": {"namespace": name.namespace(), "name": name.name()}}).to_string();
        Arc::new(Object::parse(&text, server::resource(slot), Shape::default()).unwrap())
    })
});

impl World {
    /// Returns the watch's place in `watches`.
    pub fn attach(&mut self, handler: usize, id: HandlerId, reviewed: bool, scope: Scope) -> usize {
        let known = self.watches.iter().position(|watch| watch.scope == scope);
        let attached = match known {
            Some(at) => self.state.attach(id, &self.watches[at].target, reviewed, self.now),
            None => self.state.attach(id, &scope.target(), reviewed, self.now),
        };
        let attached = attached.unwrap();
        assert_eq!(attached.new_stream, known.is_none());
        let at = known.unwrap_or(self.watches.len());
        if attached.new_stream {
            note!(self, "watch {at} is for {scope:?}");
            self.watches.push(Watch {
                id: attached.stream,
                target: scope.target(),
                scope,
                phase: Phase::Stopped,
                access: [Access::Unused; HANDLERS],
                shown: [0; SLOTS],
                newest_shown: [0; SLOTS],
                stalled_until: 0,
                over_limit: false,
            });
        }
        if attached.new_user {
            let for_ever = Access::Until(self.now + trimtab_core::units::LONGEST);
            self.watches[at].access[handler] = if reviewed { Access::Pending } else { for_ever };
        }
        at
    }

    /// Moves a watch on by one message. Returns whether it had any.
    pub fn feed(&mut self, at: usize) -> bool {
        let (watch, now) = (&mut self.watches[at], self.now);
        let (id, scope) = (watch.id, watch.scope.clone());
        match std::mem::replace(&mut watch.phase, Phase::Stopped) {
            Phase::Stopped if !watch.access.iter().any(|access| access.is_granted()) => return false,
            Phase::Stopped => {
                watch.phase = Phase::Asked(self.state.begin_listing(id));
                note!(self, "watch {at} asks for a list");
            }
            Phase::Asked(mut listing) => {
                let listed =
                    self.server.narrow(&self.server.latest, &scope).into_iter().filter(|version| *version != 0);
                let page: Vec<_> = listed.map(|version| self.server.watched(version, false).clone()).collect();
                for (cached, object) in self.state.cached_versions(id, &page).into_iter().zip(page) {
                    listing.push_or_reuse(object, cached);
                }
                self.state.grow_listing(id, listing.bytes()).unwrap();
                watch.phase = Phase::Listed(listing, self.server.version());
                note!(self, "watch {at} is listed at v{}", self.server.version());
            }
            Phase::Listed(listing, version) => {
                (watch.phase, watch.over_limit) = (Phase::Watching(version), false);
                let overtaken = watch.shown.iter().any(|shown| *shown > version);
                self.meet(overtaken, "a relist is older than a reply");
                note!(self, "watch {at} swaps in its list");
                self.handlers.iter_mut().flat_map(|handler| &mut handler.ledgers).for_each(Ledger::may_be_overtaken);
                self.state.replace(id, listing, version as u64, now);
                scope.slots.for_each(|slot| self.look(at, slot, true));
                self.owe_recovery(at);
            }
            Phase::Watching(delivered) => return self.deliver(at, delivered),
        }
        true
    }

    fn deliver(&mut self, at: usize, delivered: Version) -> bool {
        let (watch, server) = (&mut self.watches[at], &self.server);
        let holds = |version: Version| watch.scope.holds(server.state(version));
        let next =
            (delivered + 1..=server.version()).find(|next| holds(*next) || holds(server.revision(*next).previous));
        let deleted = next.is_some_and(|version| !holds(version));
        watch.phase = Phase::Watching(next.unwrap_or(server.version()));
        let Some(version) = next else { return false };
        let (slot, exists) = (server.revision(version).slot, server.state(version).is_some());
        if watch.shown[slot] > version || watch.shown[slot] == 0 && !deleted {
            self.handlers.iter_mut().flat_map(|handler| &mut handler.ledgers).for_each(Ledger::may_be_overtaken);
        }
        self.state.observe(watch.id, server.watched(version, deleted).clone(), deleted, self.now).unwrap();
        note!(self, "watch {at} delivers v{version} of slot {slot}{}", if deleted { " as deleted" } else { "" });
        self.meet(deleted && exists, "an object leaves a watch's selector");
        self.look(at, slot, false);
        true
    }

    /// A 410, an outage, or a cache that has outgrown its bound.
    pub fn break_watch(&mut self, at: usize) {
        let (watch, fault) = (&mut self.watches[at], self.rng.usize(..8));
        watch.phase = Phase::Stopped;
        match fault {
            0 => {
                self.state.fail(watch.id, Error::limit("too large"), self.now);
                let is_news = !std::mem::replace(&mut watch.over_limit, true);
                for handler in
                    (0..HANDLERS).filter(|handler| self.watches[at].access[*handler].is_granted()).collect::<Vec<_>>()
                {
                    self.owe_primaries(at, handler);
                    if is_news {
                        self.owe_readers(at, handler);
                    }
                }
                (self.watches[at].shown, self.watches[at].newest_shown) = ([0; SLOTS], [0; SLOTS]);
            }
            1 | 2 => {
                self.state.fail(watch.id, Error::unavailable("an outage"), self.now);
                watch.over_limit = false;
            }
            _ => self.state.interrupt(watch.id, false),
        }
        note!(self, "watch {at} {}", ["is too large", "fails", "fails", "expires"][fault.min(3)]);
    }

    /// The verdict of an access review: allowed for so long, or denied.
    pub fn review(&mut self, at: usize, handler: usize, allowed: Option<Duration>) {
        let (watch, now) = (&mut self.watches[at], self.now);
        let verdict = allowed.map(|validity| now + validity).ok_or_else(|| Error::refusal(reason::FORBIDDEN, "denied"));
        let after = verdict.clone().map_or(Access::Denied, Access::Until);
        let before = std::mem::replace(&mut watch.access[handler], after);
        self.state.set_access(self.handlers[handler].id, watch.id, verdict, now);
        if !watch.access.iter().any(|access| access.is_granted()) {
            self.state.interrupt(watch.id, false);
            watch.phase = Phase::Stopped;
        }
        note!(self, "handler {handler} may read watch {at} for {allowed:?}");
        if before.is_granted() != after.is_granted() {
            self.owe_readers(at, handler);
        }
        if after.is_granted() && !matches!(before, Access::Until(until) if now < until) {
            self.owe_primaries(at, handler);
            self.owe_recovery(at);
        }
        if after.is_granted() && !before.is_granted() && self.handlers[handler].source == self.watches[at].id {
            self.owe_known_keys(handler);
        }
    }

    pub fn sweep(&mut self) {
        for (id, stream) in self.state.sweep(self.now) {
            let handler = self.handlers.iter().position(|handler| handler.id == id).unwrap();
            let mut reads = self.handlers[handler].ledgers.iter().flat_map(|ledger| &ledger.reads);
            assert!(!reads.any(|read| read.stream == stream), "rule 2: a watch was stopped under its subscribers");
            self.watches.iter_mut().find(|watch| watch.id == stream).unwrap().access[handler] = Access::Unused;
        }
        let before = self.watches.len();
        self.watches.retain(|watch| self.state.has_stream(watch.id));
        self.meet(self.watches.len() < before, "a watch is swept");
        note!(self, "a sweep leaves {:?}", self.watches.iter().map(|watch| &watch.scope).collect::<Vec<_>>());
    }

    /// Finds out what core has made of a slot, and notes whom that must wake.
    pub fn look(&mut self, at: usize, slot: Slot, relisted: bool) {
        let watch = &mut self.watches[at];
        let held = self.state.cached_versions(watch.id, &PROBES[slot..=slot]).remove(0);
        let version = held.map_or(0, |held| held.version() as Version);
        let before = std::mem::replace(&mut watch.shown[slot], version);
        if matches!(watch.phase, Phase::Watching(_)) {
            self.heard.check(&self.server, &Scope::around(slot, 1, watch.scope.filter), &watch.shown);
        }
        if before == version {
            return;
        }
        let newest = watch.newest_shown[slot];
        assert!(
            version == 0 || version > newest,
            "rule 5: watch {at} took slot {slot} back from v{newest} to v{version}"
        );
        watch.newest_shown[slot] = newest.max(version);
        let (old, new) = (self.server.state(before), self.server.state(version));
        let cause = match old {
            _ if relisted => Cause::Other,
            Some(old) if new.is_none() => Cause::Removal(slot, old.uid),
            _ => Cause::State(slot, version),
        };
        let mut during_a_run = false;
        for (handler, _) in self.handlers.iter_mut().zip(watch.access).filter(|(_, access)| access.is_granted()) {
            if handler.source == watch.id && handler.sees(old) != handler.sees(new) {
                handler.ledgers[slot].owe(cause);
            }
            for ledger in &mut handler.ledgers {
                if ledger
                    .reads
                    .iter()
                    .any(|read| read.stream == watch.id && (read.scope.holds(old) || read.scope.holds(new)))
                {
                    ledger.owe(cause);
                    during_a_run |= ledger.running;
                }
            }
        }
        let namesake = old.zip(new).is_some_and(|(old, new)| old.uid != new.uid);
        self.meet(namesake, "a namesake replaces an object in one move");
        self.meet(during_a_run, "a wake-up comes during a run");
        note!(self, "  watch {at} shows slot {slot} as v{version}");
    }

    fn owe_readers(&mut self, at: usize, handler: usize) {
        let (id, ledgers) = (self.watches[at].id, self.handlers[handler].ledgers.iter_mut());
        ledgers.filter(|key| key.reads.iter().any(|read| read.stream == id)).for_each(|key| key.owe(Cause::Other));
    }

    fn owe_primaries(&mut self, at: usize, handler: usize) {
        let (watch, handler) = (&self.watches[at], &mut self.handlers[handler]);
        for slot in 0..THINGS {
            if handler.source == watch.id && handler.sees(self.server.state(watch.shown[slot])).is_some() {
                handler.ledgers[slot].owe(Cause::Other);
            }
        }
    }

    pub fn owe_known_keys(&mut self, handler: usize) {
        self.handlers[handler].ledgers.iter_mut().filter(|key| key.primary != 0).for_each(|key| key.owe(Cause::Other));
    }

    fn owe_recovery(&mut self, at: usize) {
        let watch = &self.watches[at];
        for (_, handler) in
            self.handlers.iter_mut().enumerate().filter(|(handler, _)| watch.is_readable(*handler, self.now))
        {
            for ledger in handler.ledgers.iter_mut().filter(|ledger| ledger.awaited.contains(&watch.id)) {
                ledger.awaited.retain(|id| *id != watch.id);
                ledger.owe(Cause::Other);
            }
        }
    }
}
