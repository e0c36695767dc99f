//! A failed run's Event and condition.

use trimtab_tests::prelude::*;

use super::{allow_no_services, fail};
use crate::lifecycle::steps::*;
use crate::myapp::{app, wait_until_rolled_out};

#[test]
fn a_quota_shows_on_the_primary_until_it_is_lifted() {
    let ns = Namespace::fresh();
    ns.cluster().install_crds("database");
    ns.cluster().install_crds("myapp");
    allow_no_services(&ns);
    let _host = ns.run(&["myapp"]).start();
    ns.create(app("shop", json!({"message": "hello", "replicas": 1})));

    let event = ns.wait_for_event("shop", "Forbidden");
    assert_eq!(event["type"], "Warning");
    assert_contains(text(&event["note"]), &["exceeded quota: none"]);
    let shop = ns.wait_for("MyApp", "shop", |it| condition(it, "Ready")["reason"] == "Forbidden");
    assert_contains(text(&condition(&shop, "Ready")["message"]), &["exceeded quota: none"]);
    let table = ns.cluster().kubectl(&["get", "myapps", "-n", ns.name()], "").success();
    assert_contains(&table, &["READY", "False", "Forbidden"]);

    ns.delete("ResourceQuota", "none");
    wait_until_rolled_out(&ns, "shop");
}

#[test]
fn many_failures_make_one_event() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().reconcile(json!([fail("Broken", "")]))).start();
    ns.create(probe::widget("w"));
    (0..30).for_each(|_| drop(host.rerun(&ns, "w")));
    ns.wait_for_event("w", "Broken");
    host.stop();

    assert_eq!(ns.events("w").len(), 1);
    assert!(host.audit(Match::writes().resource("events")).len() < 5);
}

#[test]
fn a_guests_words_reach_the_cluster_only_on_request_and_never_with_a_secret_or_from_a_panic() {
    for asks in [false, true] {
        let ns = Namespace::fresh();
        let secret = ns.create(with(object("v1", "Secret", "login"), json!({"stringData": {"password": "hunter2"}})));
        let mut probe = Probe::widgets().rule("", "secrets", "get");
        if asks {
            probe = probe.controller("failureCondition", json!("Ready"));
        }
        let _host = ns.probe(&probe).start();
        let leak = fail("NoLogin", "own words, hunter2 and ${/results/0/ok/data/password}");
        for (name, reason, last) in [
            ("told", "NoLogin", leak),
            ("odd", "Failed", fail("not an identifier", "")),
            ("panicked", "Panic", json!({"op": "panic", "message": "own words"})),
        ] {
            ns.create(probe::scripted(name, json!([step_on("get", &secret), last])));
            let mut shown = vec![ns.wait_for_event(name, reason)["note"].to_string()];
            if asks {
                let widget = ns.wait_for("Widget", name, |it| condition(it, "Ready")["reason"] == reason);
                shown.push(widget["status"].to_string());
            }
            for words in shown {
                assert_eq!(words.contains("own words"), asks && name == "told", "{words}");
                assert!(!["hunter2", "aHVudGVyMg", "identifier"].iter().any(|it| words.contains(it)), "{words}");
            }
        }
        assert_eq!(ns.get("Widget", "told").unwrap()["status"].is_object(), asks);
    }
}

#[test]
fn the_condition_follows_failures_and_leaves_a_modules_own_alone() {
    let ns = Namespace::fresh();
    let _host = ns.probe(&Probe::widgets().controller("failureCondition", json!("Ready"))).start();
    for (script, status, reason) in [
        (json!([set_ready()]), "True", "Fine"),
        (json!([fail("Broken", "")]), "False", "Broken"),
        (json!([]), "True", "Reconciled"),
        (json!([fail("Broken", "")]), "False", "Broken"),
        (json!([set_ready()]), "True", "Fine"),
    ] {
        ns.apply(probe::scripted("w", script));
        let widget = ns.wait_for("Widget", "w", |it| condition(it, "Ready")["reason"] == reason);
        assert_eq!(condition(&widget, "Ready")["status"], status);
    }
}
