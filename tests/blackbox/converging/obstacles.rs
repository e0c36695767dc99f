//! An intent that is valid on a new object is reached on the one that is there.

use trimtab_tests::prelude::*;

use crate::lifecycle::steps::*;
use crate::why::says;

const RBAC: &str = "rbac.authorization.k8s.io";

#[test]
fn a_port_that_was_changed_by_hand_is_put_back_in_place() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().rule("", "services", "*").reconcile(json!([apply(service("web"), json!({}))]));
    let host = ns.probe(&probe).start();
    let made = host.run_of(&ns.create(probe::widget("w"))).ok(0).clone();

    let edit = json!([
        {"op": "replace", "path": "/spec/ports/0/port", "value": 81},
        {"op": "add", "path": "/metadata/labels/theirs", "value": "kept"},
    ]);
    ns.request("PATCH", &ns.path("Service", "web"), &edit).unwrap();
    let mended = ns.wait_for("Service", "web", |it| it["spec"]["ports"] == made["spec"]["ports"]);
    assert_eq!((uid(&mended), &mended["metadata"]["labels"]["theirs"]), (uid(&made), &json!("kept")));
    says(&host, &["service/web"], &["after the host repaired"]);
}

#[test]
fn one_of_two_alternatives_that_was_chosen_by_hand_is_put_back_in_place() {
    let ns = Namespace::fresh();
    let container = json!({"name": "c", "image": "i", "env": [{"name": "A", "value": "1"}]});
    let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"a": "b"}}, "template": template});
    let deployment = with(object("apps/v1", "Deployment", "web"), json!({"spec": spec}));
    let probe = Probe::widgets().rule("apps", "deployments", "*").reconcile(json!([apply(deployment, json!({}))]));
    let host = ns.probe(&probe).start();
    let made = host.run_of(&ns.create(probe::widget("w"))).ok(0).clone();

    let other = json!({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
    let edit = json!([{"op": "replace", "path": "/spec/template/spec/containers/0/env/0", "value": other}]);
    ns.request("PATCH", &ns.path("Deployment", "web"), &edit).unwrap();
    assert_eq!(uid(&ns.wait_for("Deployment", "web", |it| it["spec"] == made["spec"])), uid(&made));
}

#[test]
fn a_child_is_replaced_only_on_request_and_only_by_one_that_is_valid() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().rule(RBAC, "rolebindings", "*")).start();
    let bind = |kind: &str, role: &str, options: Value| {
        let reference = json!({"roleRef": {"apiGroup": RBAC, "kind": kind, "name": role}});
        apply(with(object(&format!("{RBAC}/v1"), "RoleBinding", "b"), reference), options)
    };
    let first = follow(&host, &ns, "w", json!([bind("ClusterRole", "view", json!({}))])).ok(0).clone();

    let refused = follow(&host, &ns, "w", json!([bind("ClusterRole", "edit", json!({}))]));
    assert_eq!(refused.error(0)["reason"], "Invalid");
    assert_contains(text(&refused.error(0)["message"]), &["cannot change roleRef", "replace"]);
    follow(&host, &ns, "w", json!([bind("Teapot", "edit", json!({"replace": true}))])).error(0);
    assert_eq!(uid(&ns.get("RoleBinding", "b").unwrap()), uid(&first));

    let replaced = follow(&host, &ns, "w", json!([bind("ClusterRole", "edit", json!({"replace": true}))]));
    assert_eq!(replaced.ok(0)["roleRef"]["name"], "edit");
    says(&host, &["rolebinding/b"], &["replacing the one that could not be changed"]);
}

#[test]
fn a_failure_that_the_run_made_good_does_not_stop_a_prune() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let sealed = |value: &str| with(config_map("sealed", json!({"k": value})), json!({"immutable": true}));
    follow(&host, &ns, "w", json!([apply(sealed("1"), json!({})), probe::apply_config_map("old", json!({}))]));

    let again = |step: Value| with(step, json!({"if": "/results/0/error"}));
    let script = json!([
        apply(sealed("2"), json!({})),
        again(step_on("delete", &sealed("2"))),
        again(apply(sealed("2"), json!({}))),
        prune_config_maps(),
    ]);
    let run = follow(&host, &ns, "w", script);
    assert_eq!((&run.error(0)["reason"], &run.ok(3)[0]["name"]), (&json!("Invalid"), &json!("old")));
}

#[test]
fn status_and_children_follow_after_their_crd_drops_the_version_they_were_made_at() {
    let (ns, v2) = (Namespace::fresh(), format!("{}/v2", probe::GROUP));
    let mut crd = probe::crd("Mover", "Namespaced");
    let (old, name) = (crd["spec"]["versions"][0].clone(), text(&crd["metadata"]["name"]).to_owned());
    ns.cluster().apply_crds([crd.clone()]);
    let mover = |version: &str, name: &str| with(object(version, "Mover", name), json!({"spec": {"at": version}}));
    let start = |version: &str| {
        let script = json!([set_status(json!({"at": version})), apply(mover(version, "child"), json!({}))]);
        let probe = Probe::of(version, "Mover").labels("primary").rule(probe::GROUP, "movers movers/status", "*");
        ns.probe(&probe.reconcile(script)).start()
    };
    let primary = ns.create(with_metadata(mover(probe::API_VERSION, "m"), json!({"labels": {"primary": ""}})));
    start(probe::API_VERSION).run_of(&primary).ok(1);

    let (new, kind) = (with(old.clone(), json!({"name": "v2"})), format!("{v2}/Mover"));
    crd["spec"]["versions"] = json!([with(old, json!({"storage": false})), new]);
    ns.apply(crd.clone());
    // Until the API server has taken in the new storage version, a write stores the old one.
    eventually("v2 to be stored", || {
        let discovery = ns.request("GET", &format!("/apis/{v2}"), &Value::Null).ok()?;
        for name in ["m", "child"] {
            ns.touch(&kind, name);
        }
        discovery["resources"].is_array().then_some(())
    });
    ns.patch_status("CustomResourceDefinition", &name, json!({"storedVersions": ["v2"]}));
    crd["spec"]["versions"] = json!([new]);
    ns.apply(crd);
    eventually("v1 to go", || ns.get(&format!("{}/Mover", probe::API_VERSION), "m").is_none());

    let host = start(&v2);
    ns.wait_for(&kind, "m", |it| it["status"]["at"] == *v2);
    ns.wait_for(&kind, "child", |it| it["spec"]["at"] == *v2);
    says(&host, &["mover/m"], &["named a dropped API version"]);
}
