//! Replicas share the Handlers out.

use std::collections::BTreeSet;

use trimtab_tests::prelude::*;

use super::fleet::{Fleet, RETRY_PERIOD, Replica, Tenant, claims_of};

fn is_subset(few: &[usize], many: &[usize]) -> bool {
    few.iter().all(|shard| many.contains(shard))
}

fn transitions(fleet: &Fleet) -> u64 {
    (0..fleet.shards).map(|shard| fleet.lease(shard)["spec"]["leaseTransitions"].as_u64().unwrap()).sum()
}

fn starts(replica: &Replica, tenant: &Tenant) -> usize {
    replica.logs_where(|line| line["message"] == "handler started" && line["handler"] == tenant.handler.id()).len()
}

#[test]
fn a_replica_that_joins_leaves_or_dies_moves_only_its_share() {
    let fleet = Fleet::new("trimtab", 6);
    let a = fleet.replica();
    fleet.balanced([&a]);
    let tenants = [(); 3].map(|()| fleet.tenant());
    let b = fleet.replica();
    let [of_a, of_b] = fleet.balanced([&a, &b]);
    assert_eq!(transitions(&fleet), 3);

    let c = fleet.replica();
    let [kept_by_a, kept_by_b, of_c] = fleet.balanced([&a, &b, &c]);
    assert!(is_subset(&kept_by_a, &of_a) && is_subset(&kept_by_b, &of_b));
    assert_eq!(transitions(&fleet), 3 + 2);
    let everyone = [&a, &b, &c];
    let homes = tenants.each_ref().map(|tenant| {
        let home = tenant.runner(&everyone);
        (home, starts(everyone[home], tenant))
    });

    b.stop();
    assert!(
        kept_by_b
            .iter()
            .all(|shard| b.logged(&format!("released the lease trimtab-system/trimtab-{shard}")).len() == 1)
    );
    let [of_a, kept_by_c] = fleet.balanced([&a, &c]);
    assert!(is_subset(&kept_by_a, &of_a) && is_subset(&of_c, &kept_by_c));
    assert_eq!(transitions(&fleet), 3 + 2 + 2);
    for (tenant, (home, started)) in tenants.iter().zip(homes) {
        let runner = tenant.runner(&everyone);
        let is_undisturbed = runner == home && starts(everyone[home], tenant) == started;
        assert!(home == 1 || is_undisturbed, "{} was moved or restarted", tenant.name());
    }

    c.kill();
    fleet.balanced([&a]);
    assert_eq!(transitions(&fleet), 3 + 2 + 2 + 3);
    assert!(tenants.iter().all(|tenant| tenant.runner(&everyone) == 0));
    eventually("the Leases of those that left to go", || fleet.lease_names().len() == fleet.shards + 1);
}

#[test]
fn a_replica_loads_and_watches_only_what_its_shards_need() {
    let fleet = Fleet::new("thrifty", 2);
    let replicas = [fleet.replica(), fleet.replica()];
    fleet.balanced(replicas.each_ref());
    let tenant = fleet.tenant();
    let runner = tenant.runner(&replicas.each_ref());
    let (busy, idle) = (&replicas[runner], &replicas[1 - runner]);
    idle.proxy.wait_for_event("handlers", "MODIFIED", "probe");

    let cost = |replica: &Replica| {
        ["trimtab_modules_in_memory", "trimtab_watches"].map(|name| replica.metrics().sum(name, &[]))
    };
    assert_eq!((cost(busy), cost(idle)), ([1.0; 2], [0.0; 2]));
    let for_the_tenant = [Match::any().namespace(tenant.name()), Match::any().impersonated(&tenant.handler.user())];
    for requests in for_the_tenant {
        assert!(!busy.proxy.requests(&requests).is_empty());
        assert_eq!(idle.proxy.requests(&requests).len(), 0);
    }
    assert_eq!(idle.health("/readyz"), 200);
}

#[test]
fn a_shard_is_drained_before_it_is_released() {
    let fleet = Fleet::new("drained", 2);
    let (old, scout) = (fleet.replica(), fleet.replica());
    fleet.balanced([&old, &scout]);
    let tenants = fleet.tenant_on_each([&old, &scout]);
    scout.stop();
    fleet.balanced([&old]);

    // Whichever shard is to move, it has a run under way.
    let stall = old.proxy.always(Match::writes().name("first"), Fault::HoldRequest);
    let script = json!([probe::apply_config_map("first", json!({})), probe::apply_config_map("second", json!({}))]);
    tenants.iter().for_each(|tenant| drop(tenant.create(probe::scripted("running", script.clone()))));
    eventually("both runs to be under way", || stall.hits().len() == 2);
    let new = fleet.replica();
    old.wait_for_log("draining the shard");
    (0..2).for_each(|shard| old.renews(&fleet.lease_name(shard), 1));
    assert_eq!((fleet.held_by(&old).len(), fleet.held_by(&new).len()), (2, 0));
    tenants.iter().for_each(|tenant| drop(tenant.create(probe::widget("later"))));

    stall.release();
    let [_, moved] = fleet.balanced([&old, &new]);
    let took_over = new.proxy.wait_for_reply(&claims_of(&fleet.lease_name(moved[0]))).received;
    let tenant = tenants.iter().find(|tenant| tenant.runner(&[&old, &new]) == 1).unwrap();
    let last_write = old.proxy.wait_for_reply(&Match::writes().namespace(tenant.name()).name("second"));
    assert!(last_write.code == Some(201) && last_write.received < took_over, "{last_write:#?}");
    let later = format!("{}/later", tenant.name());
    new.first_run(&later);
    assert_eq!(old.runs(&later).len(), 0, "a run started during the drain");
}

