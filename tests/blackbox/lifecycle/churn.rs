//! A key that keeps waking itself, or fights another writer, is slowed and reported.

use std::time::Duration;

use trimtab_tests::prelude::*;

use super::steps::*;

/// By this run the pause has doubled to well over 300 ms.
const RUNS: usize = 19;

#[track_caller]
fn assert_slowed(runs: &[Run]) {
    let pause = |pair: &[Run]| pair[1].began.duration_since(pair[0].ended.unwrap()).unsigned_abs();
    let pauses: Vec<Duration> = runs[..RUNS].windows(2).map(pause).collect();
    assert!(pauses[RUNS - 2] >= Duration::from_millis(300), "{pauses:?}");
}

#[test]
fn a_key_that_wakes_itself_is_slowed_and_its_field_is_named() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let restless = json!({"stamp": "${/results/0/ok}"});
    let cases = [
        ("by-status", set_status(restless.clone()), "status.stamp of Widget"),
        ("by-child", probe::apply_config_map("child", restless), "data.stamp of ConfigMap"),
    ];
    for (name, write, _) in &cases {
        ns.create(probe::scripted(name, json!([{"op": "random"}, write])));
    }
    for (name, _, field) in cases {
        assert_contains(text(&ns.wait_for_event(name, "HotLoop")["note"]), &[field]);
        assert_eq!(host.wait_for_log(field)["level"], "WARN");
        assert_slowed(&host.wait_for_runs(name, RUNS));
        assert_eq!(host.logged(field).len(), 1);
        follow(&host, &ns, name, json!([]));
    }
}

#[test]
fn a_fight_with_another_controller_is_slowed_and_its_field_is_named() {
    let ns = Namespace::fresh();
    let hosts = ["red", "blue"].map(|colour| {
        let paint = apply(config_map("wall", json!({"colour": colour})), json!({"ownership": "none", "force": true}));
        ns.probe(&Probe::widgets().descriptor("name", json!(colour)).reconcile(json!([paint]))).start()
    });
    ns.create(probe::widget("w"));
    assert_contains(text(&ns.wait_for_event("w", "FieldConflict")["note"]), &["data.colour of ConfigMap", "wall"]);
    for host in &hosts {
        assert_contains(&host.wait_for_log("FieldConflict").to_string(), &["WARN", "data.colour"]);
    }

    let writes = eventually("the fight to go on", || {
        Some(hosts[0].audit(Match::writes().name("wall"))).filter(|writes| writes.len() >= RUNS)
    });
    let pause = writes[RUNS - 1].received.duration_since(writes[RUNS - 2].received).unsigned_abs();
    assert!(pause >= Duration::from_millis(300), "{pause:?}");
}

#[test]
fn a_key_that_answers_many_real_changes_is_not_reported() {
    let ns = Namespace::fresh();
    let copy = json!({"size": "is ${/object/spec/size}"});
    let script = json!([probe::apply_config_map("child", copy.clone()), set_status(copy)]);
    let host = ns.probe(&Probe::widgets().reconcile(script)).start();
    for size in 0..2 * RUNS {
        host.run_of(&ns.apply(with(probe::widget("w"), json!({"spec": {"size": size}})))).ok(1);
    }
    host.stop();
    assert_eq!(host.logged("slowed down"), [] as [Value; 0]);
}
