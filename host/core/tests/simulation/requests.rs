//! A request's way to the API server and back, and what the engine does with its reply.

use std::time::Instant;

use trimtab_core::write::{self, CacheUpdate};
use trimtab_core::{ApiError, ApiErrorKind, Error, Object, access};

use crate::ledger::Cause;
use crate::runs::{Run, key};
use crate::server::{self, Edit, Reply, SLOTS, Scope, Slot, Snapshot, Version};
use crate::watches::Phase;
use crate::world::{World, note};

#[derive(Clone, Debug)]
pub enum Verb {
    Get(Slot),
    List(Scope),
    Write { slot: Slot, edit: Edit, uid: Version },
}

pub struct Request {
    pub sent: Instant,
    handler: usize,
    verb: Verb,
    /// Its reply answers the key's last read.
    subscribed: bool,
    /// What the caches held under the name when it was sent.
    held: Vec<Version>,
    /// With how far the log had come just after.
    reply: Option<(Reply, Version)>,
}

impl Request {
    fn slot(&self) -> Slot {
        match &self.verb {
            Verb::Get(slot) | Verb::Write { slot, .. } => *slot,
            Verb::List(scope) => scope.slots.start,
        }
    }

    fn may_find_nothing(&self) -> bool {
        matches!(self.verb, Verb::Get(_) | Verb::Write { edit: Edit::Delete, .. })
    }
}

impl World {
    pub fn request(&self, handler: usize, verb: Verb, subscribed: bool) -> Request {
        let mut request = Request { sent: self.now, handler, verb, subscribed, held: Vec::new(), reply: None };
        if request.may_find_nothing() {
            let uids = self.state.cached_uids(server::resource(request.slot()), server::name(request.slot()));
            request.held = uids.iter().map(|uid| uid.parse().unwrap()).collect();
            request.held.sort_unstable();
        }
        request
    }

    /// Moves a run's request to the server, or its reply back, or loses either.
    pub fn carry(&mut self, run: &mut Run) {
        let mut request = run.request.take().unwrap();
        let (slot, is_write) = (request.slot(), matches!(request.verb, Verb::Write { .. }));
        if is_write && self.rng.u32(..100) < self.weather.losses {
            note!(self, "key {} gives up on its write", run.key());
            let sent = access::Request::object(access::Verb::Update, server::resource(slot), server::name(slot));
            let lost = ApiError { may_have_landed: true, ..Error::unavailable("").into() };
            self.update_cache(run, &request, CacheUpdate::after(&sent, &Err(lost)));
            match request.reply {
                Some(reply) => self.note_lost_write(&request, reply),
                None if self.rng.bool() => self.strays.push(request),
                None => {}
            }
            return;
        }
        let Some((reply, as_of)) = request.reply else {
            request.reply = Some(self.serve(&request));
            return run.request = Some(request);
        };
        note!(self, "key {} hears {reply:?}", run.key());
        let mut answer: Snapshot = [0; SLOTS];
        match reply {
            Reply::Object { version, changed } => {
                answer[slot] = version;
                if is_write {
                    run.deeds.echoes.push(Cause::State(slot, version));
                    run.deeds.changed.extend(changed.then_some(slot));
                    self.handlers[run.handler].freshness.wrote(slot, version);
                }
                self.heard.wrote(slot, version);
            }
            Reply::Removed { uid } => {
                run.deeds.changed.push(slot);
                self.handlers[run.handler].freshness.deleted(uid);
            }
            Reply::Listed(listed) => answer = listed,
            Reply::NotFound | Reply::Conflict => {}
        }
        match (&request.verb, reply) {
            (Verb::Write { edit, .. }, _) => {
                let (sent, reply) = self.on_the_wire(slot, *edit, reply, as_of);
                self.update_cache(run, &request, CacheUpdate::after(&sent, &reply));
            }
            (_, Reply::Object { version, .. }) => self.learn(run.handler, slot, version),
            (_, Reply::NotFound) => self.mark_deleted(run, slot, &request.held),
            _ => {}
        }
        if matches!(reply, Reply::Conflict) {
            return;
        }
        if request.subscribed {
            let read = self.ledger(run).reads.last_mut().unwrap();
            (read.answer, read.as_of) = (Some(answer), Some(as_of));
        }
    }

