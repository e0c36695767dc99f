//! The bounds of one handler. Each is met beside a good tenant, which keeps converging.

use std::time::Instant;

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};

use super::support::{Tenant, step, with};

/// Runs the script until the Handler's status, the log and an Event name `setting`. Returns the reason.
pub fn exceed(tenant: &Tenant, handler: &Handler, name: &str, script: Value, setting: &str) -> String {
    tenant.apply(probe::scripted(name, script));
    let problem = handler.wait_for_problem(setting);
    let id = handler.id();
    tenant.host.wait_for_line(setting, |line| line["handler"] == id && line.to_string().contains(setting));
    eventually("an Event", || tenant.events(name).iter().any(|event| text(&event["note"]).contains(setting)));
    text(&problem["reason"]).into()
}

pub fn many(step: Value, times: u64) -> Value {
    json!([with(step, json!({"repeat": times}))])
}

pub fn many_series(times: u64) -> Value {
    many(json!({"op": "count", "name": "things", "labels": {"n": "n${/i}"}, "value": 1}), times)
}

pub fn endless_live_reads() -> Value {
    many(with(probe::get_config_map("polled"), json!({"options": {"live": true, "subscribe": false}})), 1 << 30)
}

/// 1.2 MB of Secrets.
pub fn store_much(tenant: &Tenant) {
    for name in ["a", "b"] {
        let data = json!({"k": "x".repeat(450_000)});
        tenant.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}));
    }
}

/// Waits for some reads of [`endless_live_reads`], and checks that no more were sent than `rate` allows.
pub fn assert_paced(tenant: &Tenant, began: Instant, rate: usize, burst: usize) {
    let sent = || tenant.audit(Match::verb("get").name("polled")).len();
    eventually("the burst to be spent", || sent() > burst + 2 * rate);
    let (sent, seconds) = (sent(), began.elapsed().as_secs() as usize + 1);
    assert!(sent <= burst + rate * seconds, "{sent} requests in {seconds} s");
}

#[test]
fn a_run_past_its_cpu_time_timeout_memory_stack_or_call_size_fails_alone() {
    let (bad, good) = (Tenant::new(), Tenant::new());
    let (handler, _good) = (bad.start(&Probe::widgets()), good.start(&Probe::widgets()));
    let huge_call = json!([
        {"op": "text", "value": "x", "times": 17 << 20, "quiet": true}, {"op": "log", "message": "${/results/0/ok}"},
    ]);
    for (script, limit, reason, setting) in [
        (json!([{"op": "spin"}]), json!({"cpuTime": "100ms"}), "CpuTimeExceeded", "limits.cpuTime"),
        (json!([{"op": "sleep", "ms": 3_600_000}]), json!({"timeout": "500ms"}), "Timeout", "limits.timeout"),
        (json!([{"op": "allocate"}]), json!({"memory": "16Mi"}), "MemoryExceeded", "limits.memory"),
        (json!([{"op": "recurse"}]), json!({}), "StackOverflow", "of stack"),
        (huge_call, json!({"memory": "256Mi"}), "LimitExceeded", "16 MiB"),
    ] {
        let limits = with(json!({"cpuTime": "20s", "timeout": null, "memory": null}), limit);
        handler.change(json!({"limits": limits})).wait_for("Running");
        assert_eq!(exceed(&bad, &handler, "bad", script, setting), reason);
        good.converges();
        bad.delete("Widget", "bad");
        handler.wait_for_no_problem();
    }
}

