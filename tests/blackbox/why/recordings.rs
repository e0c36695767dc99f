//! What is recorded, and what is left out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use trimtab_tests::prelude::*;

use super::{findings, save_first, says, unpacked, why};
use crate::conformance::web::Web;

const PASSWORD: &str = "correct-horse-battery";

#[test]
fn nothing_is_recorded_unasked_and_under_failures_no_success_is() {
    let ns = Namespace::fresh();
    ns.create(probe::widget("fine"));
    ns.create(probe::scripted("broken", json!([{"op": "fail", "reason": "Broken", "message": "no", "retry": 1}])));
    let unasked = ns.probe(&Probe::widgets()).start();
    says(&unasked, &["widget/broken"], &["failed (Broken)"]);
    assert_contains(
        &why(&unasked, &["widget/broken", "--save", "/dev/null"]).failure(),
        &["no recording", "spec.record"],
    );
    drop(unasked);

    let host = ns.probe(&Probe::widgets()).arg("--record=failures").start();
    host.wait_for_metric("controller_runtime_reconcile_errors_total", &[], 30.0);
    says(&host, &["widget/fine"], &["succeeded"]);
    let kept = |name: &str| items(&findings(&host, name)[0]["recordings"]).len();
    assert_eq!((kept("widget/fine"), kept("widget/broken")), (0, 10));
}

#[test]
fn a_run_that_is_too_large_goes_on_and_is_reported_as_not_recorded() {
    let ns = Namespace::fresh();
    ns.config_map("large", json!({"data": "x".repeat(900_000)}));
    let mut read = probe::get_config_map("large");
    (read["repeat"], read["quiet"]) = (json!(10), json!(true));
    let host = ns.probe(&Probe::widgets().reconcile(json!([read]))).arg("--record=all").start();
    ns.create(probe::widget("w"));
    host.wait_for_log("a run was not recorded: it passed and got more than 8 MiB");
    assert!(!says(&host, &["widget/w"], &["succeeded"]).contains("Recorded"));
}

/// Returns the recording of one run of `script`, and what its replay says.
fn record(ns: &Namespace, web: &Web, name: &str, script: &Value, flags: &[&str]) -> (String, trimtab_tests::Output) {
    let probe = Probe::widgets().rule("", "secrets serviceaccounts/token", "*").labels(name).set("quiet", true.into());
    let probe = probe.descriptor("egress", json!([{"host": "127.0.0.1", "port": web.port}])).reconcile(script.clone());
    let allowed = ["--record=all", "--allow-egress=127.0.0.1:*", "--allow-egress-network=127.0.0.1"];
    let host = ns.probe(&probe).args(allowed).args(flags).start();
    let mut widget = probe::widget(name);
    widget["metadata"]["labels"][name] = "".into();
    ns.create(widget);
    let file = save_first(&host, ns, name);
    (unpacked(&file), trimtab(["replay", &file, &module("probe")]))
}

#[test]
fn secrets_and_their_copies_are_left_out_unless_asked_for_and_replay_says_when_that_matters() {
    let (ns, web, encoded) = (Namespace::fresh(), Web::start(), STANDARD.encode(PASSWORD));
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "key", "namespace": ns.name()}, "stringData": {"password": PASSWORD}});
    // This way it has the annotation that repeats its data.
    ns.cluster().kubectl(&["apply", "-f-"], &secret.to_string()).success();
    ns.account("robot");
    let get = json!({"op": "get", "apiVersion": "v1", "kind": "Secret", "name": "key"});
    let copying = json!([
        get,
        {"op": "list", "apiVersion": "v1", "kind": "Secret", "options": {"fields": "data.password=${/results/0/ok/data/password}"}},
        {"op": "post", "apiVersion": "v1", "kind": "ServiceAccount", "name": "robot", "subresource": "token", "body": {"spec": {}}},
        probe::apply_config_map("careless", json!({"url": "db://me:${/results/0/ok/data/password}@host"})),
        {"op": "fail", "reason": "Odd", "message": "got ${/results/0/ok/data/password}", "retry": "on-change"},
    ]);
    let (recording, replay) = record(&ns, &web, "copying", &copying, &[]);
    assert!([PASSWORD, &encoded, "eyJhbGci"].iter().all(|value| !recording.contains(value)), "{recording}");
    assert_contains(&replay.success(), &["left out the data of the Secrets", "made no difference"]);

    let measuring = json!([get, {"op": "length", "value": "${/results/0/ok/data/password}"}, {"op": "requeue-after", "ms": "${/results/1/ok}"}]);
    let (_, replay) = record(&ns, &web, "measuring", &measuring, &[]);
    assert_contains(&replay.stdout, &["This may be why it differs: the recording left out the data of the Secrets"]);
    let (recording, replay) = record(&ns, &web, "asked", &measuring, &["--record-secrets"]);
    assert!(recording.contains(&encoded) && !replay.success().contains("left out"));
}

#[test]
fn neither_a_generated_secret_nor_the_content_of_http_can_be_had_from_a_recording() {
    let (ns, web) = (Namespace::fresh(), Web::start());
    let url = format!("http://127.0.0.1:{}/echo?key=${{/results/0/ok}}", web.port);
    let script = json!([
        {"op": "random"},
        {"op": "return", "if": "/object/status"},
        {"op": "set-status", "status": {"made": true}},
        {"op": "apply", "object": {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "made"}, "stringData": {"key": "${/results/0/ok}"}}},
        {"op": "http", "method": "POST", "url": url, "headers": {"x-token": "Bearer ${/results/0/ok}"}, "body": "key=${/results/0/ok}"},
    ]);
    let (recording, replay) = record(&ns, &web, "generating", &script, &[]);
    let encoded = ns.get("Secret", "made").unwrap()["data"]["key"].take();
    let plain = String::from_utf8(STANDARD.decode(text(&encoded)).unwrap()).unwrap();
    assert!(!recording.contains(text(&encoded)) && !recording.contains(&plain), "{recording}");
    assert!(serde_json::from_str::<Value>(&recording).unwrap()["seed"].is_null());
    assert_contains(&replay.success(), &["http POST", "its randomness", "HTTP credentials and bodies were left out"]);
}
