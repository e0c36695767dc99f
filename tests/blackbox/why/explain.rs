//! What `trimtab why` says.

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command};

use super::{findings, says, why};

#[test]
fn it_tells_what_woke_a_primary_what_the_run_did_and_what_comes_next() {
    let ns = Namespace::fresh();
    ns.config_map("source", json!({"colour": "value-red", "size": "value-1"}));
    let script = json!([
        probe::get_config_map("source"),
        probe::get_config_map("missing"),
        {"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "options": {"labels": "tier=gold", "fields": "data.colour=value-red"}},
        probe::apply_config_map("copy", json!({"copied": "${/results/0/ok/data/colour}"})),
        {"op": "requeue-after", "ms": 3_600_000},
    ]);
    let host = ns.probe(&Probe::widgets().reconcile(script)).start();
    // Else the first list may hold the Widget.
    eventually("the watch to be open", || host.health("/readyz") == 200);
    ns.create(probe::widget("w"));
    let name = |name: &str| format!("{}/{name}", ns.name());
    says(
        &host,
        &["widget/w"],
        &[&format!("Widget {} was created", name("w")), &format!("apply ConfigMap {}: created", name("copy"))],
    );
    says(&host, &["widget/w"], &["its own write to ConfigMap", "nothing: 1 write was not needed"]);

    ns.config_map("source", json!({"colour": "value-blue", "size": "value-1"}));
    let answer = says(
        &host,
        &["widgets.test.trimtab.dev", "w", "-n", ns.name()],
        &[
            &format!("Widget {} is reconciled by controller main of handler probe", name("w")),
            &format!("ConfigMap {} changed (data.colour)", name("source")),
            &format!("get ConfigMap {}: absent", name("missing")),
            &format!("list configmaps in {} with tier=gold,data.colour=…: 0 found", ns.name()),
            &format!("apply ConfigMap {}: changed (data.copied)", name("copy")),
            "succeeded, and asked to run again in 1h",
            "for the timer that its last run set",
        ],
    );
    assert_contains(
        answer.split_once("Waiting on").unwrap().1,
        &[&name("source"), &name("missing"), &name("copy"), "with tier=gold"],
    );

    let child = format!("ConfigMap {} is a child of Widget {}", name("copy"), name("w"));
    says(&host, &["cm/copy"], &[&child, "Last written by", "changed (data.colour)"]);
    says(
        &host,
        &["configmap/missing", "-n", ns.name()],
        &[&format!("A change to ConfigMap {} wakes Widget", name("missing"))],
    );
    ns.delete("ConfigMap", "copy");
    says(&host, &["cm/copy"], &[&child, &format!("ConfigMap {} was deleted", name("copy"))]);

    let found = findings(&host, "widget/w");
    assert!(!found.to_string().contains("value-"), "history holds a value: {found}");
    let woken = items(&found[0]["runs"])
        .iter()
        .flat_map(|run| items(&run["causes"]))
        .find(|cause| cause["object"]["name"] == "source");
    assert_eq!(woken.unwrap()["fields"], json!(["data.colour"]));
    assert_contains(&why(&host, &["widget/w", "--run", "1"]).success(), &["run 1,", "was created"]);
    assert_contains(&why(&host, &["widget/w", "--run", "999"]).failure(), &["remembers no run 999"]);
}

#[test]
fn a_change_that_a_reply_brings_before_the_watch_is_not_taken_for_the_runs_own() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let mut child = probe::widget("child");
    child["spec"]["colour"] = "${/object/data/colour}".into();
    let probe = Probe::of("v1", "ConfigMap").rule("", "configmaps", "*").rule(probe::GROUP, "widgets", "*");
    let host = ns.probe(&probe.reconcile(json!([{"op": "apply", "object": child}]))).via(&proxy).start();
    ns.config_map("parent", json!({"colour": "red"}));
    says(&host, &["cm/parent"], &["nothing: 1 write was not needed"]);

    let held = proxy.hold_watches("widgets");
    ns.patch_status("Widget", "child", json!({"phase": "Up"}));
    held.wait_for_hit();
    ns.config_map("parent", json!({"colour": "blue"}));
    let child = format!("Widget {}/child", ns.name());
    says(
        &host,
        &["cm/parent"],
        &[
            &format!("apply {child}: changed (spec.colour)"),
            &format!("{child} changed (status.phase)"),
            &format!("its own write to {child} (spec.colour)"),
        ],
    );
}

