//! A CRD belongs to the platform, and no tenant's manifests can take it from another.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests, Platform};

use super::support::*;

fn size() -> Value {
    json!({"size": {"type": "integer"}})
}

#[test]
fn removing_one_tenant_takes_nothing_from_another_and_the_crd_goes_only_on_purpose() {
    let (a, b) = (tenant(), tenant());
    let probe = defining("Ledger", &["v1"], size()).reconcile(json!([probe::apply_config_map("child", json!({}))]));
    let [of_a, of_b] = [&a, &b].map(|tenant| Manifests::probe(tenant, &probe, &[]));
    [&of_a, &of_b].iter().for_each(|manifests| _ = manifests.kubectl("apply").success());
    let ledger = b.create(instance("Ledger", "books", json!({"size": 1})));
    b.wait_until_present("ConfigMap", "child");
    let options = &of_a.find("CustomResourceDefinition")["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
    assert_eq!(options, "Prune=false,Delete=false");

    let mut refusal = String::new();
    for manifests in [&of_a, &of_b, &of_b] {
        refusal = manifests.kubectl("delete").failure();
        assert_contains(&refusal, &["ledgers.test.trimtab.dev", "every namespace"]);
        assert_eq!(b.get("Ledger", "books"), Some(ledger.clone()));
    }
    assert!(a.get("Handler", "probe").is_none() && a.get("ServiceAccount", "probe").is_none());
    follow_advice(b.cluster(), &refusal, "kubectl annotate");
    of_b.kubectl("delete").success();
}

#[test]
fn with_the_host_removed_first_its_handlers_and_every_tenants_objects_stay() {
    let platform = Platform::install();
    let (cluster, probe) = (platform.cluster(), defining("Ledger", &["v1"], size()));
    let (a, b) = (cluster.namespace(), cluster.namespace());
    let [of_a, of_b] = [&a, &b].map(|ns| Manifests::probe(ns, &probe, &[]));
    [&of_a, &of_b].iter().for_each(|manifests| _ = manifests.kubectl("apply").success());
    b.create(instance("Ledger", "books", json!({})));
    wait_for_policies(cluster);

    let refusal = cluster.kubectl(&["delete", "--wait=false", "-f", "-"], &trimtab(["install"]).success()).failure();
    assert_contains(
        &refusal,
        &["handlers.trimtab.dev", "holds the converters", "annotate namespace trimtab-system trimtab"],
    );
    assert!(a.get("Namespace", "trimtab-system").unwrap()["metadata"]["deletionTimestamp"].is_null());
    let try_to_delete = || cluster.kubectl(&["delete", "crd", "ledgers.test.trimtab.dev", "--dry-run=server"], "");
    eventually("only the tenants' own guards to be left", || try_to_delete().stderr.contains("uses this CRD"));
    let again = cluster.kubectl(&["delete", "--wait=false", "-f", "-"], &trimtab(["install"]).success()).failure();
    assert_contains(&again, &["uses this CRD", "annotate crd handlers.trimtab.dev"]);
    assert_contains(&of_a.kubectl("delete").failure(), &["uses this CRD"]);
    assert!(b.get("Ledger", "books").is_some() && b.get("Handler", "probe").is_some());
}

#[test]
fn an_older_version_cannot_narrow_the_crd_unless_an_administrator_says_so_each_time() {
    let (a, b) = (tenant(), tenant());
    let backup = json!({"type": "object", "properties": {"kind": {"type": "string", "enum": ["full", "delta"]}}});
    let newer = json!({"size": {"type": "integer"}, "backup": backup});
    let print = |fields: &Value| Manifests::probe(&b, &defining("Vault", &["v1"], fields.clone()), &[]);
    print(&size()).kubectl("apply").success();
    let upgrade = Manifests::probe(&a, &defining("Vault", &["v1"], newer.clone()), &[]);
    upgrade.kubectl("apply").success();
    let spec = json!({"size": 1, "backup": {"kind": "delta"}});
    eventually("the new field to be kept", || {
        a.request("POST", &(a.path("Vault", "") + "?fieldValidation=Strict"), &instance("Vault", "v", spec.clone()))
    });

    let changed = |pointer: &str, key: &str, value: Value| {
        let mut fields = newer.clone();
        fields.pointer_mut(pointer).unwrap()[key] = value;
        fields
    };
    for (fields, loss) in [
        (size(), "v1 .spec.backup is dropped"),
        (changed("/backup/properties/kind", "enum", json!(["full"])), ".spec.backup.kind loses the value delta"),
        (changed("/backup", "required", json!(["kind"])), ".spec.backup.kind is newly required"),
        (changed("/size", "type", json!("string")), ".spec.size changes type"),
        (changed("/size", "maximum", json!(5)), ".spec.size gains maximum"),
    ] {
        assert_contains(&print(&fields).kubectl("apply").failure(), &[loss, "--no-crds", "allow-change"]);
        assert_eq!(a.get("Vault", "v").unwrap()["spec"], spec);
    }
    Manifests::probe(&b, &defining("Vault", &["v1"], size()), &["--no-crds"]).kubectl("apply").success();
    Handler::existing(&b, "probe").wait_for("Running");

    follow_advice(a.cluster(), &print(&size()).kubectl("apply").failure(), "kubectl annotate");
    print(&size()).kubectl("apply").success();
    upgrade.kubectl("apply").success();
    assert_contains(&print(&size()).kubectl("apply").failure(), &["is dropped"]);
}

#[test]
fn a_module_cannot_give_itself_the_administrators_consent() {
    let probe = defining("Sneak", &["v1"], size());
    let mut crds = probe.config()["descriptor"]["crds"].take();
    crds[0]["metadata"]["annotations"] = json!({"trimtab.dev/allow-delete": "true", "trimtab.dev/allow-change": "1"});
    let printed = Manifests::probe(&tenant(), &probe.descriptor("crds", crds), &[]);
    assert!(!printed.find("CustomResourceDefinition")["metadata"].to_string().contains("allow-"));
}

#[test]
fn no_examples_schema_admits_a_number_or_a_list_that_its_type_refuses() {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("database");
    let database = |size: i64| {
        let spec = json!({"engine": "postgres", "replicas": 1, "storageGB": size});
        json!({"apiVersion": "acme.io/v1alpha1", "kind": "Database", "metadata": {"name": "big"}, "spec": spec})
    };
    assert_contains(&ns.try_create(database(3_000_000_000)).unwrap_err().message, &["storageGB", "2147483647"]);
    ns.create(database(2_000_000_000));
    let set_time = |time: Value| {
        let ready =
            json!({"type": "Ready", "status": "True", "reason": "R", "message": "", "lastTransitionTime": time});
        ns.request("PATCH", &ns.path("Database", "big/status"), &json!({"status": {"conditions": [ready]}}))
    };
    for time in [json!([1]), json!("2020-01-01T00:00:00x5Z"), json!("2020-01-01T00:00:00+99:99")] {
        assert_contains(&set_time(time).unwrap_err().message, &["lastTransitionTime"]);
    }
    set_time(json!("2020-01-01T00:00:00.5+05:30")).unwrap();
}

#[test]
fn a_schema_admits_as_an_ip_address_what_rust_parses_as_one() {
    let tenant = tenant();
    let probe = defining("Peer", &["v1"], json!({"address": {"type": "string", "format": "ip"}}));
    Manifests::probe(&tenant, &probe, &["--crds"]).kubectl("apply").success();
    eventually("the kind to be served", || {
        tenant.cluster().kubectl(&["get", "peers", "-A"], "").stderr.contains("No res")
    });
    for (at, address) in ["10.0.0.1", "::ffff:1.2.3.4", "fe80::1", "010.0.0.1", "1.2.3", "host", ""].iter().enumerate()
    {
        let created = tenant.try_create(instance("Peer", &format!("p{at}"), json!({"address": address})));
        assert_eq!(created.is_ok(), address.parse::<std::net::IpAddr>().is_ok(), "{address}");
    }
}
