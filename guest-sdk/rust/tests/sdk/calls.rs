//! What typed calls send across the contract.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use trimtab_sdk::prelude::*;
use trimtab_sdk::testing::{Call, Harness, object};

use crate::{WidgetStatus, run};

fn sent<T>(body: impl FnOnce(&Context) -> Result<T>) -> Call {
    run(&Harness::new(), body).calls.remove(0)
}

fn options<T>(body: impl FnOnce(&Context) -> Result<T>) -> Value {
    match sent(body) {
        Call::Get { options, .. }
        | Call::List { options, .. }
        | Call::Apply { options, .. }
        | Call::Create { options, .. }
        | Call::Patch { options, .. }
        | Call::Delete { options, .. } => options,
        other => panic!("{other:?} has no options"),
    }
}

#[test]
fn plain_calls_send_no_options() {
    assert_eq!(options(|cx| cx.get::<Pod>("a")), Value::Null);
    assert_eq!(options(|cx| cx.list::<Pod>(&ListParams::default())), Value::Null);
    assert_eq!(options(|cx| cx.apply(&Pod::default())), Value::Null);
}

#[test]
fn read_options_have_the_contracts_names() {
    assert_eq!(
        options(|cx| cx.api::<Pod>().within("b").live().unsubscribed().get_metadata("a")),
        json!({ "live": true, "subscribe": false, "metadataOnly": true })
    );
    let params = ListParams::default().labels("a=b").fields("c=d").children();
    assert_eq!(
        options(|cx| cx.api::<Pod>().all_namespaces().list_metadata(&params)),
        json!({ "namespace": "*", "labels": "a=b", "fields": "c=d", "children": true, "metadataOnly": true })
    );
}

#[test]
fn write_options_have_the_contracts_names() {
    let params = ApplyParams::default().ownership(Ownership::None).adopt().force(false);
    assert_eq!(
        options(|cx| cx.apply_with(&Pod::default(), &params.must_exist().subresource("status"))),
        json!({ "ownership": "none", "adopt": true, "force": false, "mustExist": true, "subresource": "status" })
    );
    let replace = ApplyParams::default().replace();
    assert_eq!(options(|cx| cx.apply_with(&Pod::default(), &replace)), json!({ "replace": true }));
    assert_eq!(options(|cx| cx.create_with(&Pod::default(), Ownership::Tracked)), json!({ "ownership": "tracked" }));
    let patch = Patch::Strategic(json!({}));
    assert_eq!(
        options(|cx| cx.api::<Pod>().patch_subresource::<Value>("resize", "a", &patch)),
        json!({ "type": "strategic", "subresource": "resize" })
    );
    assert_eq!(
        options(|cx| cx.api::<Pod>().delete("a", &DeleteParams::foreground().grace_period(5))),
        json!({ "propagationPolicy": "Foreground", "gracePeriodSeconds": 5 })
    );
}

#[test]
fn an_eviction_is_posted_to_the_pod() {
    let Call::Post { target, subresource, body } = sent(|cx| cx.api::<Pod>().within("b").evict("a")) else {
        panic!("not a post");
    };
    assert_eq!((target.namespace.as_deref(), &*target.name), (Some("b"), "a"));
    assert_eq!((&*subresource, &body["kind"]), ("eviction", &json!("Eviction")));
}

#[test]
fn an_unset_observed_generation_becomes_the_primarys() {
    let status = WidgetStatus { conditions: vec![Condition::ready("Up", "")], ..Default::default() };
    let condition = json!({
        "type": "Ready", "status": "True", "reason": "Up", "message": "", "observedGeneration": 7,
    });
    assert_eq!(
        sent(|cx| cx.set_status(&status)),
        Call::SetStatus { status: json!({ "observedGeneration": 7, "conditions": [condition] }) }
    );
    assert_eq!(sent(|cx| cx.set_condition(Condition::ready("Up", ""))), Call::SetCondition { condition });
}

#[test]
fn an_observed_generation_that_is_set_or_has_no_field_is_left_alone() {
    for status in [json!({ "observedGeneration": 3 }), json!({ "note": "hi" })] {
        assert_eq!(sent(|cx| cx.set_status(&status)), Call::SetStatus { status });
    }
}

#[test]
fn a_deployments_condition_gets_no_field_that_its_schema_lacks() {
    let deployment: Deployment = object(json!({ "metadata": { "generation": 7 } }));
    let run = Harness::new().run(|cx, _| cx.set_condition(Condition::ready("Up", "")), &deployment);
    let condition = json!({ "type": "Ready", "status": "True", "reason": "Up", "message": "" });
    assert_eq!(run.calls, [Call::SetCondition { condition }]);
}
