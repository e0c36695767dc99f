use std::time::Duration;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::CustomResourceExt;
use kube::core::ApiResource;
use serde_json::{Value, json};
use trimtab_sdk::Scope;
use trimtab_sdk::prelude::*;

use crate::{Factory, Widget};

fn idle<K>(_: &Context, _: &K) -> Result<()> {
    Ok(())
}

fn describe<K>(controller: Controller<K>) -> Value {
    Module::new("test").controller(controller).descriptor().unwrap()
}

fn rule(group: &str, resource: &str, verbs: &str) -> Value {
    let verbs: Vec<_> = verbs.split(' ').collect();
    json!({ "apiGroups": [group], "resources": [resource], "verbs": verbs })
}

fn crd_names(descriptor: &Value) -> Vec<&str> {
    let crds = descriptor["crds"].as_array().into_iter().flatten();
    crds.map(|crd| crd["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_bare_controller_asks_only_to_read_its_kind_and_says_nothing_else() {
    let expected = json!({
        "name": "test",
        "controllers": [{ "name": "pod", "for": { "apiVersion": "v1", "kind": "Pod" } }],
        "rules": [rule("", "pods", "get list watch")],
    });
    assert_eq!(describe(Controller::new(idle::<Pod>)), expected);
}

#[test]
fn declarations_merge_into_one_rule_for_each_resource_in_its_scope() {
    let descriptor = describe(
        Controller::new(idle::<Widget>)
            .with_status()
            .finalizer("example.com/cleanup", |_, _| Ok(Cleanup::Done))
            .reads::<Deployment>()
            .owns::<Deployment>()
            .reads::<Namespace>()
            .allows::<Factory>(&["get"])
            .allows::<Pod>(&[])
            .allows_subresource::<Pod>("eviction", &["create"]),
    );
    let rules = [
        rule("", "pods/eviction", "create"),
        rule("apps", "deployments", "get list watch create patch delete"),
        rule("example.com", "widgets", "get list watch patch"),
        rule("example.com", "widgets/status", "patch"),
    ];
    let cluster_rules = [rule("", "namespaces", "get list watch"), rule("example.com", "factories", "get")];
    assert_eq!(descriptor["rules"], json!(rules));
    assert_eq!(descriptor["clusterRules"], json!(cluster_rules));
}

#[test]
fn every_setting_reaches_the_descriptor() {
    let controller = Controller::new(idle::<Pod>)
        .named("web")
        .labels("tier=web")
        .fields("spec.nodeName=a")
        .finalizer("example.com/cleanup", |_, _| Ok(Cleanup::Done))
        .ignore_status_changes()
        .workers(2)
        .resync(Duration::from_secs(5400));
    let named = PolicyRule { resource_names: Some(vec!["one".into()]), ..Default::default() };
    let module = Module::new("test").controller(controller).egress("vault.example.com", 443);
    let descriptor = module.rule(named.clone()).cluster_rule(named.clone()).descriptor().unwrap();

    let expected = json!([{
        "name": "web",
        "for": { "apiVersion": "v1", "kind": "Pod", "labels": "tier=web", "fields": "spec.nodeName=a" },
        "finalizer": "example.com/cleanup", "ignoreStatusChanges": true, "workers": 2, "resync": "90m",
    }]);
    assert_eq!(descriptor["controllers"], expected);
    assert_eq!(descriptor["egress"], json!([{ "host": "vault.example.com", "port": 443 }]));
    assert_eq!(descriptor["rules"][1], json!(named));
    assert_eq!(descriptor["clusterRules"], json!([named]));
}

#[test]
fn a_failure_condition_brings_the_right_to_write_it() {
    let descriptor = describe(Controller::new(idle::<Widget>).failure_condition("Ready"));
    assert_eq!(descriptor["controllers"][0]["failureCondition"], "Ready");
    assert_eq!(descriptor["rules"], describe(Controller::new(idle::<Widget>).with_status())["rules"]);
}

#[test]
fn a_module_brings_only_the_crds_that_it_defines() {
    let reader = describe(Controller::new(idle::<Widget>).reads::<Factory>().owns::<Factory>());
    assert_eq!(crd_names(&reader), ["widgets.example.com"]);

    let foreign = Module::new("test").controller(Controller::for_existing(idle::<Widget>));
    let foreign = foreign.defines::<Factory>().descriptor().unwrap();
    assert_eq!(crd_names(&foreign), ["factories.example.com"]);
}

#[test]
fn a_kind_has_one_crd_and_an_explicit_one_wins() {
    let module = Module::new("test")
        .controller(Controller::new(idle::<Widget>))
        .controller(Controller::new(idle::<Widget>).named("second"));
    assert_eq!(crd_names(&module.descriptor().unwrap()), ["widgets.example.com"]);

    let module = module.defines_with(|| {
        let mut crd = Widget::crd();
        crd.spec.names.short_names = Some(vec!["wg".into()]);
        Ok(crd)
    });
    let descriptor = module.descriptor().unwrap();
    assert_eq!(crd_names(&descriptor), ["widgets.example.com"]);
    assert_eq!(descriptor["crds"][0]["spec"]["names"]["shortNames"], json!(["wg"]));
}

#[test]
fn conditions_are_a_map_keyed_by_type() {
    let descriptor = describe(Controller::new(idle::<Widget>));
    let schema = &descriptor["crds"][0]["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    let conditions = &schema["properties"]["status"]["properties"]["conditions"];
    assert_eq!(conditions["x-kubernetes-list-type"], "map");
    assert_eq!(conditions["x-kubernetes-list-map-keys"], json!(["type"]));
}

#[test]
fn kinds_known_only_at_run_time_are_declared_alike() {
    let (factories, pods) = (ApiResource::erase::<Factory>(&()), ApiResource::erase::<Pod>(&()));
    let dynamic =
        Controller::new_with(&factories, Scope::Cluster, idle).with_status().owns_with(&pods, Scope::Namespaced);
    let typed = Controller::for_existing(idle::<Factory>).with_status().owns::<Pod>();
    assert_eq!(describe(dynamic), describe(typed));
}

#[test]
fn two_controllers_of_one_name_are_refused_with_the_remedy() {
    let pods = || Controller::new(idle::<Pod>);
    let error = Module::new("test").controller(pods()).controller(pods()).descriptor().unwrap_err();
    assert!(error.message().contains("Controller::named"), "{error}");
}
