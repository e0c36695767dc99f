use super::*;
use std::collections::HashSet;

use crate::fixtures::for_seeds;
use crate::schedule::Effects;
use crate::{ObjectId, OutageId};

const DONE: Outcome = Outcome::Done { requeue: None };
const HOUR: Duration = Duration::from_secs(3600);
const CHILD: u64 = 7;

impl Queue {
    fn poke(&mut self, name: &Name, wake: Wake, now: Instant) {
        self.wake(name, wake, wake.cause(), now);
    }
}

fn setup() -> (Queue, Name, Instant) {
    (Queue::new(10 * HOUR, 1), Name::new("ns", "web"), Instant::now())
}

fn changed(object: u64, stamp: u64) -> Wake {
    Wake::Changed { object: ObjectId::of(object), stamp: Stamp::of(stamp) }
}

/// Jumps to the next run and starts it.
fn next_run(queue: &mut Queue, now: &mut Instant) -> Duration {
    let before = *now;
    if !queue.has_ready() {
        *now = queue.next_deadline().expect("nothing is due");
        queue.advance(*now);
    }
    queue.start(*now).unwrap();
    *now - before
}

/// Ends a run that changed CHILD and saw the echo.
fn finish_writing(queue: &mut Queue, name: &Name, outcome: Outcome, stamp: u64, now: Instant) -> bool {
    queue.poke(name, changed(CHILD, stamp), now);
    let effects = Effects {
        stamps: vec![(Stamp::of(stamp), Reach::Anything)],
        report: None,
        changed: true,
        objects: vec![ObjectId::of(CHILD)],
    };
    queue.finish(name, Ending { effects, ..outcome.into() }, now)
}

#[test]
fn wakeups_during_a_run_cause_exactly_one_more() {
    let (mut queue, web, now) = setup();
    queue.poke(&web, Wake::Urgent, now);
    queue.start(now).unwrap();
    queue.poke(&web, changed(1, 1), now);
    queue.poke(&web, changed(2, 2), now);
    assert!(queue.start(now).is_none(), "ran twice at once");
    queue.finish(&web, DONE.into(), now);
    queue.start(now).expect("lost a wake-up");
    queue.finish(&web, DONE.into(), now);
    assert!(queue.start(now).is_none(), "wake-ups did not merge");
}

#[test]
fn backoff_doubles_to_its_cap_and_an_echo_does_not_shorten_it() {
    let (mut queue, web, mut now) = setup();
    queue.poke(&web, Wake::Urgent, now);
    next_run(&mut queue, &mut now);
    for failures in 0..40 {
        finish_writing(&mut queue, &web, Outcome::Failed(Retry::Backoff), failures, now);
        let expected = (0.005 * 2f64.powi(failures as i32)).min(1000.0);
        let waited = next_run(&mut queue, &mut now).as_secs_f64();
        assert!((expected..=expected * 1.1).contains(&waited), "{waited} after {failures}");
    }
    queue.finish(&web, Outcome::Failed(Retry::Backoff).into(), now);
    queue.poke(&web, changed(1, 99), now);
    assert_eq!(next_run(&mut queue, &mut now), Duration::ZERO, "a real change goes at once");
}

#[test]
fn timers_are_clamped_replaced_by_the_latest_run_and_capped_by_polling() {
    let (mut queue, web, mut now) = setup();
    queue.poke(&web, Wake::Urgent, now);
    next_run(&mut queue, &mut now);
    queue.finish(&web, Outcome::Failed(Retry::After(Duration::MAX)).into(), now);
    assert_eq!(next_run(&mut queue, &mut now), LONGEST);
    queue.finish(&web, Ending { poll: Some(HOUR), ..Outcome::Failed(Retry::OnChange).into() }, now);
    assert_eq!(next_run(&mut queue, &mut now), HOUR);

    queue.finish(&web, Outcome::Done { requeue: Some(HOUR) }.into(), now);
    queue.poke(&web, Wake::Urgent, now);
    next_run(&mut queue, &mut now);
    queue.finish(&web, DONE.into(), now);
    assert!((9 * HOUR..=10 * HOUR).contains(&next_run(&mut queue, &mut now)), "only the resync is left");
    queue.finish(&web, Outcome::Failed(Retry::OnChange).into(), now);
    assert_eq!(queue.next_deadline(), None);
}

#[test]
fn changes_go_ahead_of_the_flush_which_still_ends() {
    let (mut queue, hot, now) = setup();
    (0..100).for_each(|n| queue.poke(&Name::new("old", &n.to_string()), Wake::Background, now));
    let order: Vec<Name> = (0..400)
        .map(|_| {
            queue.poke(&hot, Wake::Urgent, now);
            let (name, ..) = queue.start(now).unwrap();
            queue.finish(&name, DONE.into(), now);
            name
        })
        .collect();
    assert_eq!(order[0], hot);
    assert_eq!(order.iter().filter(|name| **name != hot).count(), 100);
}

