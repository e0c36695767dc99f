//! What brings a key back, what does not, and what ends with it.

use std::time::Duration;

use trimtab_tests::prelude::*;

use super::steps::*;

/// With one worker, keys run in the order in which they were woken.
fn in_order(ns: &Namespace) -> Host {
    ns.probe(&Probe::widgets().controller("workers", json!(1))).args(["--poll-interval", "1h"]).start()
}

/// Returns once the host has acted on every change to a ConfigMap so far.
fn catch_up(host: &Host, ns: &Namespace) {
    follow(host, ns, "barrier", json!([probe::get_config_map("barrier")]));
    let changed = ns.config_map("barrier", json!({"nonce": fastrand::u64(..).to_string()}));
    host.wait_for_run("barrier", |run| run.ok(0)["data"] == changed["data"]);
}

#[test]
fn a_read_that_does_not_subscribe_wakes_nothing() {
    let ns = Namespace::fresh();
    let host = in_order(&ns);
    let options = json!({"subscribe": false});
    let get = with(probe::get_config_map("input"), json!({"options": options}));
    follow(&host, &ns, "w", json!([get, list_config_maps(options)])).ok(1);
    ns.config_map("input", json!({"k": "v"}));
    catch_up(&host, &ns);
    assert_eq!(host.runs("w").len(), 1);
    assert_eq!(host.rerun(&ns, "w").ok(0)["data"]["k"], "v");
}

#[test]
fn a_list_is_woken_by_what_enters_changes_in_or_leaves_its_selector_and_by_nothing_else() {
    let ns = Namespace::fresh();
    let host = in_order(&ns);
    // The API server would refuse this field selector.
    let selectors =
        [("by-label", json!({"labels": "tier in (web)"})), ("by-field", json!({"fields": "data.tier=web"}))];
    for (key, options) in &selectors {
        follow(&host, &ns, key, json!([list_config_maps(options.clone())])).ok(0);
    }
    let (mut runs, none, one) = (1, Some(&[][..]), Some(&["a"][..]));
    for (name, tier, listed) in
        [("a", "web", one), ("b", "db", None), ("a", "web", one), ("a", "db", none), ("a", "cache", None)]
    {
        let data = json!({"tier": tier, "runs": runs.to_string()});
        ns.apply(with_metadata(config_map(name, data), json!({"labels": {"tier": tier}})));
        catch_up(&host, &ns);
        runs += usize::from(listed.is_some());
        for (key, _) in &selectors {
            let seen = host.runs(key);
            assert_eq!(seen.len(), runs, "{key}, after {name} went to {tier}");
            assert!(listed.is_none_or(|listed| names(seen[runs - 1].ok(0)) == listed), "{seen:#?}");
        }
    }
    assert_eq!(host.audit(Match::verb("list").resource("configmaps")).len(), 1);
}

#[test]
fn a_primary_that_leaves_its_selector_rests_until_it_returns() {
    let ns = Namespace::fresh();
    let selector =
        json!({"apiVersion": probe::API_VERSION, "kind": "Widget", "labels": "on", "fields": "spec.mode=auto"});
    let probe = Probe::widgets().controller("for", selector).controller("workers", json!(1));
    let host = ns.probe(&probe).start();
    let set = |name, label: &str, mode| {
        ns.apply(with(probe::widget(name), json!({"metadata": {"labels": {label: ""}}, "spec": {"mode": mode}})))
    };
    host.run_of(&set("w", "on", "auto"));
    set("w", "off", "auto");
    set("w", "on", "manual");
    host.run_of(&set("barrier", "on", "auto"));
    assert_eq!(host.runs("w").len(), 1);
    host.run_of(&set("w", "on", "auto"));
}

#[test]
fn a_failure_is_retried_after_its_delay_or_only_on_a_change() {
    let ns = Namespace::fresh();
    let host = in_order(&ns);
    let failing = |retry| json!([{"op": "requeue-after", "ms": 1}, {"op": "fail", "reason": "Stuck", "retry": retry}]);
    follow(&host, &ns, "parked", failing(json!("on-change")));
    follow(&host, &ns, "distant", failing(json!(u64::MAX)));
    follow(&host, &ns, "timed", failing(json!(300)));
    for pair in host.wait_for_runs("timed", 4).windows(2) {
        let pause = pair[1].began.duration_since(pair[0].ended.unwrap()).unsigned_abs();
        assert!(pause >= Duration::from_millis(300), "{pause:?}");
    }
    for name in ["parked", "distant"] {
        assert_eq!(host.runs(name).len(), 1);
        host.rerun(&ns, name);
    }
}

