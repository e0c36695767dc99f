//! One seed's world: who is in it, which step comes next, and what must be true once it is at rest.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use trimtab_core::cache::{Primaries, UnconfirmedWrites, WATCH_CATCHES_UP};
use trimtab_core::state::{Capacity, State};
use trimtab_core::{ControllerId, HandlerId, StreamId};

use crate::freshness::Freshness;
use crate::ledger::Ledger;
use crate::requests::Request;
use crate::runs::{Run, key};
use crate::server::{Edit, FINALIZER, Fields, Filter, NAMES, Revision, Scope, Server, Slot, THINGS, Version};
use crate::watches::{Access, Phase, Watch};

pub const HANDLERS: usize = 3;
/// Just within the bounds that `WATCH_CATCHES_UP` is the sum of.
const SLOWEST_REQUEST: Duration = Duration::from_secs(59);
const SLOWEST_WATCH: Duration = Duration::from_secs(119);
const DAY: Duration = Duration::from_secs(24 * 3600);
const STEPS_BETWEEN_RESTS: u64 = 400;

macro_rules! note {
    ($world:ident, $($line:tt)*) => {
        if let Some(trace) = &mut $world.trace {
            trace.push(format!("{:5} {}", $world.steps, format_args!($($line)*)));
        }
    };
}
pub(crate) use note;

/// A handler with one controller, whose primaries are Things.
pub struct Handler {
    pub id: HandlerId,
    pub controller: ControllerId,
    /// How many slots of each kind it may see: the first namespace's, or all.
    pub width: usize,
    pub reviewed: bool,
    pub resync: Duration,
    pub paused: bool,
    pub source: StreamId,
    pub unconfirmed: UnconfirmedWrites,
    pub freshness: Freshness,
    pub ledgers: [Ledger; THINGS],
    selected: Scope,
    primaries: Arc<Primaries>,
}

impl Handler {
    /// As much of a primary as can wake its key, or nothing if this is no primary.
    pub fn sees(&self, state: Option<&Revision>) -> Option<(Version, Fields)> {
        let object = state.filter(|object| self.selected.covers(object.slot))?;
        let is_primary =
            if object.fields.terminating { self.primaries.finalizer.is_some() } else { self.selected.holds(state) };
        is_primary.then(|| {
            if self.primaries.ignore_status_changes { object.content() } else { (object.version, object.fields) }
        })
    }
}

/// How often things happen, mostly in percent. Each seed has its own, as a fault that is always there hides others.
#[derive(Clone, Debug, Default)]
pub struct Weather {
    pub calm: bool,
    /// How many slots of each kind are in use.
    pub names: usize,
    pub secrets: u32,
    pub live_reads: u32,
    pub writes: u32,
    pub losses: u32,
    pub failures: u32,
    /// A key that changes its primary in every run, or 0.
    pub restless: usize,
    stalls: u32,
    breaks: u32,
    denials: u32,
}

impl Weather {
    fn any(rng: &mut Rng) -> Self {
        let (names, restless) = ([1, 2, 4, THINGS][rng.usize(..4)], if rng.u8(..6) == 0 { key(0, 0) } else { 0 });
        let mut one_of = |choices: [u32; 3]| choices[rng.usize(..3)];
        Self {
            calm: false,
            names,
            restless,
            secrets: one_of([0, 10, 50]),
            live_reads: one_of([0, 10, 40]),
            writes: one_of([10, 25, 50]),
            losses: one_of([0, 0, 4]),
            failures: one_of([0, 15, 60]),
            stalls: one_of([2, 10, 30]),
            breaks: one_of([0, 30, 100]),
            denials: one_of([0, 0, 30]),
        }
    }
}

pub struct World {
    pub state: State,
    pub server: Server,
    pub handlers: Vec<Handler>,
    pub watches: Vec<Watch>,
    pub runs: Vec<Run>,
    /// Writes that are still on their way, though their callers have given up.
    pub strays: Vec<Request>,
    /// What the replies to all handlers have told the caches.
    pub heard: Freshness,
    pub weather: Weather,
    pub rng: Rng,
    pub now: Instant,
    pub steps: u64,
    pub met: BTreeMap<&'static str, u64>,
    pub trace: Option<Vec<String>>,
}

impl World {
    pub fn new(seed: u64, traced: bool) -> Self {
        let (mut rng, ample) = (Rng::with_seed(seed), 1 << 30);
        let capacity = Capacity {
            runs: ample,
            cache_bytes: ample,
            total_cache_bytes: ample,
            subscriptions: ample,
            total_subscriptions: ample,
            watches: ample,
            total_watches: ample,
        };
        let mut world = Self {
            state: State::new(capacity, seed),
            server: Server::default(),
            handlers: Vec::new(),
            watches: Vec::new(),
            runs: Vec::new(),
            strays: Vec::new(),
            heard: Freshness::default(),
            weather: Weather::any(&mut rng),
            rng,
            now: Instant::now(),
            steps: 0,
            met: BTreeMap::new(),
            trace: traced.then(Vec::new),
        };
        note!(world, "{:?}", world.weather);
        (0..HANDLERS).for_each(|at| world.add_handler(at));
        world
    }

