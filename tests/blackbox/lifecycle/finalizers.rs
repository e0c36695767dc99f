//! Deletion is reliable: `finalize` runs whenever it happened, and the host removes its own finalizer alone.

use trimtab_tests::prelude::*;

use super::steps::*;

fn held_by(name: &str, finalizers: &[&str]) -> Value {
    with_metadata(probe::widget(name), json!({"finalizers": finalizers}))
}

#[test]
fn the_finalizer_is_there_before_the_first_reconcile_and_goes_after_finalize() {
    let ns = Namespace::fresh();
    let echo = json!([{"op": "echo", "value": "${/object/metadata/finalizers}"}]);
    let clean_up = json!([step_on("delete", &config_map("outside", json!({})))]);
    let host = ns.probe(&finalizing().reconcile(echo).finalize(clean_up)).start();
    ns.config_map("outside", json!({}));
    ns.create(held_by("w", &["example.com/theirs"]));
    assert_eq!(host.first_run("w").ok(0), &json!(["example.com/theirs", FINALIZER]));

    ns.delete("Widget", "w");
    ns.wait_for("Widget", "w", |widget| widget["metadata"]["finalizers"] == json!(["example.com/theirs"]));
    assert_eq!(ns.get("ConfigMap", "outside"), None);
}

#[test]
fn nothing_is_reconciled_until_the_finalizer_could_be_added() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&finalizing()).via(&proxy).start();
    let outage = proxy.always(Match::writes().name("w"), Fault::Refuse(500, "InternalError"));
    ns.create(probe::widget("w"));
    eventually("a second attempt", || outage.hits().len() >= 2);
    assert!(host.runs("w").is_empty());

    outage.release();
    host.first_run("w");
    assert_eq!(ns.get("Widget", "w").unwrap()["metadata"]["finalizers"], json!([FINALIZER]));
}

#[test]
fn pending_and_failure_keep_the_finalizer_and_finalize_is_repeated_unasked() {
    let ns = Namespace::fresh();
    // The read does not subscribe, so only the host's own repeats can notice the change.
    let read = with(probe::get_config_map("blocker"), json!({"options": {"subscribe": false}}));
    let script = json!([
        read,
        {"op": "return", "unless": "/results/0/ok"},
        {"op": "pending", "if": "/object/metadata/name", "equals": "pends"},
        {"op": "fail", "reason": "Blocked"},
    ]);
    let host = ns.probe(&finalizing().finalize(script)).args(["--poll-interval", "200ms"]).start();
    ns.config_map("blocker", json!({}));
    for name in ["pends", "fails"] {
        host.run_of(&ns.create(held_by(name, &[FINALIZER])));
        ns.delete("Widget", name);
        assert_eq!(host.wait_for_runs(name, 4)[3].header["call"], "finalize");
    }
    assert_eq!(ns.names("Widget"), ["fails", "pends"]);
    assert_eq!(host.logged("run failed").len(), 1, "pending is no failure");

    ns.delete("ConfigMap", "blocker");
    eventually("both to go", || ns.names("Widget").is_empty());
}

#[test]
fn a_pending_finalize_is_woken_by_what_it_read() {
    let ns = Namespace::fresh();
    let script = json!([probe::get_config_map("blocker"), {"op": "pending", "if": "/results/0/ok"}]);
    let host = ns.probe(&finalizing().finalize(script)).args(["--poll-interval", "1h"]).start();
    ns.config_map("blocker", json!({}));
    ns.create(held_by("w", &[FINALIZER]));
    ns.delete("Widget", "w");
    host.wait_for_run("w", |run| run.result(0)["ok"].is_object());
    ns.delete("ConfigMap", "blocker");
    ns.wait_until_gone("Widget", "w");
}

#[test]
fn an_object_deleted_while_the_host_was_down_is_finalized() {
    let ns = Namespace::fresh();
    let first = ns.probe(&finalizing()).start();
    first.run_of(&ns.create(probe::widget("w")));
    first.kill();
    ns.delete("Widget", "w");

    let second = ns.probe(&finalizing()).start();
    ns.wait_until_gone("Widget", "w");
    second.stop();
    assert_eq!(calls(&second, "w"), ["finalize"]);
}

#[test]
fn an_object_that_leaves_the_selector_is_not_reconciled_but_is_still_finalized() {
    let ns = Namespace::fresh();
    let host = ns.probe(&finalizing().labels("tier=web").controller("workers", json!(1))).start();
    let in_tier = |name, tier| ns.apply(with_metadata(probe::widget(name), json!({"labels": {"tier": tier}})));
    host.run_of(&in_tier("leaves", "web"));
    let left = in_tier("leaves", "db");
    in_tier("stranger", "db");
    host.run_of(&in_tier("barrier", "web"));
    assert!(!host.runs("leaves").iter().any(|run| run.saw(&left)));
    assert!(ns.get("Widget", "stranger").unwrap()["metadata"]["finalizers"].is_null());

    ns.delete("Widget", "leaves");
    ns.wait_until_gone("Widget", "leaves");
    host.wait_for_run("leaves", |run| run.header["call"] == "finalize");
}

