//! A read is a subscription, and a handler reads its own writes.

use trimtab_tests::prelude::*;

#[test]
fn a_miss_is_a_subscription() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    ns.create(probe::scripted("w", json!([probe::get_config_map("late")])));
    assert!(host.first_run("w").ok(0).is_null());

    ns.config_map("late", json!({"k": "v"}));
    host.wait_for_run("w", |run| run.ok(0)["data"]["k"] == "v");
}

#[test]
fn a_list_follows_additions_changes_and_deletions_from_the_cache() {
    let ns = Namespace::fresh();
    let list = json!([{"op": "list", "apiVersion": "v1", "kind": "ConfigMap"}]);
    let host = ns.probe(&Probe::widgets().reconcile(list)).start();
    let wait_for = |expected: &[&str]| {
        host.wait_for_run("w", |run| {
            items(run.ok(0)).iter().map(|map| text(&map["data"]["k"])).eq(expected.iter().copied())
        })
    };
    ns.config_map("b", json!({"k": "b1"}));
    ns.create(probe::widget("w"));
    let object = wait_for(&["b1"]).ok(0)[0].clone();
    assert_eq!((&object["apiVersion"], &object["kind"]), (&json!("v1"), &json!("ConfigMap")));
    assert!(object["metadata"]["managedFields"].is_null());

    ns.config_map("a", json!({"k": "a1"}));
    wait_for(&["a1", "b1"]);
    ns.config_map("b", json!({"k": "b2"}));
    wait_for(&["a1", "b2"]);
    ns.delete("ConfigMap", "a");
    wait_for(&["b2"]);
    let reads = host.audit(Match::any().resource("configmaps").and(|request| request.verb != "watch"));
    assert_eq!(reads.len(), 1, "{reads:#?}");
}

#[test]
fn a_successful_run_replaces_the_subscriptions_and_a_failed_one_adds() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().controller("workers", json!(1))).start();
    let fail = json!({"op": "fail", "reason": "Stuck", "retry": "on-change"});
    for (name, ending) in [("succeeds", json!({"op": "return"})), ("fails", fail)] {
        host.run_of(&ns.apply(probe::scripted(name, json!([probe::get_config_map("old")]))));
        host.run_of(&ns.apply(probe::scripted(name, json!([probe::get_config_map("new"), ending]))));
    }
    host.run_of(&ns.apply(probe::scripted("barrier", json!([probe::get_config_map("later")]))));

    ns.config_map("old", json!({}));
    host.wait_for_runs("fails", 3);
    ns.config_map("later", json!({}));
    host.wait_for_runs("barrier", 2);
    assert_eq!(host.runs("succeeds").len(), 2);
}

#[test]
fn a_deleted_primary_is_not_run_again() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().controller("workers", json!(1)).reconcile(json!([probe::get_config_map("shared")]));
    let host = ns.probe(&probe).start();
    host.run_of(&ns.create(probe::widget("gone")));
    ns.delete("Widget", "gone");
    host.run_of(&ns.create(probe::widget("stays")));

    ns.config_map("shared", json!({}));
    host.wait_for_runs("stays", 2);
    host.rerun(&ns, "stays");
    assert_eq!(host.runs("gone").len(), 1);
}

#[test]
fn a_handler_reads_its_own_writes_while_the_watch_lags() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    ns.config_map("doomed", json!({}));
    let reads = [
        probe::get_config_map("made"),
        probe::get_config_map("doomed"),
        json!({"op": "list", "apiVersion": "v1", "kind": "ConfigMap"}),
    ];
    assert!(host.run_of(&ns.create(probe::scripted("reader", json!(reads)))).ok(1).is_object());

    let _lag = proxy.hold_watches("configmaps");
    let mut script = reads.to_vec();
    script.insert(0, probe::apply_config_map("made", json!({"k": "v"})));
    script.insert(1, json!({"op": "delete", "apiVersion": "v1", "kind": "ConfigMap", "name": "doomed"}));
    let writer = host.run_of(&ns.create(probe::scripted("writer", json!(script))));
    for results in [&writer.results[2..], &host.rerun(&ns, "reader").results] {
        assert_eq!(results[0]["ok"]["data"]["k"], "v");
        assert_eq!(results[1], json!({"ok": null}));
        assert_eq!(results[2]["ok"], json!([results[0]["ok"]]));
    }
}

#[test]
fn a_write_whose_reply_is_lost_is_read_all_the_same() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    let _lag = proxy.hold_watches("configmaps");
    let lost = proxy.always(Match::writes().name("made"), Fault::DropReply);

    let script = json!([probe::apply_config_map("made", json!({"k": "v"})), probe::get_config_map("made")]);
    let run = host.run_of(&ns.create(probe::scripted("w", script)));
    lost.wait_for_hit();
    assert_eq!(run.error(0)["reason"], "Unavailable");
    assert_eq!(run.ok(1)["data"]["k"], "v");
}

#[test]
fn a_deletion_that_overtakes_a_writes_reply_leaves_no_dead_object() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let script = json!([
        probe::get_config_map("child"),
        probe::apply_config_map("child", json!({"k": "v"})),
        probe::get_config_map("child")
    ]);
    let host = ns.probe(&Probe::widgets().reconcile(script)).via(&proxy).start();
    let reply = proxy.once(Match::writes().name("child"), Fault::HoldReply);
    ns.create(probe::widget("w"));

    let dead = ns.wait_until_present("ConfigMap", "child")["metadata"]["uid"].clone();
    ns.delete("ConfigMap", "child");
    // Events come in order, so once this one has woken its reader, the host has had the other two.
    ns.config_map("later", json!({}));
    ns.create(probe::scripted("barrier", json!([probe::get_config_map("later")])));
    host.wait_for_run("barrier", |run| run.ok(0).is_object());
    reply.release();

    let alive = ns.wait_until_present("ConfigMap", "child")["metadata"]["uid"].clone();
    assert_ne!(alive, dead);
    assert_eq!(host.rerun(&ns, "w").ok(0)["metadata"]["uid"], alive);
    for run in &host.runs("w")[1..] {
        assert!(!json!(run.results).to_string().contains(text(&dead)), "{run:#?}");
    }
}

#[test]
fn large_objects_and_large_integers_arrive_whole() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let large = "é☃😀x".repeat(100_000);
    ns.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "large"}, "data": {"k": large}}));
    let numbers = json!([i64::MAX, i64::MIN, (1_i64 << 53) + 1]);
    let prose = vec!["\"😀\\".repeat(100); 20];
    let mut widget =
        probe::scripted("w", json!([probe::get_config_map("large"), {"op": "echo", "value": "${/object/spec}"}]));
    widget["spec"] = json!({"numbers": numbers, "prose": prose});

    let run = host.run_of(&ns.create(widget.clone()));
    assert_eq!(run.ok(0)["data"]["k"], probe::abridged(&large));
    assert_eq!(run.ok(1), &widget["spec"]);
}
