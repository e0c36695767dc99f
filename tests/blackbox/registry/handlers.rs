//! Handlers whose modules are in registries.

use std::time::Duration;

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Handler;

use super::mock::{Answer, Mock, probe_manifest, serve_probe, sha256, status};
use super::real::{PASSWORD, Registry, docker_config, manifests, pull_secret};
use crate::serve::support::vacant;

fn private(image: &str) -> Value {
    json!({"image": image, "pullSecret": "regcred"})
}

/// Waits until the Handler is Ready with this pinned image.
#[track_caller]
pub fn running(handler: &Handler, image: &str) {
    eventually(&format!("{image} to be in the status"), || {
        let status = handler.get()["status"].take();
        if status["image"] == image { Ok(()) } else { Err(status.to_string()) }
    });
    handler.wait_for("Running");
}

/// Shows that the namespace's probe is at work.
#[track_caller]
pub fn works(ns: &Namespace) {
    let name = format!("w{}", fastrand::u32(..));
    ns.create(probe::scripted(&name, json!([probe::apply_config_map(&name, json!({}))])));
    ns.wait_until_present("ConfigMap", &name);
}

#[test]
fn a_module_that_one_tenant_has_pulled_is_not_given_to_another() {
    let (registry, platform) = (Registry::start(), vacant());
    let (image, host) = (registry.push("probe:1", "a"), registry.serve(&platform).start());
    let (a, b) = (registry.customer(&platform), platform.cluster().namespace());
    let cold = manifests(&b, json!({"image": image})).apply().wait_for("RegistryUnauthorized");
    let of_a = manifests(&a, private(&image)).start();
    let of_b = manifests(&b, json!({"image": image})).apply();
    assert_eq!(of_b.wait_for("RegistryUnauthorized"), cold);
    assert_contains(&cold, &["401", "spec.module.pullSecret"]);
    assert!(of_b.get()["status"]["digest"].is_null());
    works(&a);
    let reads = a.audit(Match::verb("get").resource("secrets"));
    assert!(
        !reads.is_empty()
            && reads.len() == a.audit(Match::verb("get").resource("secrets").impersonated(&of_a.user())).len()
    );

    let secret = |name: &str| of_b.change(json!({"module": {"pullSecret": name}}));
    assert_contains(&secret("not-granted").wait_for("Forbidden"), &[&of_b.user(), "secrets"]);
    assert_contains(&secret("regcred").wait_for("PullSecretUnusable"), &["does not exist"]);
    pull_secret(&b, &docker_config(&registry.address, "wrong-password"));
    assert_contains(&of_b.wait_for("RegistryUnauthorized"), &["Secret regcred"]);
    pull_secret(&b, &json!({"auths": {}, "credsStore": "desk"}).to_string());
    assert_contains(&of_b.wait_for("PullSecretUnusable"), &["holds no credentials for"]);
    pull_secret(&b, &docker_config(&registry.address, PASSWORD));
    running(&of_b, &image);
    assert!(host.logged(PASSWORD).is_empty() && host.logged("wrong-password").is_empty());
}

#[test]
fn modules_that_cannot_be_pulled_stop_no_other_and_the_last_good_one_outlives_a_restart() {
    let (registry, platform, silent) = (Registry::start(), vacant(), Mock::start(|_| Answer::Hang("")));
    let (image, cut) = (registry.push("probe:1", "a"), registry.push_truncated("probe:cut"));
    let [good, hung, truncated, missing] = [
        private(&registry.image("probe:1")),
        json!({"image": silent.image("probe:1")}),
        private(&cut),
        private(&registry.image("probe:none")),
    ]
    .map(|module| {
        let ns = registry.customer(&platform);
        (manifests(&ns, module).apply(), ns)
    });
    let serve = || {
        registry.serve(&platform).args(["--registry-timeout", "3s", "--plain-http-registry", &silent.address]).start()
    };
    let host = serve();
    running(&good.0, &image);
    works(&good.1);
    assert_eq!(host.health("/readyz"), 200);
    assert_contains(&hung.0.wait_for("RegistryTimeout"), &[&silent.address, "--registry-timeout"]);
    truncated.0.wait_for("InvalidModule");
    assert_contains(&missing.0.wait_for("ModuleNotFound"), &["probe:none", "404"]);

    good.0.change(json!({"module": {"image": cut}})).wait_for("InvalidModule");
    host.kill();
    // The last good module is known by its digest, so what becomes of its tag is of no matter.
    registry.push_truncated("probe:1");
    let _host = serve();
    works(&good.1);
    assert_contains(&good.0.wait_for("InvalidModule"), &["the last good module is still running"]);
    assert_eq!(good.0.get()["status"]["image"], image);
}

#[test]
fn a_tag_stays_on_its_digest_unless_the_handler_asks_for_rechecks() {
    let (mut registry, platform) = (Registry::start(), vacant());
    let (first, tag) = (registry.push("probe:1", "first"), registry.image("probe:1"));
    let host = registry.serve(&platform).start();
    let (ns, other) = (registry.customer(&platform), registry.customer(&platform));
    let staying = manifests(&ns, private(&tag)).start();
    let following = manifests(&other, private(&tag)).apply();
    running(following.change(json!({"module": {"recheck": "1s"}})), &first);
    let second = registry.push("probe:1", "second");
    running(&following, &second);
    running(&staying, &first);

    host.kill();
    let host = registry.serve(&platform).start();
    works(&ns);
    works(&other);
    running(staying.change(json!({"limits": {"memory": "64Mi"}})), &first);
    assert_eq!(host.logged(&format!("pulling {first}")).len(), 1);

    // An outage stops neither, and a change of settings needs no registry.
    registry.stop();
    assert_eq!(following.wait_for_problem(&tag)["reason"], "RegistryUnavailable");
    running(&following, &second);
    running(staying.change(json!({"limits": null})), &first);
}

