//! What the host says: never a Secret's value, and never a guest's words as another's.

use base64::prelude::*;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::Handler;

use super::support::{Tenant, step, vacant, with};

fn secret(name: &str, fields: Value) -> Value {
    with(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}}), fields)
}

#[test]
fn a_secrets_value_reaches_no_log_event_metric_or_status() {
    let tenant = Tenant::new();
    let handler = tenant.start(&Probe::widgets().rule("", "secrets", "*"));
    let password = format!("password-{:016x}", fastrand::u64(..));
    tenant.create(secret("source", json!({"stringData": {"k": password}})));
    let (read, value) = (with(step("get", "Secret", "source"), json!({"quiet": true})), "${/results/0/ok/data/k}");
    let apply = |name: &str, fields: Value| json!({"op": "apply", "object": secret(name, fields), "quiet": true});
    let patch = |body: Value, kind: &str| {
        with(step("patch", "Secret", "source"), json!({"body": body, "options": {"type": kind}}))
    };
    // The probe logs each error that it gets, as any module would.
    let mistakes = [
        apply("not-base64", json!({"data": {"k": format!("{value}!")}})),
        apply("not-text", json!({"stringData": {"k": [value]}})),
        apply("not-a-map", json!({"data": value})),
        apply("bad-key", json!({"data": {"a b": value}})),
        apply("not-json", json!({"type": "kubernetes.io/dockerconfigjson", "data": {".dockerconfigjson": value}})),
        json!({"op": "create", "object": secret("", json!({"data": {"k": [value]}}))}),
        json!({"op": "apply", "object": format!("{{\"data\": \"{value}\" oops")}),
        patch(json!({"data": {"other": 7}}), "merge"),
        patch(json!({"unknown": 7}), "merge"),
        patch(json!({"unknown": 7}), "strategic"),
        patch(json!([{"op": "add", "path": "/data/other", "value": 7}]), "json"),
        patch(json!([{"op": "test", "path": "/data/k", "value": "b3RoZXI="}]), "json"),
        json!({"op": "apply", "object": {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": value}}),
    ];
    let run = tenant.run("careless", [&read].into_iter().chain(&mistakes).cloned().collect());
    (1..=mistakes.len()).for_each(|step| assert!(run.error(step)["message"].is_string()));
    handler.wait_for_problem("pods");

    let restless = apply("restless", json!({"stringData": {"k": format!("{password}${{/results/1/ok}}")}}));
    tenant.create(probe::scripted("restless", json!([read, {"op": "random"}, restless])));
    assert_contains(text(&tenant.wait_for_event("restless", "HotLoop")["note"]), &["data.k"]);
    tenant.delete("Widget", "restless");

    // The encoding of its first 24 bytes starts that of every value above.
    let (events, status) = (json!(tenant.list("events.k8s.io/v1/Event")), &handler.get()["status"]);
    for trace in [password.clone(), BASE64_STANDARD.encode(&password[..24])] {
        assert_eq!(tenant.host.logged(&trace), [Value::Null; 0]);
        for said in [events.to_string(), status.to_string(), tenant.host.metrics().text] {
            assert!(!said.contains(&trace), "{said}");
        }
    }
}

/// Sends `forgery` down every path by which a guest's words reach the log.
fn say_everywhere(tenant: &Tenant, forgery: &str, mark: &str) -> Handler {
    let handler = tenant.start(&Probe::widgets().set("quiet", json!(true)));
    let say = |word: &str| format!("{forgery} {mark}-{word}");
    let fields = json!({"handler": "victim/app", "level": "ERROR", forgery: say("field")});
    let script = json!([
        {"op": "log", "message": say("log"), "fields": fields},
        {"op": "print", "text": say("print")},
        {"op": "count", "name": say("metric").replace(forgery, "\n"), "value": 1},
        {"op": "fail", "reason": forgery, "message": say("fail"), "retry": "on-change"},
    ]);
    tenant.create(probe::scripted("talks", script));
    tenant.create(probe::scripted("panics", json!([{"op": "panic", "message": say("panic")}])));
    for word in ["log", "field", "print", "metric", "fail", "panic"] {
        tenant.host.wait_for_log(&format!("{mark}-{word}"));
    }
    handler.change(json!({"config": {"describe": [{"op": "fail", "message": say("describe")}]}}));
    tenant.host.wait_for_log(&format!("{mark}-describe"));
    handler
}

#[test]
fn a_guest_cannot_forge_a_json_log_line() {
    let tenant = Tenant::new();
    let forgery = "\"}\n{\"level\":\"ERROR\",\"handler\":\"victim/app\",\"message\":\"forged\"}\r\n";
    let handler = say_everywhere(&tenant, forgery, "json-forgery");
    for line in [tenant.host.logged("json-forgery"), tenant.host.logged("forged")].concat() {
        assert_eq!(line["handler"], handler.id(), "{line}");
    }
    assert_eq!(tenant.host.wait_for_log("json-forgery-log")["level"], "INFO");
}

#[test]
fn a_guest_cannot_forge_a_text_log_line() {
    let platform = vacant();
    let host = platform.serve().args(["--log-format", "text"]).start();
    let tenant = Tenant::of(&platform, &host);
    let handler =
        say_everywhere(&tenant, "\n2020-01-01T00:00:00.000Z ERROR [victim/app] forged\r\x1b[2K\u{2028}", "mark");
    for line in host.logged("forged") {
        let line = text(&line["message"]);
        let speaker = line.split_whitespace().nth(2).unwrap().trim_matches(['[', ']']);
        assert!(speaker == handler.id() || line.starts_with("    | "), "{line}");
        assert!(!line.contains(['\r', '\x1b', '\u{2028}']), "{line:?}");
    }
}

#[test]
fn a_guest_cannot_forge_a_metric_of_the_host_or_of_another_tenant() {
    let (tenant, victim) = (Tenant::new(), Tenant::new());
    let (handler, target) = (tenant.start(&Probe::widgets()), victim.start(&Probe::widgets()));
    let count = |name: &str, labels: Value| json!({"op": "count", "name": name, "labels": labels, "value": 1000});
    victim.run("w", json!([{"op": "count", "name": "orders", "value": 1}]));
    let line = format!("trimtab_guest_orders_total{{handler={:?}}} 1000", target.id());
    let script = json!([
        count("orders", json!({"handler": target.id()})),
        count("orders", json!({"note": format!("\\\"}} 1\n{line}\n#")})),
        count(&format!("x 1\n{line}\n#"), json!({})),
        count("orders", json!({format!("handler={:?},x", target.id()): "y"})),
        {"op": "gauge", "name": "orders_total", "value": 1000},
        count("controller_runtime_reconcile_errors", json!({})),
    ]);
    tenant.run("w", script);
    handler.wait_for_problem("was dropped");

    let metrics = tenant.host.metrics();
    assert_eq!(metrics.values("trimtab_guest_orders_total", &[("handler", &target.id())]), [1.0]);
    assert_eq!(metrics.values("trimtab_guest_orders_total", &[("handler", &handler.id())]), [1000.0]);
    assert_eq!(metrics.sum("controller_runtime_reconcile_errors_total", &[("handler", &handler.id())]), 0.0);
    assert_eq!(metrics.text.matches("# TYPE trimtab_guest_orders_total").count(), 1);
}
