use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_sdk::testing::{Call, Harness, Run, object};

use super::*;

/// Created at noon. By default it evicts half of the `web` Pods every ten minutes.
fn terminator(changes: Value) -> PodTerminator {
    let mut spec = json!({ "selector": { "matchLabels": { "app": "web" } }, "period": "10m", "percentage": 50 });
    spec.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    object(json!({ "metadata": { "name": "chaos", "creationTimestamp": "2030-01-01T12:00:00Z" }, "spec": spec }))
}

fn pod(name: &str, app: &str, ready: &str) -> Pod {
    object(json!({
        "metadata": { "name": name, "labels": { "app": app } },
        "status": { "conditions": [{ "type": "Ready", "status": ready }] },
    }))
}

fn cluster(time: &str, ready_pods: usize) -> Harness {
    let harness = Harness::new().now(format!("2030-01-01T{time}Z").parse().unwrap());
    (0..ready_pods).fold(harness, |harness, n| harness.with(&pod(&format!("web-{n}"), "web", "True")))
}

fn evicted<T>(run: &Run<T>) -> Vec<String> {
    let name = |call: &Call| match call {
        Call::Post { target, subresource, .. } if subresource == "eviction" => Some(target.name.clone()),
        _ => None,
    };
    run.calls.iter().filter_map(name).collect()
}

#[test]
fn the_first_round_comes_one_period_after_creation() {
    let run = cluster("12:04:00", 4).run(reconcile, &terminator(json!({})));

    assert!(run.writes().is_empty());
    assert_eq!(run.requeue_after(), Some(Duration::from_secs(360)));
}

#[test]
fn missed_periods_make_one_round_and_the_next_is_a_whole_period_later() {
    let mut terminator = terminator(json!({}));
    let round = cluster("18:00:00.5", 4).run(reconcile, &terminator);
    assert_eq!(evicted(&round).len(), 2);
    assert_eq!(round.requeue_after(), Some(Duration::from_secs(600)));

    terminator.status = round.status();
    let early = cluster("18:10:00", 4).run(reconcile, &terminator);
    assert!(early.writes().is_empty());
    assert_eq!(early.requeue_after(), Some(Duration::from_millis(500)));
}

#[test]
fn a_round_that_cannot_be_recorded_evicts_nothing() {
    let harness = cluster("12:10:00", 4).fail("Conflict", |call| matches!(call, Call::SetStatus { .. }));
    let run = harness.try_run(reconcile, &terminator(json!({})));

    assert!(run.result.is_err());
    assert!(run.writes().is_empty());
}

#[test]
fn the_share_rounds_up_and_stops_at_the_minimum() {
    for (pods, percentage, minimum, expected) in [(3, 10, 0, 1), (5, 0, 0, 0), (5, 100, 2, 3), (2, 100, 3, 0)] {
        let terminator = terminator(json!({ "percentage": percentage, "minimumInstances": minimum }));
        assert_eq!(evicted(&cluster("12:10:00", pods).run(reconcile, &terminator)).len(), expected);
    }
}

#[test]
fn only_selected_ready_pods_that_are_staying_count_as_instances() {
    let mut leaving = pod("leaving", "web", "True");
    leaving.metadata.deletion_timestamp = object(json!("2030-01-01T12:09:00Z"));
    let harness =
        cluster("12:10:00", 2).with(&leaving).with(&pod("starting", "web", "False")).with(&pod("db", "db", "True"));

    let run = harness.run(reconcile, &terminator(json!({ "percentage": 100, "minimumInstances": 2 })));
    assert!(run.writes().is_empty());
}

#[test]
fn rounds_do_not_always_choose_the_same_pod() {
    let (harness, terminator) = (cluster("12:10:00", 2), terminator(json!({})));
    let chosen: BTreeSet<_> = (0..64).flat_map(|_| evicted(&harness.run(reconcile, &terminator))).collect();
    assert_eq!(chosen.len(), 2);
}

#[test]
fn a_dry_run_only_reports() {
    let run = cluster("12:10:00", 2).run(reconcile, &terminator(json!({ "dryRun": true })));

    assert!(run.writes().is_empty());
    assert_eq!(run.events(), ["WouldEvict"]);
}

#[test]
fn a_refused_eviction_does_not_end_the_round() {
    let harness = cluster("12:10:00", 4).fail("TooManyRequests", |call| matches!(call, Call::Post { .. }));
    assert_eq!(harness.run(reconcile, &terminator(json!({}))).events(), ["NotEvicted", "NotEvicted"]);
}

#[test]
fn an_empty_or_malformed_selector_evicts_nothing() {
    let malformed = json!({ "matchExpressions": [{ "key": "app", "operator": "Like" }] });
    for selector in [json!({}), json!({ "matchLabels": {} }), malformed] {
        let run = cluster("12:10:00", 4).run(reconcile, &terminator(json!({ "selector": selector })));

        assert!(run.writes().is_empty());
        assert_eq!(run.condition("Ready").unwrap().reason, "InvalidSelector");
    }
}
