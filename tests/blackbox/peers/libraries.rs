//! Libraries as they are published, in tests/guests/libraries-*.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use trimtab_tests::prelude::*;

use crate::conformance::web::Web;
use crate::postgres::Site;

#[track_caller]
fn result_of(ns: &Namespace, host: &Host, name: &str, spec: Value) -> Value {
    let mut widget = probe::widget(name);
    widget["spec"] = spec;
    ns.create(widget);
    host.wait("a result", || {
        let failures = host.logged("run failed");
        assert!(failures.is_empty(), "{name}: {}", failures[0]);
        ns.get("Widget", name)?["status"].get("result").cloned()
    })
}

#[test]
fn pgx_logs_in_and_queries() {
    let site = Site::with_cluster(1);
    let host = site.run(&["libraries-go"]).start();
    let url = format!("postgres://postgres:{}@main-primary.{}.svc/postgres", site.superuser().password, site.name());
    assert_eq!(result_of(&site, &host, "pgx", json!({"url": url})), 42);
}

/// With the default limit on memory. A busy machine may need more than the default CPU time.
fn reaching(ns: &Namespace, module: &str, web: &Web) -> Host {
    let egress = json!([{"host": "127.0.0.1", "port": web.port, "protocol": "tcp"}]);
    let handler = json!({"config": {"port": web.port}, "egress": egress, "limits": {"cpuTime": "30s"}});
    let flags = ["--allow-egress-network=127.0.0.1", "--ca-bundle", &ns.file("ca.pem", &web.certificate)];
    ns.run(&[module]).handler(handler).args(flags).start()
}

#[test]
fn boto3_puts_an_object() {
    let (ns, web) = (Namespace::fresh(), Web::start());
    assert_eq!(result_of(&ns, &reaching(&ns, "boto3-python", &web), "w", json!({})), "PUT https /bytes/0");
}

#[test]
fn pythons_libraries_work() {
    let (site, web, undeclared) = (Site::with_cluster(1), Web::start(), Web::start());
    let host = reaching(&site, "libraries-python", &web);
    let with = |name: &str, url: String| {
        result_of(&site, &host, &format!("w{}", fastrand::u32(..)), json!({"use": name, "url": url}))
    };
    let url = |scheme: &str, web: &Web| format!("{scheme}://127.0.0.1:{}", web.port);

    assert_eq!(with("requests", url("http", &web)), json!(["POST http /", {"a": "é"}]));
    assert_eq!(with("requests", url("https", &web)), json!(["POST https /", {"a": "é"}]));
    assert_contains(text(&with("requests", url("http", &undeclared))), &["raised", "egress"]);
    assert_eq!(with("models", String::new()), json!(["web", "datetime"]));
    assert_eq!(with("late_imports", String::new()), "TemplateSyntaxError");
    assert_eq!(with("files", String::new()), json!(["read at build time\n", "read in a run\n", false]));
    // The hash is RFC 6070's.
    assert_eq!(with("standard_library", String::new()), json!([14, "4b007901b765489abead49d926f721d065a429c1"]));

    let pod = format!("main-0.{}.pod", site.name());
    let identity = rcgen::generate_simple_self_signed([pod.clone()]).unwrap();
    let key = site.file("server.key", identity.signing_key.serialize_pem());
    fs::set_permissions(&key, Permissions::from_mode(0o600)).unwrap();
    for (setting, value) in
        [("ssl_cert_file", &*site.file("server.crt", identity.cert.pem())), ("ssl_key_file", &key), ("ssl", "on")]
    {
        site.sql("main-0", &format!("alter system set {setting} = '{value}'"));
    }
    site.sql("main-0", "select pg_reload_conf()");
    eventually("TLS to be on", || site.sql("main-0", "show ssl") == "on");
    let spec = json!({"use": "pg8000", "host": pod, "password": site.superuser().password, "ca": identity.cert.pem()});
    assert_eq!(result_of(&site, &host, "pg8000", spec), json!([[42, true]]));
}
