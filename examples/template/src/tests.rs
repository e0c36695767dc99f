use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{ConfigMap, Service};
use trimtab_sdk::testing::{Harness, object};

use super::*;

fn config() -> Value {
    serde_saphyr::from_str(include_str!("../config.yaml")).unwrap()
}

fn website(spec: Value) -> DynamicObject {
    object(json!({
        "apiVersion": "web.example.com/v1", "kind": "Website",
        "metadata": { "name": "blog", "namespace": "shop", "generation": 4 }, "spec": spec,
    }))
}

fn render(template: Value) -> Result<Value> {
    let mut renderer = Renderer::new();
    renderer.set("spec", &json!({ "count": 2, "on": true, "text": "2", "list": ["a"] }));
    renderer.render(&template)
}

#[test]
fn the_config_gives_the_name_the_crd_and_the_rules() {
    let descriptor = module(object(config())).unwrap().descriptor().unwrap();

    assert_eq!(descriptor["name"], "website");
    assert_eq!(descriptor["crds"][0]["metadata"]["name"], "websites.web.example.com");
    let resources: Vec<_> = descriptor["rules"].as_array().unwrap().iter().map(|rule| &rule["resources"][0]).collect();
    assert_eq!(resources, ["configmaps", "services", "deployments", "websites", "websites/status"]);
}

#[test]
fn a_child_is_applied_only_while_its_condition_holds_and_its_kind_is_pruned() {
    for (expose, services) in [(true, 1), (false, 0)] {
        let site = website(json!({ "html": "hi", "replicas": 1, "expose": expose }));
        let run = Harness::new().config(&config()).run(reconcile, &site);

        assert_eq!(run.applied::<Service>().len(), services);
        assert!(run.pruned::<Service>());
    }
}

#[test]
fn the_status_is_filled_in_from_the_children() {
    for (ready, reason) in [(1, "Progressing"), (2, "Applied")] {
        let deployment: Deployment =
            object(json!({ "metadata": { "name": "blog" }, "status": { "readyReplicas": ready } }));
        let site = website(json!({ "html": "hi", "replicas": 2 }));
        let run = Harness::new().config(&config()).with(&deployment).run(reconcile, &site);

        let status: Value = run.status().unwrap();
        assert_eq!((&status["readyReplicas"], &status["observedGeneration"]), (&json!(ready), &json!(4)));
        assert_eq!(run.condition("Ready").unwrap().reason, reason);
    }
}

#[test]
fn a_value_stays_a_value_whatever_it_holds() {
    for html in ["x\n---\nkind: Secret\n", "\", evil: \"", "{{ 7 * 7 }}", "{% raw %}", "null", "*alias", "<b>&"] {
        let site = website(json!({ "html": html, "replicas": 1 }));
        let run = Harness::new().config(&config()).run(reconcile, &site);

        let data = run.applied::<ConfigMap>().remove(0).data;
        assert_eq!(json!(data), json!({ "index.html": format!("<!doctype html>\n{html}\n") }));
    }
}

#[test]
fn a_sole_expression_keeps_its_type_and_anything_else_is_text() {
    for (template, expected) in [
        (json!("{{ spec.count }}"), json!(2)),
        (json!("{{ spec.text }}"), json!("2")),
        (json!("{{ spec.list }}"), json!(["a"])),
        (json!("{{ {'a': {'b': spec.on}} }}"), json!({ "a": { "b": true } })),
        (json!("{{ spec.count | string }}"), json!("2")),
        (json!("{{- spec.count }}"), json!(2)),
        (json!("{{ spec.count }}-{{ spec.on }}"), json!("2-true")),
        (json!("{{ spec.count }} }}"), json!("2 }}")),
        (json!({ "gone": "{{ spec.a.b | default(none) }}" }), json!({})),
    ] {
        assert_eq!(render(template).unwrap(), expected);
    }
}

#[test]
fn for_each_yields_a_child_for_every_item() {
    let mut config = config();
    config["children"][0]["forEach"] = json!("object.spec.languages");
    config["children"][0]["template"]["metadata"]["name"] = json!("page-{{ item }}");
    config["children"].as_array_mut().unwrap().truncate(1);
    let harness = Harness::new().config(&config);
    let pages = |languages| {
        let site = website(json!({ "html": "hi", "replicas": 1, "languages": languages }));
        let run = harness.try_run(reconcile, &site);
        let names: Vec<_> = run.applied::<ConfigMap>().iter().map(ConfigMap::name_any).collect();
        run.result.map(|()| names)
    };

    assert_eq!(pages(json!(["en", "fr"])).unwrap(), ["page-en", "page-fr"]);
    assert!(pages(json!(null)).unwrap().is_empty());
    assert!(pages(json!("en")).unwrap_err().message().contains("not a list"));
}

#[test]
fn a_missing_value_is_reported_and_prunes_nothing() {
    for (spec, names) in [(json!({ "replicas": 1 }), "object.spec.html"), (json!({ "html": "hi" }), "spec.replicas")] {
        let run = Harness::new().config(&config()).try_run(reconcile, &website(spec));

        assert!(!run.pruned::<ConfigMap>());
        let error = run.result.unwrap_err();
        assert!(error.message().contains(names));
        assert_eq!(error.reason(), "TemplateError");
    }
}

#[test]
fn a_mistake_in_the_config_is_refused_at_load() {
    for (place, mistake, expected) in [
        ("/children/0/template/metadata/name", json!("{{ object."), "child page"),
        ("/children/0/template/kind", json!("{{ object.spec.kind }}"), "plain text"),
        ("/children/1/id", json!("page"), "two children"),
        ("/children/2/when", json!("{{ object.spec.expose }}"), "child service"),
        ("/readyWhen", json!("1 +"), "1 +"),
        ("/status", json!(null), "status: {}"),
    ] {
        let mut config = config();
        *config.pointer_mut(place).unwrap() = mistake;
        let loaded = module(object(config.clone())).and_then(|_| Ok(serde_json::from_value::<Checked>(config)?));
        assert!(loaded.err().unwrap().message().contains(expected), "{place}");
    }
}
