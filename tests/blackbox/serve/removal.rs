//! An object with a finalizer, when its handler goes first.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};

use super::support::{Tenant, shared, with};

const FINALIZER: &str = "test.trimtab.dev/cleanup";

fn finalizing() -> Probe {
    Probe::widgets().controller("finalizer", json!(FINALIZER))
}

/// The host must name the object and the command, which must free it.
fn release(tenant: &Tenant, handler: &Handler) {
    let warning = tenant.wait_for_log(handler, "trimtab release");
    let (named, command) = text(&warning["message"]).split_once("trimtab release").unwrap();
    assert_contains(named, &[&tenant.key("w"), "stranded"]);
    let kubeconfig = tenant.cluster().kubeconfig().to_str().unwrap();
    // Its scope is replaced, as other tests' objects carry the same finalizer.
    let arguments = command.split_whitespace().take(3);
    let scope = ["-n", tenant.name(), "--kubeconfig", kubeconfig];
    let arguments: Vec<&str> = ["release"].into_iter().chain(arguments).chain(scope).collect();
    assert_contains(&trimtab(&arguments).success(), &[&tenant.key("w"), "stuck in deletion", "--yes"]);
    assert!(tenant.get("Widget", "w").is_some());
    trimtab([&arguments[..], &["--yes"]].concat()).success();
    tenant.wait_until_gone("Widget", "w");
}

fn assert_no_hot_retry_and_no_write_as_the_host(tenant: &Tenant) {
    let writes = tenant.audit(Match::writes().resource("widgets").user(&shared().platform.account().user()));
    assert!(writes.iter().all(|write| !write.impersonated.is_empty()));
    assert!((1..20).contains(&writes.len()), "{} writes", writes.len());
}

#[test]
fn a_stranded_object_is_named_with_the_command_that_frees_it() {
    for kind in ["RoleBinding", "ServiceAccount", "Handler"] {
        let tenant = Tenant::new();
        let handler = tenant.start(&finalizing());
        tenant.run("w", json!([]));
        tenant.delete(kind, &if kind == "RoleBinding" { handler.grant() } else { "probe".into() });
        // Without a binding the handler still tries, until its next access review.
        if kind == "RoleBinding" {
            let account = tenant.account("probe");
            eventually("the revocation to hold", || !account.can("patch", probe::GROUP, "widgets"));
        } else {
            tenant.wait_for_log(&handler, "stranded");
        }
        tenant.delete("Widget", "w");
        release(&tenant, &handler);
        assert_no_hot_retry_and_no_write_as_the_host(&tenant);
    }
}

#[test]
fn a_namespace_whose_handler_does_not_outlast_its_finalizers_can_be_freed() {
    let tenant = Tenant::new();
    let handler = tenant.start(&finalizing().finalize(json!([{"op": "pending"}])));
    tenant.run("w", json!([]));
    let kinds = "handlers,configmaps,serviceaccounts,roles,rolebindings";
    let unlabel = ["label", kinds, "--all", "-n", tenant.name(), "trimtab.dev/outlasts-finalizers-"];
    tenant.cluster().kubectl(&unlabel, "").success();
    tenant.delete("Namespace", tenant.name());
    tenant.wait_for("Widget", "w", |widget| widget["metadata"]["deletionTimestamp"].is_string());
    release(&tenant, &handler);
    tenant.wait_until_gone("Namespace", tenant.name());
    assert_no_hot_retry_and_no_write_as_the_host(&tenant);
}

#[test]
fn a_cluster_wide_handler_finalizes_the_objects_of_a_deleted_namespace() {
    let (home, doomed) = (Tenant::new(), Tenant::new());
    let probe = Probe::widgets().controller("finalizer", json!("test.trimtab.dev/everywhere")).labels(home.name());
    let _handler = Manifests::probe(&home, &probe.descriptor("name", json!("everywhere")), &["-A"]).start();
    doomed.create(with(probe::widget("w"), json!({"metadata": {"name": "w", "labels": {home.name(): ""}}})));
    home.host.first_run(&doomed.key("w"));
    doomed.delete("Namespace", doomed.name());
    home.host.wait_for_run(&doomed.key("w"), |run| run.header["call"] == "finalize");
    doomed.wait_until_gone("Widget", "w");
}
