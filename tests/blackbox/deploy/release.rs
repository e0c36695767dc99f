//! The chart on a real API server, and its Pods' containers at work.

use std::fs;

use trimtab_tests::prelude::*;

use super::pod::{self, instruction};
use super::support::{LONG_LEASE, Release, Server, metrics_address, token};

/// Waits until the Deployment has rolled out, and returns its Pods.
fn pods(release: &Release) -> Vec<Value> {
    release.wait_for("Deployment", "trimtab", |deployment| {
        let status = &deployment["status"];
        status["observedGeneration"] == deployment["metadata"]["generation"]
            && ["replicas", "updatedReplicas", "readyReplicas"].iter().all(|count| status[count] == 2)
    });
    eventually("the old Pods to go", || Some(release.list("Pod")).filter(|pods| pods.len() == 2))
}

fn converges(tenant: &Namespace, value: &str) {
    tenant.apply(probe::scripted("w", json!([probe::apply_config_map("made", json!({"value": value}))])));
    tenant.wait_for("ConfigMap", "made", |map| map["data"]["value"] == value);
}

#[test]
fn the_pods_run_handlers_and_hand_over_and_an_uninstall_keeps_the_handlers() {
    let release = Release::first();
    let notes = release.upgrade(json!({"extraArgs": LONG_LEASE}));
    assert_contains(&notes, &[&format!("--host-namespace {}", release.name())]);
    assert!(!notes.contains("does not manage the Handler CRD"), "{notes}");
    let pods = pods(release);
    let (spec, container) = (&pods[0]["spec"], &pods[0]["spec"]["containers"][0]);
    let ids = &spec["securityContext"];
    assert_eq!(instruction("USER"), format!("{}:{}", ids["runAsUser"], ids["runAsGroup"]));

    // The Pods were admitted, and the namespace does refuse what is not restricted.
    let mut lax = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lax"}, "spec": spec});
    lax["spec"]["containers"][0]["securityContext"] = Value::Null;
    assert_contains(&release.try_create(lax).unwrap_err().message, &["PodSecurity", "restricted"]);

    let tenant = release.cluster().namespace();
    let handler = release.add_probe(&tenant, &Probe::widgets());
    let leader = pod::run(release, &pods[0]);
    leader.host.wait_for_log("serving Handlers");
    handler.wait_for("Running");
    converges(&tenant, "first");
    assert!(fs::read_dir(leader.volumes.join("cache/compiled")).unwrap().count() > 0);
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(leader.host.health(text(&container[probe]["httpGet"]["path"])), 200);
    }
    let inside = format!("/proc/{}/root", leader.host.pid());
    assert_eq!(fs::write(format!("{inside}/etc/new"), "").unwrap_err().kind(), std::io::ErrorKind::ReadOnlyFilesystem);
    assert!(!fs::exists(format!("{inside}/tmp")).unwrap());

    let filled = release.wait_for("Secret", "trimtab-webhook-tls", |secret| secret["data"]["tls.crt"].is_string());
    release.upgrade(json!({"extraArgs": LONG_LEASE}));
    assert_eq!(release.get("Secret", "trimtab-webhook-tls").unwrap()["data"], filled["data"]);

    let standby = pod::run(release, &pods[1]);
    standby.host.wait_for_log("serving Handlers");
    leader.host.stop();
    converges(&tenant, "second");
    standby.host.stop();
    for container in [leader, standby] {
        let complaints = container.host.logs_where(|line| line["level"] != "INFO");
        assert_eq!(complaints, Vec::<Value>::new());
    }

    release.helm(&["uninstall", "trimtab"]);
    release.wait_until_gone("Deployment", "trimtab");
    release.wait_until_gone("ClusterRole", &format!("trimtab-host:{}", release.name()));
    let crd = release.get("CustomResourceDefinition", "handlers.trimtab.dev").unwrap();
    assert!(crd["metadata"]["deletionTimestamp"].is_null());
    assert!(handler.get()["status"]["digest"].is_string());
}

#[test]
fn a_second_release_with_every_option_starts_and_leaves_the_crd_to_the_first() {
    let release = Release::another(json!({}));
    let name = format!("trimtab-metrics.{}.svc", release.name());
    let pair = rcgen::generate_simple_self_signed([name.clone()]).unwrap();
    release.apply(json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"},
        "stringData": {"tls.crt": pair.cert.pem(), "tls.key": pair.signing_key.serialize_pem()},
    }));
    release.config_map("files", json!({"note": "none yet"}));
    let notes = release.upgrade(json!({
        "shards": 2,
        "logLevel": "debug",
        "image": {"digest": format!("sha256:{}", "0".repeat(64)), "pullPolicy": "Always"},
        "imagePullSecrets": [{"name": "pull"}],
        "modules": {
            "allowedRegistries": ["registry.example.com"],
            "registryNetworks": ["10.0.0.0/8"],
            "requireDigest": true,
            "signatureKeys": {"vendor": pair.signing_key.public_key_pem()},
            "registryCABundle": pair.cert.pem(),
            "volume": {"configMap": {"name": "files"}},
        },
        "egress": {"allow": ["*.example.com:8443"], "networks": ["10.0.0.0/8"]},
        "cacheVolume": {"emptyDir": {"sizeLimit": "6Gi"}},
        "metrics": {"certificateSecret": "tls", "readers": [{"namespace": release.name(), "name": "scraper"}]},
        "webhooks": {"certificateSecret": "tls", "clientCA": pair.cert.pem()},
        "console": {"certificateSecret": "tls"},
        "dashboard": {"enabled": true},
        "networkPolicy": {"enabled": true, "egress": [{"ports": [{"port": 443}]}]},
        "podDisruptionBudget": {"maxUnavailable": "50%"},
        "tolerations": [{"operator": "Exists"}],
        "podLabels": {"team": "platform"},
        "podAnnotations": {"example.com/note": "a: b"},
        "resources": {"limits": {"memory": "2Gi"}},
        "extraArgs": LONG_LEASE,
        "extraEnv": [{"name": "NO_PROXY", "value": "127.0.0.1"}],
        "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
    }));
    assert_contains(&notes, &["does not manage the Handler CRD"]);
    let crd = release.get("CustomResourceDefinition", "handlers.trimtab.dev").unwrap();
    assert_eq!(crd["metadata"]["annotations"]["meta.helm.sh/release-namespace"], Release::first().name());

    let container = pod::run(&release, &pods(&release)[0]);
    container.host.wait_for_log("serving Handlers");
    let server = Server::at(&format!("https://{}", metrics_address(&container.host))).trusting(pair.cert.der(), &name);
    let scraper = token(&release.account("scraper"));
    eventually("the one replica to hold both shards", || {
        let (_, text) = server.get("/metrics", Some(&scraper)).unwrap();
        trimtab_tests::Metrics { text }.values("leader_election_master_status", &[]) == [1.0, 1.0]
    });
    container.host.stop();
}