#[test]
fn a_key_that_wakes_itself_or_fights_is_slowed_and_reported_once() {
    for fights in [false, true] {
        let (mut queue, web, mut now) = setup();
        queue.poke(&web, Wake::Urgent, now);
        let (mut delays, mut reports) = (Vec::new(), 0);
        for stamp in 0..40 {
            delays.push(next_run(&mut queue, &mut now));
            reports += u32::from(finish_writing(&mut queue, &web, DONE, stamp, now));
            if fights {
                queue.poke(&web, changed(CHILD, 1000 + stamp), now);
            }
        }
        assert!(delays.is_sorted() && delays[10].is_zero());
        assert_eq!((delays[39], reports), (Duration::from_secs(30), 1));
        queue.poke(&web, changed(1, 99), now);
        assert_eq!(next_run(&mut queue, &mut now), Duration::ZERO, "a real change is not slowed");
    }
}

#[test]
fn rapid_edits_are_not_churn() {
    let (mut queue, web, mut now) = setup();
    for stamp in 0..100 {
        queue.poke(&web, changed(1, 1000 + stamp), now);
        for step in 0..2 {
            assert_eq!(next_run(&mut queue, &mut now), Duration::ZERO);
            assert!(!finish_writing(&mut queue, &web, DONE, stamp * 2 + step, now));
        }
    }
}

#[test]
fn no_wakeup_is_dropped_and_a_gone_key_leaves_nothing() {
    for_seeds(200, |rng| {
        let (mut queue, _, mut now) = setup();
        let (mut owed, mut running) = (HashSet::new(), Vec::new());
        let outcomes =
            [DONE, Outcome::Gone, Outcome::Parked, Outcome::Failed(Retry::Backoff), Outcome::Failed(Retry::OnChange)];
        for step in 0..200 {
            match rng.u8(..4) {
                0 => {
                    let name = Name::new("ns", &rng.u8(..4).to_string());
                    queue.poke(
                        &name,
                        [Wake::Urgent, Wake::Background, changed(CHILD, 1000 + step)][rng.usize(..3)],
                        now,
                    );
                    owed.insert(name);
                }
                1 => {
                    if let Some((name, ..)) = queue.start(now) {
                        assert!(!running.contains(&name), "ran twice at once");
                        owed.remove(&name);
                        running.push(name);
                    }
                }
                2 if !running.is_empty() => {
                    let name = running.swap_remove(rng.usize(..running.len()));
                    match outcomes[rng.usize(..outcomes.len())] {
                        DONE => drop(finish_writing(&mut queue, &name, DONE, step, now)),
                        outcome => drop(queue.finish(&name, outcome.into(), now)),
                    }
                }
                _ => {
                    now += Duration::from_millis(rng.u64(..20));
                    queue.advance(now);
                }
            }
        }
        running.iter().for_each(|name| _ = queue.finish(name, Outcome::Gone.into(), now));
        now += Duration::from_secs(31);
        queue.advance(now);
        while let Some((name, ..)) = queue.start(now) {
            owed.remove(&name);
            queue.finish(&name, Outcome::Gone.into(), now);
        }
        assert!(owed.is_empty(), "{owed:?} never ran");

        queue.names().cloned().collect::<Vec<_>>().iter().for_each(|name| queue.poke(name, Wake::Urgent, now));
        while let Some((name, ..)) = queue.start(now) {
            queue.finish(&name, Outcome::Gone.into(), now);
        }
        assert!(queue.entries.is_empty() && queue.timers.is_empty() && queue.running.is_empty());
    });
}

#[test]
fn keys_that_fail_for_one_cause_are_probed_one_at_a_time_and_recover_together() {
    let (mut queue, _, start) = setup();
    let failed = || Ending { outage: Some(OutageId::of("webhook")), ..Outcome::Failed(Retry::Backoff).into() };
    (0..500).for_each(|n| queue.poke(&Name::new("ns", &n.to_string()), Wake::Urgent, start));
    let (end, mut now, mut failures, mut successes) = (start + HOUR, start, 0, 0);
    while successes < 500 {
        match queue.start(now) {
            Some((name, ..)) if now < end => failures += 1 + u32::from(queue.finish(&name, failed(), now)),
            Some((name, ..)) => successes += 1 + u32::from(queue.finish(&name, DONE.into(), now)),
            None => {
                now = queue.next_deadline().unwrap();
                queue.advance(now);
            }
        }
    }
    // Back-off alone gives each key 21 tries in an hour.
    assert!(failures <= 500 * 21 + 220, "{failures}");
    assert!(now - end <= Duration::from_secs(20) && queue.outages.next_probe().is_none());
}

#[test]
fn an_overtaken_change_wakes_only_a_key_that_backs_off() {
    for (outcome, runs_again) in [(DONE, false), (Outcome::Failed(Retry::After(HOUR)), true)] {
        for comes_during_the_run in [true, false] {
            let (mut queue, web, now) = setup();
            queue.poke(&web, Wake::Urgent, now);
            queue.start(now).unwrap();
            comes_during_the_run.then(|| queue.poke(&web, Wake::Overtaken, now));
            queue.finish(&web, outcome.into(), now);
            (!comes_during_the_run).then(|| queue.poke(&web, Wake::Overtaken, now));
            assert_eq!(queue.start(now).is_some(), runs_again);
        }
    }
}
