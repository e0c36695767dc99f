//! The engine's dispatcher, and guests that make calls at random.

use std::time::Duration;

use trimtab_core::cache::{IndexSeed, Subscription, Unreadable};
use trimtab_core::schedule::{Effects, Ending, Outcome, Retry};
use trimtab_core::state::{Job, Next, Reader};
use trimtab_core::{Key, ObjectId, Stamp, StreamId};

use crate::ledger::{Deeds, Ledger, POLL, Read};
use crate::requests::{Request, Verb};
use crate::server::{self, Edit, Filter, NAMES, SLOTS, Scope, Slot, Snapshot, THINGS, Version};
use crate::world::{HANDLERS, Handler, World, note};

#[derive(Clone, Debug)]
enum Call {
    /// A get if the scope is one slot, and otherwise a list.
    Read { scope: Scope, live: bool },
    /// With `applied`, it follows a get: it carries that object's UID, and its reply is an answer like the get's.
    Write { slot: Slot, edit: Edit, applied: bool },
}

pub struct Run {
    pub handler: usize,
    pub slot: Slot,
    pub request: Option<Request>,
    pub deeds: Deeds,
    pub stamps: Vec<Stamp>,
    pub stalled_until: u64,
    job: Job,
    /// From the last to the first.
    calls: Vec<Call>,
    index: Option<(StreamId, IndexSeed)>,
    polled: bool,
    subscriptions: Vec<Subscription>,
}

impl Run {
    /// Its number in messages.
    pub fn key(&self) -> usize {
        key(self.handler, self.slot)
    }
}

/// The handler, and then the primary's slot.
pub fn key(handler: usize, slot: Slot) -> usize {
    10 * (handler + 1) + slot
}

impl World {
    /// Starts all that is due. Core wakes keys in the order of a hash table, so they are put in order here.
    pub fn dispatch(&mut self) -> bool {
        let place = |world: &Self, key: &Key| -> (usize, Slot) {
            let handler = world.handlers.iter().position(|handler| handler.controller == key.controller);
            (handler.unwrap(), key.name.name().parse().unwrap())
        };
        let mut due = Vec::new();
        while let Some(next) = self.state.start(self.now) {
            due.push(match next {
                Next::Run(job) => (place(self, job.ticket.key()), Some(job)),
                Next::Gone(key) => (place(self, &key), None),
            });
        }
        due.sort_by_key(|(place, _)| *place);
        let any = !due.is_empty();
        due.into_iter().for_each(|((handler, slot), job)| self.begin(handler, slot, job));
        for handler in 0..HANDLERS {
            let (readable, mut slowed) = (self.source(handler).is_readable(handler, self.now), false);
            let paused = self.handlers[handler].paused;
            for (slot, ledger) in self.handlers[handler].ledgers.iter_mut().enumerate() {
                match readable {
                    _ if paused || ledger.running => {}
                    true => slowed |= ledger.check_idle(key(handler, slot), self.now),
                    false => ledger.may_be_parked(),
                }
            }
            self.meet(slowed, "a key feeds itself and is slowed");
            if readable && !paused {
                self.check_live_answers(handler);
            }
        }
        any
    }

    fn begin(&mut self, at: usize, slot: Slot, job: Option<Job>) {
        let (key, source, now) = (key(at, slot), self.source(at), self.now);
        assert!(source.is_readable(at, now), "rule 5: key {key} is decided on a watch that it cannot read");
        let shown = source.shown;
        let primary = job.as_ref().map_or(0, |job| job.primary.version() as Version);
        note!(self, "key {key} {}", if primary == 0 { "is gone".into() } else { format!("starts on v{primary}") });
        let handler = &mut self.handlers[at];
        assert_eq!(
            primary,
            handler.sees(self.server.state(shown[slot])).map_or(0, |_| shown[slot]),
            "key {key}'s primary"
        );
        let Some(job) = job else {
            assert!(!handler.ledgers[slot].running, "rule 3: key {key} is forgotten during its run");
            return handler.ledgers[slot] = Ledger::default();
        };
        let waited = handler.ledgers[slot].echo_deferred && !handler.ledgers[slot].is_owed();
        handler.ledgers[slot].begin(key, primary, now);
        let in_doubt = handler.unconfirmed.affect_object(server::resource(slot), server::name(slot), now);
        if !in_doubt {
            handler.freshness.check(&self.server, &Scope::around(slot, 1, Filter::All), &shown);
        }
        self.meet(waited, "a back-off outlasts an echo");
        let request = in_doubt.then(|| self.request(at, Verb::Get(slot), false));
        let (calls, deeds, stamps) = (self.script(at, slot), Deeds::default(), Vec::new());
        self.runs.push(Run {
            handler: at,
            slot,
            request,
            deeds,
            stamps,
            stalled_until: 0,
            job,
            calls,
            index: None,
            polled: false,
            subscriptions: Vec::new(),
        });
    }

