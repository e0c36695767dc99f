//! A writer runs throughout, and no row that any server acknowledged may be lost.

use trimtab_tests::postgres::{KIND, address};
use trimtab_tests::prelude::*;

use super::Site;
use super::writer::Writer;

#[test]
fn a_crashed_primary_is_replaced_and_rejoins() {
    let site = Site::with_cluster(3);
    let writer = Writer::start(&site);
    assert_eq!(site.behind("primary"), ["main-0"]);
    eventually("the replicas' Service", || site.behind("replica") == ["main-1", "main-2"]);

    // On a busy machine it may be back before the operator has looked, and then it rightly stays.
    let mut crashes = 0;
    eventually("a fail-over", || {
        let (pod, topology) = (site.get("Pod", "main-0").unwrap(), site.wait_for_topology(|_| true));
        let leads = topology["term"] == 1 && topology["electing"] == false;
        if leads && is_ready(&pod) && pod["status"]["containerStatuses"][0]["restartCount"] == crashes {
            site.node.crash("main-0");
            crashes += 1;
        }
        topology["term"] == 2
    });
    let new = site.primary_after("main-0");
    writer.assert_nothing_is_lost(&site, &new);
    assert_eq!(site.behind("primary"), [&*new]);
    assert_eq!(site.sql("main-0", "select status from pg_stat_wal_receiver"), "streaming");
    site.wait_for_event("main", "PrimaryReplaced");

    // With its volume, so that it has nothing to rejoin with.
    site.delete("PersistentVolumeClaim", &new);
    site.delete("Pod", &new);
    writer.assert_nothing_is_lost(&site, &site.primary_after(&new));
}

#[test]
fn the_replica_that_is_furthest_ahead_wins_over_a_primary_that_runs_on_out_of_reach() {
    let mut site = Site::with_cluster(3);
    let writer = Writer::start(&site);
    // With no host to see it, main-2 falls behind and is still a voter. Of equals, it would be chosen.
    site.host.take();
    site.sql("main-2", "alter system set primary_conninfo = ''");
    site.sql("main-2", "select pg_reload_conf()");
    eventually("main-2 to be cut off", || site.sql("main-0", "select count(*) from pg_stat_replication") == "1");
    writer.wait_for_more("main-0");
    site.node.set_reachable("main-0", false);
    site.wait_for("Pod", "main-0", |pod| !is_ready(pod));

    site.start(|launch| launch);
    assert_eq!(site.wait_for_topology(|topology| topology["term"] == 2)["primary"], "main-1");
    // A rewind would also drop the setting, but one that has not forked needs none.
    eventually("main-2 to answer", || site.superuser().query(&site, "main-2", "alter system reset all"));
    eventually("main-2 to answer", || site.superuser().query(&site, "main-2", "select pg_reload_conf()"));
    writer.wait_for_more("main-1");
    let before = writer.count("main-0");
    assert_eq!(site.sql("main-0", "select pg_is_in_recovery()"), "f", "the old primary was to run on");
    writer.assert_nothing_is_lost(&site, "main-1");
    assert_eq!(writer.count("main-0"), before);

    site.node.set_reachable("main-0", true);
    writer.assert_nothing_is_lost(&site, &site.primary());
}

#[test]
fn no_replica_is_promoted_while_a_voter_is_silent() {
    let mut site = Site::with_cluster(3);
    let writer = Writer::start(&site);
    site.host.take();
    for pod in ["main-0", "main-1"] {
        site.node.set_reachable(pod, false);
        site.wait_for("Pod", pod, |pod| !is_ready(pod));
    }
    site.start(|launch| launch);
    let stuck = site.wait_for(KIND, "main", |cluster| condition(cluster, "Ready")["reason"] == "NoPrimary");
    assert_contains(text(&condition(&stuck, "Ready")["message"]), &["main-1: its Pod is not ready", "every voter"]);
    assert_eq!(stuck["status"]["topology"]["term"], 1);

    site.node.set_reachable("main-1", true);
    let new = site.wait_for_topology(|topology| topology["term"] == 2);
    writer.assert_nothing_is_lost(&site, text(&new["primary"]));
}

