//! `trimtab release` frees what a departed handler left stuck.

use trimtab_tests::Output;
use trimtab_tests::prelude::*;

use super::steps::*;

fn release(account: &Account, arguments: &[&str]) -> Output {
    trimtab([&["release", "--finalizer", FINALIZER, "--kubeconfig", &account.kubeconfig(None)], arguments].concat())
}

fn held(ns: &Namespace, name: &str, finalizers: &[&str]) -> Value {
    ns.create(with_metadata(probe::widget(name), json!({"finalizers": finalizers})))
}

#[test]
fn release_lists_what_is_stuck_and_frees_it_only_when_told() {
    let (ns, far) = (Namespace::fresh(), Namespace::fresh());
    let (admin, theirs) = (ns.admin_account(), "example.com/theirs");
    held(&ns, "stuck", &[FINALIZER]);
    held(&ns, "shared", &[theirs, FINALIZER]);
    let untouched = [held(&ns, "unrelated", &[theirs]), held(&far, "elsewhere", &[FINALIZER])];
    ns.delete("Widget", "stuck");

    for kind in ["Widget", "widgets", "widgets.test.trimtab.dev"] {
        let listing = release(&admin, &[kind]).success();
        assert_contains(&listing, &["/stuck is stuck", "/shared would be stuck", "--yes"]);
        assert!(!listing.contains("unrelated") && !listing.contains("elsewhere"), "{listing}");
    }
    assert!(ns.audit(Match::writes().user(&admin.user())).is_empty());

    assert_contains(&release(&admin, &["Widget", "--yes"]).success(), &["/stuck released", "/shared released"]);
    assert_eq!(ns.get("Widget", "stuck"), None);
    assert_eq!(ns.get("Widget", "shared").unwrap()["metadata"]["finalizers"], json!([theirs]));
    assert_eq!([ns.get("Widget", "unrelated"), far.get("Widget", "elsewhere")], untouched.map(Some));
    assert_contains(&release(&admin, &["Widget"]).success(), &["No widgets.test.trimtab.dev carry", "-A"]);
    assert_contains(&release(&admin, &["Widget", "-n", far.name()]).success(), &["/elsewhere would be stuck"]);
}

#[test]
fn release_fails_with_the_cause_when_it_cannot_help() {
    let ns = Namespace::fresh();
    let reader = ns.account("reader");
    reader.grant(&[rule(probe::GROUP, "widgets", "get list")]);
    held(&ns, "w", &[FINALIZER]);
    assert_contains(&release(&reader, &["Wigdet"]).failure(), &["Wigdet", "kubectl api-resources"]);

    let refused = release(&reader, &["Widget", "--yes"]);
    assert_contains(&refused.stdout, &["/w not released", "may not patch"]);
    assert_contains(&refused.failure(), &["1 of 1"]);
}
