//! Status and Events on kinds that are less obliging than a Widget.

use trimtab_tests::prelude::*;

use super::steps::*;

#[test]
fn others_conditions_survive_where_the_crd_makes_the_list_atomic() {
    let ns = Namespace::fresh();
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let status = json!({"type": "object", "properties": {"conditions": {"type": "array", "items": anything}}});
    ns.cluster().apply_crds([strict_crd("Atom", json!({"status": status}))]);
    ns.create(object(probe::API_VERSION, "Atom", "a"));
    ns.patch_status("Atom", "a", json!({"conditions": [{"type": "Theirs", "status": "True"}]}));

    let ours = json!({"conditions": [{"type": "Ours", "status": "True", "reason": "Fine", "message": ""}]});
    let host = ns.probe(&probe_of("Atom").reconcile(json!([set_status(ours), set_ready()]))).start();
    host.first_run("a").ok(1);
    let atom = ns.get("Atom", "a").unwrap();
    assert_eq!(["Theirs", "Ours", "Ready"].map(|kind| text(&condition(&atom, kind)["status"])), ["True"; 3]);
}

#[test]
fn a_status_can_be_emptied() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    follow(&host, &ns, "w", json!([set_status(json!({"phase": "Busy"}))])).ok(0);
    follow(&host, &ns, "w", json!([set_status(json!({"phase": null}))])).ok(0);
    assert!(ns.get("Widget", "w").unwrap()["status"]["phase"].is_null());
}

#[test]
fn a_kind_with_no_status_subresource_is_told_apart_from_a_deleted_object() {
    let ns = Namespace::fresh();
    let mut crd = probe::crd("Plain", "Namespaced");
    crd["spec"]["versions"][0]["subresources"].take();
    ns.cluster().apply_crds([crd]);
    let host = ns.probe(&probe_of("Plain").reconcile(json!([set_ready()]))).start();
    let run = host.run_of(&ns.create(object(probe::API_VERSION, "Plain", "p")));
    assert_contains(text(&run.error(0)["message"]), &["Plain has no status subresource", "subresources: {status: {}}"]);
}

#[test]
fn an_event_is_recorded_though_it_is_long_and_its_object_has_no_namespace() {
    let ns = Namespace::fresh();
    let event = json!({"op": "event", "type": "normal", "reason": "Verbose", "message": "é".repeat(3000)});
    let probe = Probe::of(probe::API_VERSION, "ClusterWidget")
        .descriptor("clusterRules", json!([rule(probe::GROUP, "clusterwidgets", "*")]))
        .labels(ns.name());
    let _host = ns.probe(&probe.reconcile(json!([event]))).start();
    ns.create(with_metadata(
        object(probe::API_VERSION, "ClusterWidget", ns.name()),
        json!({"labels": {ns.name(): ""}}),
    ));
    assert!(text(&ns.within("default").wait_for_event(ns.name(), "Verbose")["note"]).starts_with("ééé"));
}
