//! What `render`, `inspect` and `manifests` make of webhooks.

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command};

fn render(objects: &[Value]) -> Output {
    let input: String = objects.iter().map(|object| format!("{object}\n---\n")).collect();
    Output::with_input(command().args(["render", &module("database"), "-f", "-"]), input)
}

fn manifests(args: &[&str]) -> Output {
    trimtab([&["manifests", &module("database"), "-n", "team-a"], args].concat())
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    objects.iter().find(|object| object["kind"] == kind).unwrap_or(&Value::Null)
}

#[test]
fn render_converts_and_mutates_before_anything_runs() {
    let spec = json!({"engine": "postgres", "replicas": 1, "storage": {"sizeGB": 7}});
    let objects = render(&[
        json!({"apiVersion": "acme.io/v1beta1", "kind": "Database", "metadata": {"name": "db"}, "spec": spec}),
    ])
    .documents();
    assert_eq!(
        of_kind(&objects, "Database")["spec"],
        json!({"engine": "postgres", "replicas": 1, "storageGB": 7, "version": "17"})
    );
    assert_contains(&of_kind(&objects, "StatefulSet").to_string(), &["postgres:17", "7G"]);
}

#[test]
fn render_stops_at_an_object_that_is_refused() {
    let dir = tempfile::tempdir().unwrap();
    let refuse = json!([{"op": "echo", "value": {"violations": [{"field": "spec.size", "message": "is missing"}]}}]);
    let probe = super::validator(refuse).descriptor("crds", json!([probe::crd("Widget", "Namespaced")]));
    std::fs::write(dir.path().join("config"), probe.config().to_string()).unwrap();
    let mut render = command();
    render.args(["render", &module("probe"), "--config", "config", "-f", "-"]).current_dir(&dir);
    let output = Output::with_input(&mut render, probe::widget("w").to_string());
    assert_eq!(output.stdout, "");
    assert_contains(&output.failure(), &["object 1", "the webhook main refuses Widget w: spec.size: is missing"]);
}

#[test]
fn inspect_shows_webhooks_as_powers() {
    let report = trimtab(["inspect", &module("database")]).success();
    assert_contains(
        &report,
        &["changes: validating, acme.io/v1alpha1 Database (CREATE, UPDATE", "conversion of Database.acme.io"],
    );
    let risks = [
        "see and change anyone's writes of databases.acme.io",
        "see and refuse",
        "every Database.acme.io in all namespaces",
    ];
    assert_contains(report.split_once("Risks").unwrap().1, &risks);
}

#[test]
fn manifests_limit_webhooks_to_the_namespaces_and_grant_the_host_nothing_unasked() {
    assert_contains(&manifests(&[]).failure(), &["would not trust the host", "--inject-ca", "--no-webhooks"]);
    let plain = manifests(&["-n", "team-b", "--cert-manager", "trimtab-system/hooks"]);
    assert_contains(&plain.stderr, &["without --conversion"]);
    let objects = plain.documents();
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        let webhook = &of_kind(&objects, kind)["webhooks"][0];
        assert_eq!(webhook["namespaceSelector"]["matchExpressions"][0]["values"], json!(["team-a", "team-b"]));
        assert_eq!(webhook["clientConfig"]["service"]["name"], "trimtab-webhooks");
        assert_eq!(of_kind(&objects, kind)["metadata"]["annotations"]["admissions.enforcer/disabled"], "true");
    }
    let crd = &of_kind(&objects, "CustomResourceDefinition")["spec"];
    assert!(
        items(&crd["versions"]).iter().all(|version| version["served"] == version["storage"])
            && crd["conversion"].is_null()
    );
    assert!(
        of_kind(&objects, "ClusterRole").is_null()
            && of_kind(&objects, "Handler")["spec"]["webhooks"]["injectCA"].is_null()
    );

    let objects = manifests(&["--conversion", "--inject-ca"]).documents();
    let crd = &of_kind(&objects, "CustomResourceDefinition")["spec"];
    let converter = text(&of_kind(&objects, "Handler")["metadata"]["name"]);
    let path = &crd["conversion"]["webhook"]["clientConfig"]["service"]["path"];
    assert_eq!(text(path), format!("/convert/trimtab-system/{converter}"));
    let roles = objects.iter().filter(|object| object["kind"] == "ClusterRole");
    let named: Vec<&str> =
        roles.flat_map(|role| items(&role["rules"])).map(|rule| text(&rule["resourceNames"][0])).collect();
    assert_eq!(named, ["databases.acme.io", "database.team-a.trimtab.dev", "database.team-a.trimtab.dev"]);

    let objects = manifests(&["--cert-manager", "trimtab-system/hooks"]).documents();
    let annotations = &of_kind(&objects, "MutatingWebhookConfiguration")["metadata"]["annotations"];
    assert_eq!(annotations["cert-manager.io/inject-ca-from"], "trimtab-system/hooks");
    assert!(of_kind(&manifests(&["--no-webhooks"]).documents(), "MutatingWebhookConfiguration").is_null());
    assert_contains(&trimtab(["manifests", &module("myapp"), "--conversion"]).failure(), &["converts none"]);
}
