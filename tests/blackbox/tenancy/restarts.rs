//! A restart is no outage.

use trimtab_tests::Launch;
use trimtab_tests::http_client::Connection;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};
use trimtab_tests::webhooks::{Certificates, creation, on_widgets};

use crate::serve::support::{Tenant, probe_variant, vacant};

fn validating() -> Probe {
    Probe::widgets().descriptor("webhooks", json!([on_widgets("main", "validating")]))
}

/// As a new Pod has it: with nothing compiled.
fn fresh(platform: &Platform, ns: &Namespace) -> Launch {
    platform.serve().env("TRIMTAB_CACHE_DIR", ns.dir().join(format!("cache-{}", fastrand::u32(..))))
}

fn replica(platform: &Platform, ns: &Namespace, certificates: &Certificates) -> Launch {
    let flags = ["--leader-elect", "--console-bind-address=127.0.0.1:0", "--webhook-timeout=100s"];
    fresh(platform, ns).args(certificates.flags()).args(flags).args(["--leader-election-id", ns.name()])
}

fn is_allowed(certificates: &Certificates, host: &Host, ns: &Namespace) -> bool {
    eventually("the host to be ready", || host.health("/readyz") == 200);
    let path = format!("/validate/{}/probe/main", ns.name());
    certificates.connect(host).post(&path, &creation(&probe::widget("w"), ns.name())).json()["response"]["allowed"]
        == true
}

#[test]
fn a_tenant_whose_modules_never_load_holds_up_neither_readiness_nor_anothers_webhook() {
    let platform = vacant();
    let (slow, good) = (platform.cluster().namespace(), platform.cluster().namespace());
    let certificates = Certificates::new(&good);
    let launch = || platform.serve().args(certificates.flags()).arg("--webhook-timeout=100s").start();
    let host = launch();
    let _good = Manifests::probe(&good, &validating(), &[]).start();
    let handlers =
        ["a", "b"].map(|name| Manifests::probe(&slow, &validating().labels(name), &["--name", name]).start());
    host.kill();
    // A describe that times out is tried again for ever.
    handlers.iter().for_each(|it| _ = it.change(json!({"config": {"describe": [{"op": "sleep", "ms": 600_000}]}})));

    let host = launch();
    assert!(is_allowed(&certificates, &host, &good));
    assert!(
        host.logs_where(|line| line["message"] == "handler started" && line["handler"] == handlers[1].id()).is_empty()
    );
}

#[test]
fn a_new_replica_takes_compiled_code_from_a_replica_with_its_key_and_from_no_other() {
    let platform = vacant();
    let ns = platform.cluster().namespace();
    let certificates = Certificates::new(&ns);
    let old = replica(&platform, &ns, &certificates).start();
    platform.put_file("passed-on.wasm", &probe_variant("passed on"));
    let handler = Manifests::probe(&ns, &validating(), &["--file=passed-on.wasm"]).start();
    assert_eq!(old.logged("compiling module").len(), 1);

    let strangers = Certificates::new(&ns);
    let stranger = replica(&platform, &ns, &strangers).start();
    assert!(is_allowed(&strangers, &stranger, &ns));
    assert_contains(text(&stranger.wait_for_log("cannot take compiled code")["message"]), &["401"]);
    assert_eq!(stranger.logged("compiling module").len(), 1);
    stranger.stop();

    // With the source overwritten, it has only the other replica to ask.
    platform.put_file("passed-on.wasm", b"damaged");
    let new = replica(&platform, &ns, &certificates).start();
    assert!(is_allowed(&certificates, &new, &ns));
    old.stop();
    assert_contains(&handler.wait_for("InvalidModule"), &["the last good module is still running"]);
    ns.create(probe::widget("w"));
    new.first_run(&format!("{}/w", ns.name()));
    assert!(new.logged("compiling module").is_empty());
}

#[test]
fn compiled_code_is_given_to_no_caller_without_the_key_and_run_for_no_handler_that_only_names_its_digest() {
    let platform = vacant();
    let (owner, thief) = (platform.cluster().namespace(), platform.cluster().namespace());
    let certificates = Certificates::new(&owner);
    let host = replica(&platform, &owner, &certificates).args(["--console-cert-path", &certificates.dir()]).start();
    let status = Manifests::probe(&owner, &Probe::widgets(), &["--config-map=private"]).start().get()["status"].take();
    let mut console = Connection::tls(&host.address_of("the console"), &certificates.ca(), None).unwrap();
    assert_eq!(console.get("/replica/v1/code?file=any", &[("authorization", "Bearer 00")]).status, 401);

    let handler = Manifests::probe(&thief, &Probe::widgets(), &["--file=absent.wasm"]).apply();
    handler.wait_for("ModuleNotFound");
    thief.patch_status("Handler", "probe", json!({"digest": status["digest"], "lastGood": status["lastGood"]}));
    assert!(!handler.change(json!({"limits": {"apiRate": 5}})).wait_for("ModuleNotFound").contains("still running"));
    host.stop();
}