    fn script(&mut self, handler: usize, primary: Slot) -> Vec<Call> {
        let (rng, weather, width) = (&mut self.rng, &self.weather, self.handlers[handler].width);
        let get = |slot: Slot, live: bool| Call::Read { scope: Scope::around(slot, 1, Filter::All), live };
        if weather.restless == key(handler, primary) {
            return vec![Call::Write { slot: primary, edit: Edit::Resize, applied: false }];
        }
        let mut calls = Vec::new();
        for _ in 0..rng.usize(..4) {
            let slot =
                rng.usize(..width.min(weather.names)) + if rng.u32(..100) < weather.secrets { THINGS } else { 0 };
            let live = rng.u32(..100) < weather.live_reads;
            if rng.u32(..100) < weather.writes {
                let applied = rng.bool();
                calls.push(Call::Write { slot, edit: Edit::any(rng), applied });
                calls.extend(applied.then(|| get(slot, false)));
            } else if rng.u8(..4) == 0 {
                let filters = [Filter::All, Filter::Red, Filter::NotRed, Filter::Large];
                let filter = filters[rng.usize(..if server::is_secret(slot) { 3 } else { 4 })];
                calls.push(Call::Read {
                    scope: Scope::around(slot, if rng.bool() { NAMES } else { width }, filter),
                    live,
                });
            } else {
                calls.push(get(slot, live));
            }
        }
        calls
    }

    /// Moves a run on by one call or one message. Returns false if it waits for a watch.
    pub fn advance(&mut self, at: usize) -> bool {
        let mut run = self.runs.swap_remove(at);
        let mut moved = true;
        if let Some((stream, seed)) = run.index.take() {
            self.state.add_index(stream, &seed);
        } else if run.request.is_some() {
            self.carry(&mut run);
        } else {
            match run.calls.pop() {
                Some(Call::Read { scope, live }) => {
                    moved = self.read(&mut run, &scope, live);
                    run.calls.extend((!moved).then_some(Call::Read { scope, live }));
                }
                Some(Call::Write { slot, edit, applied }) => {
                    let read = self.ledger(&run).reads.last().filter(|read| applied && read.by_last_run);
                    let seen = read.filter(|read| read.scope.slots == (slot..slot + 1)).and_then(|read| read.answer);
                    let uid = seen.and_then(|seen| self.server.state(seen[slot])).map_or(0, |seen| seen.uid);
                    note!(self, "key {} sends {edit:?} for slot {slot} and UID {uid}", run.key());
                    run.request = Some(self.request(run.handler, Verb::Write { slot, edit, uid }, seen.is_some()));
                }
                None => {
                    self.end(run);
                    return true;
                }
            }
        }
        self.runs.push(run);
        moved
    }

    pub fn ledger(&mut self, run: &Run) -> &mut Ledger {
        &mut self.handlers[run.handler].ledgers[run.slot]
    }

