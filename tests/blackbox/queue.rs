//! When keys run: merging, workers, back-off, timers and priorities.
//!
//! Times are only ever checked from below, which a slow machine cannot upset.

use std::collections::HashSet;
use std::time::Duration;

use trimtab_tests::eventually_within;
use trimtab_tests::prelude::*;

fn pauses(runs: &[Run]) -> Vec<Duration> {
    let pause = |pair: &[Run]| pair[1].began.duration_since(pair[0].ended.unwrap()).unsigned_abs();
    runs.windows(2).map(pause).collect()
}

/// A host whose runs each stay in a write until the rule is released.
fn stalled(ns: &Namespace, workers: u32) -> (Host, Proxy, trimtab_tests::proxy::Rule) {
    let proxy = Proxy::start(ns.cluster());
    let stall = proxy.always(Match::writes().resource("configmaps"), Fault::HoldRequest);
    let write = json!([{"op": "delete", "apiVersion": "v1", "kind": "ConfigMap", "name": "${/object/metadata/name}", "if": "/object/spec/stall"}]);
    let probe = Probe::widgets().controller("workers", json!(workers)).reconcile(write);
    (ns.probe(&probe).via(&proxy).start(), proxy, stall)
}

fn stalling(ns: &Namespace, name: &str) {
    ns.config_map(name, json!({}));
    let mut widget = probe::widget(name);
    widget["spec"]["stall"] = true.into();
    ns.create(widget);
}

#[test]
fn changes_during_a_run_merge_into_one_more() {
    let ns = Namespace::fresh();
    let (host, _proxy, stall) = stalled(&ns, 4);
    stalling(&ns, "w");
    stall.wait_for_hit();
    for _ in 0..5 {
        ns.touch("Widget", "w");
    }
    let last = ns.patch("Widget", "w", json!({"spec": {"stall": false}}));
    host.run_of(&ns.create(probe::widget("barrier")));
    assert_eq!(host.runs("w").len(), 1, "a key ran twice at once");

    stall.release();
    host.run_of(&last);
    host.rerun(&ns, "barrier");
    assert_eq!(host.runs("w").len(), 2);
}

#[test]
fn workers_caps_the_runs_in_progress() {
    let ns = Namespace::fresh();
    let (host, _proxy, stall) = stalled(&ns, 2);
    let names = ["a", "b", "c", "d", "e"];
    for name in names {
        stalling(&ns, name);
    }
    eventually("two runs, and three keys in the queue", || {
        stall.hits().len() == 2 && host.metrics().sum("workqueue_depth", &[]) == 3.0
    });
    assert_eq!(host.metrics().sum("controller_runtime_active_workers", &[]), 2.0);
    assert_eq!(host.all_runs().len(), 2);

    stall.release();
    for name in names {
        host.first_run(name);
    }
}

#[test]
fn a_failing_key_backs_off_by_doubling_and_is_logged_once() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    ns.create(probe::scripted("w", json!([{"op": "fail", "reason": "Broken", "message": "out of order"}])));
    let runs = host.wait_for_runs("w", 10);
    for (failures, pause) in pauses(&runs).into_iter().enumerate() {
        assert!(pause >= Duration::from_millis(5 << failures), "pause {failures} was {pause:?}");
    }
    let failure = host.wait_for_failure("w");
    assert_eq!(failure["reason"], "Broken");
    assert_contains(text(&failure["error"]), &["out of order"]);
    assert_eq!(host.logged("run failed").len(), 1);
}

#[test]
fn a_change_ends_the_wait_of_a_failed_key() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let script = json!([probe::get_config_map("input"), {"op": "fail", "reason": "Later", "retry": 3_600_000}]);
    host.run_of(&ns.create(probe::scripted("w", script)));
    host.rerun(&ns, "w");
    ns.config_map("input", json!({}));
    host.wait_for_run("w", |run| run.ok(0).is_object());
    assert_eq!(host.runs("w").len(), 3);
}

#[test]
fn the_earliest_requeue_after_counts_and_only_for_the_latest_run() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let after = |ms: u64| json!({"op": "requeue-after", "ms": ms});
    for name in ["w", "clock"] {
        ns.create(probe::scripted(name, json!([after(u64::MAX), after(300), after(3_600_000)])));
    }
    for pause in pauses(&host.wait_for_runs("w", 4)) {
        assert!(pause >= Duration::from_millis(300), "{pause:?}");
    }

    let edited = ns.apply(probe::scripted("w", json!([after(u64::MAX)])));
    host.run_of(&edited);
    host.wait_for_runs("clock", host.runs("clock").len() + 3);
    assert_eq!(host.runs("w").iter().filter(|run| run.saw(&edited)).count(), 1);
}

#[test]
fn resync_runs_an_unchanged_key_again_from_the_cache() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().controller("resync", json!("300ms"))).start();
    let widget = ns.create(probe::widget("w"));
    let runs = host.wait_for_runs("w", 4);
    assert!(runs.iter().all(|run| run.header["resourceVersion"] == widget["metadata"]["resourceVersion"]));
    assert!(pauses(&runs).iter().all(|pause| *pause >= Duration::from_millis(250)), "{runs:#?}");
    assert_eq!(host.audit(Match::verb("list")).len(), 1);
}

#[test]
fn a_backlog_finishes_beside_busy_keys_and_a_new_primary_goes_ahead_of_it() {
    const BACKLOG: usize = 2000;
    let ns = Namespace::fresh();
    let primary =
        |name: &str, data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data});
    for index in 0..BACKLOG {
        let data = if index % 40 == 0 { json!({"busy": "yes"}) } else { json!({"index": index.to_string()}) };
        ns.create(primary(&format!("old-{index}"), data));
    }
    // The first run stays in its write, so the new primary surely comes during the backlog.
    let proxy = Proxy::start(ns.cluster());
    let stall = proxy.once(Match::verb("create").subresource("token"), Fault::HoldRequest);
    let script = json!([
        {"op": "requeue-after", "ms": 10, "if": "/object/data/busy"},
        {"op": "return", "if": "/object/data/busy"},
        {"op": "post", "apiVersion": "v1", "kind": "ServiceAccount", "name": "none", "subresource": "token", "body": {}, "if": "/object/data/stall"},
        {"op": "log", "message": "ran"},
    ]);
    ns.patch("ConfigMap", "old-1", json!({"data": {"stall": "yes"}}));
    let probe = Probe::of("v1", "ConfigMap").rule("", "configmaps serviceaccounts/token", "*");
    let host = ns
        .probe(&probe.controller("workers", json!(1)).set("quiet", json!(true)).reconcile(script))
        .via(&proxy)
        .start();
    stall.wait_for_hit();
    ns.create(primary("new", json!({})));
    proxy.wait_for_event("configmaps", "ADDED", "new");
    stall.release();

    let order = eventually_within(Duration::from_secs(300), "every quiet key to run", || {
        let order = host.logs_where(|line| line["message"] == "ran");
        let distinct: HashSet<&str> = order.iter().map(|line| text(&line["object"])).collect();
        if distinct.len() == BACKLOG - 50 + 1 { Ok(order.clone()) } else { Err(distinct.len()) }
    });
    let place = |name: &str| order.iter().position(|line| line["object"] == format!("{}/{name}", ns.name())).unwrap();
    assert!(place("new") < place("old-1") + 200, "it was run number {}", place("new"));
    let total = host.metrics().sum("controller_runtime_reconcile_total", &[]);
    assert!(total > (BACKLOG + 500) as f64, "the busy keys made only {total} runs in all");
}