    fn add_handler(&mut self, at: usize) {
        let (rng, id) = (&mut self.rng, self.state.add_handler(["a", "b"][at % 2].into()));
        let (width, reviewed, has_finalizer) =
            (if rng.u8(..4) == 0 { NAMES } else { THINGS }, rng.bool(), rng.u8(..3) == 0);
        let selected = Scope::around(0, width, if rng.bool() { Filter::Red } else { Filter::All });
        let primaries = Arc::new(Primaries {
            selector: selected.query().selector,
            finalizer: has_finalizer.then(|| FINALIZER.into()),
            owner: String::new(),
            ignore_status_changes: rng.bool(),
        });
        let resync = if rng.u8(..4) == 0 { Duration::from_secs(300) } else { DAY };
        let watched = if has_finalizer { Scope::around(0, width, Filter::All) } else { selected.clone() };
        note!(self, "handler {at} watches {watched:?} for {primaries:?}");
        let (controller, watch) = (self.state.add_controller(id), self.attach(at, id, reviewed, watched));
        let source = self.watches[watch].id;
        self.state.set_primaries(controller, vec![source], primaries.clone(), self.now);
        let (unconfirmed, freshness, ledgers) = Default::default();
        let paused = false;
        self.handlers.push(Handler {
            id,
            controller,
            width,
            reviewed,
            resync,
            paused,
            source,
            unconfirmed,
            freshness,
            ledgers,
            selected,
            primaries,
        });
        self.configure(at, false);
    }

    pub fn source(&self, handler: usize) -> &Watch {
        self.watches.iter().find(|watch| watch.id == self.handlers[handler].source).unwrap()
    }

    pub fn meet(&mut self, happened: bool, situation: &'static str) {
        if happened {
            *self.met.entry(situation).or_default() += 1;
        }
    }

    /// Trouble and rest in turn, and then the end of all primaries.
    pub fn live(&mut self, steps: u64) {
        while self.steps < steps {
            let rest = steps.min(self.steps + self.rng.u64(1..2 * STEPS_BETWEEN_RESTS));
            while self.steps < rest {
                self.steps += u64::from(self.step());
            }
            self.rest();
        }
        while self.land_stray() {}
        for slot in 0..THINGS {
            self.edit(slot, Edit::Delete);
            if self.server.state(self.server.latest[slot]).is_some() {
                self.edit(slot, Edit::Finalizer);
            }
        }
        self.rest();
        let left: usize = self.handlers.iter().map(|handler| self.state.subscriptions(handler.id)).sum();
        assert_eq!((left, self.state.next_deadline()), (0, None), "rule 2: deleted keys leave subscriptions or timers");
    }

    /// Returns whether anything happened: only that counts as a step.
    fn step(&mut self) -> bool {
        let (watch, handler, chance) =
            (self.rng.usize(..self.watches.len()), self.rng.usize(..HANDLERS), self.rng.u32(..100));
        let stall = self.steps + if chance < self.weather.stalls { 1 << self.rng.u32(..9) } else { 0 };
        match self.rng.u32(..200) {
            0..110 if !self.runs.is_empty() => {
                let at = self.rng.usize(..self.runs.len());
                if self.runs[at].stalled_until > self.steps {
                    return false;
                }
                self.runs[at].stalled_until = stall;
                return self.advance(at);
            }
            110..150 if self.watches[watch].stalled_until <= self.steps => {
                let fed = self.feed(watch);
                self.watches[watch].stalled_until = if fed { stall } else { 0 };
                return fed;
            }
            150..175 => return self.dispatch(),
            175..179 => {
                let slot =
                    self.rng.usize(..self.weather.names) + if chance < self.weather.secrets { THINGS } else { 0 };
                let edit = Edit::any(&mut self.rng);
                self.edit(slot, edit);
            }
            179..185 => return self.tick(),
            185..187 if chance < self.weather.breaks => self.break_watch(watch),
            187 => return self.land_stray(),
            188 if chance < 50 => self.sweep(),
            189 if self.handlers[handler].paused || chance < 10 => {
                self.configure(handler, !self.handlers[handler].paused)
            }
            190.. if self.needs_review(watch, handler) => self.review(watch, handler, Some(DAY)),
            190 if chance < self.weather.denials && self.is_reviewed(watch, handler) => {
                self.review(watch, handler, (chance % 2 == 0).then_some(Duration::from_secs(1)));
            }
            _ => return false,
        }
        true
    }

