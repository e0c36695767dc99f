//! The host copes with the API server's less obvious habits.

use std::net::TcpListener;

use trimtab_tests::prelude::*;

use super::steps::*;

fn echo_spec(kind: &str) -> Probe {
    probe_of(kind).reconcile(json!([{"op": "echo", "value": "${/object/spec}"}]))
}

#[test]
fn a_change_to_a_crds_schema_reaches_the_cache() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let crd = |properties| strict_crd("Morph", json!({"spec": {"type": "object", "properties": properties}}));
    ns.cluster().apply_crds([crd(json!({}))]);
    let host = ns.probe(&echo_spec("Morph")).via(&proxy).args(["--watch-timeout", "100s"]).start();
    let morph = |name, spec| with(object(probe::API_VERSION, "Morph", name), json!({"spec": spec}));
    host.run_of(&ns.create(morph("old", json!({}))));
    proxy.wait_for_reply(&Match::verb("watch"));

    ns.cluster()
        .apply_crds([crd(json!({"size": {"type": "integer"}, "colour": {"type": "string", "default": "red"}}))]);
    // The old watch lives a moment longer, and strips the new field from what it passes on.
    let strictly = ns.path("Morph", "") + "?fieldValidation=Strict";
    eventually("the new schema to be served", || ns.request("POST", &strictly, &morph("new", json!({"size": 1}))));
    host.wait_for_run("new", |run| run.ok(0)["size"] == 1);
    host.wait_for_run("old", |run| run.ok(0)["colour"] == "red");
}

#[test]
fn a_handler_outlives_the_deletion_of_its_crd() {
    let ns = Namespace::fresh();
    let install = || ns.cluster().apply_crds([probe::crd("Phoenix", "Namespaced")]);
    let bird = |name| {
        let bird = object(probe::API_VERSION, "Phoenix", name);
        eventually("the kind to take objects", || ns.try_create(bird.clone()))
    };
    install();
    let probe = echo_spec("Phoenix").controller("finalizer", json!(FINALIZER));
    let host = ns.probe(&probe).args(["--poll-interval", "1s"]).start();
    host.run_of(&bird("first"));

    ns.delete("CustomResourceDefinition", "phoenixs.test.trimtab.dev");
    ns.wait_until_gone("CustomResourceDefinition", "phoenixs.test.trimtab.dev");
    host.wait_for_run("first", |run| run.header["call"] == "finalize");
    host.wait_for_log("does not serve");
    install();
    host.run_of(&bird("second"));
}

#[test]
fn a_cache_from_the_future_is_replaced_as_after_a_restore_from_backup() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    ns.config_map("restored", json!({"k": "backup"}));
    let future = Fault::rewrite_reply(|list| {
        list["metadata"]["resourceVersion"] = "900000000".into();
        list["items"][0]["metadata"]["resourceVersion"] = "900000000".into();
        list["items"][0]["data"]["k"] = "lost".into();
    });
    let _before_the_restore = proxy.once(Match::verb("list").resource("configmaps"), future);
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    assert_eq!(follow(&host, &ns, "w", json!([probe::get_config_map("restored")])).ok(0)["data"]["k"], "lost");

    proxy.wait_for_reply(&Match::verb("watch").resource("configmaps"));
    proxy.cut_watches("configmaps");
    host.wait_for_run("w", |run| run.result(0)["ok"]["data"]["k"] == "backup");
    ns.config_map("restored", json!({"k": "new"}));
    host.wait_for_run("w", |run| run.result(0)["ok"]["data"]["k"] == "new");
}

#[test]
fn reading_only_a_secrets_metadata_does_not_show_what_kubectl_noted_of_its_values() {
    let ns = Namespace::fresh();
    let secret = with(object("v1", "Secret", "login"), json!({"stringData": {"password": "hunter2"}}));
    ns.cluster().kubectl(&["apply", "-n", ns.name(), "-f", "-"], &secret.to_string()).success();
    let host = ns.probe(&Probe::widgets().rule("", "secrets", "get list watch")).start();
    let read = |live| with(step_on("get", &secret), json!({"options": {"metadataOnly": true, "live": live}}));
    let run = follow(&host, &ns, "w", json!([read(false), read(true)]));
    for step in 0..2 {
        assert_eq!(run.ok(step)["metadata"]["name"], "login");
        assert!(!run.ok(step).to_string().contains("hunter2"), "{}", run.ok(step));
    }
}

#[test]
fn a_post_that_fails_is_not_repeated_behind_the_modules_back() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets().rule("", "pods/eviction", "create")).via(&proxy).start();
    let evict = with(step_on("post", &object("v1", "Pod", "pod")), json!({"subresource": "eviction", "body": {}}));
    for (name, step, code, reason) in
        [("pods", evict, 429, "TooManyRequests"), ("configmaps", create(config_map("new", json!({}))), 504, "Timeout")]
    {
        let refusal = proxy.always(Match::verb("create").resource(name), Fault::Refuse(code, reason));
        assert_eq!(follow(&host, &ns, name, json!([step])).error(0)["reason"], reason);
        assert_eq!(refusal.hits().len(), 1);
    }
}

#[test]
fn a_subresource_or_a_name_cannot_lead_to_another_path() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().rule("", "*", "*")).start();
    let patch = with(step_on("patch", &ns.config_map("a", json!({}))), json!({"body": {}}));
    let script = json!([
        with(patch.clone(), json!({"options": {"subresource": "../b"}})),
        with(patch.clone(), json!({"options": {"subresource": "status?force=true"}})),
        with(patch, json!({"name": "a/../b"})),
    ]);
    let run = follow(&host, &ns, "w", script);
    assert_eq!([0, 1, 2].map(|step| text(&run.error(step)["reason"])), ["Invalid"; 3]);
    assert!(host.audit(Match::verb("patch")).is_empty());
}

#[test]
fn requests_name_trimtab_and_the_servers_warnings_are_logged() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = ns.probe(&Probe::widgets()).via(&proxy).start();
    let unqualified = with_metadata(probe::widget("other"), json!({"finalizers": ["bare"]}));
    follow(&host, &ns, "w", json!([create(unqualified)])).ok(0);
    assert_contains(&host.wait_for_log("the API server warns").to_string(), &["WARN", "bare"]);
    for request in proxy.requests(&Match::any()) {
        assert!(request.headers["user-agent"].to_str().unwrap().starts_with("trimtab/"), "{request:#?}");
    }
}

#[test]
fn https_proxy_is_not_used_for_a_server_that_no_proxy_names() {
    let ns = Namespace::fresh();
    let never_answers = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", never_answers.local_addr().unwrap());
    let launch = ns.probe(&Probe::widgets()).env("HTTPS_PROXY", address);
    let host = launch.env("NO_PROXY", "127.0.0.1").env("no_proxy", "127.0.0.1").start();
    host.run_of(&ns.create(probe::widget("w")));
}
