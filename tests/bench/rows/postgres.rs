//! What a connection costs, and how long the `postgres` example takes to fail over.

use std::time::Instant;

use trimtab_tests::Node;
use trimtab_tests::postgres::{Login, cluster, wait_until_whole};
use trimtab_tests::prelude::*;

use super::runs::cpu_of_a_run;
use crate::report::Figure;
use crate::support::Bench;

fn site(instances: u8) -> (Host, Node, Namespace) {
    let ns = Cluster::private().namespace();
    ns.cluster().install_crds("postgres");
    let (node, host) = (Node::start(&ns), ns.run(&["postgres"]).start());
    ns.create(cluster("main", instances));
    wait_until_whole(&ns, "main", |_| true);
    (host, node, ns)
}

/// A message of PostgreSQL's protocol. A short one is ASCII, which a probe can send.
fn message(tag: &str, body: &str) -> String {
    format!("{tag}\0\0\0{}{body}", char::from(4 + body.len() as u8))
}

/// The server trusts the login, as a password's hashing would be the module's work and not the host's.
pub fn a_run_that_connects(bench: &Bench) {
    let (operator, _node, ns) = site(1);
    drop(operator);
    let trust = "do $$ begin execute format('copy (values (%L)) to %L', 'host all all all trust', current_setting('hba_file')); end $$";
    Login::from_secret(&ns, "main-superuser")
        .query(&ns, "main-0", &format!("{trust}; select pg_reload_conf()"))
        .unwrap();
    let talk = message("", "\0\x03\0\0user\0postgres\0\0") + &message("Q", "select\0") + &message("X", "");
    let connects = json!([
        {"op": "connect", "host": format!("main-0.{}.pod", ns.name()), "port": 5432, "must": true},
        {"op": "send", "connection": "${/results/0/ok}", "data": talk, "must": true},
        {"op": "receive", "connection": "${/results/0/ok}", "repeat": 4, "must": true},
        // The server has hung up, so all of its answer has come.
        {"op": "fail", "if": "/results/2/ok", "reason": "Unfinished", "message": "more was to come"},
    ]);
    (0..10).for_each(|number| drop(ns.create(probe::widget(&format!("w{number}")))));
    let [with, without] = [connects, json!([])].map(|script| {
        let probe = Probe::widgets().rule("", "pods/portforward", "get create").controller("resync", "1s".into());
        ns.probe(&probe.reconcile(script).set("quiet", true.into())).start()
    });
    with.wait_for_metric("controller_runtime_reconcile_total", &[], 20.0);
    let sample = |_| {
        let [with, without] = cpu_of_a_run([&with, &without], bench.seconds(5));
        with - without
    };
    let name = "more CPU for a run that connects to a Pod and sends a query";
    bench.report(Figure::new(name, "ms", (0..bench.rounds(5)).map(sample)).at_most(3.0));
}

pub fn until_a_replica_accepts_writes(bench: &Bench) {
    let (_host, node, ns) = site(3);
    let superuser = Login::from_secret(&ns, "main-superuser");
    superuser.query(&ns, "main-0", "create table rows ()").unwrap();
    let sample = |has_crashed: bool| {
        let old = text(&wait_until_whole(&ns, "main", |_| true)["primary"]).to_owned();
        let others: Vec<_> = ns.names("Pod").into_iter().filter(|pod| *pod != old).collect();
        // From just before the Pod shows it.
        let began = Instant::now();
        if has_crashed {
            node.crash(&old)
        } else {
            node.set_reachable(&old, false)
        }
        eventually("a commit", || {
            others.iter().any(|pod| superuser.query(&ns, pod, "insert into rows default values").is_ok())
        });
        let seconds = began.elapsed().as_secs_f64();
        node.set_reachable(&old, true);
        wait_until_whole(&ns, "main", |topology| topology["primary"] != *old);
        seconds
    };
    for (name, has_crashed) in [("a primary's crash", true), ("losing reach of a primary", false)] {
        let samples = (0..bench.rounds(5)).map(|_| sample(has_crashed));
        bench.report(Figure::new(format!("{name} until a replica acknowledges a commit"), "s", samples).at_most(10.0));
    }
}