    fn is_reviewed(&self, watch: usize, handler: usize) -> bool {
        self.handlers[handler].reviewed && self.watches[watch].access[handler] != Access::Unused
    }

    fn needs_review(&self, watch: usize, handler: usize) -> bool {
        self.is_reviewed(watch, handler)
            && !matches!(self.watches[watch].access[handler], Access::Until(until) if self.now < until)
    }

    /// A write by someone outside the host.
    fn edit(&mut self, slot: Slot, edit: Edit) {
        let reply = self.server.write(slot, edit, 0, self.now);
        note!(self, "an outsider's {edit:?} of slot {slot} gives {reply:?}");
    }

    /// The two halves of a module's swap.
    fn configure(&mut self, at: usize, paused: bool) {
        let handler = &mut self.handlers[at];
        handler.paused = paused;
        handler.ledgers.iter_mut().for_each(Ledger::forget_failures);
        self.state.configure(handler.controller, if paused { 0 } else { THINGS }, handler.resync, self.now);
        self.owe_known_keys(at);
        note!(self, "handler {at} {}", if paused { "pauses" } else { "starts" });
    }

    /// Time passes, but not so much that a request or a watch would have been given up.
    fn tick(&mut self) -> bool {
        let requests = self.runs.iter().filter_map(|run| run.request.as_ref()).chain(&self.strays);
        let lags = self.watches.iter().filter_map(|watch| match watch.phase {
            Phase::Listed(_, seen) | Phase::Watching(seen) if seen < self.server.version() => {
                Some(self.server.revision(seen + 1).at)
            }
            _ => None,
        });
        let limits =
            requests.map(|request| request.sent + SLOWEST_REQUEST).chain(lags.map(|since| since + SLOWEST_WATCH));
        let longest = if self.rng.u8(..8) == 0 { WATCH_CATCHES_UP } else { Duration::from_millis(20) };
        let passed = limits.fold(self.now + longest.mul_f64(self.rng.f64()), Instant::min) - self.now;
        self.now += passed;
        note!(self, "{passed:?} pass");
        !passed.is_zero()
    }

    /// Faults and writes stop, and all that is under way ends. No time passes, so no timer can hide a lost wake-up.
    fn rest(&mut self) {
        note!(self, "faults stop");
        let calm =
            Weather { calm: true, names: self.weather.names, secrets: self.weather.secrets, ..Weather::default() };
        let (weather, began) = (std::mem::replace(&mut self.weather, calm), self.steps);
        for handler in 0..HANDLERS {
            if self.handlers[handler].paused {
                self.configure(handler, false);
            }
        }
        loop {
            let before = self.steps;
            for watch in 0..self.watches.len() {
                for handler in 0..HANDLERS {
                    if self.needs_review(watch, handler) {
                        self.review(watch, handler, Some(DAY));
                        self.steps += 1;
                    }
                }
                while self.feed(watch) {
                    self.steps += 1;
                }
            }
            let watches = self.watches.len();
            self.steps += u64::from(self.dispatch());
            (0..self.runs.len()).rev().for_each(|run| self.steps += u64::from(self.advance(run)));
            if self.steps == before && self.runs.is_empty() && watches == self.watches.len() {
                break;
            }
            assert!(self.steps < began + 10_000, "rule 3: the keys never come to rest");
        }
        self.check_against_the_server();
        self.weather = weather;
    }

    /// This trusts neither the caches nor the ledgers' idea of who was to be woken.
    fn check_against_the_server(&self) {
        let server = &self.server;
        for (at, watch) in
            self.watches.iter().enumerate().filter(|(_, watch)| matches!(watch.phase, Phase::Watching(_)))
        {
            assert_eq!(watch.shown, server.narrow(&server.latest, &watch.scope), "rule 5: watch {at} is wrong at rest");
        }
        for (at, handler) in self.handlers.iter().enumerate() {
            for (slot, ledger) in
                handler.ledgers.iter().enumerate().filter(|(_, key)| !key.echo_deferred && !key.is_owed())
            {
                let [seen, truth] =
                    [ledger.primary, server.latest[slot]].map(|version| handler.sees(server.state(version)));
                let key = key(at, slot);
                assert_eq!(seen, truth, "rule 3: key {key} rests on an old primary");
                for read in ledger.reads.iter().filter(|read| read.by_last_run) {
                    let truth = server.narrow(&server.latest, &read.scope);
                    assert_eq!(
                        read.answer,
                        Some(truth),
                        "rule 2: key {key} rests on an old answer for {:?}",
                        read.scope
                    );
                }
            }
        }
    }
}
