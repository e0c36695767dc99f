//! Rust's `std::net`, and the life of a connection.

use trimtab_tests::prelude::*;

use super::{connect, probe, reasons};
use crate::conformance::peers::Peers;
use crate::conformance::web::Web;

const REQUEST: &str = "GET /status/204 HTTP/1.1\r\nconnection: close\r\n\r\n";

fn start(ns: &Namespace, web: &Web) -> Host {
    let egress = ["127.0.0.1", "localhost"].map(|host| json!({"host": host, "port": web.port, "protocol": "tcp"}));
    let config = probe().rule("", "pods services", "get list watch").descriptor("egress", json!(egress)).config();
    let handler = json!({"config": config, "egress": egress, "limits": {"timeout": "10s"}});
    let flags = ["--allow-egress-network=127.0.0.1", "--ca-bundle", &ns.file("ca.pem", &web.certificate)];
    ns.run(&["probe"]).handler(handler).args(flags).start()
}

#[test]
fn std_net_reaches_what_connect_does_and_no_more() {
    let (ns, web, other) = (Namespace::fresh(), Web::start(), Web::start());
    let (_peers, host) = (Peers::start(&ns), start(&ns, &web));
    let talk = |address: String, how: &str| json!({"op": "std-net", "address": address, "data": REQUEST, "as": how});
    let granted = format!("127.0.0.1:{}", web.port);
    let script = json!([
        talk(format!("localhost:{}", web.port), ""),
        talk(format!("web.{}.svc:80", ns.name()), ""),
        talk(granted.clone(), "tls"),
        {"op": "std-net", "address": granted, "timeout": 50},
        talk(format!("127.0.0.1:{}", other.port), ""),
        talk("127.0.0.1:0".into(), "listener"),
        talk("127.0.0.1:0".into(), "udp"),
    ]);
    let run = host.run_of(&ns.create(probe::scripted("w", script)));
    for (step, scheme) in ["http", "http", "https"].iter().enumerate() {
        assert_contains(text(run.ok(step)), &[&format!("GET {scheme} /status/204")]);
    }
    assert!(matches!(reasons(&run)[3], "WouldBlock" | "TimedOut"), "{:?}", run.results);
    assert_eq!(reasons(&run)[4..], ["PermissionDenied"; 3]);
}

#[test]
fn connections_end_with_the_run_however_it_ends() {
    let (ns, web) = (Namespace::fresh(), Web::start());
    let host = start(&ns, &web);
    let open = connect("127.0.0.1", web.port);
    let answered = json!([open, {"op": "send", "connection": "${/results/0/ok}", "data": "?"}, {"op": "receive", "connection": "${/results/0/ok}"}]);
    assert_eq!(host.run_of(&ns.create(probe::scripted("ends", answered))).ok(2), "?");
    eventually("the connection to close", || web.open_connections() == 0);

    ns.create(probe::scripted("hangs", json!([open, {"op": "receive", "connection": "${/results/0/ok}"}])));
    eventually("a connection", || web.open_connections() > 0);
    ns.apply(probe::scripted("hangs", json!([])));
    assert_eq!(host.wait_for_failure("hangs")["reason"], "Timeout");
    eventually("the connection to close", || web.open_connections() == 0);
}
