//! A handler that needs one Secret does not pay for the cluster's.

use trimtab_tests::prelude::*;

const BALLAST_BYTES: usize = 500_000;

fn secret(name: &str, value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": {"value": value}})
}

/// 2 MB, half of it beside the Secret that is wanted.
fn add_ballast(namespaces: [&Namespace; 2], stem: &str) {
    for (index, ns) in namespaces.into_iter().cycle().take(4).enumerate() {
        ns.create(secret(&format!("{stem}-{index}"), &"x".repeat(BALLAST_BYTES)));
    }
}

#[test]
fn one_get_by_a_cluster_wide_handler_caches_no_other_secrets_value() {
    let (ns, other) = (Namespace::fresh(), Namespace::fresh());
    let proxy = Proxy::start(ns.cluster());
    ns.apply(secret("wanted", "one"));
    add_ballast([&ns, &other], "listed");
    let probe = Probe::widgets().rule("", "secrets", "get list watch").labels(&format!("test={}", ns.name()));
    let host = ns.probe(&probe).via(&proxy).args(["-A", "--poll-interval", "1h"]).start();
    let mut widget =
        probe::scripted("w", json!([{"op": "get", "apiVersion": "v1", "kind": "Secret", "name": "wanted"}]));
    widget["metadata"]["labels"] = json!({"test": ns.name()});
    ns.create(widget);
    let sees = |value: &Value| host.wait_for_run("w", |run| run.result(0)["ok"]["data"] == value["data"]);
    sees(&ns.get("Secret", "wanted").unwrap());

    add_ballast([&ns, &other], "watched");
    sees(&ns.apply(secret("wanted", "two")));

    let held = proxy.hold_watches("secrets");
    let missed = ns.apply(secret("wanted", "three"));
    let expiry = proxy.once(Match::verb("watch").resource("secrets"), Fault::Expire);
    proxy.cut_watches("secrets");
    expiry.wait_for_hit();
    sees(&missed);
    held.release();

    // Other tests' Secrets are in this cluster too, so the bound leaves room for their metadata.
    let metrics = host.metrics();
    assert!(metrics.sum("trimtab_watch_lists_total", &[("resource", "secrets")]) >= 2.0);
    let cached = metrics.sum("trimtab_cache_bytes", &[("resource", "secrets")]);
    assert!(cached > 0.0 && cached < BALLAST_BYTES as f64, "{cached} bytes of Secrets are cached");

    let bodies =
        Match::any().resource("secrets").and(|read| !read.headers["accept"].to_str().unwrap().contains("Partial"));
    let fetched = proxy.requests(&bodies);
    assert!(fetched.iter().all(|read| read.name == "wanted"), "{fetched:#?}");
    assert_eq!(host.rerun(&ns, "w").ok(0)["data"], missed["data"]);
    assert_eq!(proxy.requests(&bodies).len(), fetched.len(), "an unchanged Secret was fetched again");

    ns.delete("Secret", "wanted");
    host.wait_for_run("w", |run| run.result(0) == &json!({"ok": null}));
    // Later tests would have to list them.
    for ns in [&ns, &other] {
        ns.request("DELETE", &ns.path("Secret", ""), &Value::Null).unwrap();
    }
}
