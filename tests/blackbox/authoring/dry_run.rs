//! `trimtab run --dry-run` shows what would change, and changes nothing.

use trimtab_tests::prelude::*;

use crate::lifecycle::steps::*;

#[test]
fn a_dry_run_prints_a_diff_of_every_kind_of_write_and_changes_nothing() {
    let ns = Namespace::fresh();
    let probe = Probe::widgets().rule("", "pods/eviction serviceaccounts/token", "create");
    let host = ns.probe(&probe).start();
    let child = |name, value| probe::apply_config_map(name, json!({"k": value}));
    follow(&host, &ns, "w", json!([child("same", "1"), child("changed", "old"), child("pruned", "1")])).ok(2);
    host.stop();
    let (patched, deleted) = (ns.config_map("patched", json!({})), ns.config_map("deleted", json!({})));
    let pod =
        ns.create(with(object("v1", "Pod", "pod"), json!({"spec": {"containers": [{"name": "a", "image": "a"}]}})));
    ns.create(with_metadata(probe::widget("dying"), json!({"finalizers": [FINALIZER]})));
    ns.delete("Widget", "dying");
    let eviction = object("policy/v1", "Eviction", "pod");
    let script = json!([
        child("same", "1"),
        child("changed", "new"),
        child("applied", "1"),
        create(config_map("created", json!({}))),
        with(step_on("patch", &patched), json!({"body": {"data": {"by": "patch"}}})),
        step_on("delete", &deleted),
        with(step_on("post", &pod), json!({"subresource": "eviction", "body": eviction})),
        prune_config_maps(),
        set_status(json!({"phase": "Planned"})),
        set_ready(),
        {"op": "event", "type": "normal", "reason": "Noted", "message": ""},
        {"op": "requeue-after", "ms": 1},
        with(step_on("post", &object("v1", "ServiceAccount", "default")), json!({"subresource": "token", "body": {}})),
    ]);
    ns.apply(probe::scripted("w", script));
    let world = || [ns.list("Widget"), ns.list("ConfigMap"), ns.names("Pod").into_iter().map(Value::from).collect()];
    let before = world();

    let probe = probe.controller("finalizer", json!(FINALIZER));
    let dry = ns.probe(&probe).args(["--dry-run", "--leader-elect"]).spawn();
    assert!(dry.wait_for_exit().success());
    assert_eq!(world(), before);
    assert!(dry.audit(Match::verb("delete")).len() == 2, "the audit log does not see the dry run");
    // A deletion says that it is a dry run in its body, which the audit log does not keep.
    assert_eq!(dry.audit(Match::writes().and(|write| write.verb != "delete")).len(), 0);
    assert_eq!([calls(&dry, "w"), calls(&dry, "dying")], [["reconcile"], ["finalize"]]);
    assert_contains(text(&dry.first_run("w").error(12)["message"]), &["has no dry run"]);

    let diff = dry.stdout().replace(&format!("{}/", ns.name()), "");
    let added = ["+  k: new\n", "-  k: old\n", "+  by: patch\n", "+  phase: Planned\n", "type: Ready\n"];
    assert_contains(&diff, &added);
    assert_contains(&diff, &[&format!("+  - {FINALIZER}\n")]);
    for (title, before, after) in [
        ("ConfigMap applied", "absent", "planned"),
        ("ConfigMap created", "absent", "planned"),
        ("ConfigMap changed", "live", "planned"),
        ("ConfigMap deleted", "live", "absent"),
        ("ConfigMap pruned", "live", "absent"),
        ("Pod pod", "live", "absent"),
        ("Widget dying", "live", "absent"),
    ] {
        assert_contains(&diff, &[&format!("--- {title} ({before})\n+++ {title} ({after})\n")]);
    }
    assert!(!diff.contains("ConfigMap same"), "{diff}");
}

#[test]
fn a_dry_run_shows_which_of_a_secrets_values_would_change_and_none_of_them() {
    let ns = Namespace::fresh();
    let secret = |name, values| with(object("v1", "Secret", name), json!({"stringData": values}));
    for name in ["changed", "deleted"] {
        let live = secret(name, json!({"kept": "hidden-kept", "turned": "hidden-old"}));
        ns.cluster().kubectl(&["apply", "-n", ns.name(), "-f", "-"], &live.to_string()).success();
    }
    ns.create(probe::widget("w"));
    let script = json!([
        apply(secret("changed", json!({"turned": "hidden-new"})), json!({"adopt": true})),
        create(secret("created", json!({"fresh": "hidden-fresh"}))),
        step_on("delete", &secret("deleted", json!({}))),
    ]);
    let probe = Probe::widgets().rule("", "secrets", "*").set("quiet", json!(true)).reconcile(script);
    let output = ns.probe(&probe).args(["--dry-run", "--log-level", "debug"]).output();

    // The second is how base64 spells the start of each value.
    for spelling in ["hidden", "aGlkZGVu"] {
        assert!(!format!("{output:?}").contains(spelling), "{output:#?}");
    }
    let diff = output.success().replace('"', "");
    assert_contains(&diff, &["-  turned: *** (before)\n+  turned: *** (after)\n", "+  fresh: ***\n", "-  kept: ***\n"]);
}

#[test]
fn a_dry_run_prints_nothing_at_rest_and_fails_if_a_key_does_or_it_cannot_start() {
    let ns = Namespace::fresh();
    let script = json!([probe::apply_config_map("child", json!({})), set_status(json!({"a": 1})), set_ready()]);
    let probe = finalizing().reconcile(script);
    let host = ns.probe(&probe).start();
    host.run_of(&ns.create(probe::widget("w"))).ok(2);
    host.stop();
    let dry = || ns.probe(&probe).arg("--dry-run");
    assert_eq!(dry().output().success(), "");

    let invalid = with(probe::apply_config_map("bad", json!({"not a key": ""})), json!({"must": true}));
    ns.create(probe::scripted("broken", json!([invalid])));
    assert_contains(&dry().output().failure(), &["not a key", "1 of 2 keys failed", "/broken"]);
    assert_contains(&dry().account(&ns.account("nobody")).output().failure(), &["may not list widgets"]);
}
