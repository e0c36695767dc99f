use trimtab_tests::prelude::*;

use super::support::{Installed, RUNS, read, sample, version};

fn website_operator(ns: &Namespace) -> Installed {
    Installed::with_config(ns, "template", serde_saphyr::from_str(&read("template", "config.yaml")).unwrap())
}

#[test]
fn the_sample_gets_children_and_a_status_and_loses_what_is_no_longer_yielded() {
    let ns = Namespace::fresh();
    let _host = website_operator(&ns).start();
    ns.create(sample("template"));

    let site = ns.wait_for("Website", "blog", is_ready);
    assert_eq!(site["status"]["address"], ns.get("Service", "blog").unwrap()["spec"]["clusterIP"]);
    assert_eq!(site["status"]["readyReplicas"], 2);

    ns.patch("Website", "blog", json!({"spec": {"expose": false}}));
    let site = ns.wait_for("Website", "blog", |site| site["status"]["observedGeneration"] == 2);
    assert_eq!(site["status"]["address"], Value::Null);
    assert!(ns.get("Service", "blog").is_none());
}

#[test]
fn a_value_cannot_inject_yaml_or_a_template_and_a_restart_changes_nothing() {
    let ns = Namespace::fresh();
    let operator = website_operator(&ns);
    let html =
        "\"}\nevil: true\n---\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: evil}\n{{ 7 * 7 }} \u{85}\u{1f600}";
    let mut site = sample("template");
    site["spec"] = json!({"html": html, "replicas": 0});
    ns.create(site);
    let host = operator.start();
    let site = ns.wait_for("Website", "blog", is_ready);
    host.stop();

    let page = ns.get("ConfigMap", "blog").unwrap();
    assert_eq!(page["data"], json!({"index.html": format!("<!doctype html>\n{html}\n")}));
    assert_eq!(ns.names("ConfigMap"), ["blog"]);
    operator.start().wait_for_metric(RUNS, &[("result", "success")], 1.0);
    assert_eq!(version(&ns.get("ConfigMap", "blog").unwrap()), version(&page));
    assert_eq!(version(&ns.get("Website", "blog").unwrap()), version(&site));
}

#[test]
fn an_existing_kind_gets_a_child_for_each_item_and_a_mistake_prunes_none() {
    let ns = Namespace::fresh();
    let account = json!({
        "apiVersion": "v1", "kind": "ServiceAccount",
        "metadata": {"name": "{{ object.data.team }}-{{ item }}"},
    });
    let config = json!({
        "name": "accounts",
        "for": {"apiVersion": "v1", "kind": "ConfigMap"},
        "children": [{"id": "account", "forEach": "object.data.members | split(',')", "template": account}],
    });
    let host = Installed::with_config(&ns, "template", config).start();
    ns.config_map("team", json!({"team": "web", "members": "ann,bob"}));
    ns.wait_until_present("ServiceAccount", "web-bob");

    ns.config_map("team", json!({"members": "bob"}));
    assert_contains(text(&host.wait_for_failure("team")["error"]), &["child account", "object.data.team"]);
    assert!(ns.audit(Match::verb("delete")).is_empty());

    ns.config_map("team", json!({"team": "web", "members": "bob"}));
    ns.wait_until_gone("ServiceAccount", "web-ann");
    assert!(ns.get("ServiceAccount", "web-bob").is_some());
}

#[test]
fn a_syntax_error_keeps_the_module_from_loading() {
    let broken = read("template", "config.yaml").replace("object.spec.html }}", "object.spec.html }");
    let file = Namespace::fresh().file("config.yaml", broken);

    let refusal = trimtab(["manifests", &module("template"), "--config", &file]).failure();
    assert_contains(&refusal, &["child page", "syntax error"]);
}
