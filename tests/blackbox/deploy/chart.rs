//! What the chart and the kustomize base render, with no cluster.

use std::collections::BTreeMap;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, repository, tool};

use super::support::{find, named, read, template};

const STALE: &str = "deploy/ differs from `trimtab install`. Run `make deploy-files`, or edit deploy/chart";

/// By kind, namespace and name, without the marks that only Helm has a use for.
fn index(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let entry = |mut object: Value| {
        let metadata = object["metadata"].as_object_mut().unwrap();
        if let Some(annotations) = metadata.get_mut("annotations").and_then(Value::as_object_mut) {
            annotations.remove("helm.sh/resource-policy");
        }
        metadata.retain(|_, value| *value != json!({}));
        for label in ["instance", "managed-by", "version"] {
            metadata["labels"].as_object_mut().unwrap().remove(&format!("app.kubernetes.io/{label}"));
        }
        let metadata = &object["metadata"];
        (format!("{} {}/{}", text(&object["kind"]), text(&metadata["namespace"]), text(&metadata["name"])), object)
    };
    objects.into_iter().map(entry).collect()
}

#[track_caller]
fn assert_same(rendered: Vec<Value>, printed: Vec<Value>) {
    let (rendered, printed) = (index(rendered), index(printed));
    assert_eq!(rendered.keys().collect::<Vec<_>>(), printed.keys().collect::<Vec<_>>(), "{STALE}");
    for (key, object) in &rendered {
        assert_eq!(object, &printed[key], "{key}: {STALE}");
    }
}

#[test]
fn the_kustomize_base_is_what_install_prints() {
    let built = Output::of(tool("kustomize").arg("build").arg(repository().join("deploy/kustomize")));
    assert_same(built.documents(), trimtab(["install"]).documents());
}

#[test]
fn the_chart_makes_what_install_prints_but_for_the_namespace() {
    let selector = "pool in (a, b),!legacy";
    let flags = ["--shards", "4", "--handler-selector", selector, "--image", "registry.example.com/t:1"];
    let image = json!({"repository": "registry.example.com/t", "tag": "1"});
    for (namespace, flags, values) in [
        ("trimtab-system", &[][..], json!({})),
        // A name that YAML would take for a number.
        ("123", &flags[..], json!({"shards": 4, "handlerSelector": selector, "image": image})),
    ] {
        let mut printed = trimtab([&["install", "-n", namespace], flags].concat()).documents();
        printed.retain(|object| object["kind"] != "Namespace");
        assert_same(template(namespace, &values).documents(), printed);
    }
    let chart: Value = serde_saphyr::from_str(&read("deploy/chart/Chart.yaml")).unwrap();
    assert_eq!(chart["version"], env!("CARGO_PKG_VERSION"));
}

#[test]
fn a_mistake_in_values_or_flags_is_named() {
    for (values, part) in [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"shards": 0}), "shards"),
        (json!({"ports": {"webhooks": 8080}}), "the same number"),
        (json!({"image": {"digest": "latest"}}), "digest"),
        (json!({"modules": {"signatureKeys": {"vendor": "cosign.pub"}}}), "BEGIN PUBLIC KEY"),
        (json!({"metrics": {"secure": false, "certificateSecret": "tls"}}), "set metrics.secure"),
        (json!({"webhooks": {"certificateSecret": "tls", "certManager": {"enabled": true}}}), "one certificate"),
        (json!({"webhooks": {"certificateSecret": "trimtab-webhook-tls"}}), "another name"),
        (json!({"webhooks": {"certManager": {"issuerRef": {"name": "ca"}}}}), "set webhooks.certManager.enabled"),
        (json!({"webhooks": {"clientCA": "ca.crt"}}), "BEGIN CERTIFICATE"),
        (json!({"traces": {"otlpEndpoint": "collector:4317"}}), "otlpEndpoint"),
    ] {
        assert_contains(&template("a", &values).failure(), &[part]);
    }
    assert_contains(&trimtab(["install", "--handler-selector", "pool=("]).failure(), &["not a label selector"]);
    assert_contains(&trimtab(["install", "--shards", "0"]).failure(), &["--shards"]);
}

