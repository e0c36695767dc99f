//! Conversion is the platform's, and goes on whatever a tenant does.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests, Platform};

use super::support::*;

fn converting(kind: &str) -> Probe {
    let probe = defining(kind, &["v1", "v2"], json!({"size": {"type": "integer"}}));
    probe.descriptor("converters", json!([{"group": probe::GROUP, "kind": kind}]))
}

fn converter_in(manifests: &Manifests) -> Handler {
    let metadata = &manifests.find("Handler")["metadata"];
    assert_eq!(metadata["namespace"], "trimtab-system");
    Handler::existing(&Namespace::existing(shared().platform.cluster(), "trimtab-system"), text(&metadata["name"]))
}

fn list_at_v2(api: &Api, plural: &str) -> Result<Value, String> {
    api.request("GET", &format!("/apis/{}/v2/{plural}", probe::GROUP), &Value::Null).map_err(|refusal| refusal.message)
}

#[test]
fn no_tenants_manifests_handler_or_namespace_changes_or_stops_conversion() {
    let (a, b, probe) = (tenant(), tenant(), converting("Gauge"));
    let of_a = wired(&a, &probe, &["--conversion", "--config-map=code"]);
    of_a.kubectl("apply").success();
    let converter = converter_in(&of_a);
    converter.wait_for("Running");
    b.create(instance("Gauge", "g", json!({"size": 1})));
    let converts = || assert_eq!(list_at_v2(&b, "gauges").unwrap()["items"][0]["apiVersion"], "test.trimtab.dev/v2");
    eventually("the second version to be served", || list_at_v2(&b, "gauges"));

    assert_contains(&wired(&b, &probe, &[]).kubectl("apply").failure(), &["v2 is no longer served", "--no-crds"]);
    let other = wired(&b, &probe.clone().set("another", json!("build")), &["--conversion"]);
    assert_contains(&other.kubectl("apply").failure(), &["the conversion webhook changes"]);
    wired(&b, &probe, &["--conversion", "--config-map=other-name"]).kubectl("apply").success();
    converts();

    let handler = Handler::existing(&a, "probe");
    handler.change(json!({"suspend": true})).wait_for("Suspended");
    converts();
    assert_contains(&of_a.kubectl("delete").failure(), &["platform's converter"]);
    a.delete("Namespace", a.name());
    a.wait_until_gone("Namespace", a.name());
    converts();
    assert!(a.host.all_runs().iter().all(|run| run.handler != converter.id() || run.header["call"] == "convert"));

    assert_contains(&converter.uninstall(&["--yes"]).failure(), &["converts gauges.test.trimtab.dev"]);
    assert_contains(&converter_in(&other).uninstall(&["--yes"]).success(), &["is uninstalled"]);
    converts();
}

#[test]
fn a_failed_conversion_names_its_object_on_the_converter_until_it_is_mended() {
    let tenant = tenant();
    let script =
        json!([{"op": "fail", "if": "/object/spec/size", "equals": 13, "reason": "No", "message": "its own words"}]);
    let manifests = wired(&tenant, &converting("Meter").set("convert", script), &["--crds", "--conversion"]);
    assert!(manifests.objects.iter().all(|object| object["metadata"]["namespace"] != tenant.name()));
    manifests.kubectl("apply").success();
    let converter = converter_in(&manifests);
    converter.wait_for("Running");
    tenant.create(instance("Meter", "unlucky", json!({"size": 13})));
    eventually("a list to fail", || list_at_v2(&tenant, "meters").is_err_and(|why| why.contains("its own words")));

    let problem = converter.wait_for_problem(&tenant.key("unlucky"));
    assert!(problem["reason"] == "ConversionFailed" && !problem.to_string().contains("its own words"), "{problem}");
    tenant.delete("test.trimtab.dev/v1/Meter", "unlucky");
    converter.wait_for_no_problem();
}

#[test]
fn neither_a_hosts_selector_nor_a_tenants_bound_keeps_its_converters_from_running() {
    // Its own, as converters stay in the host's namespace.
    let platform = Platform::install();
    let _host = platform.serve().args(["--handler-selector=pool=batch", "--max-handlers-per-tenant=1"]).start();
    let (ns, system) = (platform.cluster().namespace(), Namespace::existing(platform.cluster(), "trimtab-system"));
    for kind in ["Dial", "Meter"] {
        let flags = ["--crds", "--conversion", "--inject-ca", "--webhook-url=https://127.0.0.1:1"];
        let mut manifests = Manifests::probe(&ns, &converting(kind), &flags);
        manifests.objects.retain(|object| object["kind"] != "CustomResourceDefinition");
        manifests.kubectl("apply").success();
        Handler::existing(&system, text(&manifests.find("Handler")["metadata"]["name"])).wait_for("Running");
    }
}
