//! The host fits its Pod, and every total has room for a late tenant.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};

use super::support::tenant;
use crate::serve::support::{Tenant, step, vacant, with};

fn peak_mib(host: &Host) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() >> 10
}

#[test]
fn runs_that_together_need_more_than_the_limit_wait_their_turn_and_their_timeouts_wait_too() {
    let platform = vacant();
    let host = platform.serve().arg("--memory-limit=1Gi").start();
    // Longer in all than one run's timeout.
    let script = json!([{"op": "allocate", "mib": 100}, {"op": "sleep", "ms": 1000}]);
    let probe = Probe::widgets().controller("workers", json!(12)).reconcile(script);
    let crowd = |tenants: &[Tenant]| {
        let apply = |tenant: &Tenant| {
            (0..12).for_each(|n| _ = tenant.create(probe::widget(&format!("w{n}"))));
            tenant.manifests(&probe).spec(json!({"limits": {"cpuTime": "20s", "timeout": "10s"}})).apply()
        };
        let _handlers: Vec<Handler> = tenants.iter().map(apply).collect();
        tenants.iter().for_each(|tenant| (0..12).for_each(|n| _ = host.first_run(&tenant.key(&format!("w{n}")))));
        host.logged("run failed")
    };
    assert_eq!(crowd(&[Tenant::of(&platform, &host)]), Vec::<Value>::new());
    // The later of two may take its share back from the earlier.
    let failures = crowd(&[(); 2].map(|()| Tenant::of(&platform, &host)));
    assert!(failures.iter().all(|line| line["reason"] == "MemoryReclaimed"), "{failures:?}");
    assert!(peak_mib(&host) < 1024, "{} MiB", peak_mib(&host));
}

#[test]
fn a_late_tenant_takes_memory_back_from_runs_that_sit_on_it() {
    let platform = vacant();
    let host = platform.serve().arg("--max-total-memory=128Mi").start();
    let (greedy, late) = (Tenant::of(&platform, &host), Tenant::of(&platform, &host));
    let _handlers = [
        greedy.manifests(&Probe::widgets()).spec(json!({"limits": {"timeout": "10m"}})).start(),
        late.start(&Probe::widgets()),
    ];
    let script =
        json!([{"op": "allocate", "mib": 100}, {"op": "log", "message": "sitting"}, {"op": "sleep", "ms": 500_000}]);
    greedy.create(probe::scripted("hog", script));
    host.wait_for_log("sitting");
    late.converges();
    assert_eq!(host.wait_for_failure(&greedy.key("hog"))["reason"], "MemoryReclaimed");
}

#[test]
fn after_ten_greedy_tenants_a_small_one_has_its_share_of_every_total() {
    let platform = vacant();
    let flags =
        "--max-total-watches 48 --max-total-cache-bytes 2Mi --max-total-subscriptions 200 --max-total-metric-series 60";
    let host = platform.serve().args(flags.split_whitespace()).start();
    let kinds =
        "Service Pod ServiceAccount PodTemplate LimitRange ResourceQuota PersistentVolumeClaim ReplicationController";
    let mut script = vec![with(step("list", "Secret", ""), json!({"quiet": true}))];
    script.extend(kinds.split(' ').map(|kind| step("get", kind, "none")));
    script.push(with(step("get", "Widget", "other-${/i}"), json!({"apiVersion": probe::API_VERSION, "repeat": 200})));
    script.push(json!({"op": "count", "name": "greed", "labels": {"n": "n${/i}"}, "value": 1, "repeat": 60}));
    let store = |tenant: &Tenant, bytes: usize| {
        tenant.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "x".repeat(bytes)}}))
    };
    let probe = Probe::widgets().rule("", "*", "get list watch");
    let _greedy: Vec<(Tenant, Handler)> = (2..12)
        .map(|count| {
            let tenant = Tenant::of(&platform, &host);
            // Just within a fair share among so many, once it is base64.
            store(&tenant, (2 << 20) / count * 7 / 10);
            let handler = tenant.manifests(&probe).spec(json!({"limits": {"cpuTime": "20s"}})).start();
            tenant.run("w", json!(script));
            (tenant, handler)
        })
        .collect();

    let small = Tenant::of(&platform, &host);
    store(&small, 100_000);
    let handler = small.start(&probe);
    let modest = json!([script[0], probe::get_config_map("map"), {"op": "count", "name": "modest", "value": 1}]);
    small.run("w", modest).ok(0);
    small.after(|| small.config_map("map", json!({"k": "v"})), "w", |run| run.ok(1)["data"]["k"] == "v");
    assert_eq!(condition(&handler.get(), "Degraded")["status"], "False");
    assert!(host.metrics().sum("trimtab_guest_modest_total", &[]) >= 1.0);
    eventually("the totals to hold", || {
        let metrics = host.metrics();
        let used =
            ["trimtab_watches", "trimtab_cache_bytes", "trimtab_subscriptions"].map(|name| metrics.sum(name, &[]));
        let series = metrics.values("trimtab_guest_greed_total", &[]).len();
        if used[0] <= 48.0 && used[1] <= 2_097_152.0 && used[2] <= 200.0 && series < 60 {
            Ok(())
        } else {
            Err((used, series))
        }
    });
}

