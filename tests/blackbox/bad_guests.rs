//! A guest that misbehaves fails that run alone.

use std::collections::HashSet;
use std::time::Duration;

use trimtab_tests::prelude::*;

/// Runs the steps with one worker, so the good key that follows shows that the slot was freed.
/// Returns the log line of the failure.
fn failure_of(steps: Value, limits: Value) -> Value {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().controller("workers", json!(1));
    let host = ns.probe(&probe).handler(json!({"limits": limits})).start();
    ns.create(probe::scripted("bad", steps));
    let failure = host.wait_for_failure("bad");
    let good = ns.create(probe::scripted("good", json!([probe::apply_config_map("child", json!({}))])));
    host.run_of(&good).ok(0);

    host.run_of(&ns.apply(probe::scripted("bad", json!([]))));
    failure
}

#[test]
fn a_panic_is_reported_with_its_message_and_a_readable_backtrace() {
    let failure = failure_of(json!([{"op": "panic", "message": "the moon is cheese"}]), json!({}));
    assert_eq!(failure["reason"], "Panic");
    assert_contains(text(&failure["error"]), &["the moon is cheese", "local.rs"]);
    assert_contains(&failure.to_string(), &["probe::script::run"]);
}

#[test]
fn a_spin_ends_on_cpu_time() {
    let failure = failure_of(json!([{"op": "spin"}]), json!({"cpuTime": "200ms"}));
    assert_eq!(failure["reason"], "CpuTimeExceeded");
    assert_contains(text(&failure["error"]), &["200ms", "limits.cpuTime"]);
}

#[test]
fn endless_allocation_ends_on_memory() {
    let failure = failure_of(json!([{"op": "allocate"}]), json!({"memory": "32Mi"}));
    assert_eq!(failure["reason"], "MemoryExceeded");
    assert_contains(text(&failure["error"]), &["32 MiB", "limits.memory"]);
}

#[test]
fn endless_recursion_ends_on_the_stack() {
    assert_eq!(failure_of(json!([{"op": "recurse"}]), json!({}))["reason"], "StackOverflow");
}

#[test]
fn sleeping_ends_on_the_timeout_spinning_on_cpu_time_and_waiting_for_the_api_on_neither() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let _slow = proxy.always(Match::writes().name("slow"), Fault::DelayReply(Duration::from_secs(1)));
    let limits = json!({"limits": {"timeout": "3s", "cpuTime": "200ms"}});
    let host = ns.probe(&Probe::widgets()).handler(limits).via(&proxy).start();
    ns.create(probe::scripted("sleeps", json!([{"op": "sleep", "ms": 3_600_000}])));
    ns.create(probe::scripted("spins", json!([{"op": "spin"}])));
    ns.create(probe::scripted("waits", json!([probe::apply_config_map("slow", json!({}))])));

    let failure = host.wait_for_failure("sleeps");
    assert_eq!(failure["reason"], "Timeout");
    assert_contains(text(&failure["error"]), &["3s", "limits.timeout"]);
    // On a starved machine a spin can time out before it has had its CPU time. It is then tried again.
    host.wait_for_log("CpuTimeExceeded");
    assert_eq!(host.first_run("waits").ok(0)["metadata"]["name"], "slow");
    for line in host.logged("CpuTimeExceeded") {
        assert_eq!(line["object"], format!("{}/spins", ns.name()));
    }

    for name in ["sleeps", "spins"] {
        ns.delete("Widget", name);
    }
    host.rerun(&ns, "waits");
    eventually("every slot to be free", || host.metrics().values("controller_runtime_active_workers", &[]) == [0.0]);
}

#[test]
fn another_module_keeps_converging_beside_guests_that_spin_and_sleep() {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("myapp");
    let probe = Probe::widgets().controller("workers", json!(8));
    let host = ns.run(&["probe", "myapp"]).config(probe.config()).start();
    for index in 0..4 {
        ns.create(probe::scripted(&format!("spins-{index}"), json!([{"op": "spin"}])));
        ns.create(probe::scripted(&format!("sleeps-{index}"), json!([{"op": "sleep", "ms": 3_600_000}])));
    }
    host.wait_for_metric("controller_runtime_active_workers", &[("handler", "probe")], 8.0);
    ns.create(crate::myapp::app("shop", json!({"message": "hello", "replicas": 1})));
    crate::myapp::wait_until_rolled_out(&ns, "shop");
}

#[test]
fn every_run_gets_a_new_instance_new_randomness_the_time_and_nothing_else() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let before = jiff::Timestamp::now().as_millisecond();
    let script = json!([{"op": "instance"}, {"op": "random"}, {"op": "now"}, {"op": "ambient"}, {"op": "requeue-after", "ms": 1}]);
    ns.create(probe::scripted("w", script));
    let runs = host.wait_for_runs("w", 10);
    for run in &runs {
        assert_eq!(run.ok(0), 1);
        assert!((before..=jiff::Timestamp::now().as_millisecond()).contains(&run.ok(2).as_i64().unwrap()));
        assert_eq!(run.ok(3), &json!({"variables": 0, "files": 0}));
    }
    assert_eq!(runs.iter().map(|run| text(run.ok(1))).collect::<HashSet<_>>().len(), runs.len());
}
