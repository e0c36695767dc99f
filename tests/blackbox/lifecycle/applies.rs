//! An apply means to the API server what it meant to the module.

use trimtab_tests::prelude::*;

use super::steps::*;

#[test]
fn a_second_and_different_apply_in_one_run_is_refused_and_erases_nothing() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let [first, second] = ["a", "b"].map(|key| probe::apply_config_map("child", json!({key: "set"})));
    let run = follow(&host, &ns, "w", json!([first, first, second]));
    assert_eq!(run.ok(1), run.ok(0));
    assert_contains(&run.error(2).to_string(), &["Invalid", "already applied"]);
    assert_eq!(ns.get("ConfigMap", "child").unwrap()["data"], json!({"a": "set"}));
}

#[test]
fn an_apply_changes_and_drops_the_fields_that_create_set() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    for (name, options) in [("child", json!({})), ("unowned", json!({"ownership": "none"}))] {
        let made = create(config_map(name, json!({"changed": "1", "dropped": "1"})));
        follow(&host, &ns, name, json!([with(made, json!({"options": options}))])).ok(0);
        let run = follow(&host, &ns, name, json!([apply(config_map(name, json!({"changed": "2"})), options)]));
        assert_eq!(run.ok(0)["data"], json!({"changed": "2"}), "{name}");
    }
}

#[test]
fn json_that_is_not_valid_yaml_arrives_unchanged() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let escaped = r#""\ud83e\udd80 \/ \u007f \u0085 \u009f \u2028 \ufffe""#;
    let expected: Value = serde_json::from_str(escaped).unwrap();
    for (name, literal) in [("escaped", escaped.to_owned()), ("raw", expected.to_string())] {
        let spell = |value: Value| Value::from(value.to_string().replace("\"TEXT\"", &literal));
        let child = spell(config_map(name, json!({"k": "TEXT"})));
        let script = json!([apply(child, json!({})), set_status(spell(json!({"k": "TEXT"})))]);
        let run = host.run_of(&ns.create(probe::scripted(name, script)));
        assert_eq!(run.ok(0)["data"]["k"], expected);
        assert_eq!(ns.get("Widget", name).unwrap()["status"]["k"], expected);
    }
}

#[test]
fn a_body_that_does_not_fit_the_schema_is_invalid_and_names_the_field() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let misspelt = with(config_map("child", json!({})), json!({"dat": {}}));
    let patch = with(step_on("patch", &ns.config_map("there", json!({}))), json!({"body": {"dat": {}}}));
    let wrong_type = probe::apply_config_map("other", json!({"count": 1}));
    let run = follow(&host, &ns, "w", json!([apply(misspelt.clone(), json!({})), create(misspelt), patch, wrong_type]));
    for (step, field) in ["dat", "dat", "dat", ".data.count"].into_iter().enumerate() {
        assert_eq!(run.error(step)["reason"], "Invalid", "{}", run.error(step));
        assert_contains(text(&run.error(step)["message"]), &[field]);
    }
    assert_eq!(ns.names("ConfigMap"), ["there"]);
}

#[test]
fn empty_metadata_that_would_count_as_a_change_is_not_sent() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    let hollow = json!({"labels": {}, "annotations": null, "finalizers": [], "ownerReferences": []});
    let other = with_metadata(probe::widget("other"), hollow);
    follow(&host, &ns, "w", json!([apply(other, json!({"ownership": "none"}))])).ok(0);
    let sent = proxy.wait_for_reply(&Match::writes().name("other"));
    assert_eq!(sent.body["metadata"], json!({"name": "other", "namespace": ns.name()}));
}

#[test]
fn nulls_and_emptied_maps_clear_a_custom_resources_fields() {
    let ns = Namespace::fresh();
    let part = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let spec = json!({"type": "object", "properties": {"colour": {"type": "string"}, "part": part}});
    ns.cluster().apply_crds([strict_crd("Sprocket", json!({"spec": spec}))]);
    let host = ns.probe(&Probe::widgets().rule(probe::GROUP, "sprockets", "*")).start();
    for (given, stored) in [
        (json!({"colour": "red", "part": {"size": 1}}), json!({"colour": "red", "part": {"size": 1}})),
        (json!({"colour": "red", "part": {}}), json!({"colour": "red"})),
        (json!({"colour": null, "part": {"size": 2}}), json!({"part": {"size": 2}})),
    ] {
        let child = with(object(probe::API_VERSION, "Sprocket", "child"), json!({"spec": given}));
        assert_eq!(follow(&host, &ns, "w", json!([apply(child, json!({}))])).ok(0)["spec"], stored);
    }
}

#[test]
fn a_key_that_is_dropped_from_string_data_leaves_the_secret() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().rule("", "secrets", "*")).start();
    let stored = |plain: Value| {
        let secret = with(object("v1", "Secret", "child"), json!({"stringData": plain}));
        follow(&host, &ns, "w", json!([apply(secret, json!({}))])).ok(0)["data"].clone()
    };
    assert_eq!(stored(json!({"a": "x", "b": "y"})), json!({"a": "eA==", "b": "eQ=="}));
    assert_eq!(stored(json!({"a": "x"})), json!({"a": "eA=="}));
}

#[test]
fn an_object_that_was_read_live_can_be_applied_as_it_is() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    ns.config_map("theirs", json!({"k": "v"}));
    let read = with(probe::get_config_map("theirs"), json!({"options": {"live": true}}));
    let run = follow(&host, &ns, "w", json!([read, apply(json!("${/results/0/ok}"), json!({"adopt": true}))]));
    assert!(run.ok(0)["metadata"]["managedFields"].is_array());
    assert_eq!(run.ok(1)["metadata"]["ownerReferences"][0]["name"], "w");
}
