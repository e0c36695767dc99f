//! The requests of a module that an administrator should think twice about.

use serde_json::Value;
use trimtab_core::access::Rule;
use trimtab_core::descriptor::{Converter, Descriptor, FailurePolicy, Webhook, WebhookType};

use trimtab_cluster::builtin;

const READ: &[&str] = &["get", "list", "watch", "patch"];
const WRITE: &[&str] = &["create", "update", "patch"];
const ANY: &[&str] = &["get", "create", "update", "patch", "delete"];
const RBAC: &str = "rbac.authorization.k8s.io";
const ROLES: &[&str] = &["roles", "rolebindings", "clusterroles", "clusterrolebindings"];
const RUNS_PODS: &str = "can run Pods, and so use any Secret or ServiceAccount of its namespaces";

/// A group, resources, verbs, and what they let a module do. A patch returns the object, so it reads too.
const POWERS: &[(&str, &[&str], &[&str], &str)] = &[
    ("", &["secrets"], READ, "can read Secrets"),
    ("", &["secrets"], WRITE, "can write Secrets"),
    (RBAC, ROLES, WRITE, "can change RBAC, and so pass its rights on"),
    (RBAC, ROLES, &["escalate", "bind"], "can grant RBAC rights that it does not hold"),
    ("", &["users", "groups", "serviceaccounts"], &["impersonate"], "can impersonate others"),
    (
        "",
        &["serviceaccounts/token"],
        &["create"],
        "can get tokens of ServiceAccounts, and so act as them outside the host",
    ),
    (
        "",
        &["pods/exec", "pods/attach", "pods/ephemeralcontainers", "nodes/proxy"],
        ANY,
        "can run commands in Pods, and so read their Secrets and act as their accounts",
    ),
    ("", &["pods/portforward"], ANY, "can connect to any port of a Pod, past NetworkPolicies and to its localhost"),
    ("", &["pods/log"], &["get"], "can read Pods' logs, and any secret in them"),
    ("", &["pods/proxy", "services/proxy"], ANY, "can reach the cluster's network through the API server"),
    ("", &["pods", "replicationcontrollers"], WRITE, RUNS_PODS),
    ("apps", &["deployments", "statefulsets", "daemonsets", "replicasets"], WRITE, RUNS_PODS),
    ("batch", &["jobs", "cronjobs"], WRITE, RUNS_PODS),
    ("", &["nodes", "persistentvolumes"], WRITE, "can change Nodes or PersistentVolumes, and so reach machines"),
    ("certificates.k8s.io", &["certificatesigningrequests/approval"], WRITE, "can approve certificates"),
    ("apiextensions.k8s.io", &["customresourcedefinitions"], WRITE, "can change any CRD"),
    (
        "admissionregistration.k8s.io",
        &["mutatingwebhookconfigurations", "validatingwebhookconfigurations", "validatingadmissionpolicies"],
        WRITE,
        "can change admission control, and so see or alter any request",
    ),
    ("trimtab.dev", &["handlers"], WRITE, "can change Handlers, and so run code as their accounts"),
];

pub fn risks(descriptor: &Descriptor, crds: &[Value]) -> Vec<String> {
    let rules = || descriptor.rules.iter().chain(&descriptor.cluster_rules);
    let has_wildcard =
        |rule: &&Rule| rule.api_groups.iter().chain(&rule.resources).chain(&rule.verbs).any(|word| word.contains('*'));
    let mut risks: Vec<String> =
        rules().filter(has_wildcard).map(|rule| format!("has a wildcard rule: {rule}")).collect();
    for (group, resources, verbs, power) in POWERS {
        let grants = |rule: &Rule| {
            resources.iter().any(|resource| rule.covers(group, resource))
                && verbs.iter().any(|verb| rule.has_verb(verb))
        };
        if rules().any(grants) && !risks.iter().any(|risk| risk == power) {
            risks.push(power.to_string());
        }
    }
    let has = |resources: &[&str], verbs: &[&str]| {
        rules().any(|rule| resources.iter().any(|it| rule.covers(RBAC, it)) && verbs.iter().any(|it| rule.has_verb(it)))
    };
    if has(&["rolebindings", "clusterrolebindings"], WRITE) && !has(&["roles", "clusterroles"], &["bind"]) {
        risks.push(
            "has no `bind` rule, so RBAC refuses its bindings of any role with rights that it lacks itself".into(),
        );
    }
    let namespaced = builtin::all().iter().filter(|resource| resource.namespaced);
    let misplaced = namespaced
        .filter(|resource| descriptor.cluster_rules.iter().any(|rule| rule.covers(resource.group(), &resource.plural)));
    risks.extend(misplaced.take(3).map(|resource| {
        format!("has {} in clusterRules, so its account gets them in every namespace", resource.qualified())
    }));
    risks.extend(
        descriptor
            .egress
            .iter()
            .map(|endpoint| format!("has egress to {endpoint}, and can send there all that it reads")),
    );
    for Webhook { webhook_type, admits, failure_policy, .. } in &descriptor.webhooks {
        let power = if *webhook_type == WebhookType::Mutating { "change" } else { "refuse" };
        let outage = if *failure_policy == FailurePolicy::Fail { ", and blocks them while it is down" } else { "" };
        let objects = format!("{}.{}", admits.resource, admits.group());
        let risk = format!(
            "can see and {power} anyone's writes of {} in its namespaces{outage}",
            objects.trim_end_matches('.')
        );
        risks.extend((!risks.contains(&risk)).then_some(risk));
    }
    risks.extend(descriptor.converters.iter().map(|Converter { group, kind }| {
        format!("can, as their converter, see and rewrite every {kind}.{group} in all namespaces, whatever its own are")
    }));
    let converted = crds.iter().filter(|crd| crd["spec"]["conversion"]["strategy"] == "Webhook");
    risks.extend(converted.map(|crd| {
        format!("has a conversion webhook in CRD {}, which the API server will call", crd["metadata"]["name"])
    }));
    risks
}
