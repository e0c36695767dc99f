//! What the API server itself checks and shows of a Handler.

use trimtab_tests::prelude::*;

use super::support::{Tenant, with};

fn dry_run(ns: &Namespace, fields: Value) -> Result<Value, String> {
    let spec = with(json!({"module": {"file": "probe.wasm"}, "serviceAccountName": "probe"}), fields);
    let handler = json!({"apiVersion": "trimtab.dev/v1", "kind": "Handler", "metadata": {"name": "h"}, "spec": spec});
    let path = ns.path("Handler", "") + "?dryRun=All&fieldValidation=Strict";
    ns.request("POST", &path, &handler).map_err(|refusal| refusal.message)
}

#[test]
fn a_bad_spec_is_refused_by_the_api_server_with_its_field() {
    let tenant = Tenant::new();
    for (fields, complaint) in [
        (json!({"module": null}), "spec.module: Required"),
        (json!({"module": {}}), "exactly one of"),
        (json!({"module": {"file": "a.wasm", "configMap": {"name": "a"}}}), "exactly one of"),
        (json!({"module": {"file": "a.wasm", "image": "a.example/a"}}), "exactly one of"),
        (json!({"module": {"image": "https://a.example/a"}}), "must be an image"),
        (json!({"module": {"file": "a.wasm", "pullSecret": "a"}}), "go with image"),
        (json!({"module": {"image": format!("a.example/a@sha256:{}", "0".repeat(64)), "recheck": "1m"}}), "no digest"),
        (json!({"signature": {"publicKeys": []}}), "spec.signature.publicKeys"),
        (json!({"module": {"file": "../a.wasm"}}), "bare file name"),
        (json!({"module": {"file": "/a.wasm"}}), "bare file name"),
        (json!({"module": {"configMap": {"name": "other/a"}}}), "spec.module.configMap.name"),
        (json!({"serviceAccountName": null}), "spec.serviceAccountName: Required"),
        (json!({"serviceAccountName": ""}), "spec.serviceAccountName"),
        (json!({"serviceAccountName": "other:admin"}), "spec.serviceAccountName"),
        (json!({"namespaces": ["*", "a"]}), "must stand alone"),
        (json!({"namespaces": ["a", "a"]}), "Duplicate"),
        (json!({"namespaces": ["team-*"]}), "spec.namespaces[0]"),
        (json!({"egress": [{"host": "https://a.example"}]}), "spec.egress[0].host"),
        (json!({"egress": [{"host": "a.example", "port": 0}]}), "spec.egress[0].port"),
        (json!({"limits": {"memory": "lots"}}), "such as 128Mi"),
        (json!({"limits": {"memory": -1}}), "such as 128Mi"),
        (json!({"limits": {"cpuTime": "0s"}}), "positive duration"),
        (json!({"limits": {"timeout": "60"}}), "positive duration"),
        (json!({"limits": {"apiRate": 0}}), "spec.limits.apiRate"),
        (json!({"limits": {"cpu": "1"}}), "unknown field"),
        (json!({"controllers": {"main": {"workers": 0}}}), "workers"),
        (json!({"controllers": {"main": {"resync": "10ms"}}}), "at least 1s"),
    ] {
        assert_contains(&dry_run(&tenant, fields.clone()).expect_err(&fields.to_string()), &[complaint]);
    }
}

#[test]
fn a_new_handler_gets_defaults_and_a_status_that_is_not_yet_observed() {
    let (map, config) = (json!({"configMap": {"name": "a"}}), json!([1, {"any": "json"}]));
    let fields = json!({"module": map, "caBundle": map, "egress": [{"host": "*.a.example"}], "config": config});
    let handler = dry_run(&Tenant::new(), fields).unwrap();
    assert_eq!(handler["spec"]["module"]["configMap"]["key"], "module.wasm");
    assert_eq!(handler["spec"]["caBundle"]["configMap"]["key"], "ca.crt");
    assert_eq!(handler["spec"]["egress"][0]["port"], 443);
    assert_eq!(handler["spec"]["config"], config);
    assert_eq!(handler["status"]["observedGeneration"], -1);
}

#[test]
fn the_manuals_handler_is_valid_and_shows_every_field() {
    let manual = include_str!("../../../docs/handlers.md");
    let yaml = manual.split("```yaml").nth(1).unwrap().split("```").next().unwrap();
    let handler: Value = serde_saphyr::from_str(yaml).unwrap();
    dry_run(&Tenant::new(), handler["spec"].clone()).unwrap();
    let crd = trimtab(["install", "--crds"]).documents().remove(0);
    let fields = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"];
    for field in fields.as_object().unwrap().keys() {
        assert!(!handler["spec"][field].is_null(), "the manual lacks spec.{field}");
    }
}

#[test]
fn kubectl_waits_for_a_handler_and_shows_its_columns() {
    let tenant = Tenant::new();
    let handler = tenant.manifests(&Probe::widgets().descriptor("version", json!("1.2.3"))).apply();
    let kubectl = |args: &[&str]| tenant.cluster().kubectl(&[args, &["-n", tenant.name()]].concat(), "").success();
    kubectl(&["wait", "handler/probe", "--for=condition=Ready", "--timeout=90s"]);

    let table = kubectl(&["get", "handlers", "-o", "wide"]);
    let rows: Vec<Vec<&str>> = table.lines().map(|line| line.split_whitespace().collect()).collect();
    assert_eq!(
        rows[0],
        [
            "NAME", "MODULE", "VERSION", "READY", "REASON", "DEGRADED", "FAILING", "CAUSE", "SEEN", "AGE", "DIGEST",
            "MESSAGE"
        ]
    );
    assert_eq!(rows[1][..7], ["probe", "probe", "1.2.3", "True", "Running", "False", "0"]);
    assert_contains(&trimtab(["inspect", &module("probe"), "--config", &config(&tenant)]).success(), &[rows[1][9]]);
    assert_eq!(handler.get()["status"]["observedGeneration"], 1);
}

fn config(ns: &Namespace) -> String {
    ns.file("config.json", Probe::widgets().config().to_string())
}
