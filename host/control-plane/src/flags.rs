//! The programs' command lines. Paths are relative to the private folder, where the programs run.

use crate::credentials::{SERVING_CERTIFICATE, SERVING_KEY, SIGNING_KEY, TOKENS, VERIFYING_KEY};
use crate::state::ETCD_DATA;

/// etcd asks for no credentials, so it listens where only the folder's owner can reach it. It
/// insists on a port even here, and a relative name keeps within the limit on a socket's path.
pub const ETCD_SOCKET: &str = "etcd-client:0";
pub const ETCD_PEER_SOCKET: &str = "etcd-peer:0";
pub const SYSTEM_KUBECONFIG: &str = "system.kubeconfig";
pub const AUDIT_POLICY: &str = "audit-policy.json";

const CONTROLLERS: [&str; 10] = [
    "clusterrole-aggregation-controller",
    "cronjob-controller",
    "deployment-controller",
    "garbage-collector-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "replicaset-controller",
    "serviceaccount-controller",
    "statefulset-controller",
];

pub fn etcd() -> Vec<String> {
    let peer = format!("unix://{ETCD_PEER_SOCKET}");
    vec![
        format!("--data-dir={ETCD_DATA}"),
        format!("--listen-client-urls=unix://{ETCD_SOCKET}"),
        format!("--advertise-client-urls=unix://{ETCD_SOCKET}"),
        format!("--listen-peer-urls={peer}"),
        format!("--initial-advertise-peer-urls={peer}"),
        format!("--initial-cluster=default={peer}"),
        "--enable-grpc-gateway=false".into(),
        "--unsafe-no-fsync".into(),
    ]
}

pub fn api_server(port: u16) -> Vec<String> {
    vec![
        format!("--etcd-servers=unix://{ETCD_SOCKET}"),
        format!("--secure-port={port}"),
        format!("--tls-cert-file={SERVING_CERTIFICATE}"),
        format!("--tls-private-key-file={SERVING_KEY}"),
        // So that a stand-in for a node can tell the API server from other users of the machine.
        format!("--kubelet-client-certificate={SERVING_CERTIFICATE}"),
        format!("--kubelet-client-key={SERVING_KEY}"),
        format!("--token-auth-file={TOKENS}"),
        format!("--service-account-key-file={VERIFYING_KEY}"),
        format!("--service-account-signing-key-file={SIGNING_KEY}"),
        "--service-account-issuer=https://kubernetes.default.svc".into(),
        "--bind-address=127.0.0.1".into(),
        "--advertise-address=127.0.0.1".into(),
        "--endpoint-reconciler-type=none".into(),
        "--authorization-mode=RBAC".into(),
        "--service-cluster-ip-range=10.0.0.0/16".into(),
        "--allow-privileged=true".into(),
        // It refuses Pods until the controller manager, if there is one, has made their account.
        "--disable-admission-plugins=ServiceAccount".into(),
        "--enable-priority-and-fairness=false".into(),
        "--profiling=false".into(),
    ]
}

pub fn audit(log: &std::path::Path) -> Vec<String> {
    vec![
        format!("--audit-policy-file={AUDIT_POLICY}"),
        format!("--audit-log-path={}", log.display()),
        // In megabytes. The log must not rotate under its reader.
        "--audit-log-maxsize=1000000".into(),
    ]
}

pub fn controller_manager() -> Vec<String> {
    vec![
        format!("--kubeconfig={SYSTEM_KUBECONFIG}"),
        format!("--controllers={}", CONTROLLERS.join(",")),
        "--leader-elect=false".into(),
        "--secure-port=0".into(),
        "--kube-api-qps=200".into(),
        "--kube-api-burst=400".into(),
    ]
}
