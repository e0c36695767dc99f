//! One writer: a deposed replica lands only the writes that were already past its check.

use trimtab_tests::Launch;
use trimtab_tests::prelude::*;

use super::examples::{Example, REPLICATOR, Variant, for_each_example};
use super::scene::{Scene, cluster};

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    Partition,
    Pause,
}

fn candidate(scene: &Scene, launch: Launch) -> Launch {
    launch
        .args(["--leader-elect", "--leader-election-id", "test", "--leader-election-namespace", scene.home.name()])
        .args(["--leader-elect-lease-duration", "10s"])
        .args(["--leader-elect-renew-deadline", "8s", "--leader-elect-retry-period", "500ms"])
}

fn depose(example: &'static Example, mishap: Mishap) {
    let (first, stale, last) = (Variant(1), Variant(5), Variant(9));
    let scene = Scene::new(&cluster(), example);
    let old = candidate(&scene, scene.launch()).start();
    scene.apply(first);
    scene.settle(&old, Some(first));
    let new = candidate(&scene, scene.bystander()).spawn();

    // The leader is caught in a run that has more writes to make, all from a spec that will be out of date.
    let writes = Match::writes().and(|write| write.resource != "leases");
    let in_flight = scene.proxy.always(writes.clone(), Fault::HoldRequest);
    scene.apply(stale);
    let caught = in_flight.wait_for_hit().received;
    let partition = (mishap == Mishap::Partition).then(|| scene.proxy.partition());
    if mishap == Mishap::Pause {
        old.pause();
    }

    new.wait_for_metric("leader_election_master_status", &[], 1.0);
    scene.apply(last);
    let expected = scene.settle(&new, Some(last));
    let past_the_check = scene.proxy.requests(&writes).len();

    drop((partition, in_flight));
    let late = scene.proxy.wait_for_reply(&writes.clone().and(move |write| write.received == caught));
    assert_eq!(late.code, Some(200), "the late write did no harm, so there is nothing to repair");
    old.signal(Signal::CONT);
    assert!(!old.wait_for_exit().success());

    let after = &scene.proxy.requests(&writes)[past_the_check..];
    assert!(after.is_empty(), "the deposed replica went on to write {after:#?}");
    scene.converge_to(&new, Some(last), &expected);
    scene.falls_silent(&new);
    assert_eq!(new.metrics().sum("leader_election_master_status", &[]), 1.0);
    let took_over = new.audit(Match::writes().resource("leases").and(|write| write.code == Some(200)))[0].received;
    assert!(scene.proxy.requests(&writes).iter().all(|write| write.received < took_over));
}

#[test]
fn a_partitioned_leader_lands_only_what_was_on_its_way_and_the_new_one_repairs_that() {
    for_each_example(&[&REPLICATOR], |example| depose(example, Mishap::Partition));
}

#[test]
fn a_paused_leader_wakes_in_the_middle_of_a_run_and_writes_no_more() {
    for_each_example(&[&REPLICATOR], |example| depose(example, Mishap::Pause));
}
