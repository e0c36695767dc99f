//! What a host that has just started believes of the objects that it finds.

use trimtab_tests::prelude::*;

use crate::myapp::{app, wait_until_rolled_out};

#[test]
fn a_restart_writes_nothing_but_what_changed_while_the_host_was_down() {
    const APPS: [&str; 6] = ["untouched", "annotated", "scaled", "unlabelled", "selector", "status"];
    let ns = Namespace::fresh();
    ns.cluster().install_crds("myapp");
    let first = ns.run(&["myapp"]).start();
    for name in APPS {
        ns.create(app(name, json!({"message": "<héllo> & ☃", "replicas": 0})));
    }
    for name in APPS {
        wait_until_rolled_out(&ns, name);
    }
    first.stop();

    ns.patch("Service", "annotated", json!({"metadata": {"annotations": {"of": "another"}}}));
    ns.patch("Deployment", "scaled", json!({"spec": {"paused": true, "replicas": 3}}));
    ns.patch("Service", "unlabelled", json!({"metadata": {"labels": {"app.kubernetes.io/name": null}}}));
    ns.patch("Service", "selector", json!({"spec": {"selector": {"extra": "key"}}}));
    ns.patch_status("MyApp", "status", json!({"readyReplicas": 7}));
    let host = ns.run(&["myapp"]).start();
    ns.wait_for("Deployment", "scaled", |deployment| deployment["spec"]["replicas"] == 0);
    ns.wait_for("Service", "unlabelled", |service| service["metadata"]["labels"]["app.kubernetes.io/name"] == "myapp");
    ns.wait_for("Service", "selector", |service| service["spec"]["selector"]["extra"].is_null());
    ns.wait_for("MyApp", "status", |app| app["status"]["readyReplicas"] == 0);
    eventually("every key to have run", || {
        let metrics = host.metrics();
        ["workqueue_depth", "controller_runtime_active_workers"].iter().all(|name| metrics.sum(name, &[]) == 0.0)
    });

    let mut written: Vec<String> =
        host.audit(Match::writes()).iter().map(|write| format!("{}/{}", write.resource, write.name)).collect();
    // Its status follows its Deployment's rollout.
    written.retain(|write| write != "myapps/scaled");
    written.sort();
    assert_eq!(written, ["deployments/scaled", "myapps/status", "services/selector", "services/unlabelled"]);
}

#[test]
fn a_field_that_the_module_no_longer_sets_is_dropped_after_a_restart() {
    let ns = Namespace::fresh();
    let applying = |data| Probe::widgets().reconcile(json!([probe::apply_config_map("child", data)]));
    let first = ns.probe(&applying(json!({"kept": "1", "dropped": "2"}))).start();
    ns.create(probe::widget("w"));
    ns.wait_until_present("ConfigMap", "child");
    first.stop();

    let _host = ns.probe(&applying(json!({"kept": "1"}))).start();
    ns.wait_for("ConfigMap", "child", |child| child["data"] == json!({"kept": "1"}));
}
