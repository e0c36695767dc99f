//! A key that fails runs again as soon as that can help, and no sooner.

use trimtab_tests::prelude::*;

use crate::lifecycle::steps::*;
use crate::serve::support::{Tenant, shared};
use crate::why::says;

/// So many failures in a row bring a back-off of minutes.
const MANY: usize = 17;

#[test]
fn keys_that_fail_for_one_outage_take_turns_to_try_and_recover_together() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let child = with(probe::apply_config_map("${/object/metadata/name}", json!({})), json!({"must": true}));
    let host = ns.probe(&Probe::widgets().reconcile(json!([child]))).via(&proxy).start();
    let outage = proxy.always(Match::writes().resource("configmaps"), Fault::Refuse(500, "InternalError"));
    let keys: Vec<String> = (0..8).map(|n| format!("w{n}")).collect();
    for name in &keys {
        ns.create(probe::widget(name));
        (0..MANY).for_each(|_| drop(host.rerun(&ns, name)));
    }

    let before = outage.hits().len();
    let tries = eventually("three more tries", || outage.hits().get(before..before + 3).map(<[_]>::to_vec));
    assert!(tries[0].received.duration_until(tries[2].received).as_secs() >= 2, "{tries:#?}");
    outage.release();
    eventually("every key to recover", || ns.names("ConfigMap") == keys);
}

#[test]
fn a_mend_that_the_runs_own_patch_overtakes_still_wakes_it() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let broken = ns.config_map("x", json!({"state": "broken"}));
    let script = json!([
        probe::get_config_map("x"),
        with(step_on("patch", &broken), json!({"body": {"data": {"seen": "yes"}}})),
        {"op": "fail", "reason": "Broken", "message": "", "retry": "on-change", "if": "/results/0/ok/data/state", "equals": "broken"},
    ]);
    let host = ns.probe(&Probe::widgets().reconcile(script)).via(&proxy).start();
    let patch = proxy.once(Match::verb("patch").name("x"), Fault::HoldRequest);
    ns.create(probe::widget("w"));
    patch.wait_for_hit();

    let news = proxy.hold_watches("configmaps");
    ns.config_map("x", json!({"state": "mended"}));
    patch.release();
    host.wait_for_failure("w");
    news.release();
    host.wait_for_run("w", |run| run.ok(0)["data"]["state"] == "mended");
}

#[test]
fn a_new_module_does_not_inherit_the_old_ones_back_off() {
    let tenant = Tenant::new();
    let failing = |reason: &str| Probe::widgets().reconcile(json!([{"op": "fail", "reason": reason, "message": ""}]));
    let handler = tenant.start(&failing("Old"));
    tenant.create(probe::widget("w"));
    (0..MANY).for_each(|_| drop(tenant.after(|| tenant.touch("Widget", "w"), "w", |_| true)));

    handler.change(json!({"config": failing("New").config()}));
    let id = handler.id();
    eventually("quick retries", || {
        tenant.host.logs_where(|line| line["handler"] == id && line["reason"] == "New").len() >= 3
    });
}

#[test]
fn a_change_of_what_is_recorded_lets_runs_go_on() {
    let tenant = Tenant::new();
    let script = json!(["first", "second"].map(|name| probe::apply_config_map(name, json!({}))));
    let handler = tenant.start(&Probe::widgets().reconcile(script));
    let first = shared().proxy.once(Match::writes().namespace(tenant.name()).name("first"), Fault::HoldReply);
    tenant.create(probe::widget("w"));
    first.wait_for_hit();

    handler.change(json!({"record": {"runs": "All"}})).wait_for("Running");
    first.release();
    assert!(tenant.host.wait_for_runs(&tenant.key("w"), 1)[0].result(1)["ok"].is_object());
}

#[test]
fn the_report_of_a_failure_does_not_cut_its_back_off_short() {
    let ns = Namespace::fresh();
    let fail =
        json!([{"op": "random"}, {"op": "fail", "reason": "Odd", "message": "${/results/0/ok}", "retry": "on-change"}]);
    let host = ns.probe(&Probe::widgets().controller("failureCondition", json!("Ready")).reconcile(fail)).start();
    ns.create(probe::widget("w"));
    ns.wait_for("Widget", "w", |it| condition(it, "Ready")["reason"] == "Odd");

    // The watch is in order, so by this run it has brought the condition's echo.
    host.run_of(&ns.create(probe::widget("later")));
    says(&host, &["widget/w"], &["only when something changes"]);
    assert_eq!(host.runs("w").len(), 1);
}
