//! The three ownerships, and who may take over what.

use trimtab_tests::prelude::*;

use super::steps::*;

fn placed_in(ns: &Namespace, name: &str) -> Value {
    with_metadata(config_map(name, json!({})), json!({"namespace": ns.name()}))
}

#[test]
fn only_an_owned_child_is_collected_with_its_primary() {
    let (ns, far) = (Namespace::fresh(), Namespace::fresh());
    // A built-in kind, which garbage collection knows from the start. The name is longer than a label may be.
    let name = "long".repeat(60);
    let script = json!([
        apply(placed_in(&ns, "owned"), json!({})),
        apply(placed_in(&far, "tracked"), json!({"ownership": "tracked"})),
        apply(placed_in(&ns, "unowned"), json!({"ownership": "none"})),
        list_config_maps(json!({"children": true})),
    ]);
    let probe = Probe::of("v1", "Secret").rule("", "secrets configmaps", "*").reconcile(script);
    let host = ns.probe(&probe).args(["-n", ns.name(), "-n", far.name()]).start();
    let run = host.run_of(&ns.create(object("v1", "Secret", &name)));
    let mut children = names(run.ok(3));
    children.sort_unstable();
    assert_eq!(children, ["owned", "tracked"]);
    assert!(run.ok(1)["metadata"]["ownerReferences"].is_null());
    assert!(["ownerReferences", "labels", "annotations"].iter().all(|mark| run.ok(2)["metadata"][mark].is_null()));

    ns.delete("Secret", &name);
    ns.wait_until_gone("ConfigMap", "owned");
    host.stop();
    assert_eq!([ns.names("ConfigMap"), far.names("ConfigMap")], [["unowned"], ["tracked"]]);
}

#[test]
fn an_owner_reference_that_kubernetes_would_not_honour_is_refused() {
    let (ns, far) = (Namespace::fresh(), Namespace::fresh());
    let probe = Probe::widgets().descriptor("clusterRules", json!([rule(probe::GROUP, "clusterwidgets", "*")]));
    let host = ns.probe(&probe).args(["-n", ns.name(), "-n", far.name()]).start();
    let global = object(probe::API_VERSION, "ClusterWidget", ns.name());
    let run = follow(&host, &ns, "w", json!([apply(placed_in(&far, "child"), json!({})), create(global)]));
    for step in 0..2 {
        assert_contains(&run.error(step).to_string(), &["Invalid", "ownership tracked"]);
    }
    assert!(host.audit(Match::writes().and(|write| write.resource != "events")).is_empty());
}

#[test]
fn owning_needs_no_extra_right_where_owner_references_are_policed() {
    let ns = Cluster::private_with(&["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]).namespace();
    let least =
        [rule(probe::GROUP, "widgets", "get list watch"), rule("", "configmaps", "get list watch create patch")];
    let blocking = [&least[..], &[rule(probe::GROUP, "widgets/finalizers", "update")]].concat();
    for (name, rules, blocks) in [("least", least.to_vec(), Value::Null), ("blocking", blocking, json!(true))] {
        let account = ns.account(name);
        account.grant(&rules);
        let host = ns.probe(&Probe::widgets().descriptor("rules", json!(rules))).account(&account).start();
        for value in ["1", "2"] {
            let run = follow(&host, &ns, name, json!([probe::apply_config_map(name, json!({"k": value}))]));
            assert_eq!(run.ok(0)["metadata"]["ownerReferences"][0]["blockOwnerDeletion"], blocks);
        }
        ns.delete("Widget", name);
    }
}

#[test]
fn two_keys_that_set_fields_on_one_object_keep_each_others() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    ns.config_map("shared", json!({"theirs": "1"}));
    let set =
        |name, data| follow(&host, &ns, name, json!([apply(config_map("shared", data), json!({"ownership": "none"}))]));
    set("a", json!({"a": "1", "old": "1"})).ok(0);
    set("b", json!({"b": "1"})).ok(0);
    let expected = json!({"theirs": "1", "a": "2", "b": "1"});
    assert_eq!(set("a", json!({"a": "2"})).ok(0)["data"], expected);

    assert_eq!(set("b", json!({"theirs": "mine"})).error(0)["reason"], "Conflict");
    assert_eq!(ns.get("ConfigMap", "shared").unwrap()["data"], expected);
}

#[test]
fn an_object_is_adopted_only_on_request_and_never_from_another_key() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    for ownership in ["owned", "tracked"] {
        let stray = ns.config_map(ownership, json!({"theirs": "1"}));
        let claim = |key, adopt| {
            let step =
                apply(config_map(ownership, json!({"by": key})), json!({"ownership": ownership, "adopt": adopt}));
            follow(&host, &ns, key, json!([step, list_config_maps(json!({"children": true}))]))
        };
        assert_contains(&claim("first", false).error(0).to_string(), &["AlreadyOwned", "adopt"]);
        assert_eq!(ns.get("ConfigMap", ownership).as_ref(), Some(&stray));

        let adopted = claim("first", true);
        assert_eq!(uid(adopted.ok(0)), uid(&stray));
        assert!(names(adopted.ok(1)).contains(&ownership));
        assert_eq!(claim("second", true).error(0)["reason"], "AlreadyOwned");
        assert_eq!(ns.get("ConfigMap", ownership).unwrap()["data"], json!({"theirs": "1", "by": "first"}));
    }
}

#[test]
fn a_copy_of_a_childs_marks_makes_no_child() {
    let (ns, far) = (Namespace::fresh(), Namespace::fresh());
    let host = ns.probe(&Probe::widgets()).args(["-n", ns.name(), "-n", far.name()]).start();
    let tracked = |place, name| apply(placed_in(place, name), json!({"ownership": "tracked"}));
    let made = follow(&host, &ns, "w", json!([tracked(&ns, "original")]));
    let metadata = &made.ok(0)["metadata"];
    let marks = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    for (place, name) in [(&ns, "copy"), (&far, "original")] {
        ns.create(with_metadata(placed_in(place, name), marks.clone()));
    }
    ns.apply(probe::scripted("w", json!([list_config_maps(json!({"namespace": "*"}))])));
    host.wait_for_run("w", |run| items(run.ok(0)).len() == 3);

    let run = follow(&host, &ns, "w", json!([prune_config_maps(), tracked(&ns, "copy"), tracked(&far, "original")]));
    assert_eq!(items(run.ok(0)).len(), 1);
    assert_eq!([&run.error(1)["reason"], &run.error(2)["reason"]], ["AlreadyOwned"; 2]);
    assert_eq!([ns.names("ConfigMap"), far.names("ConfigMap")], [["copy"], ["original"]]);
}

#[test]
fn a_primarys_namesake_inherits_its_tracked_children() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    follow(&host, &ns, "w", json!([apply(placed_in(&ns, "child"), json!({"ownership": "tracked"}))])).ok(0);
    ns.delete("Widget", "w");
    assert_eq!(follow(&host, &ns, "other", json!([prune_config_maps()])).ok(0), &json!([]));
    assert_eq!(follow(&host, &ns, "w", json!([prune_config_maps()])).ok(0)[0]["name"], "child");
}
