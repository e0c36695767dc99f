//! The chart's values for webhooks, the console and traces, with no cluster.

use trimtab_tests::prelude::*;

use super::support::{find, named, template};

fn render(values: Value) -> Vec<Value> {
    template("a", &values).documents()
}

fn pod(objects: &[Value]) -> &Value {
    &find(objects, "Deployment")["spec"]["template"]["spec"]
}

/// A null removes the chart's default, as `--reuse-values` does for a key that the old chart lacked.
#[test]
fn values_that_lack_the_keys_make_the_same_objects() {
    let policy = json!({"enabled": true, "webhooksFrom": null, "consoleFrom": null});
    let reused = render(json!({"webhooks": null, "console": null, "traces": null, "networkPolicy": policy}));
    assert_eq!(reused, render(json!({"networkPolicy": {"enabled": true}})));

    let env = json!([{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]);
    assert_eq!(pod(&render(json!({"extraEnv": env})))["containers"][0]["env"], env);
}

#[test]
fn what_is_off_leaves_nothing_behind() {
    let off = json!({"enabled": false, "certificateSecret": "tls"});
    let objects = render(json!({"webhooks": off, "console": off, "networkPolicy": {"enabled": true}}));
    // These two speak of webhooks in any installation.
    let always = ["CustomResourceDefinition", "ValidatingAdmissionPolicy"];
    for object in objects.iter().filter(|object| !always.contains(&text(&object["kind"]))) {
        let shown = object.to_string();
        assert!(["webhook", "console", "secret", "POD_IP"].iter().all(|word| !shown.contains(word)), "{shown}");
    }
}

#[test]
fn a_certificate_of_cert_manager_is_mounted_and_needs_no_right_to_secrets() {
    let issuer = json!({"kind": "ClusterIssuer", "name": "internal"});
    let objects = render(json!({"webhooks": {"certManager": {"enabled": true, "issuerRef": issuer}}}));
    let leaf = &named(&objects, "Certificate", "trimtab-webhooks")["spec"];
    assert_eq!((&leaf["issuerRef"], &leaf["dnsNames"]), (&issuer, &json!(["trimtab-webhooks.a.svc"])));
    assert_eq!(pod(&objects)["volumes"][1]["secret"]["secretName"], leaf["secretName"]);
    assert!(objects.iter().all(|object| object["kind"] != "Secret" && object["kind"] != "Issuer"));
    assert!(!find(&objects, "Role").to_string().contains("secrets"));
}

#[test]
fn the_self_signed_ca_keeps_its_key_and_outlives_every_leaf() {
    let objects = render(json!({"webhooks": {"certManager": {"enabled": true}}}));
    let leaf = &named(&objects, "Certificate", "trimtab-webhooks")["spec"];
    let ca = &named(&objects, "Certificate", "trimtab-webhook-ca")["spec"];
    let issuer = |spec: &Value| named(&objects, "Issuer", text(&spec["issuerRef"]["name"]))["spec"].clone();
    assert_eq!(issuer(leaf), json!({"ca": {"secretName": ca["secretName"]}}));
    assert_eq!(issuer(ca), json!({"selfSigned": {}}));
    assert_eq!(ca["privateKey"]["rotationPolicy"], "Never");
    let hours = |time: &Value| text(time).trim_end_matches('h').parse::<u32>().unwrap();
    assert!(hours(&ca["renewBefore"]) > hours(&leaf["duration"]));
}

#[test]
fn the_network_policy_admits_the_api_server_the_replicas_and_the_consoles_users() {
    let policy = |values: Value| find(&render(json!({"networkPolicy": values})), "NetworkPolicy")["spec"].clone();
    let plain = policy(json!({"enabled": true, "metricsFrom": []}));
    let replicas = json!({"podSelector": plain["podSelector"]});
    let ports = |name: &str| json!([{"port": name, "protocol": "TCP"}]);
    assert_eq!(
        plain["ingress"],
        json!([{"ports": ports("webhooks")}, {"ports": ports("console"), "from": [replicas]}])
    );

    let (server, users) = (json!({"ipBlock": {"cidr": "10.0.0.0/28"}}), json!({"namespaceSelector": {}}));
    let egress = json!([{"ports": [{"port": 443}]}]);
    let narrow = policy(json!({"enabled": true, "webhooksFrom": [server], "consoleFrom": [users], "egress": egress}));
    assert_eq!(narrow["ingress"][1]["from"], json!([server]));
    assert_eq!(narrow["ingress"][2]["from"], json!([replicas, users]));
    assert_eq!(narrow["egress"][1], json!({"ports": [{"port": 8082, "protocol": "TCP"}], "to": [replicas]}));
}

#[test]
fn the_collector_reaches_the_hosts_arguments() {
    let objects = render(json!({"traces": {"otlpEndpoint": "http://collector:4318"}}));
    assert!(items(&pod(&objects)["containers"][0]["args"]).contains(&json!("--otlp-endpoint=http://collector:4318")));
}
