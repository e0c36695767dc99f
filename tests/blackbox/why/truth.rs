//! `why` and `replay` give no false answer.

use std::os::unix::fs::PermissionsExt;

use trimtab_tests::prelude::*;

use super::{findings, save_first, says, why};
use crate::lifecycle::steps::*;

#[test]
fn a_childs_last_change_outlives_a_flood_of_status_writes() {
    let ns = Namespace::fresh();
    let status = set_status(json!({"at": "${/object/metadata/annotations}"}));
    let host = ns
        .probe(&Probe::widgets().reconcile(json!([probe::apply_config_map("child", json!({"k": "v"})), status])))
        .start();
    host.run_of(&ns.create(probe::widget("w")));
    ns.config_map("child", json!({"k": "by hand"}));
    says(&host, &["cm/child"], &["changed (data.k)"]);

    (0..80).for_each(|_| drop(host.rerun(&ns, "w")));
    says(&host, &["cm/child"], &["Last written by", "changed (data.k)"]);
}

#[test]
fn every_waiter_is_listed_or_counted() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().reconcile(json!([probe::get_config_map("missing")]))).start();
    (0..70).for_each(|n| drop(host.run_of(&ns.create(probe::widget(&format!("w{n}"))))));

    eventually("all 70 to be accounted for", || {
        let answer: Value = serde_json::from_str(&why(&host, &["cm/missing", "-o", "json"]).success()).unwrap();
        let counts = (items(&answer["findings"]).len() as u64, answer["leftOut"].as_u64().unwrap_or_default());
        if counts.0 + counts.1 == 70 { Ok(()) } else { Err(counts) }
    });
    says(&host, &["cm/missing"], &["more"]);
}

#[test]
fn a_name_is_understood_as_kubectl_does_or_said_not_to_be() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().rule("apps", "deployments", "*")).start();
    follow(&host, &ns, "w", json!([step_on("get", &object("apps/v1", "Deployment", "x"))]));
    let printed = format!("{}/x", ns.name());
    for asked in [&["deployments.v1.apps/x"][..], &["Deploy/x"], &["Deployment", &printed]] {
        says(&host, asked, &["wakes Widget"]);
    }
    assert_contains(&why(&host, &["teapot/x"]).failure(), &["no kind \"teapot\""]);
    assert_contains(&why(&host, &["widget/w", "--handler", "other"]).failure(), &["no handler other"]);
    assert_contains(&why(&host, &["deploy/x", "--run", "999"]).failure(), &["no run 999"]);
}

#[test]
fn a_recording_is_saved_for_its_owner_alone_and_never_of_a_namesake_in_silence() {
    let (ns, far) = (Namespace::fresh(), Namespace::fresh());
    let host = ns.probe(&Probe::widgets()).args(["--record=all", "-n", ns.name(), "-n", far.name()]).start();
    for home in [&ns, &far] {
        host.run_of(&home.create(probe::widget("w")));
    }
    eventually("both recordings", || {
        items(&findings(&host, "widget/w")).iter().all(|it| it["recordings"][0].is_object())
    });
    let file = ns.file("open.json.gz", "");

    assert_contains(&why(&host, &["widget/w", "--save", &file]).failure(), &[ns.name(), far.name(), "-n"]);
    why(&host, &["widget/w", "--save", &file, "-n", far.name()]).success();
    assert_eq!(std::fs::metadata(file).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_replay_that_had_to_invent_a_reply_does_not_pass() {
    let ns = Namespace::fresh();
    let secret = ns.create(with(object("v1", "Secret", "login"), json!({"stringData": {"user": "root"}})));
    let script = json!([
        step_on("get", &object("v1", "Pod", "undeclared")),
        step_on("get", &secret),
        {"op": "fail", "reason": "Root", "message": "", "retry": "on-change", "if": "/results/1/ok/data/user", "equals": "cm9vdA=="},
    ]);
    let host =
        ns.probe(&Probe::widgets().rule("", "secrets", "get").reconcile(script)).arg("--record=failures").start();
    ns.create(probe::widget("w"));

    let replay = trimtab(["replay", &save_first(&host, &ns, "w"), &module("probe"), "--expect=success"]);
    assert_contains(&replay.stdout, &["failed (NotDeclared"]);
    assert_contains(&replay.failure(), &["shows nothing"]);
}