#[test]
fn the_echo_of_a_keys_own_write_does_not_shorten_its_wait() {
    let ns = Namespace::fresh();
    let host = in_order(&ns);
    let script = json!([
        {"op": "random"},
        probe::apply_config_map("child", json!({"k": "${/results/0/ok}"})),
        set_status(json!({"k": "${/results/0/ok}"})),
        {"op": "fail", "reason": "Later", "retry": 3_600_000},
    ]);
    follow(&host, &ns, "w", script).ok(2);
    catch_up(&host, &ns);
    assert_eq!(host.runs("w").len(), 1);
}

#[test]
fn ignore_status_changes_still_follows_the_status_of_what_was_read() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().controller("ignoreStatusChanges", json!(true)).controller("workers", json!(1));
    let host = ns.probe(&probe).start();
    let input = ns.create(probe::widget("input"));
    let stamp = set_status(json!({"stamp": "${/results/1/ok}"}));
    follow(&host, &ns, "w", json!([step_on("get", &input), {"op": "random"}, stamp])).ok(2);

    ns.patch_status("Widget", "input", json!({"phase": "Done"}));
    host.wait_for_run("w", |run| run.ok(0)["status"]["phase"] == "Done");
    host.run_of(&ns.create(probe::widget("barrier")));
    assert_eq!(host.runs("w").len(), 2, "its own status woke it");
}

#[test]
fn a_gauge_ends_with_its_primary_and_a_counter_goes_on() {
    let ns = Namespace::fresh();
    let script = json!([
        {"op": "gauge", "name": "size", "labels": {"of": "${/object/metadata/name}"}, "value": "${/object/spec/size}"},
        {"op": "count", "name": "seen", "labels": {}, "value": 2},
    ]);
    let host = ns.probe(&Probe::widgets().labels("!ignored").reconcile(script)).start();
    let sizes = |labels: &[(&str, &str)]| host.metrics().values("trimtab_guest_size", labels);
    for (name, size) in [("deleted", 1), ("deselected", 2), ("stays", 3), ("stays", 4)] {
        host.run_of(&ns.apply(with(probe::widget(name), json!({"spec": {"size": size}}))));
        assert_eq!(sizes(&[("of", name), ("handler", "probe"), ("controller", "main")]), [f64::from(size)]);
    }

    ns.delete("Widget", "deleted");
    ns.patch("Widget", "deselected", json!({"metadata": {"labels": {"ignored": ""}}}));
    eventually("one gauge to be left", || sizes(&[]) == [4.0]);
    assert_eq!(host.metrics().values("trimtab_guest_seen_total", &[]), [8.0]);
}

#[test]
fn an_object_that_does_not_fit_its_type_fails_its_reader_alone_and_names_the_field() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    ns.cluster().install_crds("database");
    ns.cluster().install_crds("myapp");
    ns.create(crate::database::database("orders", json!({})));
    // As if another version of the CRD were installed. The real one is shared with other tests.
    let misshape = Fault::rewrite_reply(|reply| {
        if let Some(database) = reply.pointer_mut("/items/0") {
            database["status"] = json!({"conditions": "Ready"});
        }
    });
    let _misshapen = proxy.always(Match::verb("list").resource("databases"), misshape);
    let host = ns.run(&["myapp"]).via(&proxy).start();
    ns.create(crate::myapp::app("reader", json!({"message": "hi", "replicas": 0, "database": "orders"})));
    assert_contains(text(&host.wait_for_failure("reader")["error"]), &["Database", "orders", "status.conditions"]);

    ns.create(crate::myapp::app("bystander", json!({"message": "hi", "replicas": 0})));
    ns.wait_until_present("Service", "bystander");
    ns.patch_status("Database", "orders", json!({"observedGeneration": 1}));
    ns.wait_for("MyApp", "reader", |app| condition(app, "Ready")["reason"] == "WaitingForDatabase");
}
