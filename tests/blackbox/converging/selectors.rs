//! A field selector selects what the API server's does.

use trimtab_tests::prelude::*;

use crate::lifecycle::steps::*;

#[test]
fn fields_that_the_api_server_defaults_or_derives_select_the_same() {
    let ns = Namespace::fresh();
    let mine = json!({"labels": {"test": ns.name()}});
    let pod_spec = json!({"containers": [{"name": "c", "image": "i"}], "restartPolicy": "Never"});
    for (name, is_set) in [("unset", false), ("set", true)] {
        let make = |api_version, kind, name: &str, spec: Value| {
            ns.create(with(object(api_version, kind, name), json!({"metadata": mine, "spec": spec})))
        };
        make("v1", "Node", &format!("{}-{name}", ns.name()), json!({"unschedulable": is_set}));
        make("v1", "Pod", name, with(pod_spec.clone(), json!({"hostNetwork": is_set})));
        make("batch/v1", "Job", name, json!({"managedBy": "example.com/nobody", "template": {"spec": pod_spec}}));
    }
    ns.patch_status("Job", "set", json!({"succeeded": 1}));
    let probe = Probe::widgets().rule("", "pods", "*").rule("batch", "jobs", "*");
    let host = ns.probe(&probe.descriptor("clusterRules", json!([rule("", "nodes", "get list watch")]))).start();

    let labels = format!("test={}", ns.name());
    for (api_version, kind, field, value) in [
        ("v1", "Node", "spec.unschedulable", "false"),
        ("v1", "Pod", "spec.hostNetwork", "false"),
        ("batch/v1", "Job", "status.successful", "0"),
        ("batch/v1", "Job", "status.successful", "1"),
    ] {
        for operator in ["=", "!="] {
            let fields = format!("{field}{operator}{value}");
            let path = format!("{}?labelSelector={labels}&fieldSelector={fields}", ns.path(kind, ""));
            let theirs = ns.request("GET", &path, &Value::Null).unwrap();
            let options = json!({"labels": labels, "fields": fields});
            let list = json!({"op": "list", "apiVersion": api_version, "kind": kind, "options": options});
            assert_eq!(names(&theirs["items"]).len(), 1, "{fields}");
            assert_eq!(names(follow(&host, &ns, "w", json!([list])).ok(0)), names(&theirs["items"]), "{fields}");
        }
    }
}
