//! The rules that need no server. tests/blackbox/postgres has the rest, on real ones.

use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use serde_json::json;
use trimtab_sdk::testing::{Harness, object};

use super::*;
use crate::api::{PostgresRole, Storage};
use crate::orders::Order;
use crate::topology::{Names, Topology};

fn names(list: &[&str]) -> Names {
    list.iter().map(|name| name.to_string()).collect()
}

fn cluster() -> PostgresCluster {
    let spec = json!({ "version": "17.9", "instances": 3, "storage": { "sizeMi": 100 } });
    object(json!({ "metadata": { "name": "main", "namespace": "data" }, "spec": spec }))
}

#[test]
fn a_replica_stays_a_voter_until_the_others_have_caught_up() {
    let whole = Topology::first("main", 3).settled();
    let without = whole.waiting_for(names(&["main-1"]));
    assert_eq!((&without.voters, without.protected), (&names(&["main-1", "main-2"]), true));
    assert_eq!(without.settled().voters, names(&["main-1"]));
    assert!(!whole.waiting_for(names(&[])).protected);
}

#[test]
fn a_new_primary_waits_for_a_replica_and_cannot_be_replaced_yet() {
    let next = Topology::first("main", 3).settled().led_by("main-2".into(), "main", 3);
    assert_eq!((next.term, next.protected, next.synchronous), (2, false, names(&["main-0", "main-1"])));
}

#[test]
fn in_an_election_no_server_follows_or_acknowledges() {
    let topology = Topology { electing: true, ..Topology::first("main", 3) };
    for name in ["main-0", "main-1"] {
        let file = Order::new(&topology, name, Some("10.0.0.1")).unwrap().file;
        assert!(file.contains("synchronous_standby_names = 'nobody'\nprimary_conninfo = ''\n"), "{file}");
    }
}

#[test]
fn volumes_without_a_record_are_left_alone() {
    let claim = json!({ "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": { "name": "main-0" } });
    let run = Harness::new().with_child(&object::<PersistentVolumeClaim>(claim)).try_run(reconcile, &cluster());
    assert!(run.writes().is_empty());
    assert_eq!(run.result.unwrap_err().reason(), "TopologyLost");
}

#[test]
fn a_volume_grows_by_half_when_it_is_80_percent_full_and_up_to_its_limit() {
    let storage = Storage { size_mi: 100, limit_mi: Some(200), class_name: None };
    for (capacity, used, wanted) in [(100.0, 80.0, 100), (100.0, 81.0, 150), (150.0, 149.0, 200), (50.0, 0.0, 100)] {
        assert_eq!(storage::wanted(&storage, capacity, used), wanted);
    }
}

#[test]
fn a_password_is_kept_until_its_lifetime_is_over() {
    let spec = json!({ "cluster": { "name": "main" }, "passwordLifetime": "2h" });
    let role: PostgresRole = object(json!({ "metadata": { "name": "shop", "namespace": "data" }, "spec": spec }));
    let annotations = json!({ "postgres.example.com/password-chosen-at": "2030-01-01T00:00:00Z" });
    let metadata = json!({ "name": "shop-login", "annotations": annotations });
    let secret: Secret = object(json!({ "metadata": metadata, "data": { "password": "b2xk" } }));
    for (now, is_kept, hours_left) in [("2030-01-01T01:00:00Z", true, 1), ("2030-01-01T02:00:00Z", false, 2)] {
        let harness = Harness::new().with_child(&secret).now(now.parse().unwrap());
        let run = harness.run(|cx, role| roles::current_password(cx, role, "data_shop", &cluster()), &role);
        assert_eq!((run.writes().is_empty(), run.requeue_after().unwrap().as_secs()), (is_kept, hours_left * 3600));
        assert_eq!(run.result == "old", is_kept);
    }
}
