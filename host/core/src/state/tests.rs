use super::*;
use crate::cache::{Listing, Query, Unreadable};
use crate::fixtures::{for_seeds, thing, things};
use crate::schedule::{Ending, Outcome, Retry};
use crate::{Error, Object, Resource, Selector, reason};

const DONE: Outcome = Outcome::Done { requeue: None };

struct Rig {
    state: State,
    handler: HandlerId,
    controller: ControllerId,
    primaries: StreamId,
    others: StreamId,
    now: Instant,
}

fn others() -> Target {
    Target::new(Arc::new(Resource { plural: "others".into(), ..(*things()).clone() }), Some("ns"))
}

fn listing(objects: impl IntoIterator<Item = Arc<Object>>) -> Listing {
    let mut listing = Listing::default();
    objects.into_iter().for_each(|object| listing.push(object));
    listing
}

impl Rig {
    /// One controller whose primaries are named 0, 1, ...
    fn new(keys: u64) -> Self {
        let capacity = Capacity {
            runs: 16,
            cache_bytes: 100_000,
            total_cache_bytes: 1 << 20,
            subscriptions: 200,
            total_subscriptions: 1000,
            watches: 3,
            total_watches: 100,
        };
        let (mut state, now) = (State::new(capacity, 0), Instant::now());
        let handler = state.add_handler("a".into());
        let controller = state.add_controller(handler);
        let primaries = state.attach(handler, &Target::new(things(), Some("ns")), false, now).unwrap().stream;
        let others = state.attach(handler, &others(), false, now).unwrap().stream;
        state.configure(controller, 4, Duration::from_secs(36_000), now);
        state.set_primaries(controller, vec![primaries], Arc::default(), now);
        state.replace(primaries, listing((0..keys).map(|n| thing(&n.to_string(), n, 1, "red"))), 1, now);
        state.replace(others, Listing::default(), 1, now);
        Self { state, handler, controller, primaries, others, now }
    }

