//! The local control plane that `trimtab dev` and these tests run on.

use std::os::unix::fs::PermissionsExt;

use trimtab_tests::prelude::*;

fn pod(name: &str, mut spec: Value) -> Value {
    spec["containers"] = json!([{"name": "main", "image": "nothing"}]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
}

#[test]
fn a_stateful_set_becomes_ready_with_no_kubelet() {
    let ns = Namespace::fresh();
    let template = pod("db", json!({}));
    ns.create(json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db"},
        "spec": {
            "replicas": 2, "selector": {"matchLabels": {"app": "db"}},
            "template": {"metadata": template["metadata"], "spec": template["spec"]},
        },
    }));
    ns.wait_for("StatefulSet", "db", |set| set["status"]["readyReplicas"] == 2);
    let pods = ns.cluster().kubectl(&["get", "pods", "-n", ns.name(), "db-1"], "").success();
    assert_contains(&pods, &["1/1", "Running"]);

    ns.delete("StatefulSet", "db");
    ns.wait_until_gone("Pod", "db-1");
}

#[test]
fn a_pod_on_a_node_is_deleted_with_no_kubelet() {
    let ns = Namespace::fresh();
    ns.create(pod("bound", json!({"nodeName": "somewhere", "terminationGracePeriodSeconds": 3600})));
    let running = ns.wait_for("Pod", "bound", is_ready);
    assert_contains(text(&running["status"]["message"]), &["No container is running"]);
    ns.delete("Pod", "bound");
    ns.wait_until_gone("Pod", "bound");
}

#[test]
fn gated_and_finished_pods_are_left_alone() {
    let ns = Namespace::fresh();
    ns.create(pod("gated", json!({"schedulingGates": [{"name": "test"}]})));
    ns.create(pod("failed", json!({})));
    ns.wait_for("Pod", "failed", is_ready);
    ns.patch_status("Pod", "failed", json!({"phase": "Failed"}));

    ns.create(pod("barrier", json!({})));
    ns.wait_for("Pod", "barrier", is_ready);
    assert_eq!(ns.get("Pod", "gated").unwrap()["status"]["phase"], "Pending");
    assert_eq!(ns.get("Pod", "failed").unwrap()["status"]["phase"], "Failed");
}

#[test]
fn only_its_owner_can_read_the_kubeconfig_or_reach_etcd() {
    let cluster = Cluster::shared();
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    let private = cluster.kubeconfig().with_file_name("control-plane");
    assert_eq!(mode(cluster.kubeconfig()), 0o600);
    assert_eq!(mode(&private), 0o700);
    assert!(private.join("etcd-client:0").exists());
}

#[test]
fn rbac_is_enforced_and_the_audit_log_names_who_wrote() {
    let ns = Namespace::fresh();
    let account = ns.account("writer");
    assert_eq!(account.api().try_create(probe::widget("w")).unwrap_err().code, 403);
    account.grant(&[rule(probe::GROUP, "widgets", "create")]);
    account.api().create(probe::widget("w"));

    let writes = ns.audit(Match::writes().user(&account.user()));
    assert_eq!(writes.iter().map(|write| write.code).collect::<Vec<_>>(), [Some(403), Some(201)]);
}

#[test]
fn a_job_succeeds_with_no_kubelet() {
    let ns = Namespace::fresh();
    let template = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}});
    ns.create(
        json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "once"}, "spec": {"template": template}}),
    );
    ns.wait_for("Job", "once", |job| condition(job, "Complete")["status"] == "True");
}