    fn read(&mut self, run: &mut Run, scope: &Scope, asked_live: bool) -> bool {
        let (slot, is_get, now) = (scope.slots.start, scope.slots.len() == 1, self.now);
        let Handler { id, reviewed, width, .. } = self.handlers[run.handler];
        let at = self.attach(run.handler, id, reviewed, Scope::around(slot, width, Filter::All));
        let (handler, stream) = (&self.handlers[run.handler], self.watches[at].id);
        let (resource, name) = (server::resource(slot), server::name(slot));
        let reader = &mut Reader::new(handler.id, Some(run.job.ticket.key()));
        let query = (!is_get).then(|| scope.query());
        let in_doubt = match &query {
            None => handler.unconfirmed.affect_object(resource, name, now),
            Some(query) => handler.unconfirmed.affect_list(resource, query.namespace.as_deref(), now),
        };
        let (live, mut found, mut situation) = (asked_live || in_doubt, [0; SLOTS], None);
        // False if the API server must be asked.
        let served = match &query {
            None => self.state.get(reader, stream, name, now).unwrap().map(|object| {
                let Some(mut object) = object else { return !live };
                if server::is_secret(slot) {
                    let Some(body) = self.state.body(stream, &object) else { return false };
                    assert!(!body.status().is_empty(), "metadata is given as a whole Secret");
                    (object, situation) = (body, Some("a body comes from the cache"));
                }
                found[slot] = object.version() as Version;
                !live
            }),
            Some(query) if live => self.state.follow(reader, stream, query, now).unwrap().map(|()| false),
            Some(query) => self.state.list(reader, stream, query, now).unwrap().map(|candidates| {
                let indexed = query.selector.anchor().is_some() && candidates.wanted_index.is_none();
                situation = indexed.then_some("a list comes from an index");
                run.index = candidates.wanted_index.map(|path| (stream, IndexSeed::new(path)));
                for held in candidates.objects {
                    run.index.iter_mut().for_each(|(_, seed)| seed.push(&held, &held.open()));
                    found[self.server.revision(held.version() as Version).slot] = held.version() as Version;
                }
                true
            }),
        };
        run.subscriptions.append(&mut reader.subscriptions);
        let readable = self.watches[at].is_readable(run.handler, now);
        assert_eq!(served.is_ok(), readable, "rule 5: whether key {} can read watch {at}", run.key());
        if served == Err(Unreadable::Pending) {
            return false;
        }
        note!(self, "key {} reads {scope:?}: {:?}", run.key(), served.as_ref().map(|served| served.then_some(found)));
        let verb = if is_get { Verb::Get(slot) } else { Verb::List(scope.clone()) };
        let served = match served {
            Ok(served) => served,
            Err(why) => {
                self.meet(true, "a read is refused");
                let goes_live = live || matches!(why, Unreadable::Failed(error) if error.refusal);
                (run.polled, run.request) = (true, goes_live.then(|| self.request(run.handler, verb, false)));
                self.ledger(run).awaited.push(stream);
                self.ledger(run).unsure();
                return true;
            }
        };
        let answer: Option<Snapshot> = served.then(|| self.server.narrow(&found, scope));
        if let Some(answer) = &answer {
            assert_eq!(
                *answer,
                self.server.narrow(&self.watches[at].shown, scope),
                "rule 5: a read differs from its cache"
            );
            self.handlers[run.handler].freshness.check(&self.server, scope, answer);
            situation.inspect(|situation| self.meet(true, situation));
        } else {
            self.meet(in_doubt, "a read goes live for a doubt");
            run.request = Some(self.request(run.handler, verb, true));
            if !is_get {
                self.ledger(run).unsure();
            }
        }
        self.ledger(run).reads.push(Read { stream, scope: scope.clone(), answer, by_last_run: true, as_of: None });
        true
    }

    fn end(&mut self, run: Run) {
        let delay = Duration::from_millis(1 << self.rng.u32(..16));
        let outcome = match self.rng.u8(..8) {
            0 if !self.weather.calm => Outcome::Done { requeue: Some(delay) },
            _ if self.rng.u32(..100) >= self.weather.failures => Outcome::Done { requeue: None },
            1 => Outcome::Failed(Retry::OnChange),
            2 | 3 => Outcome::Failed(Retry::After(delay)),
            _ => Outcome::Failed(Retry::Backoff),
        };
        note!(self, "key {} ends: {outcome:?}", run.key());
        let (resync, now) = (self.handlers[run.handler].resync, self.now);
        self.ledger(&run).end(outcome, run.polled, &run.deeds, resync, now);
        let objects: Vec<ObjectId> =
            run.deeds.changed.iter().map(|slot| server::name(*slot).id(server::resource(*slot))).collect();
        let stamps = run.stamps.into_iter().map(|stamp| (stamp, Default::default())).collect();
        let effects = Effects { stamps, report: None, changed: !objects.is_empty(), objects };
        let subscriptions = run.subscriptions.into_iter().collect();
        let ending = Ending { outcome, poll: run.polled.then_some(POLL), outage: None, effects, subscriptions };
        self.state.finish(run.job.ticket, run.job.memory, ending, now);
    }
}
