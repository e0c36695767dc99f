//! What `trimtab run` can be given: several controllers, any kind, any scope.

use trimtab_tests::prelude::*;

fn controller(name: &str, api_version: &str, kind: &str) -> Value {
    json!({"name": name, "for": {"apiVersion": api_version, "kind": kind}})
}

#[test]
fn each_controller_of_a_module_gets_its_own_kind_and_one_watch_serves_all() {
    let ns = Namespace::fresh();
    let controllers = json!([
        controller("first", probe::API_VERSION, "Widget"),
        controller("second", probe::API_VERSION, "Widget"),
        controller("built-in", "v1", "ConfigMap"),
    ]);
    let script = json!([{"op": "echo", "value": "${/controller} ${/object/kind}"}, probe::get_config_map("map")]);
    let host = ns.probe(&Probe::widgets().descriptor("controllers", controllers).reconcile(script)).start();
    ns.config_map("map", json!({}));
    ns.create(probe::widget("w"));

    for (name, expected) in [("w", "first Widget"), ("w", "second Widget"), ("map", "built-in ConfigMap")] {
        let run = host.wait_for_run(name, |run| run.ok(0) == expected);
        assert!(expected.starts_with(&run.controller));
    }
    for resource in ["widgets", "configmaps"] {
        assert_eq!(host.audit(Match::verb("list").resource(resource)).len(), 1, "{resource}");
    }
}

#[test]
fn modules_in_one_host_share_a_watch() {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("database");
    ns.cluster().install_crds("myapp");
    let host = ns.run(&["database", "myapp"]).start();
    ns.create(crate::database::database("orders", json!({})));
    ns.apply_yaml(include_str!("../../examples/myapp/sample.yaml"));
    crate::myapp::wait_until_rolled_out(&ns, "shop");

    for handler in ["database", "myapp"] {
        host.wait_for_metric("controller_runtime_reconcile_total", &[("handler", handler)], 1.0);
    }
    for resource in ["services", "databases"] {
        assert_eq!(host.audit(Match::verb("list").resource(resource)).len(), 1, "{resource}");
    }
}

#[test]
fn a_cluster_scoped_primary_has_children_of_both_scopes() {
    let ns = Namespace::fresh();
    let mut namespaced = probe::apply_config_map("child", json!({}));
    let homeless = namespaced.clone();
    namespaced["object"]["metadata"]["namespace"] = ns.name().into();
    let role =
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": ns.name()}});
    let script = json!([
        namespaced,
        {"op": "apply", "object": role},
        {"op": "set-status", "status": {"phase": "Done"}},
        {"op": "event", "reason": "Seen", "message": "no namespace"},
        homeless,
    ]);
    let cluster_rules = [
        rule(probe::GROUP, "clusterwidgets clusterwidgets/status", "*"),
        rule("rbac.authorization.k8s.io", "clusterroles", "*"),
    ];
    let probe = Probe::of(probe::API_VERSION, "ClusterWidget")
        .rule("", "configmaps", "*")
        .descriptor("clusterRules", json!(cluster_rules));
    let host = ns.probe(&probe.labels(&format!("test={}", ns.name())).reconcile(script)).start();
    let metadata = json!({"name": ns.name(), "labels": {"test": ns.name()}});
    let primary = ns.create(json!({"apiVersion": probe::API_VERSION, "kind": "ClusterWidget", "metadata": metadata}));

    let run = host.run_of(&primary);
    assert_eq!(run.object, ns.name());
    for child in [run.ok(0), run.ok(1)] {
        assert_eq!(child["metadata"]["ownerReferences"][0]["uid"], primary["metadata"]["uid"]);
    }
    assert_eq!(run.error(4)["reason"], "Invalid");
    assert_eq!(ns.get("ClusterWidget", ns.name()).unwrap()["status"]["phase"], "Done");
    ns.within("default").wait_for_event(ns.name(), "Seen");

    ns.delete("ClusterRole", ns.name());
    ns.wait_until_present("ClusterRole", ns.name());
}

#[test]
fn the_scope_is_the_kubeconfigs_namespace_or_those_given_or_all() {
    let spaces = [(); 3].map(|()| Namespace::fresh());
    let [home, second, third] = &spaces;
    for (ns, name) in spaces.iter().zip(["home", "second", "third"]) {
        let mut widget = probe::widget(name);
        widget["metadata"]["labels"] = json!({"test": home.name()});
        ns.create(widget);
    }
    home.create(probe::widget("unlabelled"));
    let probe = Probe::widgets().labels(&format!("test={}", home.name())).controller("workers", json!(1));
    let all = [(home, "home"), (second, "second"), (third, "third")];
    let cases = [(vec![], &all[..1]), (vec!["-n", second.name(), "-n", third.name()], &all[1..]), (vec!["-A"], &all)];
    for (flags, expected) in cases {
        let host = home.probe(&probe).args(&flags).start();
        for (ns, name) in expected {
            host.first_run(name);
            host.rerun(ns, name);
        }
        let strays = host
            .all_runs()
            .into_iter()
            .filter(|run| !expected.iter().any(|(_, name)| run.object.ends_with(&format!("/{name}"))));
        assert_eq!(strays.count(), 0, "{flags:?}");
    }
}

#[test]
fn a_config_file_reads_the_same_with_a_bom_crlf_and_comments() {
    let ns = Namespace::fresh();
    let descriptor = &Probe::widgets().config()["descriptor"];
    let yaml = format!(
        "\u{feff}# saved on Windows\r\ndescriptor: {descriptor}\r\nreconcile:\r\n- op: echo # why not\r\n  value: plain\r\n"
    );
    let host = ns.run(&["probe"]).args(["--config", &ns.file("config.yaml", yaml)]).start();
    assert_eq!(host.run_of(&ns.create(probe::widget("w"))).ok(0), "plain");
}

#[test]
fn two_modules_of_one_name_are_refused() {
    let refusal = Namespace::fresh().run(&["myapp", "myapp"]).output().failure();
    assert_contains(&refusal, &["are both the module myapp"]);
}
