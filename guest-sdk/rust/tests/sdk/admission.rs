use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret};
use kube::core::ApiResource;
use serde_json::{Value, json};
use trimtab_sdk::Declaration;
use trimtab_sdk::prelude::*;
use trimtab_sdk::raw::Guest;
use trimtab_sdk::testing::{Harness, object};
use trimtab_sdk::webhook::{FailurePolicy, Operation, Request, Violation, Webhook, WebhookContext};

use crate::Widget;

struct Guarded;

impl Declaration for Guarded {
    const VERSION: &str = "1.2.3";

    fn module(_config: &str) -> Result<Module> {
        let untyped = Webhook::mutating_with(&ApiResource::erase::<Widget>(&()), |_, _, widget| {
            widget.data["spec"]["size"] = json!(0);
            Ok(())
        });
        Ok(Module::new("guarded")
            .webhook(Webhook::validating(report))
            .webhook(Webhook::mutating(double))
            .webhook(Webhook::validating(|_, _: &Request<Secret>| Err("no verdict".into())))
            .webhook(untyped.named("untyped")))
    }
}

fn report(cx: &WebhookContext, request: &Request<Widget>) -> Result<Vec<Violation>> {
    let Request { operation, user_info, dry_run, namespace, name, .. } = request;
    let [old, new] = [&request.old_object, &request.object].map(|widget| widget.as_ref().map(|it| it.spec.size));
    cx.warn(json!([operation, old, new, user_info.username, dry_run, namespace, name]).to_string());
    Ok(vec![Violation::new("spec.size", cx.config::<Value>()?.to_string()), Violation::new("", "no")])
}

fn double(cx: &WebhookContext, _: &Request<Widget>, widget: &mut Widget) -> Result<()> {
    widget.spec.size *= 2;
    cx.warn("doubled");
    Ok(())
}

fn widget(spec: Value) -> Value {
    let metadata = json!({ "name": "knob", "namespace": "shop" });
    json!({ "apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": spec })
}

fn create(object: &Value) -> String {
    json!({ "operation": "CREATE", "object": object, "oldObject": null }).to_string()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[test]
fn a_webhook_needs_no_controller_and_asks_only_for_what_it_reads() {
    let strict = Webhook::validating(report).named("strict").reads::<ConfigMap>().allows::<Namespace>(&["get"]);
    let strict = strict.operations(&[Operation::Delete]).failure_policy(FailurePolicy::Ignore);
    let widgets = json!({ "apiVersion": "example.com/v1", "kind": "Widget", "resource": "widgets" });
    let expected = json!({
        "name": "test",
        "controllers": [],
        "webhooks": [
            { "name": "widget", "type": "mutating", "for": widgets },
            { "name": "strict", "type": "validating", "for": widgets, "operations": ["DELETE"], "failurePolicy": "Ignore" },
        ],
        "rules": [{ "apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"] }],
        "clusterRules": [{ "apiGroups": [""], "resources": ["namespaces"], "verbs": ["get"] }],
    });
    assert_eq!(Module::new("test").webhook(Webhook::mutating(double)).webhook(strict).descriptor(), Ok(expected));
}

#[test]
fn only_webhooks_of_one_type_need_different_names() {
    let module = Guarded::module("{}").unwrap();
    assert!(module.descriptor().is_ok());
    let error = module.webhook(Webhook::mutating(double)).descriptor().unwrap_err();
    assert!(error.message().contains("Webhook::named"), "{error}");
}

