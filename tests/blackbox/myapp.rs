//! The demo's story, on the `myapp` and `database` examples.

use trimtab_tests::prelude::*;

pub fn app(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp", "metadata": {"name": name}, "spec": spec})
}

/// Waits until the MyApp is Ready at its latest generation.
pub fn wait_until_rolled_out(ns: &Namespace, name: &str) -> Value {
    ns.wait_for("MyApp", name, |app| {
        is_ready(app) && app["status"]["observedGeneration"] == app["metadata"]["generation"]
    })
}

/// What every `myapp` module must do, whatever its language.
pub fn behaves_as_myapp(cluster: &Cluster, module_name: &str) {
    let ns = cluster.namespace();
    ns.cluster().install_crds("database");
    ns.cluster().install_crds(module_name);
    ns.cluster().restart_controller_manager();
    // Polling is as good as off, so only a watch can bring the MyApp back.
    let host = ns.run(&[module_name, "database"]).args(["--poll-interval", "1h"]).start();

    let created = ns.create(app("shop", json!({"message": "héllo ☃", "replicas": 2, "database": "orders"})));
    let waiting = ns.wait_for("MyApp", "shop", |app| condition(app, "Ready")["reason"] == "WaitingForDatabase");
    assert_eq!(condition(&waiting, "Ready")["status"], "False");
    assert_eq!(waiting["status"]["observedGeneration"], 1);
    assert_eq!((ns.get("Deployment", "shop"), ns.get("Service", "shop")), (None, None));

    ns.create(crate::database::database("orders", json!({})));
    wait_until_rolled_out(&ns, "shop");
    let deployment = ns.get("Deployment", "shop").unwrap();
    let service = ns.get("Service", "shop").unwrap();
    assert_eq!(deployment["spec"]["replicas"], 2);
    assert_contains(&deployment["spec"]["template"].to_string(), &["héllo ☃"]);
    assert_eq!(service["spec"]["selector"], deployment["spec"]["selector"]["matchLabels"]);
    for child in [&deployment, &service] {
        let owner = &child["metadata"]["ownerReferences"][0];
        assert_eq!((&owner["uid"], &owner["controller"]), (&created["metadata"]["uid"], &json!(true)));
    }

    ns.delete("Deployment", "shop");
    ns.wait_for("Deployment", "shop", |new| new["metadata"]["uid"] != deployment["metadata"]["uid"]);
    ns.patch("Deployment", "shop", json!({"spec": {"replicas": 5}}));
    ns.wait_for("Deployment", "shop", |drifted| drifted["spec"]["replicas"] == 2);

    ns.patch("MyApp", "shop", json!({"spec": {"message": "goodbye", "replicas": 1}}));
    assert_eq!(wait_until_rolled_out(&ns, "shop")["status"]["observedGeneration"], 2);
    assert_contains(&ns.get("Deployment", "shop").unwrap()["spec"].to_string(), &["goodbye"]);

    ns.delete("MyApp", "shop");
    ns.wait_until_gone("Deployment", "shop");
    ns.wait_until_gone("Service", "shop");
    host.stop();
}

#[test]
fn myapp_waits_for_its_database_comes_up_and_heals() {
    behaves_as_myapp(&Cluster::shared(), "myapp");
}

#[test]
fn the_examples_write_nothing_at_rest() {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("database");
    ns.cluster().install_crds("myapp");
    let often = json!({"resync": "200ms"});
    let start = |name: &str, controllers| ns.run(&[name]).handler(json!({"controllers": controllers})).start();
    let hosts = [start("myapp", json!({"myapp": often})), start("database", json!({"database": often}))];
    ns.create(crate::database::database("orders", json!({"backupSchedule": "0 3 * * *"})));
    ns.create(app("shop", json!({"message": "hello", "replicas": 1, "database": "orders"})));
    wait_until_rolled_out(&ns, "shop");

    for host in hosts {
        let run_more = |count: f64| {
            let (name, labels) = ("controller_runtime_reconcile_total", [("result", "success")]);
            host.wait_for_metric(name, &labels, host.metrics().sum(name, &labels) + count);
        };
        let requests = || {
            host.audit(
                Match::any().and(|request| request.verb != "watch" && request.resource != "selfsubjectaccessreviews"),
            )
        };
        run_more(5.0);
        let before = requests().len();
        assert!(!host.audit(Match::writes()).is_empty(), "the audit log does not see this host");
        run_more(10.0);
        let at_rest = &requests()[before..];
        assert!(at_rest.is_empty(), "{at_rest:#?}");
    }
}