#[test]
fn a_standby_loads_the_digest_that_the_leader_found() {
    let (registry, platform) = (Registry::start(), vacant());
    let (first, ns) = (registry.push("probe:1", "first"), registry.customer(&platform));
    let held =
        json!({"holderIdentity": "another", "leaseDurationSeconds": 3600, "renewTime": "2020-01-01T00:00:00.000000Z"});
    ns.create(
        json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "trimtab"}, "spec": held}),
    );
    platform.account().grant_in(ns.name(), &[rule("coordination.k8s.io", "leases", "*")]);
    let standby = registry.serve(&platform).args(["--leader-elect", "--leader-election-namespace", ns.name()]).start();
    let handler = manifests(&ns, private(&registry.image("probe:1"))).apply();
    standby.wait_for_log(&format!("pulling {first}"));

    let second = registry.push("probe:1", "second");
    let _leader = registry.serve(&platform).start();
    running(&handler, &second);
    standby.wait_for_log(&format!("pulling {second}"));
}

#[test]
fn a_registry_is_left_alone_as_long_as_it_asks_and_one_that_hangs_takes_no_turn_to_load() {
    let registry = Mock::start(|asked| match asked.target.split('/').nth(2).unwrap() {
        "busy" => status(429, "retry-after: 3600"),
        "broken" => status(503, ""),
        "silent" => Answer::Hang(""),
        _ => serve_probe(asked),
    });
    let platform = vacant();
    let flags = "--poll-interval 200ms --registry-timeout 1h --allow-registry-network 127.0.0.1 --plain-http-registry";
    let _host = platform.serve().args(flags.split(' ')).arg(&registry.address).start();
    let ns = platform.cluster().namespace();
    let mut template = manifests(&ns, json!({"image": registry.image("busy")}));
    let spec = template.objects.last_mut().unwrap()["spec"].clone();
    let add = |name: &str, repository: &str| {
        let mut handler =
            json!({"apiVersion": "trimtab.dev/v1", "kind": "Handler", "metadata": {"name": name}, "spec": spec});
        handler["spec"]["module"]["image"] = registry.image(repository).into();
        ns.create(handler);
        Handler::existing(&ns, name)
    };
    let busy = template.apply();
    assert_contains(&busy.wait_for("RegistryRateLimited"), &["429"]);
    let broken = add("broken", "broken");
    let _silent = ["a", "b", "c", "d", "e"].map(|name| add(name, "silent"));
    eventually("more pulls to hang than a tenant has turns", || registry.asked("/silent/").len() == 5);
    add("good", "good").wait_for("Running");

    broken.wait_for("RegistryUnavailable");
    let tries = eventually("a third try", || Some(registry.asked("/broken/")).filter(|tries| tries.len() >= 3));
    assert!(tries[2].at - tries[1].at >= Duration::from_secs(4), "the pause does not grow: {tries:?}");
    assert_eq!(registry.asked("/busy/").len(), 1);
}

#[test]
fn the_host_connects_only_where_its_flags_allow() {
    let elsewhere = Mock::start(serve_probe);
    let target = format!("http://{}/x", elsewhere.address);
    let registry = Mock::start(move |asked| match asked.target.split('/').nth(3).unwrap() {
        "redirect" => status(307, &format!("location: {target}")),
        "realm" => status(401, &format!("www-authenticate: Bearer realm=\"{target}\"")),
        _ => serve_probe(asked),
    });
    let pinned = |name: &str| registry.image(&format!("{name}@{}", sha256(probe_manifest())));
    let platform = vacant();
    let serve = || platform.serve().args(["--plain-http-registry", &registry.address]);
    let (host, ns) = (serve().start(), platform.cluster().namespace());
    let handler = manifests(&ns, json!({"image": pinned("team/probe")})).apply();
    assert_contains(&handler.wait_for("RegistryNotAllowed"), &["not public", "--allow-registry-network 127.0.0.1/32"]);
    assert!(registry.asked("").is_empty());

    host.kill();
    let flags =
        ["--allow-registry-network", "127.0.0.1", "--require-digest", "--allow-registry", &registry.image("team")];
    let _host = serve().args(flags).start();
    running(&handler, &pinned("team/probe"));
    let refusal = |image: String, reason: &str| handler.change(json!({"module": {"image": image}})).wait_for(reason);
    assert_contains(&refusal(pinned("team-b/probe"), "RegistryNotAllowed"), &["--allow-registry"]);
    assert_contains(&refusal(registry.image("team/probe:1"), "DigestRequired"), &["--require-digest"]);
    refusal(registry.image(&format!("team/probe@{}", sha256("other"))), "DigestMismatch");
    for name in ["team/redirect", "team/realm"] {
        assert_contains(&refusal(pinned(name), "RegistryNotAllowed"), &["without TLS"]);
    }
    assert!(elsewhere.asked("").is_empty() && registry.asked("team-b").is_empty());
}
