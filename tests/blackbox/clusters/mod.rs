//! Whatever kubectl and client-go cope with, the host does.

mod habits;
mod kubeconfigs;
mod proxies;

use trimtab_tests::prelude::*;

/// A kubeconfig for a new administrator, as `edit` leaves its cluster and its user.
fn kubeconfig(ns: &Namespace, via: Option<&Proxy>, edit: impl FnOnce(&mut Value, &mut Value)) -> String {
    let path = ns.admin_account().kubeconfig(via);
    let mut file: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    let (mut cluster, mut user) = (file["clusters"][0]["cluster"].take(), file["users"][0]["user"].take());
    edit(&mut cluster, &mut user);
    (file["clusters"][0]["cluster"], file["users"][0]["user"]) = (cluster, user);
    std::fs::write(&path, file.to_string()).unwrap();
    path
}

fn writer() -> Probe {
    let child =
        probe::apply_config_map("${/object/metadata/name}", json!({"of": "${/object/metadata/resourceVersion}"}));
    Probe::widgets().reconcile(json!([child]))
}

/// Starts a host with the kubeconfig, and shows that it watches and writes.
#[track_caller]
fn works_with(ns: &Namespace, kubeconfig: &str) -> Host {
    let host = ns.probe(&writer()).args(["--kubeconfig", kubeconfig]).start();
    ns.apply(probe::widget("w"));
    host.rerun(ns, "w").ok(0);
    host
}