#[test]
fn a_terminating_object_is_never_reconciled() {
    for probe in [Probe::widgets(), finalizing()] {
        let ns = Namespace::fresh();
        ns.create(held_by("w", &["example.com/theirs"]));
        ns.delete("Widget", "w");
        let host = ns.probe(&probe.controller("workers", json!(1))).start();
        ns.touch("Widget", "w");
        host.run_of(&ns.create(probe::widget("barrier")));
        host.rerun(&ns, "barrier");
        assert!(host.runs("w").is_empty());
        assert!(host.audit(Match::writes().name("w")).is_empty());
    }
}

#[test]
fn a_finalized_object_is_gone_for_its_handler_before_the_watch_says_so() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let wait = json!([probe::get_config_map("go"), {"op": "pending", "unless": "/results/0/ok"}]);
    let host = ns.probe(&finalizing().finalize(wait)).via(&proxy).start();
    let doomed = ns.create(held_by("doomed", &[FINALIZER]));
    follow(&host, &ns, "reader", json!([step_on("get", &doomed)]));
    ns.delete("Widget", "doomed");
    host.wait_for_run("doomed", |run| run.header["call"] == "finalize");

    let _lag = proxy.hold_watches("widgets");
    ns.config_map("go", json!({}));
    host.wait_for_run("reader", |run| run.ok(0).is_null());
    host.stop();
    assert_eq!(host.runs("doomed").iter().filter(|run| run.result(0)["ok"].is_object()).count(), 1);
}

#[test]
fn applying_to_the_primary_never_drops_the_finalizer() {
    let ns = Namespace::fresh();
    let host = ns.probe(&finalizing()).start();
    for label in ["first", "second"] {
        let labelled = with_metadata(object(probe::API_VERSION, "Widget", "w"), json!({"labels": {label: "set"}}));
        let run = follow(&host, &ns, "w", json!([apply(labelled, json!({"ownership": "none"}))]));
        let metadata = &run.ok(0)["metadata"];
        assert_eq!((&metadata["labels"], &metadata["finalizers"]), (&json!({label: "set"}), &json!([FINALIZER])));
    }
}

#[test]
fn another_operators_objects_children_and_finalizer_are_taken_over_with_nothing_made_again() {
    const THEIRS: &str = "old-operator.example.com/finalizer";
    let ns = Namespace::fresh();
    let primary = ns.create(held_by("w", &[THEIRS]));
    let ready = json!({"type": "Ready", "status": "True", "lastTransitionTime": "2001-01-01T00:00:00Z"});
    ns.patch_status("Widget", "w", json!({"conditions": [ready]}));
    let owner = json!({"apiVersion": probe::API_VERSION, "kind": "Widget", "name": "w", "uid": uid(&primary), "controller": true});
    let owned = |child| with_metadata(child, json!({"ownerReferences": [owner]}));
    let before = [
        ns.create(owned(config_map("created", json!({"k": "old"})))),
        ns.apply_as("old-operator", owned(config_map("applied", json!({"k": "old"})))),
        ns.create(owned(service("web"))),
    ];
    ns.create(held_by("dying", &[THEIRS]));
    ns.delete("Widget", "dying");

    let new = |name| probe::apply_config_map(name, json!({"k": "new"}));
    let children = list_config_maps(json!({"children": true}));
    let script = json!([new("created"), new("applied"), apply(service("web"), json!({})), children, set_ready()]);
    let probe = Probe::widgets().rule("", "services", "*").controller("finalizer", json!(THEIRS));
    let host = ns.probe(&probe.reconcile(script)).start();
    let run = host.first_run("w");
    for (step, child) in before.iter().enumerate() {
        assert_eq!(uid(run.ok(step)), uid(child));
        assert_eq!(run.ok(step)["metadata"]["ownerReferences"], json!([owner]));
    }
    assert_eq!([&run.ok(0)["data"]["k"], &run.ok(1)["data"]["k"]], ["new", "new"]);
    assert_eq!(run.ok(2)["spec"]["clusterIP"], before[2]["spec"]["clusterIP"]);
    assert_eq!(names(run.ok(3)), ["applied", "created"]);
    let widget = ns.get("Widget", "w").unwrap();
    assert_eq!(widget["metadata"]["finalizers"], json!([THEIRS]));
    assert_eq!(condition(&widget, "Ready")["lastTransitionTime"], ready["lastTransitionTime"]);

    ns.wait_until_gone("Widget", "dying");
    let writes = host.audit(Match::writes());
    assert!(writes.iter().all(|write| write.verb == "patch" && write.code != Some(201)), "{writes:#?}");
    ns.delete("Widget", "w");
    ns.wait_until_gone("Widget", "w");
}
