//! A finalizer belongs to the Handler that last reconciled the object, and is never left behind in silence.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};

use super::support::*;
use crate::serve::support::Tenant;

fn tier(tenant: &Tenant, name: &str) -> Handler {
    Manifests::probe(tenant, &finalizing().labels(&format!("tier={name}")), &["--name", name]).start()
}

fn wait_for_owner(tenant: &Tenant, name: &str, handler: &Handler) {
    tenant.wait_for("Widget", name, |it| it["metadata"]["annotations"].to_string().contains(&handler.id()));
}

/// Shows that the handler has seen all that came before.
fn barrier(tenant: &Tenant, tier: &str) {
    let name = format!("barrier-{}", fastrand::u32(..));
    held(tenant, labelled(&name, tier));
    tenant.delete("Widget", &name);
    tenant.wait_until_gone("Widget", &name);
}

#[test]
fn only_the_handler_that_last_reconciled_an_object_finalizes_it() {
    let tenant = tenant();
    let [blue, green] = ["blue", "green"].map(|name| tier(&tenant, name));
    let relabel =
        |name: &str, tier: &str| tenant.patch("Widget", name, json!({"metadata": {"labels": {"tier": tier}}}));
    ["plain", "moved", "strayed", "late"].iter().for_each(|name| _ = held(&tenant, labelled(name, "blue")));
    relabel("moved", "green");
    relabel("strayed", "none");
    wait_for_owner(&tenant, "moved", &green);

    blue.change(json!({"suspend": true})).wait_for("Suspended");
    ["plain", "moved", "strayed", "late"].iter().for_each(|name| tenant.delete("Widget", name));
    relabel("late", "green");
    barrier(&tenant, "green");
    tenant.wait_until_gone("Widget", "moved");
    assert_eq!(tenant.names("Widget"), ["late", "plain", "strayed"]);

    blue.change(json!({"suspend": false}));
    eventually("the rest to be finalized", || tenant.names("Widget").is_empty());
    for (name, owner) in [("plain", &blue), ("moved", &green), ("strayed", &blue), ("late", &blue)] {
        assert_eq!(finalizers_of(tenant.host, &tenant.key(name)), [owner.id()], "{name}");
    }
}

#[test]
fn two_hosts_that_run_one_module_for_other_labels_do_not_finalize_each_others_objects() {
    let ns = Namespace::fresh();
    let [blue, green] = ["blue", "green"].map(|tier| ns.probe(&finalizing().labels(&format!("tier={tier}"))).start());
    held(&ns, labelled("w", "blue"));
    blue.stop();
    ns.delete("Widget", "w");
    held(&ns, labelled("barrier", "green"));
    green.rerun(&ns, "barrier");
    assert!(green.runs("w").is_empty() && ns.get("Widget", "w").is_some());
}

#[test]
fn a_deleted_handler_says_what_it_leaves_and_so_does_one_that_meets_it() {
    let tenant = tenant();
    let (blue, green) = (tier(&tenant, "blue"), tier(&tenant, "green"));
    held(&tenant, labelled("w", "blue"));
    tenant.wait_for("Handler", "blue", |it| it["status"]["finalizers"].is_array());
    let deleted = tenant.cluster().kubectl(&["delete", "handler", "blue", "-n", tenant.name()], "");
    assert_contains(&deleted.stderr, &["Warning", FINALIZER, "trimtab uninstall blue"]);
    assert_contains(text(&tenant.wait_for_event("w", "FinalizerStranded")["note"]), &[&blue.id(), "trimtab release"]);

    tenant.delete("Widget", "w");
    tenant.patch("Widget", "w", json!({"metadata": {"labels": {"tier": "green"}}}));
    follow_advice(tenant.cluster(), text(&green.wait_for_problem(&blue.id())["message"]), "trimtab release");
    green.wait_for_no_problem();
    assert!(tenant.names("Widget").is_empty() && finalizers_of(tenant.host, &tenant.key("w")).is_empty());
}

#[test]
fn a_finalizer_that_the_module_drops_or_renames_is_taken_off() {
    let tenant = tenant();
    let handler = tenant.start(&finalizing());
    held(&tenant, probe::widget("w"));
    handler.change(json!({"config": finalizing().controller("finalizer", json!("test.trimtab.dev/renamed")).config()}));
    tenant.wait_for("Widget", "w", |it| it["metadata"]["finalizers"] == json!(["test.trimtab.dev/renamed"]));

    handler.change(json!({"config": Probe::widgets().config()}));
    tenant.wait_for("Widget", "w", |it| {
        it["metadata"]["finalizers"].is_null() && it["metadata"]["annotations"].is_null()
    });
    tenant.wait_for("Handler", "probe", |it| it["status"]["finalizers"].is_null());
    handler.wait_for_no_problem();
}

#[test]
fn a_handler_that_loses_a_namespace_says_what_it_leaves_there_until_that_is_freed_or_gone() {
    let (home, dropped, revoked, deleted) = (tenant(), tenant(), tenant(), tenant());
    let flags = [&dropped, &revoked, &deleted].map(|other| ["-n", other.name()]).concat();
    let handler = Manifests::probe(&home, &finalizing(), &flags).start();
    [&home, &dropped, &revoked].iter().for_each(|ns| _ = held(ns, probe::widget("w")));
    deleted.delete("Namespace", deleted.name());
    deleted.wait_until_gone("Namespace", deleted.name());
    let free = |part: &str| {
        let problem = handler.wait_for_problem(part);
        assert_eq!(problem["reason"], "FinalizerStranded");
        follow_advice(home.cluster(), text(&problem["message"]), "trimtab release");
        handler.wait_for_no_problem();
    };

    handler.change(json!({"namespaces": [home.name(), revoked.name()]}));
    free(&dropped.key("w"));
    revoked.delete("RoleBinding", &handler.grant());
    handler.change(json!({"namespaces": [home.name()]}));
    free("cannot look (Forbidden)");
    let is_held = |ns: &&Tenant| ns.get("Widget", "w").unwrap()["metadata"]["finalizers"].is_array();
    assert_eq!([&home, &dropped, &revoked].each_ref().map(is_held), [true, false, false]);
    home.wait_for("Handler", "probe", |it| items(&it["status"]["finalizers"]).len() == 1);
}