#[test]
fn a_validation_sees_the_request_and_the_config() {
    let request = json!({
        "uid": "1", "operation": "DELETE", "object": null, "oldObject": widget(json!({ "size": 3 })),
        "userInfo": { "username": "ann" }, "dryRun": true, "namespace": "shop", "name": "knob",
    });
    let verdict = Guarded::validate("widget", &request.to_string(), r#"{"a":1}"#).unwrap();
    assert_eq!(verdict.violations, [Violation::new("spec.size", r#"{"a":1}"#), Violation::new("", "no")]);
    assert_eq!(verdict.warnings, [r#"["DELETE",3,null,"ann",true,"shop","knob"]"#]);
}

#[test]
fn an_error_and_an_unknown_name_are_no_verdict() {
    let request = create(&json!({}));
    assert_eq!(Guarded::validate("secret", &request, "{}").unwrap_err(), "no verdict");
    let unknown = Guarded::validate("untyped", &request, "{}").unwrap_err();
    assert_eq!(unknown, r#"module guarded has no validating webhook "untyped""#);
}

#[test]
fn an_object_that_does_not_fit_names_the_field() {
    let (good, bad) = (widget(json!({ "size": 1 })), widget(json!({ "size": "big" })));
    let verdict = Guarded::validate("widget", &create(&bad), "{}").unwrap();
    assert_eq!(verdict.violations, [Violation::new("spec.size", r#"invalid type: string "big", expected i32"#)]);
    let verdict = Guarded::validate("widget", &create(&widget(json!({}))), "{}").unwrap();
    assert_eq!(verdict.violations, [Violation::new("spec", "missing field `size`")]);
    assert!(Guarded::mutate("widget", &create(&bad), "{}").unwrap_err().contains("object.spec.size"));

    let update = json!({ "operation": "UPDATE", "object": good, "oldObject": bad }).to_string();
    assert!(Guarded::validate("widget", &update, "{}").unwrap_err().contains("oldObject.spec.size"));
}

#[test]
fn a_secret_that_does_not_fit_is_not_quoted() {
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "stringData": { "pin": 4711 } });
    let verdict = Guarded::validate("secret", &create(&secret), "{}").unwrap();
    assert_eq!(verdict.violations, [Violation::new("stringData.pin", "expected a string")]);
}

#[test]
fn what_a_type_drops_or_fills_in_is_no_part_of_a_mutation() {
    let mut sent = widget(json!({ "size": 2, "colour": "red" }));
    sent["status"] = json!({});
    let mutation = Guarded::mutate("widget", &create(&sent), "{}").unwrap();

    let mut expected = widget(json!({ "size": 2 }));
    expected["status"] = json!({ "conditions": [] });
    assert_eq!(parse(&mutation.before.unwrap()), expected);
    expected["spec"]["size"] = json!(4);
    assert_eq!((parse(&mutation.after), mutation.warnings), (expected, vec!["doubled".into()]));
}

#[test]
fn an_untyped_mutation_keeps_every_field_and_null() {
    let mutation = Guarded::mutate("untyped", &create(&widget(json!({ "size": "big", "x": null }))), "{}").unwrap();
    assert_eq!(parse(&mutation.after), widget(json!({ "size": 0, "x": null })));
}

#[test]
fn a_harness_serves_reads_in_the_requests_namespace() {
    let map = |namespace| object::<ConfigMap>(json!({ "metadata": { "name": "quota", "namespace": namespace } }));
    let harness = Harness::new().with(&map("shop")).with(&map("other")).config(&json!({ "size": 9 }));
    let request = Request::create(object::<Widget>(widget(json!({ "size": 1 }))));
    let mutate = |cx: &WebhookContext, _: &Request<Widget>, widget: &mut Widget| {
        let everywhere = cx.api::<ConfigMap>().all_namespaces().list(&ListParams::default())?;
        let here = cx.get::<ConfigMap>("quota")?.and_then(|map| map.namespace());
        cx.warn(format!("{here:?} of {}", everywhere.len()));
        widget.spec.size = serde_json::from_value(cx.config::<Value>()?["size"].take())?;
        Ok(())
    };
    let mutated = harness.mutate(mutate, &request).result.unwrap();
    assert_eq!((mutated.object.spec.size, mutated.warnings), (9, vec![r#"Some("shop") of 2"#.into()]));

    let verdict = harness.validate(report, &Request::delete(mutated.object)).result.unwrap();
    assert_eq!(verdict.warnings, [r#"["DELETE",9,null,null,false,"shop","knob"]"#]);
}
