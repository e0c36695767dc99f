//! What a Handler says of its failing objects.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};
use trimtab_tests::webhooks::on_widgets;

use super::{allow_no_services, fail};
use crate::lifecycle::steps::*;
use crate::serve::support::Tenant;
use crate::webhooks::serve::{rehearse, replica, url};

#[track_caller]
fn wait_for_failing(ns: &Namespace, host: &Host, objects: u8, reason: Option<&str>) {
    ns.wait_for("Handler", "probe", |it| {
        it["status"]["failing"]["objects"] == objects && it["status"]["failing"]["reason"].as_str() == reason
    });
    let id = format!("{}/probe", ns.name());
    assert_eq!(host.metrics().sum("trimtab_failing_objects", &[("handler", &id)]), f64::from(objects));
}

#[test]
fn the_status_the_table_and_the_metrics_count_what_fails_now() {
    let tenant = Tenant::new();
    let handler = tenant.start(&Probe::widgets());
    for (name, reason) in [("a", "Common"), ("b", "Common"), ("c", "Rare")] {
        tenant.run(name, json!([fail(reason, "")]));
    }
    wait_for_failing(&tenant, tenant.host, 3, Some("Common"));
    assert_eq!(condition(&handler.get(), "Degraded")["reason"], "ObjectsFailing");
    let table = tenant.cluster().kubectl(&["get", "handlers", "-n", tenant.name()], "").success();
    assert_contains(&table.split_whitespace().collect::<Vec<_>>().join(" "), &["FAILING", "3 Common"]);

    tenant.run("a", json!([]));
    tenant.delete("Widget", "b");
    wait_for_failing(&tenant, tenant.host, 1, Some("Rare"));
    tenant.run("c", json!([]));
    wait_for_failing(&tenant, tenant.host, 0, None);
}

#[test]
fn a_refusal_by_admission_or_by_the_escalation_check_degrades_it_with_the_remedy() {
    const RBAC: &str = "rbac.authorization.k8s.io";
    let tenant = Tenant::new();
    let probe = Probe::widgets().rule("", "services", "*").rule(RBAC, "rolebindings", "*");
    let handler = tenant.start(&probe);
    let must = |object| json!([with(apply(object, json!({})), json!({"must": true}))]);

    allow_no_services(&tenant);
    tenant.run("w", must(service("s")));
    assert_eq!(handler.wait_for_problem("exceeded quota")["reason"], "AdmissionDenied");

    let reference = json!({"roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "cluster-admin"}});
    tenant.run("w", must(with(object(&format!("{RBAC}/v1"), "RoleBinding", "b"), reference)));
    handler.wait_for_problem("`bind` on the role");
    let config = tenant.file("config.json", probe.config().to_string());
    assert_contains(&trimtab(["inspect", &module("probe"), "--config", &config]).success(), &["no `bind` rule"]);
}

#[test]
fn a_webhook_that_panics_is_counted_and_a_stopped_one_tells_kubectl_why() {
    let platform = Platform::install();
    let (ns, host) = (platform.cluster().namespace(), replica(&platform, &[]));
    let validator = |script| {
        Probe::widgets().descriptor("webhooks", json!([on_widgets("main", "validating")])).set("validate", script)
    };
    let broken = validator(json!([{"op": "panic", "message": "broken"}]));
    let handler = Manifests::probe(&ns, &broken, &["--webhook-url", &url(&host), "--inject-ca"]).start();
    let refusal = || rehearse(&ns, &probe::widget("w")).err().unwrap_or_default();
    eventually("the webhook to fail", || refusal().contains("broken"));
    wait_for_failing(&ns, &host, 1, Some("WebhookPanic"));

    handler.change(json!({"config": validator(json!([])).config()})).wait_for("Running");
    assert_eq!(refusal(), "");
    wait_for_failing(&ns, &host, 0, None);

    handler.change(json!({"suspend": true})).wait_for("Suspended");
    eventually("the remedy to pass the API server", || refusal().contains("not ready (Suspended)"));
}
