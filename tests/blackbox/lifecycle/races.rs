//! A write that is overtaken on its way revives nothing, and touches no namesake.

use trimtab_tests::prelude::*;

use super::steps::*;

#[test]
fn a_late_finalizer_neither_revives_an_object_nor_lands_on_its_namesake() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let probe = Probe::of("v1", "ConfigMap").rule("", "configmaps", "*").labels("managed");
    let host = ns.probe(&probe.controller("finalizer", json!(FINALIZER))).via(&proxy).start();
    let managed = |name| ns.create(with_metadata(config_map(name, json!({})), json!({"labels": {"managed": ""}})));
    let overtake = |name: &'static str, meanwhile: &dyn Fn() -> Option<Value>| {
        let write = Match::writes().name(name);
        let held = proxy.once(write.clone(), Fault::HoldRequest);
        managed(name);
        held.wait_for_hit();
        ns.delete("ConfigMap", name);
        let namesake = meanwhile();
        held.release();
        assert!(matches!(proxy.wait_for_reply(&write).code, Some(404 | 409)));
        namesake
    };
    overtake("deleted", &|| None);
    let stranger = overtake("stranger", &|| Some(ns.config_map("stranger", json!({}))));
    let heir = overtake("heir", &|| Some(managed("heir"))).unwrap();

    assert_eq!(host.first_run("heir").header["uid"], uid(&heir));
    host.stop();
    assert_eq!([ns.get("ConfigMap", "deleted"), ns.get("ConfigMap", "stranger")], [None, stranger]);
    assert!(host.all_runs().iter().all(|run| run.header["uid"] == uid(&heir)));
}

#[test]
fn a_late_removal_does_not_take_the_finalizer_off_a_namesake() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&finalizing()).via(&proxy).start();
    let widget = with_metadata(probe::widget("w"), json!({"finalizers": [FINALIZER]}));
    let held = proxy.once(Match::writes().name("w"), Fault::HoldRequest);
    ns.create(widget.clone());
    ns.delete("Widget", "w");
    held.wait_for_hit();
    ns.patch("Widget", "w", json!({"metadata": {"finalizers": null}}));
    let namesake = ns.create(widget);

    held.release();
    assert_eq!(host.run_of(&namesake).header["call"], "reconcile");
    let now = ns.get("Widget", "w").unwrap();
    assert_eq!((uid(&now), &now["metadata"]["finalizers"]), (uid(&namesake), &json!([FINALIZER])));
}

#[test]
fn a_late_status_does_not_land_on_a_namesake_which_gets_its_own_run() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    for (name, write) in [("status", set_status(json!({"phase": "Old"}))), ("condition", set_ready())] {
        let held = proxy.once(Match::writes().name(name), Fault::HoldRequest);
        ns.create(probe::scripted(name, json!([write])));
        held.wait_for_hit();
        ns.delete("Widget", name);
        let namesake = ns.create(probe::widget(name));

        held.release();
        host.run_of(&namesake);
        assert_eq!(host.first_run(name).error(0)["reason"], "NotFound");
        assert_eq!(ns.get("Widget", name), Some(namesake));
    }
}

#[test]
fn a_late_status_does_not_bring_a_service_back() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let status = set_status(json!({"loadBalancer": {}}));
    let probe = Probe::of("v1", "Service").rule("", "services services/status", "*").reconcile(json!([status]));
    let host = ns.probe(&probe).via(&proxy).start();
    let held = proxy.once(Match::writes().subresource("status"), Fault::HoldRequest);
    ns.create(service("web"));
    held.wait_for_hit();
    ns.delete("Service", "web");

    held.release();
    assert_eq!(host.first_run("web").error(0)["reason"], "NotFound");
    assert_eq!(ns.get("Service", "web"), None);
}

#[test]
fn a_finalizer_that_another_removed_meanwhile_is_not_put_back() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&finalizing()).via(&proxy).start();
    let finalizers = |list: &[&str]| json!({"metadata": {"finalizers": list}});
    let (a, b) = ("example.com/a", "example.com/b");

    let adding = proxy.once(Match::writes().name("w"), Fault::HoldRequest);
    ns.create(with(probe::widget("w"), finalizers(&[b, a])));
    adding.wait_for_hit();
    ns.patch("Widget", "w", finalizers(&[a]));
    adding.release();
    host.first_run("w");
    assert_eq!(ns.get("Widget", "w").unwrap()["metadata"]["finalizers"], json!([a, FINALIZER]));

    ns.patch("Widget", "w", finalizers(&[a, FINALIZER, b]));
    let removing = proxy.once(Match::writes().name("w"), Fault::HoldRequest);
    ns.delete("Widget", "w");
    removing.wait_for_hit();
    ns.patch("Widget", "w", finalizers(&[FINALIZER, b]));
    removing.release();
    ns.wait_for("Widget", "w", |widget| widget["metadata"]["finalizers"] == json!([b]));
    host.stop();
    assert!(host.logged("run failed").is_empty());
}