#[test]
fn a_module_that_compiles_slowly_holds_up_no_other_tenants_and_does_not_show_as_ready() {
    let platform = vacant();
    let (slow, quick) = (platform.cluster().namespace(), platform.cluster().namespace());
    platform.add_module("probe-go");
    let host = platform.serve().start();
    let handler = Manifests::probe(&slow, &Probe::widgets(), &["--file=probe-go.wasm"]).start();
    host.kill();

    let host = fresh(&platform, &slow).start();
    host.wait_for_log("compiling module");
    let children = std::fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap();
    let tasks: Vec<_> = children.flatten().map(|task| task.path().join("children")).collect();
    let compiler = eventually("the compiler to start", || {
        tasks
            .iter()
            .find_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok())
            .and_then(rustix::process::Pid::from_raw)
    });
    rustix::process::kill_process(compiler, Signal::STOP).unwrap();
    let _other = Manifests::probe(&quick, &Probe::widgets(), &[]).start();
    handler.wait_for("Loading");
}

#[test]
fn the_last_good_module_outlasts_an_upgrade_under_the_same_config_map_and_a_restart() {
    let platform = vacant();
    let (ns, host) = (platform.cluster().namespace(), platform.serve().start());
    let handler = Manifests::probe(&ns, &Probe::widgets(), &["--config-map=code"]).start();
    let config = ns.file("config.json", Probe::widgets().config().to_string());
    let next = ns.file("next.wasm", probe_variant("next"));
    for mut object in
        trimtab(["manifests", &next, "-n", ns.name(), "--config", &config, "--config-map=code"]).documents()
    {
        if object["kind"] == "ConfigMap" {
            object["binaryData"]["module.wasm"] = "AAAA".into();
        }
        ns.apply(object);
    }
    handler.wait_for("InvalidModule");
    host.stop();

    let host = fresh(&platform, &ns).start();
    ns.create(probe::widget("w"));
    host.first_run(&format!("{}/w", ns.name()));
}

#[test]
fn a_handler_that_nothing_runs_does_not_show_as_ready() {
    let platform = vacant();
    let ns = platform.cluster().namespace();
    let start = || {
        platform.serve().args(["--leader-elect", "--leader-election-id", ns.name(), "--handler-selector=!pool"]).start()
    };
    let first = start();
    let handler = Manifests::probe(&ns, &Probe::widgets(), &[]).start();
    ns.patch_status("Handler", "probe", json!({"lastHeartbeatTime": "2020-01-01T00:00:00Z"}));
    ns.wait_for("Handler", "probe", |it| !text(&it["status"]["lastHeartbeatTime"]).starts_with("2020"));
    let label = |pool: Value| ns.patch("Handler", "probe", json!({"metadata": {"labels": {"pool": pool}}}));
    label("other".into());
    assert_contains(&handler.wait_for("NoHost"), &["labels"]);
    label(Value::Null);
    handler.wait_for("Running");

    let second = start();
    second.wait_for_log("waiting for the lease");
    first.stop();
    assert_ne!(condition(&handler.get(), "Ready")["reason"], "NoHost");
    second.stop();
    assert_contains(&handler.wait_for("NoHost"), &["has stopped"]);
}

#[test]
fn a_handler_that_is_made_again_at_once_has_one_keeper() {
    let platform = vacant();
    let proxy = Proxy::start(platform.cluster());
    let host = platform.serve().arg("--poll-interval=1s").via(&proxy).start();
    let tenant = Tenant::of(&platform, &host);
    let manifests = tenant.manifests(&Probe::widgets());
    let handler = manifests.clone().start();
    let held = proxy.once(Match::verb("get").resource("serviceaccounts").namespace(tenant.name()), Fault::HoldReply);
    held.wait_for_hit();
    tenant.delete("Handler", "probe");
    tenant.apply(manifests.find("Handler").clone());
    handler.wait_for("Running");
    drop(held);

    tenant.converges();
    let lines =
        host.logs_where(|line| line["handler"] == handler.id() && text(&line["message"]).starts_with("handler "));
    assert_eq!(
        lines.iter().map(|line| text(&line["message"])).collect::<Vec<_>>(),
        ["handler started", "handler removed", "handler started"]
    );
    host.wait_for_metric("controller_runtime_reconcile_total", &[("handler", &handler.id())], 1.0);
}

#[test]
fn a_replica_that_never_ran_a_handler_takes_over_with_its_last_good_module() {
    let platform = vacant();
    let ns = platform.cluster().namespace();
    let certificates = Certificates::new(&ns);
    let start = || {
        let host = replica(&platform, &ns, &certificates).arg("--shards=2").start();
        eventually("the replica to be ready", || host.health("/readyz") == 200);
        host
    };
    let old = start();
    platform.put_file("sharded.wasm", &probe_variant("sharded"));
    let names: Vec<String> = (0..6).map(|n| format!("h{n}")).collect();
    let of =
        |name: &String| Manifests::probe(&ns, &Probe::widgets().labels(name), &["--file=sharded.wasm", "--name", name]);
    let handlers: Vec<_> = names.iter().map(|name| of(name).start()).collect();
    platform.put_file("sharded.wasm", b"damaged");

    let new = start();
    old.stop();
    for handler in &handlers {
        new.wait_for_line("it to start", |line| {
            line["message"] == "handler started" && line["handler"] == handler.id()
        });
    }
}
