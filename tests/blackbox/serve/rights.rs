//! The shared cache shows a handler only what it could list itself, and only for as long as it could.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;

use super::support::{Tenant, refused, shared, step, with};

fn sees(run: &Run, object: &Value) -> bool {
    run.result(0)["ok"]["metadata"]["resourceVersion"] == object["metadata"]["resourceVersion"]
}

#[test]
fn each_grant_and_the_revocation_take_effect_with_no_restart() {
    let tenant = Tenant::new();
    let declared = Probe::widgets().rule("", "secrets", "get list watch");
    let handler = tenant.manifests(&Probe::widgets()).spec(json!({"config": declared.config()})).start();
    let secret = tenant.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}));
    let give_up = json!({"op": "fail", "if": "/results/0/error", "reason": "NoSecret", "retry": "on-change"});
    let run = tenant.run("w", json!([step("get", "Secret", "s"), give_up]));
    let remedy = r#"{apiGroups: [""], resources: ["secrets"], verbs: ["get", "list", "watch"]}"#;
    assert!(refused(&run, 0, "Forbidden"));
    for said in [
        &run.error(0)["message"],
        &handler.wait_for_problem("secrets")["message"],
        &tenant.wait_for_event("w", "Forbidden")["note"],
        &tenant.wait_for_log(&handler, "may not get secrets")["message"],
    ] {
        assert_contains(text(said), &[&handler.user(), "get secrets", remedy]);
    }

    let account = tenant.account("probe");
    let get = account.grant(&[rule("", "secrets", "get")]);
    tenant.host.wait_for_run(&tenant.key("w"), |run| sees(run, &secret));
    let watch = account.grant(&[rule("", "secrets", "list watch")]);
    handler.wait_for_no_problem();
    let gets = || tenant.audit(Match::verb("get").resource("secrets").impersonated(&handler.user())).len();
    let changed = tenant.touch("Secret", "s");
    tenant.host.wait_for_run(&tenant.key("w"), |run| sees(run, &changed));
    let before = gets();
    tenant.after(|| tenant.touch("Widget", "w"), "w", |run| sees(run, &changed));
    assert_eq!(gets(), before, "the read was not served by the watch");

    let revoke = || [get, watch].map(|binding| tenant.delete("RoleBinding", &binding));
    tenant.after(revoke, "w", |run| refused(run, 0, "Forbidden"));
}

/// No other test reads LimitRanges, so cutting their watches disturbs none.
#[test]
fn a_watch_is_shared_by_right_and_goes_on_as_another_when_its_opener_is_revoked() {
    let [common, a, b, stranger] = [(); 4].map(|()| Tenant::new());
    common.create(json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "range"}}));
    let probe = Probe::widgets().rule("", "limitranges", "get list watch");
    let bound_to = |tenant: &Tenant, subjects: Option<Value>| {
        let mut manifests = Manifests::probe(tenant, &probe, &["-n", common.name()]);
        let is_binding =
            |object: &&mut Value| object["kind"] == "RoleBinding" && object["metadata"]["namespace"] == common.name();
        let binding = manifests.objects.iter_mut().find(is_binding).unwrap();
        binding["subjects"] = subjects.unwrap_or_else(|| binding["subjects"].clone());
        manifests
    };
    let there = json!({"namespace": common.name()});
    let list = with(step("list", "LimitRange", ""), json!({"options": there}));
    let script = json!([with(step("get", "LimitRange", "range"), there), list]);
    let is_shut_out = |run: &Run| refused(run, 0, "Forbidden") && refused(run, 1, "Forbidden");
    let opener = bound_to(&a, None).start();
    a.run("w", script.clone()).ok(0);
    let group = json!([{"kind": "Group", "name": format!("system:serviceaccounts:{}", b.name())}]);
    let sharer = bound_to(&b, Some(group)).start();
    assert_eq!(items(b.run("w", script.clone()).ok(1)).len(), 1);
    let requests = |verb: &str| common.audit(Match::verb(verb).resource("limitranges").and(|r| r.code == Some(200)));
    assert!(requests("list").iter().map(|list| &list.impersonated).eq([&opener.user()]));

    let unbound = bound_to(&stranger, Some(json!([]))).apply();
    assert_contains(&unbound.wait_for("Forbidden"), &[common.name()]);
    assert!(is_shut_out(&stranger.run("w", script.clone())));

    // The API server would keep the opener's watch open, so the host must give it up by itself.
    a.after(|| common.delete("RoleBinding", &opener.grant()), "w", is_shut_out);
    eventually("a watch as the other", || requests("watch").iter().any(|watch| watch.impersonated == sharer.user()));
    shared().proxy.cut_watches("limitranges");
    let changed = common.touch("LimitRange", "range");
    b.host.wait_for_run(&b.key("w"), |run| sees(run, &changed));
    assert!(is_shut_out(&a.run("w", script)));
}

#[test]
fn a_deleted_account_or_a_host_that_may_not_impersonate_it_stops_the_handler() {
    let (tenant, witness) = (Tenant::new(), Tenant::new());
    let (handler, _witness) = (tenant.start(&Probe::widgets()), witness.start(&Probe::widgets()));
    let host_grant = handler.grant() + ":host";
    for (widget, kind, name, reason, remedy) in [
        ("first", "ServiceAccount", "probe", "ServiceAccountNotFound", "trimtab manifests"),
        ("second", "RoleBinding", &host_grant, "Forbidden", "impersonate"),
    ] {
        let mut object = tenant.get(kind, name).unwrap();
        tenant.delete(kind, name);
        assert_contains(&handler.wait_for(reason), &[remedy]);
        tenant.create(probe::widget(widget));
        witness.converges();
        assert!(tenant.host.runs(&tenant.key(widget)).is_empty());

        object["metadata"] = json!({"name": name});
        tenant.create(object);
        handler.wait_for("Running");
        tenant.host.first_run(&tenant.key(widget));
    }
}

/// The test's proxy stands in for the tenant's Pod, which is what answers a request to `proxy`.
#[test]
fn what_a_tenants_pod_answers_does_not_enter_anothers_cache() {
    let (tenant, neighbour) = (Tenant::new(), Tenant::new());
    let _neighbour = neighbour.start(&Probe::widgets().rule("", "services", "get list watch"));
    let _handler = tenant.start(&Probe::widgets().rule("", "services/proxy", "create"));
    let look = json!([step("get", "Service", "made-up")]);
    assert!(neighbour.run("w", look.clone()).ok(0).is_null());

    let metadata =
        json!({"namespace": neighbour.name(), "name": "made-up", "uid": "1", "resourceVersion": "999999999"});
    let answer = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata});
    let request = Match::any().namespace(tenant.name()).subresource("proxy");
    let _pod = shared().proxy.always(request, Fault::Answer(answer.clone()));
    let post = with(step("post", "Service", "own"), json!({"subresource": "proxy", "body": {}}));
    assert_eq!(tenant.run("w", json!([post])).ok(0), &answer);
    assert!(neighbour.run("w", look).ok(0).is_null());
}