#[test]
fn a_replica_that_was_lost_with_the_old_primary_gives_up_what_it_got_since() {
    let site = Site::with_cluster(3);
    let writer = Writer::start(&site);
    site.sql("main-2", "select pg_wal_replay_pause()");
    site.node.set_reachable("main-2", false);
    site.wait_for_topology(|topology| topology["voters"] == json!(["main-1"]));
    site.node.set_reachable("main-0", false);
    site.wait_for_topology(|topology| topology["primary"] == "main-1");
    site.sql("main-0", "set synchronous_commit = local; create table forked ()");
    let end = site.sql("main-0", "select pg_current_wal_flush_lsn()");
    eventually("main-2 to have it", || {
        site.sql("main-2", &format!("select pg_last_wal_receive_lsn() >= '{end}'")) == "t"
    });

    site.node.set_reachable("main-2", true);
    writer.assert_nothing_is_lost(&site, "main-1");
    assert_eq!(site.sql("main-2", "select to_regclass('forked')"), "");
    assert_contains(
        &site.cluster().kubectl(&["logs", "-n", site.name(), "main-2"], "").success(),
        &["WAL past the fork"],
    );
}

/// Each round kills the host as it sends one more of a fail-over's writes and orders. That one arrives late, once
/// the next host has finished.
#[test]
fn the_host_may_be_killed_at_any_step() {
    let mut site = Site::with_cluster(3);
    let writer = Writer::start(&site);
    for step in 1.. {
        let (old, proxy) = (site.primary(), Proxy::start(site.cluster()));
        site.start(|launch| launch.via(&proxy));
        let unreachable = old.clone();
        let acts = Match::any().and(move |request| {
            request.subresource == "exec" && request.name != unreachable
                || request.verb == "patch" && request.resource != "events"
        });
        let held = proxy.nth(step, acts, Fault::HoldRequest);
        site.node.set_reachable(&old, false);
        let is_over = |topology: &Value| topology["primary"] != *old && topology["protected"] == true;
        let was_killed = eventually("the step, or the end", || {
            let is_held = !held.hits().is_empty();
            (is_held || is_over(&site.get(KIND, "main")?["status"]["topology"])).then_some(is_held)
        });
        site.start(|launch| launch);
        let new = text(&site.wait_for_topology(is_over)["primary"]).to_owned();
        held.release();
        writer.assert_nothing_is_lost(&site, &new);
        site.node.set_reachable(&old, true);
        eventually("the old primary to rejoin", || {
            site.sql(&new, "select count(*) from pg_stat_replication where state = 'streaming' and sync_priority > 0")
                == "2"
        });
        assert_eq!(site.primary(), new);
        if !was_killed {
            assert!(step > 8, "a fail-over had only {step} steps");
            break;
        }
    }
    writer.assert_nothing_is_lost(&site, &site.primary());
}

#[test]
fn an_upgrade_replaces_the_replicas_and_then_switches_over() {
    let site = Site::with_cluster(3);
    let writer = Writer::start(&site);
    let first_address = address(&site, "main-0");
    site.change(json!({"version": "17.10"}));
    let new = site.primary_after("main-0");
    writer.assert_nothing_is_lost(&site, &new);
    for pod in site.names("Pod") {
        assert_eq!(site.sql(&pod, "show server_version"), "17.10");
    }
    assert_ne!(address(&site, "main-0"), first_address);
    let mut deleted: Vec<_> =
        site.host().audit(Match::verb("delete").resource("pods")).into_iter().map(|it| it.name).collect();
    deleted.dedup();
    assert_eq!(deleted, ["main-1", "main-2", "main-0"]);
    assert_eq!(site.wait_for_topology(|_| true)["term"], 2);

    let major = site.request("PATCH", &site.path(KIND, "main"), &json!({"spec": {"version": "18.1"}}));
    assert_contains(&major.unwrap_err().message, &["the major version cannot change"]);
}
