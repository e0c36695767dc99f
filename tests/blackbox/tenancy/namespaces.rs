//! Deleting a namespace runs `finalize`, and then ends.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;
use trimtab_tests::webhooks::on_widgets;

use super::support::*;
use crate::serve::support::{Tenant, with};

/// Until the namespace controller has been refused the Handler, in a pass that has reached every kind.
fn wait_until_kept(tenant: &Tenant) {
    tenant.wait_for("Namespace", tenant.name(), |namespace| {
        text(&condition(namespace, "NamespaceDeletionContentFailure")["message"]).contains("trimtab keeps this Handler")
    });
}

#[test]
fn a_deleted_namespace_runs_finalize_and_goes_whatever_the_modules_webhook_says() {
    let tenant = tenant();
    let webhook = with(on_widgets("main", "validating"), json!({"operations": ["UPDATE", "DELETE"]}));
    let refuse = json!([{"op": "echo", "if": "/object/spec/locked", "value": {"violations": [{"field": "", "message": "locked"}]}}]);
    let probe = finalizing_when_told().descriptor("webhooks", json!([webhook])).set("validate", refuse);
    let handler = wired(&tenant, &probe, &["--config-map=code"]).start();
    held(&tenant, probe::widget("slow"));
    // With its finalizer, as the webhook would refuse to have it added.
    let metadata = json!({"name": "locked", "finalizers": [FINALIZER], "annotations": {"go": "yes"}});
    tenant.create(with(probe::widget("locked"), json!({"metadata": metadata, "spec": {"locked": true}})));
    let try_to =
        |method: &str, body: Value| tenant.request(method, &(tenant.path("Widget", "locked") + "?dryRun=All"), &body);
    eventually("the webhook to hold", || try_to("DELETE", Value::Null).is_err());
    assert!(try_to("PATCH", json!({"metadata": {"finalizers": null, "labels": {"and": "more"}}})).is_err());

    tenant.delete("Namespace", tenant.name());
    wait_until_kept(&tenant);
    tenant.wait_until_gone("Widget", "locked");
    tell_to_finish(&tenant, "slow");
    tenant.wait_until_gone("Namespace", tenant.name());
    for name in ["slow", "locked"] {
        assert_eq!(finalizers_of(tenant.host, &tenant.key(name)), [handler.id()]);
    }
}

#[test]
fn one_kubectl_delete_of_a_namespace_its_manifests_and_its_objects_ends_too() {
    let tenant = tenant();
    let mut manifests = tenant.manifests(&finalizing());
    let handler = manifests.clone().start();
    let widget = held(&tenant, probe::widget("w"));
    manifests.objects.insert(0, tenant.get("Namespace", tenant.name()).unwrap());
    manifests.objects.push(widget);
    manifests.kubectl("delete");
    tenant.wait_until_gone("Namespace", tenant.name());
    assert_eq!(finalizers_of(tenant.host, &tenant.key("w")), [handler.id()]);
}

#[test]
fn primaries_of_the_same_kind_as_the_modules_own_config_map_are_finalized() {
    let tenant = tenant();
    let probe = Probe::of("v1", "ConfigMap").rule("", "configmaps", "*").labels("mine");
    let handler =
        Manifests::probe(&tenant, &probe.controller("finalizer", json!(FINALIZER)), &["--config-map=a"]).start();
    held(&tenant, json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "z", "labels": {"mine": ""}}}));
    tenant.delete("Namespace", tenant.name());
    tenant.wait_until_gone("Namespace", tenant.name());
    assert_eq!(finalizers_of(tenant.host, &tenant.key("z")), [handler.id()]);
}

#[test]
fn primaries_of_the_same_kind_as_the_handlers_own_account_and_rights_are_finalized() {
    let (rbac, group) = ("rbac.authorization.k8s.io/v1", "rbac.authorization.k8s.io");
    let kinds = [("v1", "", "ServiceAccount", "serviceaccounts"), (rbac, group, "Role", "roles")];
    let started = kinds.map(|(api_version, group, kind, plural)| {
        let tenant = tenant();
        let probe = Probe::of(api_version, kind).rule(group, plural, "*").labels("mine");
        let handler = tenant.start(&probe.controller("finalizer", json!(FINALIZER)));
        held(
            &tenant,
            json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "z", "labels": {"mine": ""}}}),
        );
        tenant.wait_for("Handler", "probe", |handler| handler["status"]["holdsNamespace"] == true);
        tenant.delete("Namespace", tenant.name());
        (tenant, handler)
    });
    for (tenant, handler) in started {
        tenant.wait_until_gone("Namespace", tenant.name());
        assert_eq!(finalizers_of(tenant.host, &tenant.key("z")), [handler.id()]);
    }
}

#[test]
fn a_handlers_namespace_outlasts_what_it_is_finalizing_in_another() {
    let (home, staging) = (tenant(), tenant());
    let _handler = Manifests::probe(&home, &finalizing_when_told(), &["-n", staging.name()]).start();
    held(&staging, probe::widget("w"));
    staging.delete("Namespace", staging.name());
    home.wait_for("Handler", "probe", |handler| handler["status"]["holdsNamespace"] == true);
    home.delete("Namespace", home.name());
    wait_until_kept(&home);
    assert_contains(
        &home.cluster().kubectl(&["delete", "handler/probe", "-n", home.name()], "").failure(),
        &["other namespaces"],
    );
    tell_to_finish(&staging, "w");
    [&staging, &home].iter().for_each(|ns| ns.wait_until_gone("Namespace", ns.name()));
}

#[test]
fn a_namespace_whose_finalizer_never_ends_names_the_command_that_ends_it() {
    let tenant = tenant();
    let handler = tenant.start(&finalizing_when_told());
    held(&tenant, probe::widget("w"));
    tenant.delete("Namespace", tenant.name());
    wait_until_kept(&tenant);
    let namespace = tenant.get("Namespace", tenant.name()).unwrap();
    let message = text(&condition(&namespace, "NamespaceDeletionContentFailure")["message"]);
    assert_contains(message, &[&format!("trimtab uninstall probe -n {}", tenant.name())]);

    assert_contains(&handler.uninstall(&["--yes", "--timeout=1s"]).failure(), &[&tenant.key("w"), "--skip-finalize"]);
    handler.uninstall(&["--yes", "--skip-finalize"]).success();
    tenant.wait_until_gone("Namespace", tenant.name());
}
