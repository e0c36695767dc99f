//! The `database` example's webhooks, as `trimtab dev` wires them up, through kubectl.

use std::process::Command;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command};

const ALPHA: &str = "databases.v1alpha1.acme.io";
const BETA: &str = "databases.v1beta1.acme.io";

#[test]
fn dev_serves_defaults_refusals_warnings_and_a_second_version() {
    let dir = tempfile::tempdir().unwrap();
    let quiet =
        ["--metrics-bind-address=0", "--health-probe-bind-address=0", "--log-format=json", "--webhook-timeout=9s"];
    let host = Host::spawn(command().args(["dev", &module("database")]).args(quiet).current_dir(dir.path()));
    assert_contains(&host.wait_for_stdout("The console is at"), &[&host.address_of("the console")]);
    let kubectl = |args: &[&str], input: &Value| {
        let mut kubectl = Command::new(dir.path().join(".trimtab/bin/kubectl"));
        kubectl.env("KUBECONFIG", dir.path().join(".trimtab/kubeconfig")).env("KUBECACHEDIR", dir.path().join("cache"));
        Output::with_input(kubectl.args(args), input.to_string())
    };
    let get =
        |resource: &str, name: &str| kubectl(&["get", resource, name, "-oyaml"], &Value::Null).documents().remove(0);
    let patch = |resource: &str, spec: Value| {
        kubectl(&["patch", resource, "orders", "--type=merge", "-p", &json!({"spec": spec}).to_string()], &Value::Null)
    };
    let database = |version: &str, name: &str, spec: Value| json!({"apiVersion": format!("acme.io/{version}"), "kind": "Database", "metadata": {"name": name}, "spec": spec});
    let configuration = get("validatingwebhookconfiguration", "database.default.trimtab.dev");
    assert!(text(&configuration["webhooks"][0]["clientConfig"]["url"]).starts_with("https://127.0.0.1:"));

    let orders = database("v1alpha1", "orders", json!({"engine": "postgres", "replicas": 1, "storageGB": 10}));
    eventually("the API server to call the webhook", || {
        kubectl(&["create", "--dry-run=server", "-oyaml", "-f-"], &orders).documents()[0]["spec"]["version"] == "17"
    });
    kubectl(&["apply", "--server-side", "-f-"], &orders).success();
    assert_eq!(get(ALPHA, "orders")["spec"]["version"], "17");
    assert_eq!(get(BETA, "orders")["spec"]["storage"], json!({"sizeGB": 10}));

    let refusal = patch(ALPHA, json!({"storageGB": 9, "engine": "pgvector"})).failure();
    assert_contains(&refusal, &["spec.storageGB: cannot shrink from 10 to 9", "spec.engine: cannot be changed"]);
    assert_contains(&patch(BETA, json!({"storage": {"sizeGB": 9}})).failure(), &["cannot shrink from 10 to 9"]);
    let warned = patch(ALPHA, json!({"version": "18"}));
    assert_contains(&warned.stderr, &["Warning: spec.version: the major version changes from 17 to 18"]);
    warned.success();

    // The API server converts what is left of the object without this applier's fields, too.
    let spec =
        json!({"engine": "postgres", "replicas": 1, "storage": {"sizeGB": 20}, "backup": {"schedule": "0 3 * * *"}});
    kubectl(&["apply", "--server-side", "-f-"], &database("v1beta1", "orders", spec.clone())).success();
    kubectl(&["apply", "--server-side", "-f-"], &database("v1beta1", "orders", spec.clone())).success();
    kubectl(&["create", "-f-"], &database("v1beta1", "second", spec)).success();
    assert_eq!(get(ALPHA, "orders")["spec"]["version"], "18");
    for name in ["orders", "second"] {
        let stored = get(ALPHA, name)["spec"].take();
        assert_eq!((&stored["storageGB"], &stored["backupSchedule"]), (&json!(20), &json!("0 3 * * *")));
    }
    kubectl(&["wait", "--for=condition=Ready", "--timeout=120s", BETA, "--all"], &Value::Null).success();
    assert_eq!(host.logged("webhook failed"), [Value::Null; 0]);

    // No stand-in for a required field gets stored by way of the mutation of another version.
    let hollow = database("v1beta1", "hollow", json!({}));
    assert_contains(&kubectl(&["create", "-f-"], &hollow).failure(), &["engine"]);
    assert_contains(&patch(BETA, json!({"replicas": null, "version": null})).failure(), &["replicas"]);
}