/// Makes a child with a generated name, if there is none.
fn one_generated_child() -> Probe {
    let children = with(list_config_maps(json!({"children": true})), json!({"must": true}));
    let child = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "child-"}});
    Probe::widgets().reconcile(json!([children, with(create(child), json!({"unless": "/results/0/ok", "must": true}))]))
}

#[test]
fn a_generated_child_whose_reply_is_lost_is_made_once() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&one_generated_child()).via(&proxy).start();
    let _lag = proxy.hold_watches("configmaps");
    let _lost = proxy.once(Match::verb("create").resource("configmaps"), Fault::DropReply);
    ns.create(probe::widget("w"));

    let runs = host.wait_for_runs("w", 2);
    assert_eq!(runs[0].error(1)["reason"], "Unavailable");
    assert_eq!(names(runs[1].ok(0)), ns.names("ConfigMap"));
    assert_eq!(ns.names("ConfigMap").len(), 1);
}

#[test]
fn a_generated_child_is_made_once_though_the_host_is_killed_before_the_reply() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let first = ns.probe(&one_generated_child()).via(&proxy).start();
    let _lag = proxy.hold_watches("configmaps");
    let creation = Match::verb("create").resource("configmaps");
    let _held = proxy.once(creation.clone(), Fault::HoldReply);
    ns.create(probe::widget("w"));
    proxy.wait_for_reply(&creation);
    first.kill();

    let second = ns.probe(&one_generated_child()).via(&proxy).start();
    assert_eq!(names(second.first_run("w").ok(0)), ns.names("ConfigMap"));
    assert_eq!(ns.names("ConfigMap").len(), 1);
}

#[test]
fn a_first_apply_does_not_take_an_object_that_someone_made_meanwhile() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets().rule("", "secrets services", "*")).via(&proxy).start();
    let kinds =
        [config_map("map", json!({})), object("v1", "Secret", "secret"), service("web"), probe::widget("custom")];
    for child in kinds {
        let name = text(&child["metadata"]["name"]);
        let held = proxy.once(Match::writes().name(name), Fault::HoldRequest);
        let primary = ns.apply(probe::scripted("w", json!([apply(child.clone(), json!({}))])));
        held.wait_for_hit();
        let theirs = ns.create(child.clone());

        held.release();
        assert_eq!(host.run_of(&primary).error(0)["reason"], "AlreadyOwned");
        assert_eq!(ns.get(text(&child["kind"]), name), Some(theirs));
    }
}

#[test]
fn a_late_apply_neither_revives_an_object_nor_lands_on_its_namesake() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    let overtake = |name, options, namesake: bool| {
        let held = proxy.once(Match::writes().name(name), Fault::HoldRequest);
        let primary = ns.apply(probe::scripted("w", json!([apply(config_map(name, json!({"k": "late"})), options)])));
        held.wait_for_hit();
        ns.delete("ConfigMap", name);
        let expected = namesake.then(|| ns.config_map(name, json!({})));
        held.release();
        let reason = host.run_of(&primary).error(0)["reason"].clone();
        assert_eq!(ns.get("ConfigMap", name), expected);
        reason
    };
    ns.config_map("theirs", json!({}));
    assert_eq!(overtake("theirs", json!({"ownership": "none", "mustExist": true}), false), "NotFound");
    follow(&host, &ns, "w", json!([probe::apply_config_map("ours", json!({}))])).ok(0);
    assert_eq!(overtake("ours", json!({}), true), "AlreadyOwned");
}

#[test]
fn a_deleted_object_stays_deleted_and_its_namesake_is_seen_while_the_watch_lags() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets().rule("", "services", "*")).via(&proxy).start();
    // The first answers a deletion with a Status, the second with the object.
    for (resource, object) in [("configmaps", config_map("a", json!({}))), ("services", service("b"))] {
        let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
        let (get, old) = (step_on("get", &object), ns.create(object.clone()));
        assert_eq!(uid(follow(&host, &ns, name, json!([get])).ok(0)), uid(&old));

        let lag = proxy.hold_watches(resource);
        ns.touch(kind, name);
        let deleted = ns.apply(probe::scripted(name, json!([step_on("delete", &object), get])));
        assert!(host.run_of(&deleted).ok(1).is_null());
        let reading = ns.apply(probe::scripted(name, json!([get])));
        assert!(host.run_of(&reading).ok(0).is_null());
        let new = ns.create(object.clone());
        lag.release();

        host.wait_for_run(name, |run| uid(run.ok(0)) == uid(&new));
        assert!(!host.runs(name).iter().any(|run| run.saw(&reading) && uid(&run.result(0)["ok"]) == uid(&old)));
    }
}
