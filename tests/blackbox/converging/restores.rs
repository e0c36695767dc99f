//! A primary takes back what its namesake made, as after a restore from backup.

use trimtab_tests::prelude::*;

use crate::lifecycle::steps::*;
use crate::why::says;

/// What a backup tool makes of an object: its labels and annotations, and no UID or owner.
fn restored(mut object: Value) -> Value {
    let old = object["metadata"].take();
    object["metadata"] = json!({"name": old["name"], "labels": old["labels"], "annotations": old["annotations"]});
    with(object, json!({"apiVersion": "v1", "kind": "ConfigMap"}))
}

fn backed_up(ns: &Namespace, probe: &Probe, children: usize) -> Vec<Value> {
    let host = ns.probe(probe).start();
    host.run_of(&ns.create(probe::widget("w")));
    host.stop();
    let maps = ns.list("ConfigMap");
    assert_eq!(maps.len(), children);
    ns.delete("Widget", "w");
    for name in names(&json!(maps)) {
        let _ = ns.request("DELETE", &ns.path("ConfigMap", name), &Value::Null);
    }
    maps.into_iter().map(restored).collect()
}

#[test]
fn restored_children_are_taken_back_and_a_copy_of_their_marks_is_no_child() {
    let ns = Namespace::fresh();
    let script = json!([
        apply(config_map("owned", json!({"k": "v"})), json!({})),
        apply(config_map("tracked", json!({"k": "v"})), json!({"ownership": "tracked"})),
        prune_config_maps(),
    ]);
    let probe = Probe::widgets().reconcile(script);
    let backup = backed_up(&ns, &probe, 2);
    let before: Vec<Value> = backup.iter().map(|map| ns.create(map.clone())).collect();
    let copy = ns.create(with_metadata(backup[0].clone(), json!({"name": "copy"})));
    let widget = ns.create(probe::widget("w"));

    let host = ns.probe(&probe).start();
    let run = host.run_of(&widget);
    assert_eq!([uid(run.ok(0)), uid(run.ok(1))], [uid(&before[0]), uid(&before[1])]);
    assert_eq!(run.ok(0)["metadata"]["ownerReferences"][0]["uid"], uid(&widget));
    assert_eq!(run.ok(2), &json!([]));
    assert_eq!(ns.get("ConfigMap", "copy"), Some(copy));
    says(&host, &["cm/owned"], &["taking it back from an earlier primary"]);

    let run = follow(&host, &ns, "w", json!([apply(config_map("copy", json!({})), json!({})), prune_config_maps()]));
    assert_eq!(run.error(0)["reason"], "AlreadyOwned");
}

#[test]
fn a_child_that_is_made_once_is_not_made_again_after_a_restore() {
    let ns = Namespace::fresh();
    let once = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "password-"}});
    let make = with(create(once), json!({"unless": "/results/0/ok"}));
    let probe = Probe::widgets().reconcile(json!([list_config_maps(json!({"children": true})), make]));
    let child = backed_up(&ns, &probe, 1).remove(0);
    let child = ns.create(with_metadata(child, json!({"generateName": "password-"})));
    let widget = ns.create(probe::widget("w"));

    let _host = ns.probe(&probe).start();
    let name = text(&child["metadata"]["name"]);
    ns.wait_for("ConfigMap", name, |map| map["metadata"]["ownerReferences"][0]["uid"] == uid(&widget));
    assert_eq!(ns.names("ConfigMap"), [name]);
}

#[test]
fn a_child_that_something_else_controls_is_not_taken_back() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().reconcile(json!([probe::apply_config_map("child", json!({}))]));
    // The garbage collector leaves an object alone if it does not know its owner's kind.
    let rival = json!({"apiVersion": "example.com/v1", "kind": "Rival", "name": "r", "uid": "1", "controller": true});
    ns.create(with_metadata(backed_up(&ns, &probe, 1).remove(0), json!({"ownerReferences": [rival]})));

    let host = ns.probe(&probe).start();
    assert_eq!(host.run_of(&ns.create(probe::widget("w"))).error(0)["reason"], "AlreadyOwned");
}

#[test]
fn a_child_with_only_the_mark_by_uid_gains_the_other_with_one_write() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().reconcile(json!([probe::apply_config_map("child", json!({"k": "v"}))]));
    let host = ns.probe(&probe).start();
    host.run_of(&ns.create(probe::widget("w")));
    host.stop();
    let unmarked = json!({"labels": {"trimtab.dev/parent": null}, "annotations": {"trimtab.dev/child": null}});
    ns.patch("ConfigMap", "child", json!({"metadata": unmarked}));

    let host = ns.probe(&probe).start();
    ns.wait_for("ConfigMap", "child", |map| map["metadata"]["labels"]["trimtab.dev/parent"].is_string());
    host.rerun(&ns, "w");
    assert_eq!(host.audit(Match::writes()).len(), 1);
}
