//! The webhooks' server, asked directly.

use trimtab_tests::http_client::Connection;
use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::{Certificates, TOKEN, conversion, creation, knowing_token, on_widgets};

use super::{validator, warning};

const PATH: &str = "/validate/any/probe/main";

fn start(ns: &Namespace, probe: &Probe, flags: &[&str]) -> (Host, Certificates) {
    let certificates = Certificates::new(ns);
    (ns.probe(probe).args(certificates.flags()).args(flags).start(), certificates)
}

fn scripted(ns: &Namespace, name: &str, script: Value) -> Value {
    let mut widget = probe::widget(name);
    widget["metadata"]["annotations"]["probe/validate"] = script.to_string().into();
    creation(&widget, ns.name())
}

#[test]
fn what_is_outside_its_namespaces_kinds_or_operations_never_reaches_the_guest() {
    let ns = Namespace::fresh();
    let refuse = json!([{"op": "echo", "value": {"violations": [{"field": "", "message": "never"}]}}]);
    let probe = validator(refuse).descriptor("converters", json!([{"group": probe::GROUP, "kind": "Widget"}]));
    let (host, certificates) = start(&ns, &probe, &[]);
    let mut server = certificates.connect(&host);
    for (field, value) in
        [("namespace", "other"), ("namespace", ""), ("operation", "DELETE"), ("subResource", "status")]
    {
        let mut review = creation(&probe::widget("stray"), ns.name());
        review["request"][field] = value.into();
        let response = server.post(PATH, &review).json()["response"].take();
        assert_eq!(response["allowed"], true);
        assert_contains(text(&response["warnings"][0]), &["did not run"]);
    }
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "stray"}});
    assert_eq!(server.post(PATH, &creation(&secret, ns.name())).status, 400);
    assert_eq!(server.post("/convert/any/probe", &conversion(&[secret], "v2")).status, 400);

    assert_eq!(server.post(PATH, &creation(&probe::widget("own"), ns.name())).json()["response"]["allowed"], false);
    host.first_run("own");
    assert_eq!(host.all_runs().len(), 1);
    let counted = |code| {
        host.metrics()
            .sum("controller_runtime_webhook_requests_total", &[("webhook", "/validate/probe/main"), ("code", code)])
    };
    assert_eq!((counted("200"), counted("400")), (5.0, 1.0));
}

