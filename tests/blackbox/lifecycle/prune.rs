//! Nothing is deleted unless the module asks, and then only its own children.

use trimtab_tests::prelude::*;

use super::steps::*;

fn children(names: &[&str]) -> Value {
    names.iter().map(|name| probe::apply_config_map(name, json!({}))).collect()
}

#[test]
fn prune_deletes_the_children_that_the_run_did_not_name_and_nothing_else() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    ns.config_map("stranger", json!({}));
    follow(&host, &ns, "other", children(&["others"])).ok(0);
    follow(&host, &ns, "w", children(&["applied", "got", "patched", "listed"])).ok(3);

    let script = json!([
        probe::apply_config_map("applied", json!({})),
        probe::get_config_map("got"),
        {"op": "patch", "apiVersion": "v1", "kind": "ConfigMap", "name": "patched", "body": {}},
        list_config_maps(json!({"children": true})),
        prune_config_maps(),
    ]);
    let run = follow(&host, &ns, "w", script);
    assert_eq!(items(run.ok(4)).iter().map(|pruned| text(&pruned["name"])).collect::<Vec<_>>(), ["listed"]);
    assert_eq!(ns.names("ConfigMap"), ["applied", "got", "others", "patched", "stranger"]);
}

#[test]
fn prune_is_refused_once_a_write_of_the_run_has_failed() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    follow(&host, &ns, "w", children(&["old"])).ok(0);
    let refused_by_the_server = probe::apply_config_map("new", json!({"not a key": ""}));
    let refused_by_the_host = apply(object("v1", "Secret", "undeclared"), json!({}));
    for write in [refused_by_the_server, refused_by_the_host] {
        let run = follow(&host, &ns, "w", json!([write, prune_config_maps()]));
        assert_contains(text(&run.error(1)["message"]), &["a write of this run failed"]);
    }
    assert_eq!(ns.names("ConfigMap"), ["old"]);
}

#[test]
fn nothing_is_deleted_when_a_run_returns_early_fails_or_panics_or_the_host_stops() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    follow(&host, &ns, "w", children(&["child"])).ok(0);
    follow(&host, &ns, "w", json!([{"op": "return"}, prune_config_maps()]));
    follow(&host, &ns, "w", json!([{"op": "fail", "reason": "Stuck", "retry": "on-change"}]));
    ns.apply(probe::scripted("w", json!([{"op": "panic", "message": "burst"}])));
    host.wait_for_log("Panic");
    host.stop();
    assert_eq!(ns.names("ConfigMap"), ["child"]);
    assert!(host.audit(Match::verb("delete")).is_empty());
}

#[test]
fn a_pruned_job_takes_its_pods_along() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().rule("batch", "jobs", "*")).start();
    let pod_spec = json!({"restartPolicy": "Never", "containers": [{"name": "work", "image": "none"}]});
    let job = with(object("batch/v1", "Job", "job"), json!({"spec": {"template": {"spec": pod_spec}}}));
    let made = follow(&host, &ns, "w", json!([apply(job, json!({}))]));
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "job", "uid": uid(made.ok(0))});
    ns.create(with(object("v1", "Pod", "pod"), json!({"metadata": {"ownerReferences": [owner]}, "spec": pod_spec})));

    follow(&host, &ns, "w", json!([{"op": "prune", "apiVersion": "batch/v1", "kind": "Job"}])).ok(0);
    ns.wait_until_gone("Pod", "pod");
}

#[test]
fn a_late_prune_spares_a_namesake() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    follow(&host, &ns, "w", children(&["child"])).ok(0);
    let held = proxy.once(Match::verb("delete"), Fault::HoldRequest);
    let pruning = ns.apply(probe::scripted("w", json!([prune_config_maps()])));
    held.wait_for_hit();
    ns.delete("ConfigMap", "child");
    let namesake = ns.config_map("child", json!({}));

    held.release();
    assert_eq!(host.run_of(&pruning).ok(0), &json!([]));
    assert_eq!(ns.get("ConfigMap", "child"), Some(namesake));
}