    /// Runs all that is ready, and returns the names that ran.
    fn drain(&mut self, mut run: impl FnMut(&mut State, &mut Reader<'_>, &str) -> Outcome) -> Vec<String> {
        let mut ran = Vec::new();
        while let Some(next) = self.state.start(self.now) {
            let Next::Run(job) = next else { continue };
            let key = job.ticket.key().clone();
            let mut reader = Reader::new(self.handler, Some(&key));
            let outcome = run(&mut self.state, &mut reader, key.name.name());
            let ending = Ending { subscriptions: reader.subscriptions.into_iter().collect(), ..outcome.into() };
            self.state.finish(job.ticket, job.memory, ending, self.now);
            ran.push(key.name.name().to_owned());
        }
        ran
    }

    /// Each key gets the other object named by `name`.
    fn drain_getting(&mut self, name: impl Fn(&str) -> &str, outcome: Outcome) -> Vec<String> {
        let (others, now) = (self.others, self.now);
        self.drain(|state, reader, key| {
            let _answer = state.get(reader, others, &Name::new("ns", name(key)), now).unwrap();
            outcome
        })
    }

    fn observe(&mut self, stream: StreamId, name: &str, version: u64, deleted: bool) -> bool {
        self.state.observe(stream, thing(name, 0, version, "red"), deleted, self.now).unwrap()
    }
}

#[test]
fn a_miss_is_a_subscription_and_a_relist_wakes_only_what_differs() {
    let mut rig = Rig::new(50);
    assert_eq!(rig.drain_getting(|key| key, DONE).len(), 50);
    rig.state.interrupt(rig.others, true);
    rig.state.replace(rig.others, listing([thing("7", 9, 9, "red")]), 9, rig.now);
    assert_eq!(rig.drain_getting(|key| key, DONE), ["7"]);
}

#[test]
fn success_replaces_subscriptions_failure_adds_and_deletion_clears() {
    let mut rig = Rig::new(1);
    rig.drain_getting(|_| "a", DONE);
    rig.observe(rig.primaries, "0", 2, false);
    rig.drain_getting(|_| "b", Outcome::Failed(Retry::OnChange));
    assert!(rig.observe(rig.others, "a", 3, false));
    rig.drain_getting(|_| "c", DONE);
    assert!(!rig.observe(rig.others, "a", 4, false) && !rig.observe(rig.others, "b", 5, false));

    rig.observe(rig.primaries, "0", 6, true);
    assert!(rig.drain_getting(|_| "c", DONE).is_empty());
    assert_eq!((rig.state.subscriptions(rig.handler), rig.state.subscriptions.used()), (0, 0));
    assert!(rig.state.controllers[&rig.controller].keys.is_empty() && rig.state.next_deadline().is_none());
    assert_eq!(rig.state.sweep(rig.now + Duration::from_secs(120)), [(rig.handler, rig.others)]);
}

#[test]
fn a_broken_watch_is_never_an_empty_list_and_its_recovery_wakes_who_was_refused() {
    let mut rig = Rig::new(1);
    let (others, now) = (rig.others, rig.now);
    rig.state.fail(others, Error::unavailable("down"), now);
    rig.drain(|state, reader, _| {
        assert!(matches!(state.list(reader, others, &Query::default(), now), Ok(Err(Unreadable::Failed(_)))));
        Outcome::Failed(Retry::OnChange)
    });
    rig.state.fail(rig.primaries, Error::unavailable("down"), now);
    rig.state.replace(others, Listing::default(), 2, now);
    assert!(rig.drain(|_, _, _| DONE).is_empty(), "ran on a broken cache of primaries");
    rig.state.replace(rig.primaries, listing([thing("0", 0, 1, "red")]), 2, now);
    assert_eq!(rig.drain(|_, _, _| DONE), ["0"]);
}

#[test]
fn a_shared_watch_shows_nothing_without_a_current_review() {
    let mut rig = Rig::new(1);
    let (now, name) = (rig.now, Name::new("ns", "0"));
    rig.drain(|_, _, _| DONE);
    let stranger = rig.state.add_handler("b".into());
    let attached = rig.state.attach(stranger, &Target::new(things(), Some("ns")), true, now).unwrap();
    assert!(!attached.new_stream);
    let controller = rig.state.add_controller(stranger);
    rig.state.configure(controller, 1, Duration::from_secs(60), now);
    rig.state.set_primaries(controller, vec![attached.stream], Arc::default(), now);
    rig.observe(rig.primaries, "0", 2, false);
    assert_eq!(rig.state.queue_stats(controller, now).adds, 0, "woken before its review");

    let reads = |state: &mut State, at| {
        state.get(&mut Reader::new(stranger, None), attached.stream, &name, at).unwrap().is_ok()
    };
    assert!(!reads(&mut rig.state, now));
    let until = now + Duration::from_secs(60);
    rig.state.set_access(stranger, attached.stream, Ok(until), now);
    assert_eq!(rig.state.queue_stats(controller, now).depth, 1);
    assert!(reads(&mut rig.state, now) && !reads(&mut rig.state, until));
    rig.state.set_access(stranger, attached.stream, Err(Error::refusal(reason::FORBIDDEN, "no")), now);
    assert!(!reads(&mut rig.state, now));
    assert_eq!(rig.state.openers(attached.stream).collect::<Vec<_>>(), [rig.handler]);
}

#[test]
fn subscriptions_watches_and_cache_bytes_are_bounded() {
    let mut rig = Rig::new(1);
    let (stream, now) = (rig.others, rig.now);
    rig.drain(|state, reader, _| {
        let granted = (0..500).filter(|n| state.get(reader, stream, &Name::new("ns", &format!("x{n}")), now).is_ok());
        assert_eq!(granted.count(), 200);
        DONE
    });
    let mut attach = |namespace| rig.state.attach(rig.handler, &Target::new(things(), Some(namespace)), false, now);
    assert!(attach("third").is_ok() && attach("fourth").is_err());

    let grow = |n: u64| rig.state.observe(stream, thing(&n.to_string(), n, n + 2, "red"), false, now).err();
    let error = (0..1000).find_map(grow).expect("no bound");
    assert!(error.message.contains("--max-cache-bytes"));
    assert!(rig.state.stream_stats().map(|stats| stats.bytes).sum::<usize>() < 101_000);
}

#[test]
fn at_rest_every_key_has_seen_the_last_answer() {
    for_seeds(100, |rng| {
        let mut rig = Rig::new(3);
        let (others, now) = (rig.others, rig.now);
        let query = |key: &str| {
            let (labels, fields) =
                [("color=red", ""), ("", "spec.color=blue"), ("color!=red", "")][key.parse::<usize>().unwrap()];
            Query { namespace: Some("ns".into()), selector: Selector::parse(labels, fields).unwrap() }
        };
        let read = |state: &mut State, reader: &mut Reader<'_>, key: &str| -> Vec<u64> {
            let candidates = state.list(reader, others, &query(key), now).unwrap().unwrap().objects;
            candidates
                .iter()
                .filter(|object| query(key).matches(&object.open()))
                .map(|object| object.version())
                .collect()
        };
        let (mut seen, mut version) = (HashMap::new(), 1);
        let mut disturb = |state: &mut State, rng: &mut fastrand::Rng| {
            version += 1;
            let object = thing(&rng.u8(..4).to_string(), 0, version, ["red", "blue", "green"][rng.usize(..3)]);
            state.observe(others, object, rng.u8(..4) == 0, now).unwrap();
        };
        for _ in 0..30 {
            disturb(&mut rig.state, rng);
            rig.drain(|state, reader, key| {
                seen.insert(key.to_owned(), read(state, reader, key));
                if rng.u8(..4) == 0 {
                    disturb(state, rng);
                }
                if rng.bool() { DONE } else { Outcome::Failed(Retry::OnChange) }
            });
            for (key, answer) in &seen {
                assert_eq!(*answer, read(&mut rig.state, &mut Reader::new(rig.handler, None), key));
            }
        }
    });
}

