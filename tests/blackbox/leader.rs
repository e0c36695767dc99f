//! Leader election, and the end of a host.

use trimtab_tests::Launch;
use trimtab_tests::prelude::*;

const LEASE: &str = "test";

/// Times that a loaded machine can keep to.
fn candidate(ns: &Namespace, probe: &Probe, lease_duration: &str) -> Launch {
    ns.probe(probe)
        .args(["--leader-elect", "--leader-election-id", LEASE, "--leader-election-namespace", ns.name()])
        .args(["--leader-elect-lease-duration", lease_duration])
        .args(["--leader-elect-renew-deadline", "8s", "--leader-elect-retry-period", "500ms"])
}

fn leads(host: &Host) -> f64 {
    host.metrics().sum("leader_election_master_status", &[])
}

/// Starts a host that finds the Lease taken.
fn standby(launch: Launch) -> Host {
    let host = launch.spawn();
    host.wait_for_log("waiting for the lease");
    host
}

fn holder(ns: &Namespace) -> Value {
    ns.get("Lease", LEASE).unwrap()["spec"]["holderIdentity"].clone()
}

#[test]
fn a_standby_does_nothing_until_the_leader_releases_the_lease() {
    let ns = Namespace::fresh();
    // It would not expire within the test, so only a release can hand it over.
    let launch = || candidate(&ns, &Probe::widgets(), "1h");
    let leader = launch().start();
    leader.run_of(&ns.create(probe::widget("w")));
    let first_holder = holder(&ns);
    let next = standby(launch());

    leader.rerun(&ns, "w");
    assert_eq!((leads(&leader), leads(&next)), (1.0, 0.0));
    assert_eq!(next.health("/readyz"), 200);
    assert_eq!(next.audit(Match::any().resource("widgets")).len(), 0);

    leader.stop();
    next.first_run("w");
    assert_eq!(leads(&next), 1.0);
    assert_ne!(holder(&ns), first_holder);
}

#[test]
fn an_account_that_may_not_watch_leases_polls_its_own() {
    let ns = Namespace::fresh();
    let account = ns.account("polling");
    account.grant(&[rule("coordination.k8s.io", "leases", "get create update"), rule("*", "widgets", "*")]);
    let launch = || candidate(&ns, &Probe::widgets(), "1h").account(&account);
    let leader = launch().start();
    let next = standby(launch());
    leader.stop();
    next.run_of(&ns.create(probe::widget("w")));
}

#[test]
fn a_killed_leader_is_replaced_when_its_lease_expires() {
    let ns = Namespace::fresh();
    let launch = || candidate(&ns, &Probe::widgets(), "10s");
    let leader = launch().start();
    leader.run_of(&ns.create(probe::widget("w")));
    let next = standby(launch());
    leader.kill();
    next.rerun(&ns, "w");
}

#[test]
fn a_leader_that_cannot_renew_stops_writing_before_another_leads() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    ns.config_map("target", json!({}));
    // One long run that keeps writing: it is not enough to start no new runs.
    let write =
        json!({"op": "patch", "apiVersion": "v1", "kind": "ConfigMap", "name": "target", "body": {"data": {"k": "v"}}});
    let script: Vec<Value> = (0..400).flat_map(|_| [write.clone(), json!({"op": "sleep", "ms": 100})]).collect();
    let busy = Probe::widgets().set("quiet", json!(true)).reconcile(json!(script));
    let old = candidate(&ns, &busy, "12s").via(&proxy).start();
    eventually("the first host to lead", || leads(&old) == 1.0);
    let new = standby(candidate(&ns, &Probe::widgets(), "12s"));
    ns.create(probe::widget("w"));
    let writes = Match::writes().resource("configmaps");
    proxy.wait_for_reply(&writes);

    let cut = proxy.always(Match::any().resource("leases"), Fault::HoldRequest);
    assert!(!old.wait_for_exit().success());
    new.first_run("w");

    let took_over = new.audit(Match::writes().resource("leases").and(|write| write.code == Some(200)))[0].received;
    let last_write = proxy.requests(&writes).pop().unwrap().received;
    assert!(cut.hits()[0].received < last_write, "it was not writing when it was cut off");
    assert!(last_write < took_over, "it wrote at {last_write}, and the other led from {took_over}");
}

#[test]
fn sigterm_lets_a_run_finish_and_starts_no_other() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let script = json!([probe::apply_config_map("first", json!({})), probe::apply_config_map("second", json!({}))]);
    let host = ns.probe(&Probe::widgets().controller("workers", json!(1))).via(&proxy).start();
    let stall = proxy.once(Match::writes().name("first"), Fault::HoldRequest);
    ns.create(probe::scripted("running", script));
    stall.wait_for_hit();
    ns.create(probe::widget("queued"));
    host.wait_for_metric("workqueue_depth", &[], 1.0);

    host.signal(Signal::TERM);
    host.wait_for_log("stopping");
    stall.release();
    assert!(host.wait_for_exit().success());
    assert_eq!(ns.names("ConfigMap"), ["first", "second"]);
    assert_eq!(host.runs("queued").len(), 0);
}
