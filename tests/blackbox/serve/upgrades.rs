//! Swapping modules, and the last good one.

use sha2::{Digest, Sha256};
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests};

use super::support::{Shared, Tenant, probe_variant, refused, shared, step, vacant, variant, with};

fn wait_for_digest(handler: &Handler, wasm: &[u8]) {
    let digest = format!("sha256:{:x}", Sha256::digest(wasm));
    eventually("the digest to be the module's", || handler.get()["status"]["digest"] == digest);
}

#[test]
fn a_swap_lists_nothing_and_loses_no_wake_up() {
    let (tenant, Shared { platform, proxy, .. }) = (Tenant::new(), shared());
    let file = format!("{}.wasm", tenant.name());
    platform.put_file(&file, &std::fs::read(module("probe")).unwrap());
    let probe = Probe::widgets().controller("workers", json!(1));
    let handler = Manifests::probe(&tenant, &probe, &["--file", &file]).start();
    let copy =
        json!([probe::get_config_map("in"), probe::apply_config_map("out", json!({"k": "${/results/0/ok/data/k}"}))]);
    tenant.config_map("in", json!({"k": "before"}));
    tenant.run("copier", copy);
    let lists = || tenant.audit(Match::verb("list").impersonated(&handler.user())).len();
    assert_eq!(lists(), 2);

    // The only worker is held, so these wake-ups wait in the queue across the swap.
    let held = proxy.once(Match::writes().namespace(tenant.name()).name("slow"), Fault::HoldReply);
    tenant.create(probe::scripted("busy", json!([probe::apply_config_map("slow", json!({}))])));
    held.wait_for_hit();
    tenant.config_map("in", json!({"k": "during"}));
    tenant.create(probe::widget("queued"));
    let next = probe_variant("next");
    platform.put_file(&file, &next);
    wait_for_digest(&handler, &next);
    held.release();

    tenant.host.first_run(&tenant.key("busy")).ok(0);
    tenant.host.first_run(&tenant.key("queued"));
    tenant.wait_for("ConfigMap", "out", |out| out["data"]["k"] == "during");
    tenant.config_map("in", json!({"k": "after"}));
    tenant.wait_for("ConfigMap", "out", |out| out["data"]["k"] == "after");
    assert_eq!(lists(), 2);
}

#[test]
fn a_bad_upgrade_leaves_the_last_good_module_running_and_a_narrower_spec_holds_all_the_same() {
    let (tenant, other) = (Tenant::new(), Tenant::new());
    shared().platform.put_file("text.wasm", b"not a module");
    let handler = Manifests::probe(&tenant, &Probe::widgets(), &["-n", other.name()]).start();
    let (good, digest) = (handler.get()["spec"].clone(), handler.get()["status"]["digest"].clone());
    let blind = Probe::of(probe::API_VERSION, "Widget").config();
    for (change, reason) in [
        (json!({"config": {"descriptor": {"nmae": "x"}}}), "InvalidDescriptor"),
        (json!({"config": {"descriptor": with(blind["descriptor"].clone(), json!({"nmae": null}))}}), "NotDeclared"),
        (json!({"config": good["config"], "limits": {"memory": "1Gi"}}), "AboveCeiling"),
        (json!({"limits": null, "module": {"file": "missing.wasm"}}), "ModuleNotFound"),
        (json!({"module": {"file": "text.wasm"}}), "InvalidModule"),
    ] {
        assert_contains(&handler.change(change).wait_for(reason), &["the last good module is still running"]);
        tenant.converges();
        assert_eq!(handler.get()["status"]["digest"], digest);
    }

    tenant.run("w", json!([with(step("get", "ConfigMap", "map"), json!({"namespace": other.name()}))])).ok(0);
    tenant.after(|| handler.change(json!({"namespaces": null})), "w", |run| refused(run, 0, "OutOfScope"));
    handler.change(json!({"serviceAccountName": "default"})).wait_for("Forbidden");
    handler.change(json!({"serviceAccountName": "probe", "suspend": true})).wait_for("Suspended");
    handler.change(with(good, json!({"suspend": null}))).wait_for("Running");
    other.converges();
}

#[test]
fn modules_that_cannot_be_had_stop_no_other_and_the_last_good_one_outlives_a_restart() {
    let platform = vacant();
    let wasm = std::fs::read(module("probe")).unwrap();
    platform.put_file("cut.wasm", &wasm[..wasm.len() / 2]);
    let [good, cut, missing] = ["probe.wasm", "cut.wasm", "missing.wasm"].map(|file| {
        let ns = platform.cluster().namespace();
        (Manifests::probe(&ns, &Probe::widgets(), &["--file", file]).apply(), ns)
    });
    let works = |host: &Host, name: &str| {
        good.1.create(probe::scripted(name, json!([probe::apply_config_map(name, json!({}))])));
        good.1.wait_until_present("ConfigMap", name);
        assert_eq!(host.health("/readyz"), 200);
    };
    let host = platform.serve().start();
    works(&host, "first");
    assert_contains(&missing.0.wait_for("ModuleNotFound"), &["missing.wasm", "--module-dir"]);
    assert!(!cut.0.wait_for("InvalidModule").contains("last good"));

    good.0.wait_for("Running");
    good.0.change(json!({"module": {"file": "cut.wasm"}})).wait_for("InvalidModule");
    let reasons = ["Running", "InvalidModule"].map(|reason| {
        host.metrics().sum("trimtab_handler_condition", &[("handler", &good.0.id()), ("reason", reason)])
    });
    assert_eq!(reasons, [0.0, 1.0]);
    host.kill();
    works(&platform.serve().start(), "second");
    assert_contains(&good.0.wait_for("InvalidModule"), &["the last good module is still running"]);
    wait_for_digest(&good.0, &wasm);
}

#[test]
fn a_compile_that_takes_too_long_or_too_much_memory_fails_alone() {
    let platform = vacant();
    platform.put_file("uncached.wasm", &variant("probe-go", "never compiled"));
    for (flag, limit) in [("--compile-timeout", "1ms"), ("--compile-memory", "32Mi")] {
        let host = platform.serve().args([flag, limit]).start();
        let (good, bad) = (Tenant::of(&platform, &host), Tenant::of(&platform, &host));
        let _good = good.start(&Probe::widgets());
        let handler = Manifests::probe(&bad, &Probe::widgets(), &["--file", "uncached.wasm"]).apply();
        assert_contains(&handler.wait_for("CompileLimitExceeded"), &[flag]);
        good.converges();
    }
}
