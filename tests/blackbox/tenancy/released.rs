//! What release 279406f printed and stored, under this one.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};
use trimtab_tests::documents;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests, Platform};
use trimtab_tests::webhooks::Certificates;

use super::support::{finalizers_of, follow_advice, wait_for_policies};

const RELIC: &str = "released.trimtab.dev/v1/Relic";

fn uids(api: &Api, objects: &[Value]) -> BTreeMap<String, Value> {
    let uid = |object: &Value| {
        let (kind, name) =
            (format!("{}/{}", text(&object["apiVersion"]), text(&object["kind"])), text(&object["metadata"]["name"]));
        let found = api.within(text(&object["metadata"]["namespace"])).get(&kind, name);
        (format!("{kind} {name}"), found.unwrap_or_else(|| panic!("{kind} {name} is gone"))["metadata"]["uid"].clone())
    };
    objects.iter().map(uid).collect()
}

/// The stored objects, with the marks that follow from the first one's UID.
fn restore(ns: &Namespace) -> Vec<Value> {
    let stored = include_str!("released/objects.yaml");
    let nth = |text: &str, at: usize| documents(text)[0]["items"][at].clone();
    let kept = ns.create(nth(stored, 0));
    let uid = text(&kept["metadata"]["uid"]);
    let owner = format!("{:x}", Sha256::digest(format!("probe\0main\0{uid}")));
    let child = nth(&stored.replace("PRIMARY_UID", uid).replace("OWNER_HASH", &owner[..32]), 2);
    // Who creates an object becomes the manager of its fields.
    let managers = json!({"metadata": {"managedFields": child["metadata"]["managedFields"]}});
    ns.create(child);
    vec![kept.clone(), ns.create(nth(stored, 1)), ns.patch("ConfigMap", "kept-child", managers)]
}

#[test]
fn an_installation_of_the_first_release_is_upgraded_with_nothing_made_again() {
    let install = include_str!("released/install.yaml");
    let platform = Platform::from_manifests(install);
    let cluster = platform.cluster();
    let apply = |printed: &str| cluster.kubectl(&["apply", "--server-side", "-f", "-"], printed);
    cluster.kubectl(&["create", "namespace", "team-a"], "").success();
    let (ns, wasm) = (Namespace::existing(cluster, "team-a"), std::fs::read(module("probe")).unwrap());
    let certificates = Certificates::new(&ns);
    let address = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let url = format!("https://{address}");
    let manifests = include_str!("released/manifests.yaml").replace("WEBHOOK_URL", &url);
    let manifests = manifests.replace("MODULE", &STANDARD.encode(&wasm));
    // The objects were there before their webhook had to be asked.
    let mut crd = documents(&manifests).remove(0);
    crd["spec"].as_object_mut().unwrap().remove("conversion");
    apply(&crd.to_string()).success();
    ns.wait_for("CustomResourceDefinition", "relics.released.trimtab.dev", |crd| {
        condition(crd, "Established")["status"] == "True"
    });
    let stored = restore(&ns);
    let child = ns.get("ConfigMap", "kept-child");
    apply(&manifests).success();
    let status = include_str!("released/status.json").replace("DIGEST", &format!("sha256:{:x}", Sha256::digest(&wasm)));
    ns.patch_status("Handler", "probe", serde_json::from_str(&status).unwrap());
    let all = [documents(install), documents(&manifests), stored].concat();
    let before = uids(&ns, &all);

    // First the host alone.
    apply(&trimtab(["install"]).success()).success();
    wait_for_policies(cluster);
    let serving = [format!("--webhook-cert-path={}", certificates.dir()), format!("--webhook-bind-address={address}")];
    let host = platform.serve().args(serving).args(["--poll-interval=2s", "--webhook-timeout=60s"]).start();
    let handler = Handler::existing(&ns, "probe");
    let has_mark = |relic: &Value| relic["metadata"]["annotations"].to_string().contains("team-a/probe");
    ns.wait_for(RELIC, "kept", has_mark);
    host.wait_for_run("team-a/kept", |run| run.header["call"] == "reconcile");
    let converts =
        || eventually("a conversion", || ns.request("GET", "/apis/released.trimtab.dev/v2/relics", &Value::Null));
    converts();

    // Then its manifests, whose converter takes over only with an administrator's consent.
    let probe = serde_json::from_value::<BTreeMap<String, Value>>(handler.get()["spec"]["config"].take()).unwrap();
    let probe = probe.into_iter().fold(Probe::widgets(), |probe, (key, value)| probe.set(&key, value));
    let current =
        Manifests::probe(&ns, &probe, &["--config-map=code", "--conversion", "--inject-ca", "--webhook-url", &url]);
    let refusal = current.kubectl("apply").failure();
    assert!(refusal.contains("the conversion webhook changes") && !refusal.contains(".spec.size"), "{refusal}");
    follow_advice(cluster, &refusal, "kubectl annotate");
    current.kubectl("apply").success();
    handler.wait_for("Running");
    handler.wait_for_no_problem();
    converts();
    assert_eq!(uids(&ns, &all), before);
    let (marked, child) = (ns.get("ConfigMap", "kept-child").unwrap(), child.unwrap());
    for kept in ["/data", "/metadata/ownerReferences", "/metadata/labels/trimtab.dev~1owner"] {
        assert_eq!(marked.pointer(kept), child.pointer(kept));
    }
    assert!(marked["metadata"]["labels"]["trimtab.dev/parent"].is_string());
    assert_eq!(ns.audit(Match::writes().name("kept-child").impersonated(&handler.user())).len(), 1);

    // One that left the selector under the old release has no mark, and is finalized all the same.
    cluster.kubectl(&["delete", "namespace", "team-a", "--wait=false"], "").success();
    ns.wait_until_gone("Namespace", "team-a");
    for name in ["team-a/kept", "team-a/strayed"] {
        assert_eq!(finalizers_of(&host, name), [handler.id()]);
    }
}
