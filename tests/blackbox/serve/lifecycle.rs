//! Creating, changing, suspending and deleting Handlers, with no restart.

use base64::prelude::*;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;

use super::support::{Tenant, refused, shared, step, with};

#[test]
fn a_change_of_config_or_overrides_reaches_objects_that_did_not_change() {
    let tenant = Tenant::new();
    let handler = tenant.start(&Probe::widgets().set("word", json!("old")));
    assert_eq!(tenant.run("w", json!([{"op": "echo", "value": "${/config/word}"}])).ok(0), "old");
    tenant.after(|| handler.change(json!({"config": {"word": "new"}})), "w", |run| run.ok(0) == "new");

    handler.change(json!({"controllers": {"main": {"workers": 7, "labels": "tier=web"}}})).wait_for("Running");
    let workers = "controller_runtime_max_concurrent_reconciles";
    tenant.host.wait_for_metric(workers, &[("handler", &handler.id())], 7.0);
    tenant.create(probe::widget("other"));
    tenant.create(with(probe::widget("web"), json!({"metadata": {"name": "web", "labels": {"tier": "web"}}})));
    tenant.host.first_run(&tenant.key("web"));
    assert!(tenant.host.runs(&tenant.key("other")).is_empty());

    let message = handler.change(json!({"controllers": {"mian": {"workers": 1}}})).wait_for("InvalidSpec");
    assert_contains(&message, &["mian", "main"]);
}

#[test]
fn a_suspended_handler_runs_nothing_and_catches_up_when_it_is_resumed() {
    let (tenant, witness) = (Tenant::new(), Tenant::new());
    let (handler, _witness) = (tenant.start(&Probe::widgets()), witness.start(&Probe::widgets()));
    tenant.converges();
    handler.change(json!({"suspend": true})).wait_for("Suspended");
    tenant.create(probe::widget("meanwhile"));
    witness.converges();
    assert!(tenant.host.runs(&tenant.key("meanwhile")).is_empty());
    assert!(tenant.get("ConfigMap", "alive").is_some());

    handler.change(json!({"suspend": false})).wait_for("Running");
    tenant.host.first_run(&tenant.key("meanwhile"));
    assert_eq!(tenant.wait_for_event("probe", "Suspended")["regarding"]["kind"], "Handler");
}

#[test]
fn suspending_ends_the_access_of_a_run_under_way() {
    let tenant = Tenant::new();
    let handler = tenant.start(&Probe::widgets());
    let held = shared().proxy.once(Match::writes().namespace(tenant.name()).name("first"), Fault::HoldReply);
    let script = json!([probe::apply_config_map("first", json!({})), probe::apply_config_map("second", json!({}))]);
    tenant.create(probe::scripted("w", script));
    held.wait_for_hit();
    handler.change(json!({"suspend": true})).wait_for("Suspended");
    held.release();
    let running = || tenant.host.metrics().values("controller_runtime_active_workers", &[("handler", &handler.id())]);
    eventually("the run to end", || running() == [0.0]);
    assert_eq!(tenant.get("ConfigMap", "second"), None);
}

#[test]
fn a_deleted_handler_stops_deletes_nothing_and_leaves_no_metrics() {
    let (tenant, witness) = (Tenant::new(), Tenant::new());
    let (handler, _witness) = (tenant.start(&Probe::widgets()), witness.start(&Probe::widgets()));
    tenant.converges();
    tenant.run("w", json!([{"op": "count", "name": "runs", "value": 1}]));
    assert_contains(&tenant.host.metrics().text, &[&handler.id()]);

    tenant.delete("Handler", "probe");
    tenant.wait_for_log(&handler, "handler removed");
    tenant.create(probe::widget("later"));
    witness.converges();
    assert!(tenant.host.runs(&tenant.key("later")).is_empty());
    assert!(tenant.get("ConfigMap", "alive").is_some());
    eventually("its metrics to go", || !tenant.host.metrics().text.contains(&handler.id()));

    let _again = tenant.start(&Probe::widgets());
    tenant.host.first_run(&tenant.key("later"));
}

#[test]
fn a_config_map_source_is_read_as_the_account_and_followed() {
    let tenant = Tenant::new();
    let handler = tenant.manifests(&Probe::widgets()).spec(json!({"module": {"configMap": {"name": "code"}}})).apply();
    assert_contains(&handler.wait_for("ModuleNotFound"), &["ConfigMap code does not exist"]);
    let store = |key: &str, wasm: &[u8]| {
        let metadata = json!({"name": "code"});
        let data = json!({key: BASE64_STANDARD.encode(wasm)});
        tenant.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": data}));
    };
    let wasm = std::fs::read(module("probe")).unwrap();
    store("other.wasm", &wasm);
    eventually("the key to be missed", || handler.wait_for("ModuleNotFound").contains("no key \"module.wasm\""));
    store("module.wasm", &wasm);
    handler.wait_for("Running");
    tenant.converges();

    // The host has this very module loaded, which gives another tenant no right to it.
    let other = Tenant::new();
    other.config_map("code", json!({}));
    let modest = Probe::of(probe::API_VERSION, "Widget").rule(probe::GROUP, "widgets", "get list watch");
    let denied = other.manifests(&modest).spec(json!({"module": {"configMap": {"name": "code"}}})).apply();
    assert_contains(&denied.wait_for("Forbidden"), &[&denied.user(), "get configmaps"]);
}

#[test]
fn a_narrower_scope_takes_effect_at_once() {
    let (tenant, other) = (Tenant::new(), Tenant::new());
    let handler = Manifests::probe(&tenant, &Probe::widgets(), &["-n", other.name()]).start();
    let script = json!([with(step("get", "ConfigMap", "map"), json!({"namespace": other.name()}))]);
    tenant.run("w", script).ok(0);
    other.converges();

    tenant.after(|| handler.change(json!({"namespaces": null})), "w", |run| refused(run, 0, "OutOfScope"));
    assert_eq!(handler.wait_for_problem("spec.namespaces")["reason"], "OutOfScope");
    other.create(probe::widget("beyond"));
    tenant.converges();
    assert!(tenant.host.runs(&other.key("beyond")).is_empty());
}

#[test]
fn two_handlers_of_one_controller_on_the_same_objects_are_reported_and_both_run() {
    let tenant = Tenant::new();
    let first = tenant.start(&Probe::widgets());
    let second = Manifests::probe(&tenant, &Probe::widgets(), &["--name", "second"]).start();
    for (handler, rival) in [(&first, &second), (&second, &first)] {
        assert_eq!(handler.wait_for_problem(&rival.id())["reason"], "Overlap");
        handler.wait_for("Running");
    }
    for (handler, labels) in [(&first, "tier=web"), (&second, "tier=db")] {
        handler.change(json!({"controllers": {"main": {"labels": labels}}}));
    }
    first.wait_for_no_problem();
    second.wait_for_no_problem();

    second.change(json!({"controllers": null}));
    first.wait_for_problem(&second.id());
    drop(second);
    first.wait_for_no_problem();
}
