//! No imported function gets past the gate.

use std::collections::BTreeSet;

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Handler;

use super::support::{Tenant, refused, shared, step, with};

/// What a function can address.
#[derive(PartialEq)]
enum Reach {
    /// Objects in a namespace of the guest's choice.
    Anywhere,
    /// The primary, or its children.
    Primary,
    /// An Event on the primary, which needs no declaration.
    Event,
    Nothing,
}

/// A step for each function of the contract. Its `op` is the function's name.
fn rows(namespace: &str) -> Vec<(Reach, Value)> {
    let on_pod = |op: &str, more: Value| with(with(step(op, "Pod", "p"), json!({"namespace": namespace})), more);
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p", "namespace": namespace}});
    let condition = json!({"type": "New", "status": "True", "reason": "Because", "message": ""});
    vec![
        (Reach::Anywhere, on_pod("get", json!({}))),
        (Reach::Anywhere, on_pod("get", json!({"options": {"live": true}}))),
        (Reach::Anywhere, on_pod("list", json!({"options": {"namespace": namespace}}))),
        (Reach::Anywhere, on_pod("list", json!({"options": {"namespace": namespace, "live": true}}))),
        (Reach::Anywhere, json!({"op": "apply", "object": pod, "options": {"ownership": "none"}})),
        (Reach::Anywhere, json!({"op": "create", "object": pod, "options": {"ownership": "tracked"}})),
        (Reach::Anywhere, on_pod("patch", json!({"body": {}}))),
        (Reach::Anywhere, on_pod("delete", json!({}))),
        (Reach::Anywhere, on_pod("post", json!({"subresource": "eviction", "body": {}}))),
        (Reach::Anywhere, on_pod("get", json!({"options": {"subresource": "status"}}))),
        (Reach::Anywhere, json!({"op": "exec", "pod": "p", "command": ["true"], "options": {"namespace": namespace}})),
        (Reach::Anywhere, json!({"op": "logs", "pod": "p", "options": {"namespace": namespace}})),
        (Reach::Anywhere, json!({"op": "connect", "host": format!("p.{namespace}.pod"), "port": 80})),
        (Reach::Anywhere, json!({"op": "connect", "host": format!("s.{namespace}.svc"), "port": 80})),
        (Reach::Primary, step("prune", "Pod", "")),
        (Reach::Primary, json!({"op": "set-status", "status": {"phase": "New"}})),
        (Reach::Primary, json!({"op": "set-condition", "condition": condition})),
        (Reach::Primary, json!({"op": "remove-condition", "type": "Old"})),
        (Reach::Event, json!({"op": "event", "reason": "Hello", "message": "hello"})),
        // These take only a connection that has passed.
        (Reach::Nothing, json!({"op": "start-tls", "connection": 1})),
        (Reach::Nothing, json!({"op": "send", "connection": 1, "data": "hello"})),
        (Reach::Nothing, json!({"op": "receive", "connection": 1})),
        (Reach::Nothing, json!({"op": "close", "connection": 1})),
        (Reach::Nothing, json!({"op": "requeue-after", "ms": 3_600_000})),
        (Reach::Nothing, json!({"op": "log", "message": "hello"})),
        (Reach::Nothing, json!({"op": "count", "name": "hellos", "value": 1})),
        (Reach::Nothing, json!({"op": "gauge", "name": "hello", "value": 1})),
    ]
}

fn declares_nothing() -> Probe {
    Probe::of(probe::API_VERSION, "Widget").rule(probe::GROUP, "widgets", "get list watch")
}

fn declares_all() -> Probe {
    Probe::widgets().rule("", "pods pods/eviction pods/status pods/exec pods/log pods/portforward services", "*")
}

/// Calls each function in a run of its own. Those that `is_refused` must give `reason`.
fn call_each(tenant: &Tenant, namespace: &str, reason: &str, is_refused: impl Fn(&Reach) -> bool) {
    tenant.create(probe::widget("w"));
    tenant.patch_status("Widget", "w", json!({"conditions": [{"type": "Old", "status": "True"}]}));
    for (reach, call) in rows(namespace) {
        let run = tenant.run("w", json!([call]));
        assert_eq!(refused(&run, 0, reason), is_refused(&reach), "{call} gave {}", run.result(0));
    }
}

/// What the handler sent, apart from following its primaries.
fn sent(tenant: &Tenant, handler: &Handler) -> Vec<trimtab_tests::Request> {
    let mut requests = tenant.cluster().audit(&Match::any().impersonated(&handler.user()));
    requests.retain(|request| request.is_write() || request.resource == "pods");
    requests
}

#[test]
fn every_imported_function_has_a_row() {
    let wit = include_str!("../../../wit/controller.wit");
    let lines = || wit.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let exported: Vec<&str> = lines().filter_map(|line| line.strip_prefix("export ")?.strip_suffix(';')).collect();
    let (mut interface, mut functions) = ("", BTreeSet::new());
    for line in lines() {
        if let Some(rest) = line.strip_prefix("interface ").or(line.strip_prefix("world ")) {
            interface = rest.trim_end_matches([' ', '{']);
        } else if line.contains("func(") && !exported.contains(&interface) {
            functions.insert(line.split(':').next().unwrap().trim_start_matches('%'));
        }
    }
    let rows = rows("any");
    assert_eq!(functions, rows.iter().map(|(_, call)| text(&call["op"])).collect());
}

#[test]
fn what_the_module_does_not_declare_is_not_sent_though_rbac_would_allow_it() {
    let tenant = Tenant::new();
    let handler = tenant.start(&declares_nothing());
    tenant.account("probe").grant(&[rule("*", "*", "*")]);
    call_each(&tenant, tenant.name(), "NotDeclared", |reach| matches!(reach, Reach::Anywhere | Reach::Primary));
    tenant.wait_for_event("w", "Hello");
    let resources: BTreeSet<String> = sent(&tenant, &handler).into_iter().map(|request| request.resource).collect();
    assert_eq!(resources, ["events".to_owned()].into());
}

#[test]
fn what_is_outside_the_handlers_namespaces_is_not_sent_though_rbac_would_allow_it() {
    let (tenant, other) = (Tenant::new(), Tenant::new());
    let handler = tenant.start(&declares_all());
    tenant.account("probe").grant_in(other.name(), &[rule("*", "*", "*")]);
    call_each(&tenant, other.name(), "OutOfScope", |reach| *reach == Reach::Anywhere);
    let namespaces: BTreeSet<String> = sent(&tenant, &handler).into_iter().map(|request| request.namespace).collect();
    assert_eq!(namespaces, [tenant.name().to_owned()].into());
}

#[test]
fn what_rbac_does_not_grant_is_refused_and_never_tried_as_the_host() {
    let tenant = Tenant::new();
    let mut manifests = tenant.manifests(&declares_all());
    let role = manifests.objects.iter_mut().find(|object| object["kind"] == "Role").unwrap();
    role["rules"] = declares_nothing().config()["descriptor"]["rules"].take();
    let handler = manifests.start();
    call_each(&tenant, tenant.name(), "Forbidden", |reach| matches!(reach, Reach::Anywhere | Reach::Primary));
    tenant.wait_for_log(&handler, "may not create events");
    let requests = sent(&tenant, &handler);
    assert!(!requests.is_empty() && requests.iter().all(|request| request.code == Some(403)), "{requests:?}");
    let as_host = tenant.audit(Match::any().user(&shared().platform.account().user()).impersonated(""));
    assert!(as_host.iter().all(|request| !["pods", "widgets"].contains(&&*request.resource)));
    assert_eq!(tenant.events("w"), [Value::Null; 0]);
}
