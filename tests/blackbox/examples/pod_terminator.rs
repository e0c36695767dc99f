use trimtab_tests::prelude::*;

use super::support::{Installed, RUNS, sample, wait_for_reason};

const KIND: &str = "PodTerminator";

fn ready_pods(ns: &Namespace, app: &str, count: usize) {
    for name in (0..count).map(|n| format!("{app}-{n}")) {
        ns.create(json!({
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": app}},
            "spec": {"containers": [{"name": "main", "image": "none"}]},
        }));
        ns.wait_for("Pod", &name, is_ready);
    }
}

/// The sample, which leaves two `web` Pods, with a round overdue and the next one far away.
fn overdue(ns: &Namespace, changes: Value) {
    ns.create(sample("pod-terminator"));
    ns.patch(KIND, "web", json!({"spec": {"period": "10h"}}));
    ns.patch(KIND, "web", json!({"spec": changes}));
    ns.patch_status(KIND, "web", json!({"lastRoundTime": "2020-01-01T00:00:00.000000Z"}));
}

fn evictions() -> Match {
    Match::verb("create").subresource("eviction")
}

#[test]
fn rounds_follow_one_another_down_to_the_minimum() {
    let ns = Namespace::fresh();
    let host = Installed::new(&ns, "pod-terminator").start();
    ready_pods(&ns, "web", 4);
    ready_pods(&ns, "db", 1);
    ns.create(sample("pod-terminator"));
    ns.patch(KIND, "web", json!({"spec": {"period": "1s", "dryRun": false}}));

    host.wait_for_metric("trimtab_guest_pods_evicted_total", &[], 2.0);
    ns.wait_for(KIND, "web", |terminator| terminator["status"]["lastChosen"] == json!([]));
    let left = ns.names("Pod");
    assert_eq!((left.len(), left[0].as_str()), (3, "db-0"));
}

#[test]
fn neither_a_crash_in_a_round_nor_an_edit_brings_another_round() {
    let ns = Namespace::fresh();
    let (terminator, proxy) = (Installed::new(&ns, "pod-terminator"), Proxy::start(ns.cluster()));
    ready_pods(&ns, "web", 4);
    overdue(&ns, json!({"dryRun": false}));
    let _held = proxy.once(evictions(), Fault::HoldReply);
    let first = terminator.launch().via(&proxy).start();
    proxy.wait_for_reply(&evictions());
    first.kill();

    let second = terminator.start();
    second.wait_for_metric(RUNS, &[], 1.0);
    let edited = ns.patch(KIND, "web", json!({"spec": {"percentage": 100}}));
    ns.wait_for(KIND, "web", |now| condition(now, "Ready")["observedGeneration"] == edited["metadata"]["generation"]);
    second.stop();
    assert_eq!((ns.audit(evictions()).len(), ns.names("Pod").len()), (1, 3));
}

#[test]
fn the_sample_is_a_dry_run() {
    let ns = Namespace::fresh();
    let terminator = Installed::new(&ns, "pod-terminator");
    ready_pods(&ns, "web", 3);
    overdue(&ns, json!({}));
    let host = terminator.start();

    ns.wait_for_event("web", "WouldEvict");
    host.stop();
    assert!(ns.audit(evictions()).is_empty());
}

#[test]
fn a_disruption_budget_is_respected_and_reported() {
    let ns = Namespace::fresh();
    let terminator = Installed::new(&ns, "pod-terminator");
    ready_pods(&ns, "web", 3);
    ns.create(json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"},
        "spec": {"minAvailable": 3, "selector": {"matchLabels": {"app": "web"}}},
    }));
    let exhausted = json!({"observedGeneration": 1, "currentHealthy": 3, "desiredHealthy": 3, "disruptionsAllowed": 0});
    ns.patch_status("PodDisruptionBudget", "web", exhausted);
    overdue(&ns, json!({"dryRun": false}));
    let _host = terminator.start();

    assert_contains(text(&ns.wait_for_event("web", "NotEvicted")["note"]), &["disruption budget"]);
    assert_eq!((ns.audit(evictions()).len(), ns.names("Pod").len()), (1, 3));
}

#[test]
fn a_period_of_nothing_and_an_empty_selector_are_refused() {
    let ns = Namespace::fresh();
    let _host = Installed::new(&ns, "pod-terminator").start();
    let mut terminator = sample("pod-terminator");
    terminator["spec"]["selector"] = json!({});
    ns.create(terminator);
    wait_for_reason(&ns, KIND, "web", "InvalidSelector");

    for period in ["0s", "", "-5m", "1d"] {
        let refusal = ns.request("PATCH", &ns.path(KIND, "web"), &json!({"spec": {"period": period}})).unwrap_err();
        assert_contains(&refusal.message, &["spec.period"]);
    }
}
