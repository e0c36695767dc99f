//! Watches survive expiry, silence and the API server's restart.

use trimtab_tests::prelude::*;

#[test]
fn a_relist_wakes_only_the_key_whose_object_went_and_is_never_seen_in_part() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let names: Vec<String> = (0..100).map(|index| format!("k{index}")).collect();
    for name in &names {
        ns.config_map(name, json!({}));
        ns.create(probe::widget(name));
    }
    let count = json!([
        {"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "quiet": true, "must": true},
        {"op": "length", "value": "${/results/0/ok}"},
        {"op": "requeue-after", "ms": 20},
    ]);
    ns.create(probe::scripted("counter", count));
    let get_own = json!([probe::get_config_map("${/object/metadata/name}")]);
    let host = ns.probe(&Probe::widgets().controller("workers", json!(1)).reconcile(get_own)).via(&proxy).start();
    for name in &names {
        assert!(host.first_run(name).ok(0).is_object());
    }

    let held = proxy.hold_watches("configmaps");
    ns.delete("ConfigMap", "k42");
    held.wait_for_hit();
    let expiry = proxy.once(Match::verb("watch").resource("configmaps"), Fault::Expire);
    proxy.cut_watches("configmaps");
    expiry.wait_for_hit();

    host.wait_for_run("k42", |run| run.result(0) == &json!({"ok": null}));
    host.wait_for_run("counter", |run| run.result(1)["ok"] == 99);
    host.run_of(&ns.create(probe::widget("barrier")));
    let woken: Vec<&String> = names.iter().filter(|name| host.runs(name).len() > 1).collect();
    assert_eq!(woken, ["k42"]);
    for run in host.runs("counter") {
        assert!(matches!(run.result(1)["ok"].as_u64(), None | Some(99 | 100)), "{run:#?}");
    }
}

#[test]
fn a_silent_watch_is_replaced_and_counted() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).args(["--watch-timeout", "3s"]).start();
    host.run_of(&ns.create(probe::widget("w")));

    // A watch that was just ending by itself is no stall, so this may take a second try.
    eventually("a stall to be counted", || {
        proxy.silence_watches("widgets");
        host.rerun(&ns, "w");
        host.metrics().sum("trimtab_watch_stalls_total", &[]) >= 1.0
    });
}

#[test]
fn a_broken_watch_resumes_from_its_version_and_loses_nothing() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::of("v1", "ConfigMap").rule("", "configmaps", "get list watch")).via(&proxy).start();
    host.run_of(&ns.config_map("listed", json!({})));
    let seen = ns.config_map("watched", json!({}));
    host.run_of(&seen);

    let held = proxy.hold_watches("configmaps");
    let missed = ns.config_map("missed", json!({}));
    held.wait_for_hit();
    proxy.cut_watches("configmaps");
    held.release();
    host.run_of(&missed);
    let resumed = proxy.requests(&Match::verb("watch")).pop().unwrap();
    assert_contains(&resumed.uri, &[&format!("resourceVersion={}", text(&seen["metadata"]["resourceVersion"]))]);
}

#[test]
fn a_cache_that_cannot_sync_is_unavailable_and_never_empty() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    ns.config_map("there", json!({}));
    let outage = proxy.always(Match::any().resource("configmaps"), Fault::Refuse(503, "ServiceUnavailable"));
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    ns.create(probe::scripted("w", json!([{"op": "list", "apiVersion": "v1", "kind": "ConfigMap"}])));
    assert_eq!(host.first_run("w").error(0)["reason"], "Unavailable");

    outage.release();
    let recovered = host.wait_for_run("w", |run| run.result(0)["ok"].is_array());
    assert_eq!(recovered.ok(0)[0]["metadata"]["name"], "there");
}

#[test]
fn the_host_goes_on_after_the_api_server_restarts() {
    let ns = Cluster::private().namespace();
    let script = json!([probe::apply_config_map("${/object/metadata/name}", json!({"k": "v"}))]);
    let host = ns.probe(&Probe::widgets().reconcile(script)).start();
    ns.create(probe::widget("before"));
    let child = ns.wait_until_present("ConfigMap", "before");

    ns.cluster().restart_api_server();
    ns.delete("ConfigMap", "before");
    ns.create(probe::widget("after"));
    ns.wait_for("ConfigMap", "before", |new| new["metadata"]["uid"] != child["metadata"]["uid"]);
    ns.wait_until_present("ConfigMap", "after");
    host.stop();
}
