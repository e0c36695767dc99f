//! Who may reach what.

use trimtab_tests::Node;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;

use super::{connect, exec, logs, pod_host, probe, reasons};
use crate::authoring::render::render_probe;
use crate::conformance::web::Web;
use crate::serve::support::Tenant;

#[test]
fn each_call_is_declared_granted_and_audited_as_the_handlers_account() {
    let tenant = Tenant::new();
    let node = Node::start(&tenant);
    let web = Web::start_on(text(&node.run("web", "echo up; sleep infinity")["status"]["podIP"]));
    let script = json!([exec("true"), logs(), connect(&pod_host(&tenant), web.port)]);

    let _undeclared = tenant.start(&Probe::widgets().rule("", "pods", "*"));
    assert_eq!(reasons(&tenant.run("w", script.clone())), ["NotDeclared"; 3]);
    let reaching =
        Match::any().resource("pods").and(|request| ["exec", "log", "portforward"].contains(&&*request.subresource));
    assert!(tenant.audit(reaching.clone()).is_empty());

    let handler = Manifests::probe(&tenant, &probe(), &[]).start();
    eventually("the calls to work", || reasons(&tenant.run("w", script.clone())) == ["ok"; 3]);
    eventually("the audit log to have each", || {
        let own = tenant.audit(reaching.clone().impersonated(&handler.user()));
        ["exec", "log", "portforward"].iter().all(|name| own.iter().any(|request| request.subresource == *name))
    });
    assert!(tenant.audit(reaching.and(move |request| request.impersonated.is_empty())).is_empty());
}

#[test]
fn rbac_has_the_last_word_and_inspect_names_the_risks() {
    let ns = Namespace::fresh();
    let node = Node::start(&ns);
    node.run("web", "sleep infinity");
    let account = ns.account("narrow");
    account.grant(&[rule(probe::GROUP, "widgets widgets/status", "*"), rule("", "pods", "*")]);
    let host = ns.probe(&probe()).account(&account).start();
    let run =
        host.run_of(&ns.create(probe::scripted("w", json!([exec("touch ran"), logs(), connect(&pod_host(&ns), 80)]))));
    assert_eq!(reasons(&run), ["Forbidden"; 3]);
    assert!(!ns.dir().join("node/ran").exists());

    let outside = probe().descriptor("egress", json!([{"host": "db.example.com", "port": 5432, "protocol": "tcp"}]));
    let shown = trimtab(["inspect", &module("probe"), "--config", &ns.file("config", outside.config().to_string())]);
    assert_contains(
        &shown.success(),
        &["run commands in Pods", "any port of a Pod", "Pods' logs", "tcp://db.example.com:5432"],
    );
}

#[test]
fn a_grant_for_http_is_none_for_tcp_and_the_address_rule_holds() {
    let (ns, web) = (Namespace::fresh(), Web::start());
    let tcp = json!([{"host": "localhost", "port": web.port, "protocol": "tcp"}]);
    let http = json!([{"host": "localhost", "port": web.port}]);
    let loopback = "--allow-egress-network=127.0.0.1";
    ns.create(probe::scripted("w", json!([connect("localhost", web.port)])));
    for (declared, granted, flags, outcome) in [
        (&http, &tcp, ["--allow-egress=tcp://localhost:*", loopback], "NotDeclared"),
        (&tcp, &http, ["--allow-egress=localhost:*", loopback], "Forbidden"),
        (&tcp, &tcp, ["--allow-egress=tcp://localhost:*", "--log-level=info"], "Forbidden"),
        (&tcp, &tcp, ["--allow-egress=tcp://localhost:*", loopback], "ok"),
    ] {
        let config = probe().descriptor("egress", declared.clone()).config();
        let host = ns.run(&["probe"]).handler(json!({"config": config, "egress": granted})).args(flags).start();
        assert_eq!(reasons(&host.first_run("w")), [outcome], "{declared} {granted} {flags:?}");
    }

    // This host has `--allow-egress localhost:*`.
    let tenant = Tenant::new();
    let _handler = tenant.manifests(&probe().descriptor("egress", tcp.clone())).spec(json!({"egress": tcp})).start();
    let run = tenant.run("w", json!([connect("localhost", web.port)]));
    assert_eq!(reasons(&run), ["Forbidden"]);
    assert_contains(text(&run.error(0)["message"]), &["--allow-egress", "tcp://localhost"]);
}

#[test]
fn a_dry_run_and_render_reach_nothing() {
    let (ns, web) = (Namespace::fresh(), Web::start());
    let node = Node::start(&ns);
    node.run("web", "sleep infinity");
    let probe = probe().descriptor("egress", json!([{"host": "127.0.0.1", "port": web.port, "protocol": "tcp"}]));
    let status = json!({"op": "get", "apiVersion": probe::API_VERSION, "kind": "Widget", "name": "w", "options": {"subresource": "status"}});
    let steps = [exec("touch ran"), logs(), connect(&pod_host(&ns), 80), connect("127.0.0.1", web.port), status];
    let widget = probe::scripted("w", json!(steps));
    ns.create(widget.clone());
    let flags = ["--allow-egress=tcp://127.0.0.1:*", "--allow-egress-network=127.0.0.1"];

    let dry = ns.probe(&probe).arg("--dry-run").args(flags).spawn();
    assert_eq!(reasons(&dry.first_run("w")), ["Forbidden"; 5]);
    assert!(!ns.dir().join("node/ran").exists());

    let rendered = render_probe(&probe, &flags, json!([probe::crd("Widget", "Namespaced"), widget]).to_string());
    assert_contains(
        &rendered.stderr,
        &["cannot exec", "cannot read logs", "cannot open a connection", "cannot get a subresource"],
    );
}