#[test]
fn a_handler_with_all_the_namespaces_that_the_crd_admits_works_under_the_printed_limit() {
    let platform = vacant();
    let host = platform.serve().arg("--memory-limit=4Gi").start();
    let tenant = Tenant::of(&platform, &host);
    let list = |kind: &str| json!({"op": "list", "apiVersion": "v1", "kind": kind, "options": {"namespace": "*"}, "quiet": true});
    let probe = Probe::widgets().rule("", "*", "get list watch");
    // A watch needs no namespace to exist, and -A grants the rights in all of them.
    let namespaces: Vec<String> = (1..256).map(|n| format!("space-{n}")).chain([tenant.name().into()]).collect();
    let spec = json!({"namespaces": namespaces, "limits": {"cpuTime": "30s", "timeout": "10m"}});
    let handler = Manifests::probe(&tenant, &probe, &["-A"]).spec(spec).start();
    let run = tenant.run("w", ["ConfigMap", "Service", "Pod", "PodTemplate"].map(list).into());
    (0..4).for_each(|step| _ = run.ok(step));
    assert_eq!(host.metrics().sum("trimtab_watches", &[]), 5.0 * 256.0);
    handler.wait_for_no_problem();
}

#[test]
fn a_handler_with_a_huge_config_has_a_status_and_a_last_good_module() {
    let platform = vacant();
    let (ns, host) = (platform.cluster().namespace(), platform.serve().start());
    let padding: String = std::iter::repeat_with(fastrand::alphanumeric).take(900_000).collect();
    let handler = Manifests::probe(&ns, &Probe::widgets().set("padding", padding.into()), &[]).start();
    handler.change(json!({"module": {"file": "absent.wasm"}})).wait_for("ModuleNotFound");
    host.stop();
    let host = platform.serve().start();
    ns.create(probe::widget("w"));
    host.first_run(&format!("{}/w", ns.name()));
}

#[test]
fn a_setting_that_could_never_work_is_refused_with_its_cause() {
    let ns = Namespace::fresh();
    for (flags, cause) in [
        ("--module-dir=/nowhere", "cannot read --module-dir /nowhere"),
        ("--max-memory=1Mi", "at least 16Mi"),
        ("--compile-memory=1", "at least 32Mi"),
        ("--memory-limit=10Mi", "at least 256Mi"),
        ("--max-cpu-time=1us", "at least 1ms"),
        ("--max-handlers-per-tenant=0", "0 is not in"),
        ("--memory-limit=1Gi --max-total-memory=4Gi", "its memory limit is 1Gi"),
        ("--memory-limit=1Gi --max-memory=1Gi", "all runs together have"),
    ] {
        assert_contains(&ns.launch("serve").args(flags.split(' ')).output().failure(), &[cause]);
    }
    let tenant = tenant();
    let handler = tenant.manifests(&Probe::widgets()).spec(json!({"limits": {"memory": "1"}})).apply();
    assert_contains(&handler.wait_for("InvalidSpec"), &["before it does anything", "limits.memory"]);
}
