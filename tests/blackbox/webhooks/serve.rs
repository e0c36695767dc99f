//! Webhooks under `trimtab serve`, through the API server.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use trimtab_tests::http_client::Connection;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};
use trimtab_tests::webhooks::{creation, on_widgets};

use super::{validator, warning};
use crate::serve::support::{probe_variant, vacant};

const SECRET: &str = "trimtab-webhook-tls";

pub fn replica(platform: &Platform, flags: &[&str]) -> Host {
    let own = [
        "--webhook-bind-address=127.0.0.1:0",
        "--webhook-dns-name=127.0.0.1",
        "--webhook-shutdown-delay=0",
        "--webhook-timeout=60s",
        "--poll-interval=1s",
    ];
    platform.serve().args(["--webhook-cert-secret", SECRET]).args(own).args(flags).start()
}

pub fn url(host: &Host) -> String {
    format!("https://{}", host.address_of("webhooks"))
}

fn ca(platform: &Platform) -> String {
    let secret = platform
        .cluster()
        .api()
        .within("trimtab-system")
        .wait_for("Secret", SECRET, |it| it["data"]["ca.crt"].is_string());
    String::from_utf8(STANDARD.decode(text(&secret["data"]["ca.crt"])).unwrap()).unwrap()
}

/// A creation through the API server that stores nothing.
pub fn rehearse(api: &Api, object: &Value) -> Result<Value, String> {
    api.request("POST", &(api.path(text(&object["kind"]), "") + "?dryRun=All"), object)
        .map_err(|refusal| refusal.message)
}

/// A mutating webhook that sets `spec.mark` to the config's.
fn marker(mark: &str) -> Probe {
    let script = json!([{"op": "echo", "value": {"before": {}, "after": {"spec": {"mark": "${/config/mark}"}}}}]);
    let probe = validator(json!([])).descriptor("webhooks", json!([on_widgets("main", "mutating")]));
    probe.set("mutate", script).set("mark", mark.into()).set("quiet", true.into())
}

#[test]
fn a_swap_and_a_rotation_drop_no_request_and_the_host_keeps_the_ca_bundle_current() {
    let platform = Platform::install();
    let (ns, host) = (platform.cluster().namespace(), replica(&platform, &["--webhook-cert-lifetime=45s"]));
    let handler = Manifests::probe(&ns, &marker("first"), &["--webhook-url", &url(&host), "--inject-ca"]).start();
    let mark = || rehearse(&ns, &probe::widget("w")).map(|widget| text(&widget["spec"]["mark"]).to_owned());
    eventually("the webhook to be called", || mark().is_ok_and(|mark| mark == "first"));

    let (ca, is_done, path) = (ca(&platform), AtomicBool::new(false), format!("/mutate/{}/main", handler.id()));
    let connect = || Connection::tls(&host.address_of("webhooks"), &ca, None).unwrap();
    let first = connect().certificate;
    let marks = std::thread::scope(|scope| {
        let load = scope.spawn(|| {
            let mut marks = HashSet::new();
            // The API server keeps its connection, so a new one shows what a handshake meets.
            while !is_done.load(Relaxed) {
                marks.insert(mark().unwrap());
                connect().post(&path, &creation(&probe::widget("w"), ns.name())).json();
                std::thread::park_timeout(std::time::Duration::from_millis(20));
            }
            marks
        });
        let changes = scope.spawn(|| {
            platform.put_file("second.wasm", &probe_variant("second"));
            handler
                .change(json!({"module": {"file": "second.wasm"}, "config": marker("second").config()}))
                .wait_for("Running");
            handler.change(json!({"module": {"file": "absent.wasm"}})).wait_for("ModuleNotFound");
            eventually("a new certificate", || connect().certificate != first);
        });
        let changed = changes.join();
        is_done.store(true, Relaxed);
        changed.and(load.join()).unwrap()
    });
    assert!(marks.contains("second") && marks.is_subset(&["first".into(), "second".into()].into()), "{marks:?}");

    let name = format!("probe.{}.trimtab.dev", ns.name());
    let path = ns.path("MutatingWebhookConfiguration", &name);
    ns.request("PATCH", &path, &json!([{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}])).unwrap();
    ns.wait_for("MutatingWebhookConfiguration", &name, |it| {
        it["webhooks"][0]["clientConfig"]["caBundle"] == STANDARD.encode(&ca)
    });
    ns.delete("ClusterRoleBinding", &format!("{}:ca", handler.grant()));
    assert_eq!(handler.wait_for_problem("trimtab manifests --inject-ca")["reason"], "CANotInjected");
}

