//! The host's totals, of which a greedy tenant gets half and leaves the rest.

use std::time::Instant;

use trimtab_tests::prelude::*;

use super::bounds::{assert_paced, endless_live_reads, exceed, many, many_series, store_much};
use super::support::{Tenant, step, vacant};

#[test]
fn a_tenant_past_its_share_of_subscriptions_series_cache_watches_or_log_lines_leaves_room() {
    let platform = vacant();
    let flags = "--max-total-subscriptions 200 --max-total-metric-series 40 \
        --max-total-cache-bytes 2Mi --max-total-watches 16 --max-total-log-rate 20";
    let host = platform.serve().args(flags.split_whitespace()).start();
    let (greedy, good) = (Tenant::of(&platform, &host), Tenant::of(&platform, &host));
    let manifests = greedy.manifests(&Probe::widgets().rule("", "*", "get list watch"));
    let (handler, _good) =
        (manifests.spec(json!({"limits": {"cpuTime": "20s"}})).start(), good.start(&Probe::widgets()));
    store_much(&greedy);
    let modest = json!([{"op": "allocate", "mib": 4}, probe::get_config_map("map"), {"op": "count", "name": "good", "value": 1}]);
    let kinds =
        ["Service", "Pod", "ServiceAccount", "PodTemplate", "LimitRange", "ResourceQuota", "PersistentVolumeClaim"];
    for (script, flag) in [
        (many(probe::get_config_map("map-${/i}"), 150), "--max-total-subscriptions"),
        (many_series(50), "--max-total-metric-series"),
        (json!([step("list", "Secret", "")]), "--max-total-cache-bytes"),
        (kinds.iter().map(|kind| step("get", kind, "none")).collect(), "--max-total-watches"),
        (many(json!({"op": "log", "message": "chatter"}), 1500), "--max-total-log-rate"),
    ] {
        exceed(&greedy, &handler, "greedy", script, flag);
        good.run("modest", modest.clone()).ok(1);
        good.converges();
    }
    assert_eq!(host.metrics().values("trimtab_guest_things_total", &[]).len(), 20);
    assert!(host.metrics().sum("trimtab_guest_good_total", &[]) >= 4.0);
}

#[test]
fn a_tenant_gets_half_of_the_runs_and_of_the_request_rate() {
    let platform = vacant();
    let host = platform.serve().args(["--max-total-runs", "8", "--max-total-api-rate", "10"]).start();
    let (greedy, good) = (Tenant::of(&platform, &host), Tenant::of(&platform, &host));
    let handler = greedy.start(&Probe::widgets().controller("workers", json!(16)));
    let (_good, began) = (good.start(&Probe::widgets()), Instant::now());
    for index in 0..10 {
        greedy.create(probe::scripted(&format!("w{index}"), endless_live_reads()));
    }
    let own = [("handler", &*handler.id())];
    host.wait_for_metric("workqueue_depth", &own, 6.0);
    host.wait_for_metric("controller_runtime_active_workers", &own, 4.0);
    assert_paced(&greedy, began, 5, 5);
    good.converges();
    assert_eq!(host.metrics().sum("controller_runtime_active_workers", &own), 4.0);
}
