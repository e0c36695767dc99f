//! What `install`, `manifests`, `inspect` and `dev` grant and point out.

use std::collections::HashSet;

use trimtab_tests::command;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};

use super::support::{Tenant, shared};
use crate::myapp;

const RBAC: &str = "rbac.authorization.k8s.io";

#[test]
fn an_operator_runs_on_its_manifests_as_printed_and_every_request_for_it_is_its_accounts() {
    let (tenant, platform) = (Tenant::new(), &shared().platform);
    let printed = trimtab(["manifests", &module("myapp"), "-n", tenant.name(), "--config-map", "code"]).success();
    tenant.cluster().kubectl(&["apply", "--server-side", "-f", "-"], &printed).success();
    let handler = Handler::existing(&tenant, "myapp");
    handler.wait_for("Running");
    tenant.create(myapp::app("shop", json!({"message": "hello", "replicas": 1})));
    myapp::wait_until_rolled_out(&tenant, "shop");
    handler.wait_for_no_problem();

    let requests = tenant.audit(Match::any().user(&platform.account().user()));
    let resources = |user: &str| -> HashSet<&str> {
        requests.iter().filter(|request| request.impersonated == user).map(|request| &*request.resource).collect()
    };
    assert!(resources(&handler.user()).is_superset(&["configmaps", "myapps", "deployments", "services"].into()));
    assert!(resources("").is_subset(&["handlers", "serviceaccounts", "events"].into()), "{:?}", resources(""));
    assert!(requests.iter().all(|request| ["", &handler.user()].contains(&&*request.impersonated)));
}

#[test]
fn the_hosts_account_holds_its_lease_and_can_read_no_tenants_secret_and_write_no_workload() {
    let (tenant, account) = (Tenant::new(), shared().platform.account());
    let _handler = tenant.start(&Probe::widgets().rule("", "secrets", "*").rule("apps", "deployments", "*"));
    assert!(tenant.within("trimtab-system").get("Lease", "trimtab").unwrap()["spec"]["holderIdentity"].is_string());

    let secrets = account.api().within(tenant.name());
    assert_eq!(secrets.request("GET", &secrets.path("Secret", ""), &Value::Null).unwrap_err().code, 403);
    for (namespace, own) in [(tenant.name(), &["serviceaccounts"][..]), ("trimtab-system", &["leases", "secrets"])] {
        let review = account.api().create(json!({
            "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": namespace},
        }));
        let rules = items(&review["status"]["resourceRules"]);
        let mut resources: HashSet<&str> = rules.iter().flat_map(|rule| items(&rule["resources"])).map(text).collect();
        // Every account may ask about itself.
        resources.retain(|resource| !resource.starts_with("selfsubject"));
        let everywhere = ["handlers", "handlers/status", "events", "tokenreviews", "subjectaccessreviews"];
        assert_eq!(resources, everywhere.iter().chain(own).copied().collect());
        for rule in rules.iter().filter(|rule| rule["resources"][0] == "secrets") {
            assert_eq!(rule["resourceNames"], json!(["trimtab-webhook-tls"]));
        }
        for rule in rules.iter().filter(|rule| rule["resources"][0] == "serviceaccounts") {
            assert_eq!(rule["resourceNames"], json!(["probe"]));
        }
    }
}

#[test]
fn two_tenants_of_one_module_share_no_cluster_scoped_name() {
    let probe = Probe::widgets().descriptor("clusterRules", json!([rule("", "nodes", "get")]));
    let names = |tenant: &Tenant| -> HashSet<String> {
        let objects = Manifests::probe(tenant, &probe, &["-A"]).objects;
        let global = objects.iter().filter(|object| object["metadata"]["namespace"].is_null());
        global.map(|object| format!("{} {}", object["kind"], object["metadata"]["name"])).collect()
    };
    let (first, second) = (names(&Tenant::new()), names(&Tenant::new()));
    assert_eq!(first.len(), 4);
    assert!(first.is_disjoint(&second), "{first:?}");
}

#[test]
fn inspect_and_manifests_point_out_risky_requests_and_no_others() {
    let dir = tempfile::tempdir().unwrap();
    let config = dir.path().join("config.json");
    let ask = |subcommand: &str, probe: &Probe| {
        std::fs::write(&config, probe.config().to_string()).unwrap();
        trimtab([subcommand, &module("probe"), "--config", config.to_str().unwrap()])
    };
    let modest = Probe::of("v1", "ConfigMap").rule("", "configmaps", "get list watch");
    assert!(!ask("inspect", &modest).success().contains("Risks"));

    let risky = modest.rule("", "secrets", "get").rule("acme.example", "*", "get").rule(RBAC, "rolebindings", "create");
    let risky = risky.descriptor("egress", json!([{"host": "vault.example"}]));
    let risks = ["can read Secrets", "wildcard rule", "can change RBAC", "egress to vault.example:443"];
    let report = ask("inspect", &risky).success();
    assert_contains(report.split_once("Risks").unwrap().1, &risks);
    assert!(!report.contains("can write Secrets"));
    assert_contains(&ask("manifests", &risky).stderr, &risks);
}

#[test]
fn dev_runs_a_module_under_exactly_the_rbac_of_its_manifests() {
    // The gate lets this through and an administrator could do it: only the module's own account is refused.
    let role = json!({
        "apiVersion": format!("{RBAC}/v1"), "kind": "Role", "metadata": {"name": "reader"},
        "rules": [rule("", "secrets", "get")],
    });
    let probe = Probe::of("v1", "ConfigMap").rule("", "configmaps", "get list watch").rule(RBAC, "roles", "create");
    let probe = probe.labels("mine").reconcile(json!([{"op": "create", "object": role}]));
    let dir = tempfile::tempdir().unwrap();
    let config = dir.path().join("config.json");
    std::fs::write(&config, probe.config().to_string()).unwrap();
    let arguments = [&module("probe"), "--config", config.to_str().unwrap(), "-A"];
    let quiet = ["--metrics-bind-address", "0", "--health-probe-bind-address", "0", "--log-format", "json"];
    let host = Host::spawn(command().arg("dev").args(arguments).args(quiet).current_dir(dir.path()));
    host.wait_for_stdout("export KUBECONFIG=");

    let api = Api::from_kubeconfig(&dir.path().join(".trimtab/kubeconfig"));
    api.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map", "labels": {"mine": ""}}}));
    let run = host.first_run("map");
    assert_contains(
        text(&run.error(0)["message"]),
        &["system:serviceaccount:default:probe", "rights that it does not hold itself"],
    );
    let printed = trimtab([&["manifests"], &arguments[..]].concat()).documents();
    let role = printed.iter().find(|object| object["kind"] == "ClusterRole").unwrap();
    assert_eq!(api.get("ClusterRole", text(&role["metadata"]["name"])).unwrap()["rules"], role["rules"]);
}
