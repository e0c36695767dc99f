//! What busy, starting and strict API servers do.

use trimtab_tests::prelude::*;

use super::writer;
use crate::lifecycle::steps::*;
use crate::serve::support::{Tenant, shared};

#[test]
fn a_throttled_watch_waits_as_told_and_resumes_with_no_list() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let throttle = proxy.times(3, Match::verb("watch").resource("widgets"), Fault::Throttle(2));
    let host = ns.probe(&writer()).via(&proxy).start();
    throttle.wait_for_hit();

    host.run_of(&ns.create(probe::widget("w")));
    let tries = throttle.hits();
    assert_eq!((tries.len(), proxy.requests(&Match::verb("list").resource("widgets")).len()), (3, 1));
    assert!(tries.windows(2).all(|two| two[0].received.duration_until(two[1].received).as_secs() >= 2), "{tries:#?}");
}

#[test]
fn a_list_whose_pages_always_expire_is_asked_for_whole() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let widget = ns.create(probe::widget("w"));
    let lists = |part: &'static str| Match::verb("list").resource("widgets").and(move |it| it.uri.contains(part));
    let expired = proxy.always(lists("continue="), Fault::Refuse(410, "Expired"));
    let _paged = proxy.always(
        lists("limit=").and(|it| !it.uri.contains("limit=0")),
        Fault::rewrite_reply(|page| page["metadata"]["continue"] = "more".into()),
    );

    ns.probe(&writer()).via(&proxy).start().run_of(&widget);
    assert!(!expired.hits().is_empty());
}

#[test]
fn a_moments_refusal_is_not_taken_for_a_revocation() {
    let (tenant, proxy) = (Tenant::new(), &shared().proxy);
    let watches = Match::verb("watch").resource("widgets").namespace(tenant.name());
    let refusal = proxy.once(watches.clone(), Fault::Refuse(403, "Forbidden"));
    let _handler = tenant.start(&Probe::widgets());

    let refused = refusal.wait_for_hit().received;
    let next = proxy.wait_for_reply(&watches.and(move |it| it.received > refused));
    // The regular review comes every 30 s.
    assert!(refused.duration_until(next.received).as_secs() < 20);
    tenant.converges();
}

#[test]
fn every_key_converges_under_priority_and_fairness_that_turns_requests_away() {
    let flags =
        ["--enable-priority-and-fairness=true", "--max-requests-inflight=40", "--max-mutating-requests-inflight=20"];
    let ns = Cluster::private_with(&flags).namespace();
    let (account, proxy) = (ns.admin_account(), Proxy::start(ns.cluster()));
    let flow = |kind, spec| with(object("flowcontrol.apiserver.k8s.io/v1", kind, "narrow"), json!({"spec": spec}));
    let limited =
        json!({"nominalConcurrencyShares": 1, "borrowingLimitPercent": 0, "limitResponse": {"type": "Reject"}});
    ns.create(flow("PriorityLevelConfiguration", json!({"type": "Limited", "limited": limited})));
    let all =
        json!({"verbs": ["*"], "apiGroups": ["*"], "resources": ["*"], "namespaces": ["*"], "clusterScope": true});
    let rules = json!([{"subjects": [{"kind": "User", "user": {"name": account.user()}}], "resourceRules": [all]}]);
    ns.create(flow(
        "FlowSchema",
        json!({"matchingPrecedence": 100, "priorityLevelConfiguration": {"name": "narrow"}, "rules": rules}),
    ));
    ns.wait_for("FlowSchema", "narrow", |schema| condition(schema, "Dangling")["status"] == "False");
    let mut keys: Vec<String> = (0..60).map(|n| format!("w{n}")).collect();
    keys.sort();
    keys.iter().for_each(|name| drop(ns.create(probe::widget(name))));

    let _host = ns.probe(&writer().controller("workers", json!(16))).account(&account).via(&proxy).start();
    eventually("every child", || ns.names("ConfigMap") == keys);
    assert!(proxy.requests(&Match::any()).iter().any(|request| request.code == Some(429)));
}

#[test]
fn where_changing_an_owner_needs_delete_a_fitting_reference_stays_and_a_refusal_names_the_rule() {
    let ns = Cluster::private_with(&["--enable-admission-plugins=OwnerReferencesPermissionEnforcement"]).namespace();
    let account = ns.account("narrow");
    account.grant(&[rule(probe::GROUP, "widgets", "*"), rule("", "configmaps", "get list watch create patch")]);
    let adopt = |name| apply(config_map(name, json!({"k": "v"})), json!({"adopt": true}));
    let widget = ns.create(probe::scripted("w", json!([adopt("fitting"), adopt("loose")])));
    let references = json!([{
        "apiVersion": probe::API_VERSION, "kind": "Widget", "name": "w", "uid": uid(&widget),
        "controller": true, "blockOwnerDeletion": true,
    }]);
    ns.create(with_metadata(config_map("fitting", json!({})), json!({"ownerReferences": references})));
    ns.config_map("loose", json!({}));

    let run = ns.probe(&Probe::widgets()).account(&account).start().run_of(&widget);
    assert_eq!(run.ok(0)["metadata"]["ownerReferences"], references);
    assert_contains(text(&run.error(1)["message"]), &["change its owner", "configmaps", "delete"]);
}

#[test]
fn a_cache_folder_that_is_mounted_noexec_is_named_and_worked_around() {
    let cache = Namespace::fresh().dir();
    let mut inspect = std::process::Command::new("unshare");
    inspect.args(["--map-root-user", "--mount", "sh", "-c", "mount -t tmpfs -o noexec none \"$0\" && exec \"$@\""]);
    inspect.arg(&cache).arg(trimtab_tests::command().get_program()).args(["inspect", &module("pod-logger")]);
    let output = trimtab_tests::Output::of(inspect.env("TRIMTAB_CACHE_DIR", &cache));
    assert_contains(&output.stderr, &[cache.to_str().unwrap(), "mounted noexec", "--cache-dir"]);
    output.success();
}