#[test]
fn a_key_runs_again_if_an_object_that_only_a_reply_showed_it_has_come_and_gone() {
    for relist_is_first in [true, false] {
        let mut rig = Rig::new(1);
        let (stream, now) = (rig.others, rig.now);
        rig.drain_getting(|_| "x", DONE);
        rig.state.interrupt(stream, false);
        if relist_is_first {
            rig.state.replace(stream, Listing::default(), 3, now);
        }
        rig.state.overlay(rig.handler, &others().resource, &thing("x", 2, 2, "red"), now);
        rig.state.replace(stream, Listing::default(), 3, now);
        assert_eq!(rig.drain_getting(|_| "x", DONE), ["0"]);
    }
}

#[test]
fn a_live_list_runs_again_if_the_cache_may_have_skipped_what_it_saw() {
    let mut rig = Rig::new(1);
    let (stream, now) = (rig.others, rig.now);
    let follow = |state: &mut State, reader: &mut Reader<'_>, _: &str| {
        state.follow(reader, stream, &Query::default(), now).unwrap().unwrap();
        DONE
    };
    rig.drain(follow);
    rig.state.mark_deleted(&others().resource, &Name::new("ns", "x"), &["2"], now);
    rig.state.observe(stream, thing("x", 2, 2, "red"), false, now).unwrap();
    assert_eq!(rig.drain(follow), ["0"], "an event that was passed over");
    rig.state.replace(stream, Listing::default(), 9, now);
    assert_eq!(rig.drain(follow), ["0"], "a relist that differs in nothing");
}

#[test]
fn a_deleted_object_stays_hidden_while_a_late_watch_sees_it_leave_the_selector_and_return() {
    let Rig { mut state, handler, now, .. } = Rig::new(0);
    let (red, name) = (Target { labels: "color=red".into(), ..others() }, Name::new("ns", "x"));
    let stream = state.attach(handler, &red, false, now).unwrap().stream;
    state.replace(stream, listing([thing("x", 1, 1, "red")]), 1, now);
    state.mark_deleted(&red.resource, &name, &["1"], now);
    state.observe(stream, thing("x", 1, 2, "red"), true, now).unwrap();
    state.observe(stream, thing("x", 1, 3, "red"), false, now).unwrap();
    assert!(state.get(&mut Reader::new(handler, None), stream, &name, now).unwrap().unwrap().is_none());
}
