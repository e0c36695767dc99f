use super::*;
use crate::Name;
use crate::fixtures::{thing, things};

const DONE: RunResult = RunResult::Done { requeue: None };
const POLL: Duration = Duration::from_secs(30);

fn id(name: &str) -> ObjectId {
    Name::new("ns", name).id(&things())
}

fn call(log: &mut RunLog, function: &'static str, name: &str, changes: Vec<Change>, answer: Answer<'_>) {
    let (step, is_write) = (Step { function, ..Step::default() }, function != "get");
    log.append(
        CallRecord { step, is_write, subject: Some(id(name)), named: Some(id(name)), changes, ..CallRecord::default() },
        answer,
        |_| {},
    );
}

fn recolor(name: &str, is_repair: bool) -> Change {
    let (before, after) = (Some(thing(name, 1, 1, "red")), Some(thing(name, 1, 2, "blue")));
    Change {
        resource: things(),
        name: Name::new("ns", name),
        before,
        after,
        is_effective: true,
        is_repair,
        detour: None,
    }
}

#[test]
fn history_and_the_scheduler_agree_on_whether_a_run_changed_anything() {
    for is_effective in [true, false] {
        let mut log = RunLog::new(id("primary"), true);
        call(&mut log, "apply", "child", vec![Change { is_effective, ..recolor("child", false) }], Answer::Done);
        assert_eq!(log.take_steps().0[0].wrote(), is_effective);
        assert_eq!(log.take_ending(&DONE, POLL).effects.changed, is_effective);
    }
}

#[test]
fn a_fight_explains_churn_better_than_the_status_write_that_follows_it() {
    let mut log = RunLog::new(id("primary"), false);
    call(&mut log, "apply", "child", vec![recolor("child", true)], Answer::Done);
    call(&mut log, "set-status", "primary", vec![recolor("primary", false)], Answer::Done);
    let (reason, message) = log.explain_churn().unwrap();
    assert!(reason == "FieldConflict" && message.contains("color of Thing ns/child"), "{message}");
    assert_eq!(log.take_ending(&DONE, POLL).effects.objects, [id("child")]);
}

#[test]
fn past_the_steps_that_it_keeps_it_still_knows_what_was_named_and_what_failed() {
    let mut log = RunLog::new(id("primary"), true);
    (0..1000).for_each(|n| call(&mut log, "get", &n.to_string(), Vec::new(), Answer::Absent));
    call(&mut log, "get", "unreadable", Vec::new(), Answer::Failed(&Error::unavailable("")));
    assert!(log.found_absent(id("999")) && !log.found_absent(id("unreadable")) && !log.has_failed_write());
    call(&mut log, "apply", "late", Vec::new(), Answer::Failed(&Error::invalid("")));
    assert!(log.has_named(id("late")) && log.has_failed_write());
    let (steps, left_out) = log.take_steps();
    assert_eq!((steps.len() + left_out, steps.last().unwrap().function), (1002, "apply"));
}

#[test]
fn a_failed_write_is_made_good_by_a_later_one_of_its_object_and_not_by_a_deletion() {
    let mut log = RunLog::new(id("primary"), false);
    call(&mut log, "apply", "a", Vec::new(), Answer::Failed(&Error::invalid("")));
    for (function, name, still_failed) in [("apply", "b", true), ("delete", "a", true), ("apply", "a", false)] {
        call(&mut log, function, name, Vec::new(), Answer::Done);
        assert_eq!(log.has_failed_write(), still_failed, "{function} {name}");
    }
}

#[test]
fn a_missing_right_is_told_once_and_makes_the_key_poll() {
    let (mut log, denial) = (RunLog::new(id("primary"), false), Error::refusal(reason::FORBIDDEN, "no"));
    assert_eq!([&Error::invalid("no"), &denial, &denial].map(|error| log.refuse(error)), [false, true, false]);
    assert_eq!(log.take_ending(&DONE, POLL).poll, Some(POLL));
}
