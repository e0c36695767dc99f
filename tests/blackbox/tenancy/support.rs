//! A host with webhooks that these tests share, and modules that define kinds of their own.

use std::sync::LazyLock;

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};
use trimtab_tests::webhooks::Certificates;

use crate::serve::support::{Tenant, with};

pub const FINALIZER: &str = "test.trimtab.dev/cleanup";

pub struct Shared {
    pub platform: Platform,
    pub certificates: Certificates,
    pub host: Host,
}

pub fn shared() -> &'static Shared {
    static SHARED: LazyLock<Shared> = LazyLock::new(|| {
        let platform = Platform::install();
        let certificates = Certificates::new(&platform.cluster().namespace());
        let flags = ["--poll-interval=2s", "--webhook-timeout=60s", "--log-level=debug"];
        let host = platform.serve().args(certificates.flags()).args(flags).start();
        wait_for_policies(platform.cluster());
        Shared { platform, certificates, host }
    });
    &SHARED
}

/// The API server takes seconds to compile them. It is asked about the last, which warns of a Handler's deletion.
pub fn wait_for_policies(cluster: &Cluster) {
    let ns = cluster.namespace();
    let spec = json!({"module": {"file": "none"}, "serviceAccountName": "none", "suspend": true});
    ns.create(json!({"apiVersion": "trimtab.dev/v1", "kind": "Handler", "metadata": {"name": "h"}, "spec": spec}));
    let finalizers = json!([{"name": FINALIZER, "apiVersion": "v1", "kind": "Pod", "namespaces": ["none"]}]);
    eventually("the policies to hold", || {
        ns.patch_status("Handler", "h", json!({"finalizers": finalizers}));
        cluster.kubectl(&["delete", "handler/h", "-n", ns.name(), "--dry-run=server"], "").stderr.contains("Warning")
    });
    ns.delete("Handler", "h");
}

pub fn tenant() -> Tenant<'static> {
    Tenant::of(&shared().platform, &shared().host)
}

/// The flags of `trimtab manifests` that lead the API server to the shared host.
pub fn wiring() -> [String; 2] {
    let Shared { certificates, host, .. } = shared();
    [
        format!("--webhook-url=https://{}", host.address_of("webhooks")),
        format!("--webhook-ca={}", certificates.ca_file()),
    ]
}

pub fn wired(tenant: &Tenant, probe: &Probe, flags: &[&str]) -> Manifests {
    let [url, ca] = wiring();
    Manifests::probe(tenant, probe, &[&[&*url, &*ca], flags].concat())
}

pub fn finalizing() -> Probe {
    Probe::widgets().controller("finalizer", json!(FINALIZER))
}

/// `finalize` is pending until the Widget has this annotation.
pub fn finalizing_when_told() -> Probe {
    finalizing().finalize(json!([{"op": "pending", "unless": "/object/metadata/annotations/go"}]))
}

pub fn tell_to_finish(api: &Api, name: &str) {
    api.patch("Widget", name, json!({"metadata": {"annotations": {"go": "yes"}}}));
}

pub fn labelled(name: &str, tier: &str) -> Value {
    with(probe::widget(name), json!({"metadata": {"name": name, "labels": {"tier": tier}}}))
}

/// Creates it, and waits until it has been reconciled.
pub fn held(api: &Api, object: Value) -> Value {
    let created = api.create(object);
    api.wait_for(text(&created["kind"]), text(&created["metadata"]["name"]), |it| {
        it["metadata"]["finalizers"].is_array()
    })
}

/// The handlers that have run `finalize` for this key.
pub fn finalizers_of(host: &Host, key: &str) -> Vec<String> {
    let runs = host.runs(key).into_iter().filter(|run| run.header["call"] == "finalize");
    let mut handlers: Vec<String> = runs.map(|run| run.handler).collect();
    handlers.dedup();
    handlers
}

/// The probe as the controller of a new kind, whose versions have these fields in their specs. The first is stored.
pub fn defining(kind: &str, versions: &[&str], fields: Value) -> Probe {
    let mut crd = probe::crd(kind, "Namespaced");
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": fields}}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": *name == versions[0], "schema": {"openAPIV3Schema": schema}});
    crd["spec"]["versions"] = versions.iter().map(version).collect();
    let probe = Probe::of(probe::API_VERSION, kind).rule(probe::GROUP, text(&crd["spec"]["names"]["plural"]), "*");
    probe.rule("", "configmaps", "*").descriptor("crds", json!([crd]))
}

pub fn instance(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": probe::API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Runs the command that a message gives between backticks, or at its end, as the administrator.
#[track_caller]
pub fn follow_advice(cluster: &Cluster, message: &str, start: &str) -> String {
    let command = &message[message.find(start).unwrap_or_else(|| panic!("no {start:?} in: {message}"))..];
    let words: Vec<&str> = command.split(['`', '\n']).next().unwrap().split(' ').collect();
    match words[0] {
        "kubectl" => cluster.kubectl(&words[1..], "").success(),
        _ => trimtab([&words[1..], &["--yes", "--kubeconfig", cluster.kubeconfig().to_str().unwrap()]].concat())
            .success(),
    }
}