#[test]
fn every_replica_answers_as_the_handlers_account_and_is_ready_only_when_it_can() {
    let platform = vacant();
    let (ns, system) = (platform.cluster().namespace(), platform.cluster().api().within("trimtab-system"));
    let sharded = ["--leader-elect", "--shards=2", "--leader-election-id=hooks"];
    system.delete("Secret", SECRET);
    let first = replica(&platform, &sharded);
    first.wait_for_log("serving Handlers");
    first.wait_for_log("it does not exist. Apply `trimtab install`");
    assert_eq!(first.health("/readyz"), 503);
    system.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": SECRET}}));
    eventually("the first replica to be ready", || first.health("/readyz") == 200);

    ns.config_map("policy", json!({"says": "fine"}));
    let probe = validator(json!([probe::get_config_map("policy"), warning("${/results/0/ok/data/says}")])).rule(
        "",
        "configmaps",
        "get",
    );
    let manifests = Manifests::probe(&ns, &probe, &["--inject-ca", "--webhook-url=https://127.0.0.1:1"]);
    let url = manifests.find("ValidatingWebhookConfiguration")["webhooks"][0]["clientConfig"]["url"].clone();
    let handler = manifests.start();
    let (ca, second) = (ca(&platform), replica(&platform, &sharded));
    let ask = |host: &Host| {
        let mut server = Connection::tls(&host.address_of("webhooks"), &ca, None).unwrap();
        server.post(text(&url).trim_start_matches("https://127.0.0.1:1"), &creation(&probe::widget("w"), ns.name()))
    };
    eventually("the second replica to be ready", || second.health("/readyz") == 200);
    eventually("the replicas to share the shards", || {
        second.metrics().sum("leader_election_master_status", &[]) == 1.0
    });
    for host in [&first, &second] {
        assert_eq!(ask(host).json()["response"]["warnings"], json!(["fine"]));
    }
    let reads = ns.audit(Match::verb("get").name("policy"));
    assert!(reads.len() == 2 && reads.iter().all(|read| read.impersonated == handler.user()), "{reads:?}");

    handler.change(json!({"suspend": true}));
    for host in [&first, &second] {
        eventually("a suspended Handler to stop answering", || ask(host).body.contains("not ready (Suspended)"));
        assert!(host.metrics().sum("controller_runtime_webhook_requests_total", &[("code", "503")]) > 0.0);
        assert_eq!(host.health("/readyz"), 200);
        host.stop();
    }
}

#[test]
fn a_broken_webhook_blocks_neither_its_own_repair_nor_the_hosts() {
    let platform = Platform::install();
    let (ns, host) = (platform.cluster().namespace(), replica(&platform, &[]));
    let on = |api_version: &str, kind: &str| {
        let name = kind.to_lowercase();
        json!({"name": name, "type": "validating", "for": {"apiVersion": api_version, "kind": kind, "resource": format!("{name}s")}})
    };
    let rbac = "rbac.authorization.k8s.io/v1";
    let webhooks = [
        ("v1", "ConfigMap"),
        ("v1", "Secret"),
        ("v1", "ServiceAccount"),
        (rbac, "Role"),
        (rbac, "ClusterRole"),
        ("apps/v1", "Deployment"),
    ];
    let probe = validator(json!([{"op": "panic", "message": "broken"}]))
        .descriptor("webhooks", webhooks.map(|(version, kind)| on(version, kind)).into());
    let ca = ns.file("ca.crt", ca(&platform));
    let flags = ["-A", "--webhook-url", &url(&host), "--webhook-ca", &ca, "--ca-config-map", "trusted"];
    let manifests = Manifests::probe(&ns, &probe, &flags);
    let objects = manifests.objects.clone();
    let handler = manifests.start();
    let map = |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}});
    eventually("the webhook to fail", || rehearse(&ns, &map("other")).is_err_and(|why| why.contains("broken")));
    assert!(
        rehearse(&ns, &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "a"}}))
            .is_err_and(|why| why.contains("broken"))
    );

    host.kill();
    ns.config_map("trusted", json!({"ca.crt": self::ca(&platform)}));
    ns.within("kube-system").create(map("other"));
    for object in objects.iter().chain(&trimtab(["install"]).documents()) {
        let api = ns.within(text(&object["metadata"]["namespace"]));
        api.touch(text(&object["kind"]), text(&object["metadata"]["name"]));
    }
    assert!(rehearse(&ns, &map("other")).is_err());

    let _unserving = platform.serve().start();
    assert_eq!(handler.wait_for_problem("the host serves none")["reason"], "WebhooksNotServed");
}
