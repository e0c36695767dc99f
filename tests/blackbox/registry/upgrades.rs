//! Versions that ask for more.

use trimtab_tests::prelude::*;

use crate::serve::support::Tenant;

#[test]
fn a_handler_says_exactly_what_its_module_asks_for_and_lacks() {
    let tenant = Tenant::new();
    let handler = tenant.start(&Probe::widgets());
    let granted = |status: &str| {
        let found = tenant.wait_for("Handler", "probe", |handler| condition(handler, "Granted")["status"] == status);
        text(&condition(&found, "Granted")["message"]).to_owned()
    };
    granted("True");

    let next = Probe::widgets()
        .rule("", "configmaps secrets", "get")
        .descriptor("clusterRules", json!([rule("", "nodes", "get list")]))
        .descriptor("egress", json!([{"host": "localhost", "port": 8200}]));
    handler.change(json!({"config": next.config()}));
    let lacks = [
        r#"in spec.egress: {host: "localhost", port: 8200}"#.into(),
        r#"in the whole cluster: {apiGroups: [""], resources: ["nodes"], verbs: ["get", "list"]}"#.into(),
        format!(r#"in namespace {}: {{apiGroups: [""], resources: ["secrets"], verbs: ["get"]}}"#, tenant.name()),
    ];
    assert_eq!(granted("False").lines().skip(1).collect::<Vec<_>>(), lacks);
    tenant.wait_for_event("probe", "AsksForMore");

    let _handler = tenant.start(&next);
    granted("True");
}

#[test]
fn inspect_shows_how_two_modules_differ() {
    let (old, new) = (module("pod-logger"), module("myapp"));
    let report = trimtab(["inspect", &old, &new]).success();
    assert_contains(
        &report,
        &["Old:  pod-logger", "New:  myapp", "+ myapps.myapp.mycompany.com", "asks for more access"],
    );
    assert_contains(
        &report,
        &[r#"- {apiGroups: [""], resources: ["pods"]"#, r#"+ {apiGroups: ["apps"], resources: ["deployments"]"#],
    );
    assert_contains(&report, &["+ can run Pods"]);

    let same: Value = serde_json::from_str(&trimtab(["inspect", &new, &new, "-o", "json"]).success()).unwrap();
    assert_eq!(same["asksForMore"], false);
    assert!(same["added"].as_object().unwrap().values().all(|lines| items(lines).is_empty()), "{same}");
}
