//! A replica of `serve` keeps its Leases under load. When it loses one, it stops writing and stays up.

use trimtab_tests::prelude::*;

use super::fleet::{Fleet, LEASE_DURATION, RENEW_DEADLINE, RETRY_PERIOD, claims_of};
use super::seeds::is_thorough;

#[test]
fn a_greedy_tenant_causes_no_handover_and_a_cut_from_the_lease_ends_its_writes() {
    let fleet = Fleet::new("loaded", 1);
    let old = fleet.replica();
    let write =
        json!({"op": "patch", "apiVersion": "v1", "kind": "ConfigMap", "name": "target", "body": {}, "repeat": 1000});
    let greedy = Probe::widgets().controller("workers", json!(16)).set("quiet", json!(true));
    let tenant = fleet.tenant_with(&greedy, json!({"limits": {"apiRate": 10, "cpuTime": "5s", "timeout": "5m"}}));
    let new = fleet.replica();
    let holder = fleet.lease(0)["spec"]["holderIdentity"].clone();

    tenant.config_map("target", json!({}));
    let cores = std::thread::available_parallelism().unwrap().get().min(8);
    let spin = json!([{"op": "spin", "ms": 1000}, {"op": "requeue-after", "ms": 1}]);
    (0..8).for_each(|index| drop(tenant.create(probe::scripted(&format!("writer-{index}"), json!([write])))));
    (0..cores).for_each(|index| drop(tenant.create(probe::scripted(&format!("spinner-{index}"), spin.clone()))));
    old.wait_for_metric("controller_runtime_active_workers", &[], (8 + cores) as f64);
    let seconds = if is_thorough() { 60 } else { LEASE_DURATION.as_secs() };
    old.renews("loaded", (seconds / RETRY_PERIOD.as_secs()) as usize);
    let lease = fleet.lease(0);
    assert_eq!((&lease["spec"]["holderIdentity"], &lease["spec"]["leaseTransitions"]), (&holder, &json!(0)));
    assert_eq!(old.logged("lost the lease"), [] as [Value; 0]);
    (0..cores).for_each(|index| tenant.delete("Widget", &format!("spinner-{index}")));
    old.wait("the spinning to end", || {
        (old.metrics().sum("controller_runtime_active_workers", &[]) == 8.0).then_some(())
    });

    let cut = old.proxy.always(Match::any().resource("leases"), Fault::HoldRequest);
    let took_over = new.proxy.wait_for_reply(&claims_of("loaded")).received;
    let writes = Match::writes().resource("configmaps");
    new.proxy.wait_for_reply(&writes);
    cut.wait_for_hit();
    let last_write = old.proxy.requests(&writes).pop().unwrap().received;
    assert!(cut.hits()[0].received < last_write, "it was not writing when it was cut off");
    assert!(last_write < took_over, "it wrote at {last_write}, and the other led from {took_over}");

    // The renewals that were held arrive now, and must not win the Lease back.
    cut.release();
    new.renews("loaded", 2);
    assert_eq!((fleet.held_by(&old), fleet.held_by(&new)), (vec![], vec![0]));
    assert_eq!(old.proxy.requests(&writes).pop().unwrap().received, last_write);
    assert_eq!(old.health("/healthz"), 200);
}

#[test]
fn a_replica_that_loses_one_shard_stops_it_runs_the_other_and_takes_it_back() {
    let fleet = Fleet::new("halved", 2);
    let (replica, scout) = (fleet.replica(), fleet.replica());
    let [first, _] = fleet.balanced([&replica, &scout]);
    let [lost, kept] = fleet.tenant_on_each([&replica, &scout]);
    scout.stop();
    fleet.balanced([&replica]);
    let (lease, writes) = (fleet.lease_name(first[0]), lost.keep_writing(&replica));

    let cut = replica.proxy.always(Match::any().resource("leases").name(&lease), Fault::Refuse(500, "InternalError"));
    replica.wait_for_log(&format!("lost the lease trimtab-system/{lease}"));
    let unseen = lost.create(probe::widget("unseen"));
    assert_eq!(kept.runner(&[&replica]), 0);
    replica.renews(&fleet.lease_name(1 - first[0]), 2);
    assert_eq!(replica.runs("unseen").len(), 0);

    // The proxy sees each request a moment after its check.
    let deadline = replica.proxy.requests(&claims_of(&lease)).pop().unwrap().received + RENEW_DEADLINE;
    let late = replica.proxy.requests(&writes.clone().and(move |write| write.received > deadline));
    assert!(late.len() <= 1, "writes passed the check after {deadline}: {late:#?}");
    assert!(replica.proxy.requests(&writes).pop().unwrap().received > cut.hits()[0].received);

    cut.release();
    replica.run_of(&unseen);
}

#[test]
fn a_paused_replica_wakes_writes_nothing_for_what_it_lost_and_joins_again() {
    let fleet = Fleet::new("paused", 2);
    let (sleeper, other) = (fleet.replica(), fleet.replica());
    fleet.balanced([&sleeper, &other]);
    let [tenant, _] = fleet.tenant_on_each([&sleeper, &other]);
    // The run is caught between two writes.
    let writes = Match::writes().resource("configmaps");
    let stall = sleeper.proxy.once(writes.clone(), Fault::HoldReply);
    let script =
        |value: &str| json!(["first", "second"].map(|name| probe::apply_config_map(name, json!({"k": value}))));
    tenant.apply(probe::scripted("w", script("stale")));
    sleeper.proxy.wait_for_reply(&writes);
    sleeper.pause();
    stall.release();

    fleet.balanced([&other]);
    tenant.apply(probe::scripted("w", script("current")));
    let current = tenant.wait_for("ConfigMap", "second", |child| child["data"]["k"] == "current");
    sleeper.signal(Signal::CONT);
    sleeper.wait_for_log("lost the lease");
    fleet.balanced([&sleeper, &other]);
    tenant.runner(&[&sleeper, &other]);
    let stale = sleeper.proxy.requests(&writes.and(|write| write.body["data"]["k"] == "stale"));
    assert_eq!(stale.len(), 1, "it wrote from before its pause: {stale:#?}");
    assert_eq!(tenant.get("ConfigMap", "second"), Some(current));
}