#[test]
fn it_says_why_nothing_runs() {
    let ns = Namespace::fresh();
    let mut controllers = Probe::widgets().labels("mine").config()["descriptor"]["controllers"].take();
    let host = ns.probe(&Probe::widgets().labels("mine")).start();
    ns.create(probe::widget("unlabelled"));
    let failing = |name: &str, retry: Value| {
        let mut widget = probe::scripted(
            name,
            json!([{"op": "fail", "reason": "Broken", "message": "no\u{1b}[2J luck\ntrace", "retry": retry}]),
        );
        widget["metadata"]["labels"] = json!({"mine": ""});
        ns.create(widget);
    };
    failing("retrying", json!("backoff"));
    failing("parked", json!("on-change"));
    says(&host, &["widget/unlabelled"], &["Nothing runs for", "does not match the controller's selector, mine"]);
    says(&host, &["widget/absent"], &["does not exist"]);
    says(
        &host,
        &["widget/w", "-n", "elsewhere"],
        &[&format!("namespace elsewhere is outside the handler's scope, which is {}", ns.name())],
    );
    says(&host, &["job/w"], &["no handler", "reconciles that kind"]);
    says(
        &host,
        &["widget/retrying"],
        &["failed (Broken): no\\u{1b}[2J luck\n", "it is in back-off after", "failures in a row"],
    );
    says(&host, &["widget/parked"], &["only when something changes"]);

    controllers[0]["for"] = json!({"apiVersion": "absent.example/v1", "kind": "Gadget"});
    let blocked = ns.probe(&Probe::widgets().descriptor("controllers", controllers)).start();
    says(&blocked, &["gadgets/g"], &["the handler cannot run (UnknownKind)", "install its CRD"]);
}

#[test]
fn history_is_bounded_and_a_child_is_known_though_its_run_is_forgotten() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).arg("--max-history-bytes=4Ki").start();
    ns.create(probe::scripted("parent", json!([probe::apply_config_map("kid", json!({}))])));
    says(&host, &["cm/kid"], &["Last written by"]);
    ns.create(probe::scripted("busy", json!([{"op": "requeue-after", "ms": 1}])));
    // Only other objects' last changes push out that of the child.
    for name in (0..20).map(|n| format!("other-{n}")) {
        ns.create(probe::scripted(&name, json!([probe::apply_config_map(&name, json!({}))])));
    }
    says(&host, &["cm/kid"], &["is a child of Widget", "No run that the host remembers"]);
    eventually("a few runs to be kept", || (2..20).contains(&items(&findings(&host, "widget/busy")[0]["runs"]).len()));
}

#[test]
fn it_finds_a_local_host_with_no_flag_and_forgets_one_that_was_killed() {
    let ns = Namespace::fresh();
    // A cache of its own, so that only this host is found. The compiled code is shared.
    let cache = ns.dir().join("cache");
    std::fs::create_dir(&cache).unwrap();
    let probe = ns.probe(&Probe::widgets());
    for entry in
        std::fs::read_dir(trimtab_tests::cache_dir()).unwrap().flatten().filter(|entry| entry.file_name() != "hosts")
    {
        std::os::unix::fs::symlink(entry.path(), cache.join(entry.file_name())).unwrap();
    }
    let ask = |object: &str| Output::of(command().env("TRIMTAB_CACHE_DIR", &cache).args(["why", object]));
    assert_contains(&ask("widget/w").failure(), &["found no `trimtab dev` or `trimtab run`"]);
    let host = probe.env("TRIMTAB_CACHE_DIR", &cache).start();
    ns.create(probe::widget("w"));
    eventually("an answer", || ask("widget/w").success().contains("succeeded"));
    assert_contains(&ask("widget").failure(), &["KIND/NAME"]);
    host.kill();
    assert_contains(&ask("widget/w").failure(), &["found no `trimtab dev` or `trimtab run`"]);
}
