//! Children, status, conditions and Events, and that none is written at rest.

use trimtab_tests::prelude::*;

fn set_condition(kind: &str, status: &str, message: &str) -> Value {
    json!({"op": "set-condition", "condition": {"type": kind, "status": status, "reason": "Tested", "message": message}})
}

#[test]
fn an_applied_object_is_a_marked_child_under_the_controllers_field_manager() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let apply = |data| ns.apply(probe::scripted("w", json!([probe::apply_config_map("child", data)])));
    let primary = apply(json!({"kept": "1", "dropped": "1"}));
    host.run_of(&primary).ok(0);
    let metadata = &ns.get("ConfigMap", "child").unwrap()["metadata"];
    assert_eq!(metadata["ownerReferences"][0]["uid"], primary["metadata"]["uid"]);
    assert!(metadata["labels"]["trimtab.dev/owner"].is_string());
    assert_eq!(metadata["managedFields"][0]["manager"], "trimtab/probe/main");

    ns.patch("ConfigMap", "child", json!({"data": {"kept": "drifted", "theirs": "1"}}));
    ns.wait_for("ConfigMap", "child", |child| child["data"]["kept"] == "1");
    host.run_of(&apply(json!({"kept": "2"})));
    assert_eq!(ns.get("ConfigMap", "child").unwrap()["data"], json!({"kept": "2", "theirs": "1"}));
}

#[test]
fn each_write_is_sent_once_however_often_the_key_runs() {
    let ns = Namespace::fresh();
    let script = json!([
        probe::apply_config_map("child", json!({"k": "v"})),
        {"op": "set-status", "status": {"phase": "Done"}},
        {"op": "requeue-after", "ms": 50},
    ]);
    let host = ns.probe(&Probe::widgets().reconcile(script)).start();
    ns.create(probe::widget("w"));
    let runs = host.wait_for_runs("w", 20);

    let writes = host.audit(Match::writes());
    let targets: Vec<_> = writes.iter().map(|write| (&*write.resource, &*write.subresource)).collect();
    assert_eq!(targets, [("configmaps", ""), ("widgets", "status")]);
    assert_eq!(runs[19].ok(0)["metadata"]["uid"], ns.get("ConfigMap", "child").unwrap()["metadata"]["uid"]);
}

#[test]
fn a_restart_changes_no_object() {
    let ns = Namespace::fresh();
    let script = json!([probe::apply_config_map("child", json!({"k": "v"})), set_condition("Ready", "True", "fine")]);
    let probe = Probe::widgets().reconcile(script);
    ns.create(probe::widget("w"));
    let [before, after] = [(); 2].map(|()| {
        let host = ns.probe(&probe).start();
        host.first_run("w").ok(1);
        host.stop();
        [ns.get("Widget", "w"), ns.get("ConfigMap", "child")]
    });
    assert_eq!(before, after);
}

#[test]
fn delete_removes_an_object_and_is_content_if_it_is_gone() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    ns.config_map("doomed", json!({}));
    let delete = |name| json!({"op": "delete", "apiVersion": "v1", "kind": "ConfigMap", "name": name});
    let run = host.run_of(&ns.create(probe::scripted("w", json!([delete("doomed"), delete("absent")]))));
    assert_eq!(run.results, [json!({"ok": null}), json!({"ok": null})]);
    assert_eq!(ns.get("ConfigMap", "doomed"), None);
}

#[test]
fn status_is_set_whole_but_conditions_merge() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let run = |script| {
        host.run_of(&ns.apply(probe::scripted("w", script))).ok(0);
        ns.get("Widget", "w").unwrap()
    };
    run(json!([{"op": "set-status", "status": {"kept": 1, "dropped": 1}}]));
    ns.patch_status("Widget", "w", json!({"conditions": [{"type": "Theirs", "status": "True"}]}));

    let widget = run(json!([set_condition("Ready", "True", "fine")]));
    assert_eq!(widget["status"]["dropped"], 1);
    assert!(is_ready(&widget));

    let widget = run(json!([{"op": "set-status", "status": {"kept": 2}}]));
    assert_eq!((&widget["status"]["kept"], &widget["status"]["dropped"]), (&json!(2), &Value::Null));
    assert!(is_ready(&widget));

    let widget = run(json!([{"op": "remove-condition", "type": "Ready"}]));
    assert_eq!(widget["status"], json!({"kept": 2, "conditions": [{"type": "Theirs", "status": "True"}]}));
}

#[test]
fn the_transition_time_moves_only_with_the_conditions_status() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let long_ago = "2001-01-01T00:00:00Z";
    ns.apply(probe::widget("w"));
    ns.patch_status(
        "Widget",
        "w",
        json!({"conditions": [{"type": "Ready", "status": "False", "lastTransitionTime": long_ago}]}),
    );
    let set = |status, message| {
        host.run_of(&ns.apply(probe::scripted("w", json!([set_condition("Ready", status, message)])))).ok(0);
        let ready = condition(&ns.get("Widget", "w").unwrap(), "Ready").clone();
        assert_eq!(ready["message"], message);
        text(&ready["lastTransitionTime"]).to_owned()
    };
    assert_eq!(set("False", "still not"), long_ago);
    assert!(set("True", "now").as_str() > long_ago);
}

#[test]
fn ignore_status_changes_covers_the_status_alone() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().controller("ignoreStatusChanges", json!(true)).controller("workers", json!(1));
    let host = ns.probe(&probe).start();
    host.run_of(&ns.create(probe::widget("w")));
    ns.patch_status("Widget", "w", json!({"phase": "Changed"}));
    host.run_of(&ns.create(probe::widget("barrier")));
    assert_eq!(host.runs("w").len(), 1);
    host.rerun(&ns, "w");
}

#[test]
fn equal_events_merge() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let event = |reason| json!({"op": "event", "type": "warning", "reason": reason, "message": "it \"happened\""});
    let widget = ns.apply(probe::scripted("w", json!([event("Again"), {"op": "requeue-after", "ms": 20}])));
    host.wait_for_runs("w", 30);
    ns.apply(probe::scripted("w", json!([event("Barrier")])));
    ns.wait_for_event("w", "Barrier");

    let merged = ns.wait_for_event("w", "Again");
    assert_eq!((&merged["type"], &merged["note"]), (&json!("Warning"), &json!("it \"happened\"")));
    assert_eq!(merged["regarding"]["uid"], widget["metadata"]["uid"]);
    assert_eq!(ns.events("w").len(), 2);
    let writes = host.audit(Match::writes().resource("events"));
    assert!(writes.len() <= 4, "{writes:#?}");
}
