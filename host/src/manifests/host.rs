//! The host's own installation. Its account can read no Secret but its own certificate, and write no workload.
//!
//! The chart in `deploy/chart` makes the same objects, and a test holds the two equal.

use serde_json::{Value, json};
use trimtab_core::access::Rule;

use super::{HOST_ACCOUNT, WEBHOOK_SECRET, WEBHOOK_SERVICE, events_rule, grant, object};
use trimtab_cluster::Account;

const NAME: &str = "trimtab";
/// The image's user and group.
const USER: u32 = 65532;
const CACHE_DIR: &str = "/var/cache/trimtab";

pub struct HostOptions<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
    /// The container's limit, from which the host derives its totals.
    pub memory: &'a str,
    pub shards: u16,
    pub handler_selector: Option<&'a str>,
}

/// The CRD as its file has it, which keeps its order and its folded descriptions.
pub fn handler_crd() -> &'static str {
    include_str!("handler-crd.yaml")
}

/// All but the CRD and the policies. Cluster-wide names end in the namespace, so that hosts can be installed side by side.
pub fn host(options: &HostOptions<'_>) -> Vec<Value> {
    let namespace = options.namespace;
    let mut home = object("v1", "Namespace", None, namespace, json!({}));
    home["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "restricted".into();
    // It holds the converters.
    super::marks::protect(&mut home);

    let service = |name: &str, port_name: &str, port: u16| {
        let ports = json!([{"name": port_name, "port": port, "targetPort": port_name}]);
        object("v1", "Service", Some(namespace), name, json!({"spec": {"selector": pod_labels(), "ports": ports}}))
    };
    let budget = json!({
        "selector": {"matchLabels": pod_labels()},
        "maxUnavailable": 1,
        "unhealthyPodEvictionPolicy": "AlwaysAllow",
    });
    let mut objects = access(namespace);
    objects.extend([
        // The host fills it in, and so needs no right to create Secrets.
        object("v1", "Secret", Some(namespace), WEBHOOK_SECRET, json!({"type": "Opaque"})),
        service("trimtab-metrics", "metrics", 8080),
        service(WEBHOOK_SERVICE, "webhooks", 443),
        service("trimtab-console", "console", 8082),
        object("apps/v1", "Deployment", Some(namespace), NAME, json!({"spec": deployment(options)})),
        object("policy/v1", "PodDisruptionBudget", Some(namespace), NAME, json!({"spec": budget})),
    ]);
    for object in &mut objects {
        json_patch::merge(&mut object["metadata"]["labels"], &pod_labels());
    }
    objects.insert(0, home);
    objects
}

/// Those of the host's objects that are in no namespace.
pub(super) fn cluster_wide(namespace: &str) -> Vec<Value> {
    let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, "handlers.trimtab.dev", json!({}));
    access(namespace).into_iter().filter(|object| object["metadata"]["namespace"].is_null()).chain([crd]).collect()
}

fn pod_labels() -> Value {
    json!({"app.kubernetes.io/name": NAME})
}

/// The host's account and rights, and the role that its scrapers need.
fn access(namespace: &str) -> Vec<Value> {
    let account = Account { namespace: namespace.into(), name: HOST_ACCOUNT.into() };
    let everywhere = [
        Rule::new("trimtab.dev", "handlers", &["list", "watch"]),
        Rule::new("trimtab.dev", "handlers/status", &["patch"]),
        events_rule(),
        // To check those who ask for metrics or the console.
        Rule::new("authentication.k8s.io", "tokenreviews", &["create"]),
        Rule::new("authorization.k8s.io", "subjectaccessreviews", &["create"]),
    ];
    let at_home = [
        // One for each shard and each replica, whose names are not known here.
        Rule::new("coordination.k8s.io", "leases", &["get", "list", "watch", "create", "update", "delete"]),
        Rule::new("", "secrets", &["get", "update"]).named(WEBHOOK_SECRET),
    ];
    let reader = json!({"rules": [{"nonResourceURLs": ["/metrics"], "verbs": ["get"]}]});
    let reader_name = format!("trimtab-metrics-reader:{namespace}");

    let mut objects = vec![object("v1", "ServiceAccount", Some(namespace), HOST_ACCOUNT, json!({}))];
    objects.extend(grant(None, &format!("trimtab-host:{namespace}"), &everywhere, &account));
    objects.extend(grant(Some(namespace), "trimtab-host", &at_home, &account));
    objects.push(object("rbac.authorization.k8s.io/v1", "ClusterRole", None, &reader_name, reader));
    objects
}

fn arguments(options: &HostOptions<'_>) -> Vec<String> {
    let fixed = [
        "serve",
        "--leader-elect",
        "--log-format=json",
        "--metrics-bind-address=:8080",
        "--health-probe-bind-address=:8081",
        &format!("--cache-dir={CACHE_DIR}"),
        "--module-dir=/modules",
        "--metrics-secure",
        "--webhook-bind-address=:9443",
        &format!("--webhook-cert-secret={WEBHOOK_SECRET}"),
        "--console-bind-address=:8082",
        "--console-advertise-host=$(POD_IP)",
    ];
    let shards = (options.shards > 1).then(|| format!("--shards={}", options.shards));
    let selector = options.handler_selector.map(|selector| format!("--handler-selector={selector}"));
    fixed.into_iter().map(String::from).chain(shards).chain(selector).collect()
}

fn deployment(options: &HostOptions<'_>) -> Value {
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "health"}, "timeoutSeconds": 5});
    let container = json!({
        "name": NAME,
        "image": options.image,
        "args": arguments(options),
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [
            {"name": "metrics", "containerPort": 8080}, {"name": "health", "containerPort": 8081},
            {"name": "console", "containerPort": 8082}, {"name": "webhooks", "containerPort": 9443},
        ],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"memory": options.memory}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "cache", "mountPath": CACHE_DIR}],
    });
    let spread = json!({
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": pod_labels()},
    });
    json!({
        "replicas": 2,
        "selector": {"matchLabels": pod_labels()},
        "template": {
            "metadata": {"labels": pod_labels()},
            "spec": {
                "serviceAccountName": HOST_ACCOUNT,
                // A Service's variables would share their prefix with the host's own.
                "enableServiceLinks": false,
                // Longer than --drain-timeout, so that the Leases are released.
                "terminationGracePeriodSeconds": 40,
                "securityContext": {
                    "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER,
                    "seccompProfile": {"type": "RuntimeDefault"},
                },
                "nodeSelector": {"kubernetes.io/os": "linux"},
                "topologySpreadConstraints": [spread],
                "containers": [container],
                "volumes": [{"name": "cache", "emptyDir": {}}],
            },
        },
    })
}