#[test]
fn a_bad_request_is_refused_with_its_cause_and_a_large_one_before_it_is_sent() {
    let ns = Namespace::fresh();
    let (host, certificates) = start(&ns, &validator(json!([])), &[]);
    let huge = [("content-length", "9000000")];
    for (method, path, headers, body, status, cause) in [
        ("POST", PATH, &huge[..], "", 413, "8 MiB"),
        ("POST", PATH, &[], "{", 400, "not an AdmissionReview"),
        ("POST", PATH, &[], r#"{"request":[1]}"#, 400, "not an AdmissionRequest"),
        ("GET", PATH, &[], "", 405, "POST"),
        ("POST", "/convert/any/probe", &[], "", 404, "no such webhook"),
        ("POST", "/validate/any/other/main", &[], "", 404, "no Handler any/other"),
        ("POST", "/validate/any/probe/main?timeout=100ms", &[("content-length", "5")], "", 408, "in time"),
    ] {
        let reply = certificates.connect(&host).send(method, path, headers, body).unwrap();
        assert_eq!(reply.status, status, "{path} {body}");
        assert_contains(&reply.body, &[cause]);
    }
}

#[test]
fn a_guest_that_sleeps_spins_or_allocates_loses_that_request_alone() {
    let ns = Namespace::fresh();
    // Little memory, as filling much of it could use the CPU time up first.
    let flags = ["--webhook-timeout=60s", "--max-cpu-time=500ms", "--max-memory=16Mi"];
    let (host, certificates) = start(&ns, &validator(json!([])), &flags);
    let mut server = certificates.connect(&host);
    for (step, timeout, cause) in [
        (json!({"op": "sleep", "ms": 600_000}), "1s", "(Timeout): it did not answer"),
        (json!({"op": "spin"}), "60s", "CpuTimeExceeded"),
        (json!({"op": "allocate", "mib": 200}), "60s", "MemoryExceeded"),
    ] {
        let reply = server.post(&format!("{PATH}?timeout={timeout}"), &scripted(&ns, "bad", json!([step])));
        assert_eq!(reply.status, 500);
        assert_contains(&reply.body, &[cause]);
        assert_eq!(server.post(PATH, &scripted(&ns, "good", json!([]))).json()["response"]["allowed"], true);
    }
}

#[test]
fn controllers_that_hold_every_slot_and_all_of_their_rate_do_not_hold_up_a_webhook() {
    let ns = Namespace::fresh();
    let mut hog = probe::get_config_map("absent");
    (hog["options"], hog["repeat"]) = (json!({"live": true}), json!(100_000));
    let probe = Probe::widgets().descriptor("webhooks", json!([on_widgets("main", "validating")]));
    let probe =
        probe.reconcile(json!([hog])).set("validate", json!([probe::get_config_map("absent"), warning("answered")]));
    let limits =
        json!({"config": probe.config(), "limits": {"apiRate": 1, "timeout": "10m"}, "webhooks": knowing_token()});
    let certificates = Certificates::new(&ns);
    let host = ns
        .run(&["probe"])
        .handler(limits)
        .args(certificates.flags())
        .args(["--max-total-runs=2", "--webhook-timeout=60s"])
        .start();
    (0..3).for_each(|number| drop(ns.create(probe::widget(&format!("hog-{number}")))));
    host.wait_for_metric("workqueue_depth", &[], 2.0);
    let reply = certificates.connect(&host).post(&format!("{PATH}/{TOKEN}"), &creation(&probe::widget("w"), ns.name()));
    assert_eq!(reply.json()["response"]["warnings"], json!(["answered"]));
    assert!(host.first_run("w").ok(0).is_null());
    assert_eq!(host.metrics().sum("controller_runtime_reconcile_total", &[]), 0.0);
}

#[test]
fn mounted_files_are_followed_and_a_client_certificate_can_be_required() {
    let ns = Namespace::fresh();
    let (clients, strangers) = (Certificates::new(&ns), Certificates::new(&ns));
    let (host, certificates) =
        start(&ns, &validator(json!([])), &["--webhook-client-ca", &clients.ca_file(), "--webhook-timeout=60s"]);
    let review = creation(&probe::widget("w"), ns.name()).to_string();
    let ask = |identity: Option<(String, String)>| {
        let identity = identity.as_ref().map(|(certificate, key)| (certificate.as_str(), key.as_str()));
        let mut server = Connection::tls(&host.address_of("webhooks"), &certificates.ca(), identity)?;
        server.send("POST", PATH, &[], &review).map(|reply| (reply.status, server.certificate))
    };
    assert!(ask(None).is_err() && ask(Some(strangers.issue())).is_err());
    let (_, first) = ask(Some(clients.issue())).unwrap();
    certificates.renew();
    eventually("the new certificate", || {
        let (status, shown) = ask(Some(clients.issue())).unwrap();
        assert_eq!(status, 200);
        shown != first
    });
}

#[test]
fn after_sigterm_it_is_unready_and_still_answers() {
    let ns = Namespace::fresh();
    let certificates = Certificates::new(&ns);
    let flags = ["--webhook-shutdown-delay=10m", "--webhook-timeout=60s"];
    let host = ns.probe(&validator(json!([]))).args(&certificates.flags()[..2]).args(flags).start();
    eventually("it to be ready", || host.health("/readyz") == 200);
    host.signal(Signal::TERM);
    eventually("it to be unready", || host.health("/readyz") == 503);
    let reply = certificates.connect(&host).post(PATH, &creation(&probe::widget("w"), ns.name()));
    assert!(reply.status == 200 && reply.head.contains("connection: close"), "{reply:?}");
    host.stop();
}
