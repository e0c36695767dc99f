//! What is not declared, not granted or not installed is refused with the remedy, and mends itself.

use trimtab_tests::prelude::*;

/// The warnings and errors that mention `part`.
fn complaints(host: &Host, part: &str) -> Vec<String> {
    let lines = host.logged(part).into_iter().filter(|line| matches!(text(&line["level"]), "WARN" | "ERROR"));
    lines.map(|line| line.to_string()).collect()
}

fn wait_for_complaint(host: &Host, part: &str) -> String {
    host.wait(&format!("a warning about {part}"), || complaints(host, part).into_iter().next())
}

#[test]
fn an_undeclared_call_is_refused_with_the_rule_to_add_and_sends_nothing() {
    let ns = Namespace::fresh();
    let probe = Probe::of(probe::API_VERSION, "Widget").rule(probe::GROUP, "widgets", "get list watch").rule(
        "",
        "configmaps",
        "get list watch",
    );
    let host = ns.probe(&probe).start();
    let script = json!([
        {"op": "get", "apiVersion": "v1", "kind": "Secret", "name": "s"},
        probe::apply_config_map("child", json!({})),
        {"op": "delete", "apiVersion": "v1", "kind": "ConfigMap", "name": "child"},
        {"op": "set-status", "status": {"phase": "Done"}},
    ]);
    ns.create(probe::scripted("w", script));
    let run = host.rerun(&ns, "w");

    let missing = [["get", "secrets"], ["patch", "configmaps"], ["delete", "configmaps"], ["patch", "widgets/status"]];
    for (step, parts) in missing.iter().enumerate() {
        assert_eq!(run.error(step)["reason"], "NotDeclared");
        assert_contains(text(&run.error(step)["message"]), &[parts[0], parts[1], "apiGroups"]);
    }
    host.rerun(&ns, "w");
    assert_eq!(complaints(&host, "secrets").len(), 1);
    let sent = host.audit(
        Match::any().and(|request| request.resource == "secrets" || request.is_write() && request.resource != "events"),
    );
    assert!(sent.is_empty(), "{sent:#?}");
}

#[test]
fn a_namespace_outside_the_scope_is_refused() {
    let (ns, other) = (Namespace::fresh(), Namespace::fresh());
    let host = ns.probe(&Probe::widgets()).start();
    let mut get = probe::get_config_map("theirs");
    get["namespace"] = other.name().into();
    let run = host.run_of(&ns.create(probe::scripted("w", json!([get]))));
    assert_eq!(run.error(0)["reason"], "OutOfScope");
    assert_contains(text(&run.error(0)["message"]), &[other.name()]);
    assert_eq!(host.audit(Match::any().namespace(other.name())).len(), 0);
}

#[test]
fn a_missing_rule_for_the_primary_is_named_once_and_the_handler_starts_when_it_is_granted() {
    let ns = Namespace::fresh();
    let account = ns.account("restricted");
    let widget = ns.create(probe::widget("w"));
    let host = ns.probe(&Probe::widgets()).account(&account).args(["--poll-interval", "200ms"]).spawn();
    assert_contains(&wait_for_complaint(&host, "widgets"), &["list", probe::GROUP]);
    eventually("the host to try again", || {
        host.audit(Match::any().and(|request| request.resource.ends_with("reviews") || request.code == Some(403))).len()
            >= 6
    });
    assert_eq!(complaints(&host, "widgets").len(), 1, "{:#?}", complaints(&host, "widgets"));

    account.grant(&[rule(probe::GROUP, "widgets", "get list watch")]);
    host.run_of(&widget);
}

#[test]
fn a_missing_rule_for_a_write_is_named_and_the_write_follows_the_grant() {
    let ns = Namespace::fresh();
    let account = ns.account("restricted");
    account.grant(&[rule(probe::GROUP, "widgets", "get list watch"), rule("", "configmaps", "get list watch")]);
    let mut apply = probe::apply_config_map("child", json!({}));
    apply["must"] = true.into();
    let host = ns.probe(&Probe::widgets().reconcile(json!([apply]))).account(&account).start();

    let run = host.run_of(&ns.create(probe::widget("w")));
    assert_eq!(run.error(0)["reason"], "Forbidden");
    assert_contains(text(&run.error(0)["message"]), &["patch", "configmaps", "trimtab manifests"]);
    wait_for_complaint(&host, "configmaps");
    account.grant(&[rule("", "configmaps", "create patch")]);
    ns.wait_until_present("ConfigMap", "child");
}

/// A kind that no other test installs, its plural, and an object of it.
fn new_kind() -> (String, String, Value) {
    let kind = format!("Late{}", fastrand::u32(..));
    let object = json!({"apiVersion": probe::API_VERSION, "kind": kind, "metadata": {"name": "late"}});
    (kind.clone(), kind.to_lowercase() + "s", object)
}

#[test]
fn a_missing_crd_for_the_primary_is_named_once_and_the_handler_starts_when_it_is_installed() {
    let ns = Namespace::fresh();
    let (kind, plural, object) = new_kind();
    let host = ns.probe(&Probe::of(probe::API_VERSION, &kind).rule(probe::GROUP, &plural, "get list watch")).spawn();
    assert_contains(&wait_for_complaint(&host, &kind), &["--crds"]);

    ns.cluster().apply_crds([probe::crd(&kind, "Namespaced")]);
    host.run_of(&ns.create(object.clone()));
    assert_eq!(complaints(&host, &kind).len(), 1);

    let crd = format!("{plural}.{}", probe::GROUP);
    ns.delete("CustomResourceDefinition", &crd);
    ns.wait_until_gone("CustomResourceDefinition", &crd);
    ns.cluster().apply_crds([probe::crd(&kind, "Namespaced")]);
    host.run_of(&eventually("the kind to be served again", || ns.try_create(object.clone())));
}

#[test]
fn a_read_of_an_unknown_kind_is_repeated_until_its_crd_is_there() {
    let ns = Namespace::fresh();
    let (kind, plural, object) = new_kind();
    let host = ns
        .probe(&Probe::widgets().rule(probe::GROUP, &plural, "get list watch"))
        .args(["--poll-interval", "500ms"])
        .start();
    let get = json!([{"op": "get", "apiVersion": probe::API_VERSION, "kind": kind, "name": "late"}]);
    let run = host.run_of(&ns.create(probe::scripted("w", get)));
    assert_eq!(run.error(0)["reason"], "UnknownKind");
    assert_contains(text(&run.error(0)["message"]), &[&kind]);

    ns.cluster().apply_crds([probe::crd(&kind, "Namespaced")]);
    ns.create(object);
    host.wait_for_run("w", |run| run.result(0)["ok"]["metadata"]["name"] == "late");
}
