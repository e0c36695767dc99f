//! The host's own installation. Its account can read no Secret and write no workload.

use serde_json::{Value, json};
use trimtab_core::access::Rule;

use super::{HOST_ACCOUNT, events_rule, grant, object};
use crate::cluster::Account;

pub struct HostOptions<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
}

/// The CRD as its file has it, which keeps its order and its folded descriptions.
pub fn handler_crd() -> &'static str {
    include_str!("handler-crd.yaml")
}

/// All but the CRD.
pub fn host(HostOptions { namespace, image }: &HostOptions<'_>) -> Vec<Value> {
    let account = Account { namespace: namespace.to_string(), name: HOST_ACCOUNT.into() };
    let handlers = [
        Rule::new("trimtab.dev", "handlers", &["list", "watch"]),
        Rule::new("trimtab.dev", "handlers/status", &["patch"]),
        events_rule(),
        // To check those who ask for metrics.
        Rule::new("authentication.k8s.io", "tokenreviews", &["create"]),
        Rule::new("authorization.k8s.io", "subjectaccessreviews", &["create"]),
    ];
    // One for each shard and each replica, whose names are not known here.
    let lease = [Rule::new("coordination.k8s.io", "leases", &["get", "list", "watch", "create", "update", "delete"])];
    let mut objects = vec![
        object("v1", "Namespace", None, namespace, json!({})),
        object("v1", "ServiceAccount", Some(namespace), HOST_ACCOUNT, json!({})),
    ];
    objects.extend(grant(None, &format!("trimtab-host:{namespace}"), &handlers, &account));
    objects.extend(grant(Some(namespace), "trimtab-host", &lease, &account));
    objects.push(object("apps/v1", "Deployment", Some(namespace), "trimtab", json!({"spec": deployment(image)})));
    objects
}

fn deployment(image: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": "trimtab"});
    let probe = |path: &str| json!({"httpGet": {"path": path, "port": "health"}, "timeoutSeconds": 5});
    let container = json!({
        "name": "trimtab",
        "image": image,
        "args": [
            "serve", "--leader-elect", "--log-format=json", "--metrics-bind-address=:8080",
            "--health-probe-bind-address=:8081", "--cache-dir=/var/cache/trimtab", "--module-dir=/modules",
        ],
        "ports": [{"name": "metrics", "containerPort": 8080}, {"name": "health", "containerPort": 8081}],
        "livenessProbe": probe("/healthz"),
        "readinessProbe": probe("/readyz"),
        "resources": {"requests": {"cpu": "100m", "memory": "256Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "cache", "mountPath": "/var/cache/trimtab"}],
    });
    json!({
        "replicas": 2,
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels},
            "spec": {
                "serviceAccountName": HOST_ACCOUNT,
                "terminationGracePeriodSeconds": 40,
                "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container],
                "volumes": [{"name": "cache", "emptyDir": {}}],
            },
        },
    })
}
