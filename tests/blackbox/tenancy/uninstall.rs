//! `trimtab uninstall`.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;
use trimtab_tests::webhooks::on_widgets;

use super::support::*;

fn remaining(api: &Api, manifests: &Manifests) -> Vec<String> {
    let is_there = |it: &&Value| {
        api.within(text(&it["metadata"]["namespace"])).get(text(&it["kind"]), text(&it["metadata"]["name"])).is_some()
    };
    manifests.objects.iter().filter(is_there).map(|object| text(&object["kind"]).to_owned()).collect()
}

#[test]
fn it_lists_and_then_removes_one_installation_and_no_other() {
    let tenant = tenant();
    let probe = defining("Crate", &["v1"], json!({})).controller("finalizer", json!(FINALIZER)).labels("tier=blue");
    let probe = probe.descriptor("clusterRules", json!([rule("", "nodes", "get")]));
    let probe = probe.descriptor("webhooks", json!([on_widgets("main", "validating")]));
    let ours = wired(&tenant, &probe, &["--config-map=code"]);
    let theirs = wired(&tenant, &probe.labels("tier=green"), &["--config-map=code", "--name=probe-2"]);
    let (handler, _other) = (ours.clone().start(), theirs.clone().start());
    for tier in ["blue", "green"] {
        let mut object = instance("Crate", tier, json!({}));
        object["metadata"]["labels"] = json!({"tier": tier});
        held(&tenant, object);
    }

    let listing = handler.uninstall(&[]).success();
    let named =
        ["/blue would stay, and lose its finalizer", ":cluster would be deleted", "ValidatingWebhookConf", "--yes"];
    assert_contains(&listing, &named);
    assert!(!listing.contains("green") && !listing.contains("probe-2"), "{listing}");
    assert_eq!(remaining(&tenant, &ours).len(), ours.objects.len());

    handler.uninstall(&["--yes"]).success();
    // Both Handlers read that ConfigMap.
    assert_eq!(remaining(&tenant, &ours), ["CustomResourceDefinition", "ConfigMap"]);
    assert_eq!(remaining(&tenant, &theirs).len(), theirs.objects.len());
    let finalizers = |name: &str| tenant.get("Crate", name).unwrap()["metadata"]["finalizers"].clone();
    assert_eq!([finalizers("blue"), finalizers("green")], [Value::Null, json!([FINALIZER])]);
    assert_contains(&handler.uninstall(&[]).failure(), &["nothing of a Handler"]);
}

#[test]
fn with_delete_objects_the_handler_finalizes_them_before_it_goes() {
    let tenant = tenant();
    let handler = tenant.start(&finalizing());
    held(&tenant, probe::widget("w"));
    handler.change(json!({"suspend": true})).wait_for("Suspended");
    assert_contains(&handler.uninstall(&["--delete-objects", "--yes"]).failure(), &["is not Ready"]);
    handler.change(json!({"suspend": false})).wait_for("Running");
    assert_contains(&handler.uninstall(&["--delete-objects"]).success(), &["/w would be deleted and finalized"]);
    assert_contains(&handler.uninstall(&["--delete-objects", "--yes"]).success(), &["/w finalized"]);
    assert_eq!(finalizers_of(tenant.host, &tenant.key("w")), [handler.id()]);
    assert!(tenant.names("Widget").is_empty() && tenant.names("RoleBinding").is_empty());
}

#[test]
fn a_handler_that_is_gone_blocks_nothing_and_what_it_left_can_be_found_and_removed() {
    let (home, far) = (tenant(), tenant());
    let refuse =
        json!([{"op": "echo", "if": "/object/spec/bad", "value": {"violations": [{"field": "", "message": "bad"}]}}]);
    let probe = finalizing().descriptor("clusterRules", json!([rule("", "nodes", "get")]));
    let probe = probe.descriptor("webhooks", json!([on_widgets("main", "validating")])).set("validate", refuse);
    let manifests = wired(&home, &probe, &["-n", far.name()]);
    let handler = manifests.clone().start();
    held(&far, probe::widget("w"));
    let bad = instance("Widget", "bad", json!({"bad": true})).to_string();
    let create = || home.cluster().kubectl(&["create", "--dry-run=server", "-n", far.name(), "-f", "-"], &bad);
    eventually("the webhook to hold", || create().code != Some(0));

    home.delete("Namespace", home.name());
    home.wait_until_gone("Namespace", home.name());
    let warning = eventually("the write to pass", || Some(create()).filter(|it| it.code == Some(0))).stderr;
    let command = format!("trimtab uninstall probe -n {}", home.name());
    assert_contains(&warning, &["is gone", &command]);
    let kubeconfig = home.cluster().kubeconfig().to_str().unwrap();
    assert_contains(&trimtab(["uninstall", "--kubeconfig", kubeconfig]).success(), &[&command]);

    far.delete("Widget", "w");
    assert_contains(&handler.uninstall(&[]).success(), &["/w is stuck in deletion", "ClusterRoleBinding"]);
    follow_advice(home.cluster(), &warning, "trimtab uninstall");
    assert!(remaining(&far, &manifests).is_empty() && far.names("Widget").is_empty());
}

#[test]
fn clean_up_is_skipped_only_when_asked_for_and_a_finalizer_with_no_mark_is_named() {
    let tenant = tenant();
    let handler = tenant.start(&finalizing_when_told());
    held(&tenant, probe::widget("w"));
    tenant.delete("Widget", "w");
    handler.change(json!({"module": {"file": "absent.wasm"}})).wait_for("ModuleNotFound");
    assert_contains(
        &handler.uninstall(&["--yes", "--timeout=1s"]).failure(),
        &["not been finalized", "--skip-finalize"],
    );
    handler.change(json!({"suspend": true})).wait_for("Suspended");
    assert_contains(&handler.uninstall(&["--yes"]).failure(), &["is suspended", "--skip-finalize"]);
    assert!(tenant.get("Widget", "w").is_some());

    let mut unmarked = probe::widget("unmarked");
    unmarked["metadata"]["finalizers"] = json!([FINALIZER]);
    tenant.create(unmarked);
    let said = handler.uninstall(&["--yes", "--skip-finalize"]).success();
    assert_contains(&said, &["/w released", "/unmarked keeps the finalizer"]);
    follow_advice(tenant.cluster(), &said, "trimtab release");
    assert!(tenant.get("Widget", "unmarked").unwrap()["metadata"]["finalizers"].is_null());
}