#[test]
fn replicas_that_disagree_on_the_number_of_shards_never_run_together() {
    let (before, after) = (Fleet::new("resized", 1), Fleet::new("resized", 3));
    let old = before.replica();
    let tenant = before.tenant();
    assert!(before.lease(0).is_object());

    let new = after.replica();
    assert_contains(text(&new.wait_for_log("refusing to run")["message"]), &["--shards 3", "--shards 1"]);
    old.renews("resized", 2);
    assert_eq!(tenant.runner(&[&old, &new]), 0);
    assert_eq!((after.held_by(&new), after.lease(0), starts(&new, &tenant)), (vec![], Value::Null, 0));

    old.stop();
    after.balanced([&new]);
    assert_eq!(tenant.runner(&[&old, &new]), 1);
}

/// As when a Pod of the old version restarts during a rolling update, or the update is rolled back.
#[test]
fn no_shard_is_left_without_a_holder_while_a_replica_refuses_to_run() {
    let fleet = Fleet::new("stalled", 2);
    let first = fleet.replica();
    fleet.balanced([&first]);
    let dissenter = Fleet::new("stalled", 3).replica();
    dissenter.wait_for_log("refusing to run");

    let second = fleet.replica();
    let own_renewals = Match::verb("update").resource("leases").and(|write| write.name.contains("-replica-"));
    eventually("the second to have been there a while", || second.proxy.requests(&own_renewals).len() >= 3);
    let held = || [&first, &second].map(|replica| fleet.held_by(replica).len());
    eventually("each shard to have a holder", || Some(held()).filter(|[a, b]| a + b == 2));
    dissenter.stop();
    fleet.balanced([&first, &second]);
}

#[test]
fn lease_traffic_is_one_renewal_a_period_for_each_shard_and_replica() {
    let fleet = Fleet::new("quiet", 2);
    let replica = fleet.replica();
    fleet.balanced([&replica]);
    let began = jiff::Timestamp::now();
    let tenants = [(); 5].map(|()| fleet.tenant());
    assert!(tenants.iter().all(|tenant| tenant.runner(&[&replica]) == 0));
    replica.renews(&fleet.lease_name(0), 2);

    let requests =
        Match::any().resource("leases").and(move |request| request.verb != "watch" && request.received > began);
    let requests = replica.proxy.requests(&requests);
    let periods = jiff::Timestamp::now().duration_since(began).as_secs_f64() / RETRY_PERIOD.as_secs_f64();
    let leases: BTreeSet<String> = requests.iter().map(|request| request.name.clone()).collect();
    assert_eq!((leases.len(), Vec::from_iter(leases)), (fleet.shards + 1, fleet.lease_names()));
    assert!(requests.len() as f64 <= (periods + 1.0) * 3.0, "{} requests in {periods} periods", requests.len());
}

#[test]
fn a_selector_gives_handlers_a_host_of_their_own_and_a_new_label_moves_one() {
    let (finance, general) = (Fleet::new("finance", 1), Fleet::new("general", 1));
    let hosts = [finance.replica(), general.replica()];
    let tenants = [finance.tenant(), general.tenant()];
    for (place, tenant) in tenants.iter().enumerate() {
        assert_eq!(tenant.runner(&hosts.each_ref()), place);
        assert_eq!(hosts[1 - place].proxy.requests(&Match::any().namespace(tenant.name())).len(), 0);
    }

    let mover = &tenants[0];
    mover.patch("Handler", "probe", json!({"metadata": {"labels": {"fleet": "general"}}}));
    eventually("the first host to let go", || !hosts[0].metrics().text.contains(&mover.handler.id()));
    assert_eq!(mover.runner(&hosts.each_ref()), 1);
}

#[test]
fn bad_flags_are_refused_by_name() {
    for (flags, parts) in [
        (["--shards", "2"], ["--shards", "--leader-elect"]),
        (["--shards", "0"], ["--shards", "1..=256"]),
        (["--handler-selector", "a in ("], ["--handler-selector", "a in ("]),
    ] {
        assert_contains(&trimtab([&["serve"], &flags[..]].concat()).failure(), &parts);
    }
}
