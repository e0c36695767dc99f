//! Kinds that change, go, come back or break under a running host.

use trimtab_tests::prelude::*;

fn object(kind: &str, name: &str) -> Value {
    json!({"apiVersion": probe::API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": {}})
}

fn get(kind: &str, name: &str) -> Value {
    json!({"op": "get", "apiVersion": probe::API_VERSION, "kind": kind, "name": name})
}

fn remove_crd(ns: &Namespace, crd: &Value) {
    let name = text(&crd["metadata"]["name"]);
    ns.delete("CustomResourceDefinition", name);
    ns.wait_until_gone("CustomResourceDefinition", name);
}

/// By its path, since the harness remembers the first plural of a kind.
fn create_at(ns: &Namespace, plural: &str, object: &Value) -> Value {
    let path = format!("/apis/{}/namespaces/{}/{plural}", probe::API_VERSION, ns.name());
    eventually("the kind to take objects", || ns.request("POST", &path, object))
}

fn with_plural(kind: &str, plural: &str) -> Value {
    let mut crd = probe::crd(kind, "Namespaced");
    crd["metadata"]["name"] = format!("{plural}.{}", probe::GROUP).into();
    crd["spec"]["names"]["plural"] = plural.into();
    crd
}

#[test]
fn a_child_comes_back_with_its_crd() {
    let (ns, crd) = (Namespace::fresh(), probe::crd("Tenon", "Namespaced"));
    ns.cluster().apply_crds([crd.clone()]);
    let host = ns.probe(&Probe::widgets().rule(probe::GROUP, "*", "*")).args(["--poll-interval", "1s"]).start();
    ns.create(probe::scripted("w", json!([{"op": "apply", "object": object("Tenon", "child")}])));
    let first = ns.wait_until_present("Tenon", "child");

    remove_crd(&ns, &crd);
    host.wait_for_run("w", |run| run.result(0)["error"]["reason"] == "UnknownKind");
    ns.cluster().apply_crds([crd]);
    let second = ns.wait_for("Tenon", "child", |child| child["metadata"]["uid"] != first["metadata"]["uid"]);
    host.wait_for_run("w", |run| run.result(0)["ok"]["metadata"]["uid"] == second["metadata"]["uid"]);
}

#[test]
fn a_kind_that_is_made_again_under_another_plural_is_read_and_reconciled() {
    let (ns, crd) = (Namespace::fresh(), with_plural("Cactus", "cactuses"));
    ns.cluster().apply_crds([crd.clone()]);
    let start = |probe: Probe| ns.probe(&probe.rule(probe::GROUP, "*", "*")).args(["--poll-interval", "1s"]).start();
    let (owner, reader) = (start(Probe::of(probe::API_VERSION, "Cactus")), start(Probe::widgets()));
    owner.run_of(&create_at(&ns, "cactuses", &object("Cactus", "old")));
    reader.run_of(&ns.create(probe::scripted("w", json!([get("Cactus", "new")]))));

    remove_crd(&ns, &crd);
    ns.cluster().apply_crds([with_plural("Cactus", "cacti")]);
    let new = create_at(&ns, "cacti", &object("Cactus", "new"));
    reader.wait_for_run("w", |run| run.result(0)["ok"]["metadata"]["uid"] == new["metadata"]["uid"]);
    owner.run_of(&new);
}

#[test]
fn a_version_that_is_withdrawn_is_not_taken_for_deleted_objects() {
    let (ns, mut crd) = (Namespace::fresh(), probe::crd("Relic", "Namespaced"));
    let mut next = crd["spec"]["versions"][0].clone();
    (next["name"], next["storage"]) = ("v2".into(), false.into());
    crd["spec"]["versions"].as_array_mut().unwrap().push(next);
    ns.cluster().apply_crds([crd.clone()]);
    create_at(&ns, "relics", &object("Relic", "kept"));
    let host = ns.probe(&Probe::widgets().rule(probe::GROUP, "*", "*")).args(["--poll-interval", "1s"]).start();
    host.run_of(&ns.create(probe::scripted("w", json!([get("Relic", "kept")]))));

    let mut serve = |served: bool| {
        crd["spec"]["versions"][0]["served"] = served.into();
        ns.cluster().apply_crds([crd.clone()]);
    };
    serve(false);
    let refused = host.wait_for_run("w", |run| run.result(0)["error"]["reason"] == "UnknownKind");
    serve(true);
    host.wait_for_run("w", |run| run.began > refused.began && run.result(0)["ok"].is_object());
    assert!(host.runs("w").iter().all(|run| run.result(0).get("ok") != Some(&Value::Null)), "{:#?}", host.runs("w"));
}

/// As when a conversion webhook is down, or an aggregated API hangs.
#[test]
fn a_broken_kind_holds_up_only_the_keys_that_need_it() {
    let ns = Namespace::fresh();
    ns.cluster().apply_crds(["Dud", "Sloth"].map(|kind| probe::crd(kind, "Namespaced")));
    let proxy = Proxy::start(ns.cluster());
    let faults = [
        proxy.always(Match::any().resource("duds"), Fault::Refuse(500, "InternalError")),
        proxy.always(Match::any().resource("sloths"), Fault::HoldRequest),
        proxy.always(Match::any().and(|request| request.uri.starts_with("/apis/batch")), Fault::Refuse(503, "Down")),
    ];
    let controller = |name: &str, api_version: &str, kind: &str| json!({"name": name, "for": {"apiVersion": api_version, "kind": kind}});
    let controllers = json!([
        controller("jobs", "batch/v1", "Job"),
        controller("duds", probe::API_VERSION, "Dud"),
        controller("sloths", probe::API_VERSION, "Sloth"),
        controller("main", probe::API_VERSION, "Widget"),
    ]);
    let probe = Probe::widgets().rule(probe::GROUP, "*", "*").rule("batch", "jobs", "*");
    let host = ns.probe(&probe.descriptor("controllers", controllers)).via(&proxy).start();
    let primaries = [("duds", "Dud", "dud"), ("sloths", "Sloth", "sloth")];
    let primaries = primaries.map(|(plural, kind, name)| create_at(&ns, plural, &object(kind, name)));

    ns.create(probe::scripted("needy", json!([get("Dud", "dud")])));
    assert_eq!(host.first_run("needy").error(0)["reason"], "Unavailable");
    ns.create(probe::scripted("healthy", json!([probe::apply_config_map("child", json!({}))])));
    ns.wait_until_present("ConfigMap", "child");
    assert!(faults.iter().all(|fault| !fault.hits().is_empty()));
    assert_eq!((host.health("/healthz"), host.health("/readyz")), (200, 503));
    host.wait_for_log("cannot watch duds");

    drop(faults);
    primaries.iter().for_each(|primary| drop(host.run_of(primary)));
    host.wait_for_run("needy", |run| run.result(0)["ok"].is_object());
    eventually("the host to be ready", || host.health("/readyz") == 200);
}

#[test]
fn a_group_whose_discovery_hangs_holds_up_no_other_controller() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let hung = proxy.always(Match::any().and(|request| request.uri.starts_with("/apis/batch")), Fault::HoldRequest);
    let controllers = json!([
        {"name": "jobs", "for": {"apiVersion": "batch/v1", "kind": "Job"}},
        {"name": "main", "for": {"apiVersion": probe::API_VERSION, "kind": "Widget"}},
    ]);
    let probe = Probe::widgets().rule("batch", "jobs", "*").descriptor("controllers", controllers);
    let host = ns.probe(&probe).via(&proxy).start();
    host.run_of(&ns.create(probe::widget("w")));
    hung.wait_for_hit();
    assert_eq!(host.logged("did not answer"), [] as [Value; 0], "it waited for the request to time out");
}
