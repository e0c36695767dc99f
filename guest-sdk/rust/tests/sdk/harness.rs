use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use trimtab_sdk::prelude::*;
use trimtab_sdk::testing::{Call, Harness, object};

use crate::run;

fn pod(namespace: &str, name: &str, tier: Option<&str>, phase: &str) -> Pod {
    let labels = tier.map(|tier| json!({ "tier": tier }));
    object(json!({
        "metadata": { "namespace": namespace, "name": name, "labels": labels },
        "status": { "phase": phase },
    }))
}

fn pods() -> Harness {
    Harness::new()
        .with(&pod("shop", "c", None, "Running"))
        .with(&pod("shop", "b", Some("db"), "Pending"))
        .with(&pod("shop", "a", Some("web"), "Running"))
        .with_child(&pod("other", "d", Some("web"), "Running"))
}

fn names(list: impl FnOnce(&Context) -> Result<Vec<Pod>>) -> String {
    run(&pods(), list).result.unwrap().iter().map(Pod::name_any).collect()
}

#[test]
fn lists_are_sorted_and_selected() {
    let all = ListParams::default;
    for (params, expected) in [
        (all(), "abc"),
        (all().labels("tier=web"), "a"),
        (all().labels("tier == web"), "a"),
        (all().labels("tier!=web"), "bc"),
        (all().labels("tier in (web, db),tier notin (db)"), "a"),
        (all().labels("tier"), "ab"),
        (all().labels("!tier"), "c"),
        (all().fields("status.phase=Running,spec.nodeName="), "ac"),
        (all().children(), "d"),
    ] {
        assert_eq!(names(|cx| cx.list(&params)), expected, "{params:?}");
    }
    assert_eq!(names(|cx| cx.api().all_namespaces().list(&all())), "dabc");
}

#[test]
fn a_get_stays_in_the_primarys_namespace_unless_told() {
    assert_eq!(names(|cx| Ok(Vec::from_iter(cx.get("d")?))), "");
    assert_eq!(names(|cx| Ok(Vec::from_iter(cx.api().within("other").get("d")?))), "d");
}

#[test]
fn writes_are_recorded_and_change_nothing() {
    let run = run(&pods(), |cx| {
        cx.delete::<Pod>("a")?;
        cx.apply(&pod("shop", "new", None, ""))?;
        Ok((cx.get::<Pod>("a")?.is_some(), cx.get::<Pod>("new")?.is_some()))
    });
    assert_eq!(run.deleted::<Pod>(), ["a"]);
    assert_eq!(run.writes().len(), 2);
    assert_eq!(run.result, Ok((true, false)));
}

#[test]
fn only_the_chosen_calls_fail() {
    let harness = pods().fail("Forbidden", |call| matches!(call, Call::Delete { .. }));
    let run = run(&harness, |cx| cx.delete::<Pod>(&cx.get::<Pod>("a")?.unwrap().name_any()));
    assert_eq!(run.calls.len(), 2);
    assert_eq!(run.result.unwrap_err().reason(), "Forbidden");
}

#[test]
fn a_run_reports_its_last_condition_and_its_earliest_requeue() {
    let run = run(&Harness::new(), |cx| {
        cx.set_condition(Condition::not_ready("Down", ""))?;
        cx.set_condition(Condition::new("Gone", true, "Soon", ""))?;
        cx.set_status(&json!({ "conditions": [Condition::ready("Up", "")] }))?;
        cx.requeue_after(Duration::from_secs(1));
        cx.requeue_after(Duration::from_secs(9));
        cx.remove_condition("Gone")
    });
    assert_eq!(run.condition("Ready").unwrap().reason, "Up");
    assert_eq!(run.condition("Gone"), None);
    assert_eq!(run.requeue_after(), Some(Duration::from_secs(1)));
}

#[test]
fn a_test_sets_the_clock_and_the_config() {
    let noon = "2030-01-01T12:00:00Z".parse().unwrap();
    let harness = Harness::new().now(noon).config(&[1, 2]);
    let run = run(&harness, |cx| Ok((cx.now(), cx.config::<Vec<u8>>()?)));
    assert_eq!(run.result, Ok((noon, vec![1, 2])));
}