#[test]
fn the_service_monitor_finds_the_port_and_speaks_as_the_host_does() {
    let endpoint = |metrics: Value| {
        let objects = template("a", &json!({"serviceMonitor": {"enabled": true}, "metrics": metrics})).documents();
        let (monitor, service) =
            (&find(&objects, "ServiceMonitor")["spec"], named(&objects, "Service", "trimtab-metrics"));
        let labels = &service["metadata"]["labels"];
        assert!(monitor["selector"]["matchLabels"].as_object().unwrap().iter().all(|(key, is)| labels[key] == *is));
        assert_eq!(labels[text(&monitor["jobLabel"])], "trimtab");
        assert_eq!(monitor["endpoints"][0]["port"], service["spec"]["ports"][0]["name"]);
        let args = items(&find(&objects, "Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]);
        assert_eq!(monitor["endpoints"][0]["scheme"] == "https", args.contains(&"--metrics-secure".into()));
        monitor["endpoints"][0].clone()
    };
    assert_eq!(endpoint(json!({}))["tlsConfig"], json!({"insecureSkipVerify": true}));
    let checked = json!({"serverName": "trimtab-metrics.a.svc", "ca": {"secret": {"name": "tls", "key": "ca.crt"}}});
    assert_eq!(endpoint(json!({"certificateSecret": "tls"}))["tlsConfig"], checked);
    // A token is never sent in the clear.
    assert_eq!(endpoint(json!({"secure": false})), json!({"port": "metrics", "interval": "30s"}));
}

#[test]
fn the_pods_can_listen_where_a_managed_control_plane_reaches_them() {
    let objects = template("a", &json!({"hostNetwork": true, "ports": {"webhooks": 10260}})).documents();
    let pod = &find(&objects, "Deployment")["spec"]["template"]["spec"];
    assert_eq!([&pod["hostNetwork"], &pod["dnsPolicy"]], [&json!(true), &json!("ClusterFirstWithHostNet")]);
    assert!(items(&pod["containers"][0]["args"]).contains(&json!("--webhook-bind-address=:10260")));
    assert!(items(&pod["containers"][0]["ports"]).contains(&json!({"name": "webhooks", "containerPort": 10260})));
}

#[test]
fn a_network_policy_with_no_peers_admits_nobody() {
    let policy = |values: Value| {
        let values = json!({"networkPolicy": values, "webhooks": {"enabled": false}, "console": {"enabled": false}});
        find(&template("a", &values).documents(), "NetworkPolicy")["spec"].clone()
    };
    let closed = policy(json!({"enabled": true, "metricsFrom": []}));
    assert_eq!((&closed["policyTypes"], items(&closed["ingress"])), (&json!(["Ingress"]), &[][..]));

    let open = policy(json!({"enabled": true, "egress": [{"ports": [{"port": 443}]}]}));
    assert_eq!(open["policyTypes"], json!(["Ingress", "Egress"]));
    assert_eq!(open["ingress"][0]["ports"][0]["port"], "metrics");
    assert_eq!(items(&open["ingress"][0]["from"]).len(), 1);
}

#[test]
fn the_chart_carries_the_dashboard_and_each_releases_own_alerts() {
    let objects =
        template("a", &json!({"prometheusRule": {"enabled": true}, "dashboard": {"enabled": true}})).documents();
    assert_eq!(find(&objects, "ConfigMap")["data"]["trimtab.json"], read("deploy/chart/files/dashboard.json"));
    let rules = &find(&objects, "PrometheusRule")["spec"];
    for rule in items(&rules["groups"][0]["rules"]) {
        let expression = text(&rule["expr"]);
        let own = expression.matches(r#"{job="trimtab", namespace="a""#).count();
        assert!(own > 0 && own == expression.matches('{').count(), "{expression}");
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rules.to_string()).unwrap();
    Output::of(tool("promtool").args(["check", "rules"]).arg(file.path())).success();
}