    /// A write and its reply, as the engine has them.
    fn on_the_wire(
        &self,
        slot: Slot,
        edit: Edit,
        reply: Reply,
        as_of: Version,
    ) -> (access::Request, Result<write::Reply, ApiError>) {
        let verb = if edit == Edit::Delete { access::Verb::Delete } else { access::Verb::Update };
        let object =
            |version| Ok(write::Reply { object: Some(self.server.whole(version).clone()), body: String::new() });
        let failure = |kind| Err(ApiError { kind, ..Error::invalid("").into() });
        let reply = match reply {
            Reply::Object { version, .. } => object(version),
            Reply::Removed { uid } if edit == Edit::Delete => {
                Ok(write::Reply { object: None, body: format!(r#"{{"details":{{"uid":"{uid}"}}}}"#) })
            }
            Reply::Removed { .. } => object(as_of),
            Reply::NotFound => failure(ApiErrorKind::NotFound),
            Reply::Conflict | Reply::Listed(_) => failure(ApiErrorKind::Conflict),
        };
        (access::Request::object(verb, server::resource(slot), server::name(slot)), reply)
    }

    fn update_cache(&mut self, run: &mut Run, request: &Request, update: CacheUpdate) {
        let slot = request.slot();
        match update {
            CacheUpdate::Store(object) => {
                run.stamps.push(object.stamp());
                self.learn(run.handler, slot, object.version() as Version);
            }
            CacheUpdate::Deleted(uid) => {
                let uids: Vec<Version> =
                    uid.iter().map(|uid| uid.parse().unwrap()).chain(request.held.clone()).collect();
                self.mark_deleted(run, slot, &uids);
            }
            CacheUpdate::Unconfirmed => {
                self.handlers[run.handler].unconfirmed.add(server::resource(slot), server::name(slot), self.now);
            }
            CacheUpdate::None => {}
            update => panic!("no reply of this server calls for {update:?}"),
        }
    }

    /// A cache that skips a state tells nobody. So once a watch has passed an answer that came from the API server,
    /// either the cache agrees with it, or the key has been woken.
    pub fn check_live_answers(&mut self, handler: usize) {
        for (slot, ledger) in self.handlers[handler].ledgers.iter_mut().enumerate().filter(|(_, key)| key.is_settled())
        {
            for read in ledger.reads.iter_mut().filter(|read| read.by_last_run && read.as_of.is_some()) {
                let watch = self.watches.iter().find(|watch| watch.id == read.stream).unwrap();
                if watch.is_readable(handler, self.now)
                    && matches!(watch.phase, Phase::Watching(seen) if Some(seen) >= read.as_of)
                {
                    let (cached, key) = (self.server.narrow(&watch.shown, &read.scope), key(handler, slot));
                    assert_eq!(read.answer, Some(cached), "rule 2: key {key} holds a live answer that has changed");
                    read.as_of = None;
                }
            }
        }
    }

    pub fn land_stray(&mut self) -> bool {
        let Some(request) = self.strays.pop() else { return false };
        let reply = self.serve(&request);
        self.note_lost_write(&request, reply);
        self.meet(true, "a write lands after its caller gave up");
        true
    }

    fn note_lost_write(&mut self, request: &Request, (reply, as_of): (Reply, Version)) {
        let freshness = &mut self.handlers[request.handler].freshness;
        match reply {
            Reply::Object { version, .. } => freshness.wrote(request.slot(), version),
            Reply::Removed { .. } => freshness.wrote(request.slot(), as_of),
            _ => {}
        }
    }

    fn serve(&mut self, request: &Request) -> (Reply, Version) {
        let reply = match &request.verb {
            Verb::Get(slot) => (self.server.state(self.server.latest[*slot]))
                .map_or(Reply::NotFound, |held| Reply::Object { version: held.version, changed: false }),
            Verb::List(scope) => Reply::Listed(self.server.narrow(&self.server.latest, scope)),
            Verb::Write { slot, edit, uid } => self.server.write(*slot, *edit, *uid, self.now),
        };
        note!(self, "the server answers {:?} with {reply:?}", request.verb);
        (reply, self.server.version())
    }

    fn learn(&mut self, handler: usize, slot: Slot, version: Version) {
        let taken =
            self.state.overlay(self.handlers[handler].id, server::resource(slot), self.server.whole(version), self.now);
        assert!(taken);
        for at in self.covering(slot) {
            let before = self.watches[at].shown[slot];
            self.look(at, slot, false);
            let (id, after) = (self.watches[at].id, self.watches[at].shown[slot]);
            self.meet(before < after, "a reply is ahead of the watch");
            self.meet(version < after, "a reply is behind the watch");
            if after < version {
                let ledgers = self.handlers[handler].ledgers.iter_mut();
                let names_it = |stream, scope: &Scope| stream == id && scope.slots == (slot..slot + 1);
                ledgers
                    .filter(|key| key.reads.iter().any(|read| names_it(read.stream, &read.scope)))
                    .for_each(|key| key.unsure());
            }
        }
    }

    fn mark_deleted(&mut self, run: &mut Run, slot: Slot, uids: &[Version]) {
        uids.iter().for_each(|uid| self.heard.deleted(*uid));
        let texts: Vec<String> = uids.iter().map(Version::to_string).collect();
        let texts: Vec<&str> = texts.iter().map(String::as_str).collect();
        run.stamps.extend(texts.iter().map(|uid| Object::deletion_stamp(uid)));
        run.deeds.echoes.extend(uids.iter().map(|uid| Cause::Removal(slot, *uid)));
        self.state.mark_deleted(server::resource(slot), server::name(slot), &texts, self.now);
        self.covering(slot).into_iter().for_each(|at| self.look(at, slot, false));
    }

    fn covering(&self, slot: Slot) -> Vec<usize> {
        (0..self.watches.len()).filter(|at| self.watches[*at].scope.covers(slot)).collect()
    }
}