#[test]
fn a_handler_past_its_subscriptions_series_cache_watches_or_log_rate_is_refused_alone() {
    let (bad, good) = (Tenant::new(), Tenant::new());
    let manifests = bad.manifests(&Probe::widgets().rule("", "*", "get list watch"));
    let (handler, _good) =
        (manifests.spec(json!({"limits": {"cpuTime": "20s"}})).start(), good.start(&Probe::widgets()));
    store_much(&bad);
    let kinds = ["ConfigMap", "Secret", "Service", "Pod", "ServiceAccount", "PodTemplate"];
    for (script, setting) in [
        (many(probe::get_config_map("map-${/i}"), 150), "--max-subscriptions"),
        (many_series(50), "--max-metric-series"),
        (json!([step("list", "Secret", "")]), "--max-cache-bytes"),
        (kinds.iter().map(|kind| step("get", kind, "none")).collect(), "--max-watches"),
        (many(json!({"op": "log", "message": "chatter"}), 5000), "--max-log-rate"),
    ] {
        assert_eq!(exceed(&bad, &handler, "bad", script, setting), "LimitExceeded");
        good.converges();
    }
    let id = handler.id();
    assert_eq!(bad.host.metrics().values("trimtab_guest_things_total", &[("handler", &id)]).len(), 20);
    assert!(bad.host.logs_where(|line| line["handler"] == id && line["message"] == "chatter").len() < 5000);
    assert!(good.run("w", json!([step("list", "ConfigMap", "")])).ok(0).is_array());
}

#[test]
fn a_handler_that_floods_the_api_server_is_paced_alone() {
    let (bad, good, began) = (Tenant::new(), Tenant::new(), Instant::now());
    let _bad = bad.manifests(&Probe::widgets()).spec(json!({"limits": {"apiRate": 2}})).start();
    let _good = good.start(&Probe::widgets());
    for name in ["a", "b", "c"] {
        bad.create(probe::scripted(name, endless_live_reads()));
    }
    assert_paced(&bad, began, 2, 4);
    good.converges();
}

#[test]
fn every_number_from_a_guest_is_clamped() {
    let tenant = Tenant::new();
    let handler = tenant.start(&Probe::widgets().controller("workers", json!(i64::MAX)));
    let own = [("handler", &*handler.id())];
    assert_eq!(tenant.host.metrics().values("controller_runtime_max_concurrent_reconciles", &own), [8.0]);
    tenant.run("later", json!([{"op": "requeue-after", "ms": u64::MAX}, {"op": "count", "name": "c", "value": "NaN"}]));
    tenant.run("never", json!([{"op": "fail", "reason": "No", "retry": u64::MAX}]));
    tenant.converges();
    assert_eq!(tenant.host.metrics().values("trimtab_guest_c_total", &own), [0.0; 0]);
    for name in ["later", "never"] {
        assert_eq!(tenant.host.runs(&tenant.key(name)).len(), 1);
        tenant.run(name, json!([]));
    }
}

#[test]
fn a_setting_above_the_hosts_ceiling_is_refused_by_its_flag() {
    let tenant = Tenant::new();
    let handler = tenant.manifests(&Probe::widgets()).apply();
    let limit = |field: &str, value: Value| json!({"limits": {field: value}});
    for (above, at, flag) in [
        (limit("memory", json!("257Mi")), limit("memory", json!(256 << 20)), "--max-memory"),
        (limit("cpuTime", json!("21s")), limit("cpuTime", json!("20s")), "--max-cpu-time"),
        (limit("timeout", json!("1h")), limit("timeout", json!("4m60s")), "--max-timeout"),
        (limit("apiRate", json!(201)), limit("apiRate", json!(200)), "--max-api-rate"),
        (json!({"controllers": {"main": {"workers": 9}}}), json!({"controllers": null}), "--max-workers"),
    ] {
        assert_contains(&handler.change(above).wait_for("AboveCeiling"), &[flag]);
        handler.change(at).wait_for("Running");
    }
}

#[test]
fn a_handler_past_its_tenants_number_waits_for_a_place() {
    let (tenant, other) = (Tenant::new(), Tenant::new());
    let named = |name: &str| Manifests::probe(&tenant, &Probe::widgets().descriptor("name", json!(name)), &[]);
    let [first, _second, _third] = ["x", "y", "z"].map(|name| named(name).start());
    let fourth = named("a").apply();
    assert_contains(&fourth.wait_for("TooManyHandlers"), &["--max-handlers-per-tenant"]);
    let _other = other.start(&Probe::widgets());
    drop(first);
    fourth.wait_for("Running");
}
