//! Backups, scaling, storage and metrics.

use std::time::Duration;

use trimtab_tests::eventually_within;
use trimtab_tests::postgres::{KIND, Login, cluster, wait_until_whole};
use trimtab_tests::prelude::*;

use super::Site;

#[test]
fn a_scheduled_backup_outlives_its_cluster_and_restores_into_a_new_one() {
    let site = Site::with_cluster(1);
    site.sql("main-0", "create table rows as select generate_series(1, 1000) as n");
    site.change(json!({"backup": {"schedule": "* * * * *", "keep": 2, "sizeMi": 1024}}));
    let is_complete = |job: &Value| condition(job, "Complete")["status"] == "True";
    eventually_within(Duration::from_secs(240), "a backup", || site.list("Job").iter().any(is_complete));
    site.change(json!({"backup": null}));
    site.wait_until_gone("batch/v1/CronJob", "main-backup");
    site.delete(KIND, "main");
    assert!(site.get("PersistentVolumeClaim", "main-backups").unwrap()["metadata"]["ownerReferences"].is_null());

    let mut copy = cluster("copy", 2);
    copy["spec"]["restore"] = json!({"cluster": "main"});
    site.create(copy);
    wait_until_whole(&site, "copy", |_| true);
    for pod in ["copy-0", "copy-1"] {
        let sum = Login::from_secret(&site, "copy-superuser").query(&site, pod, "select sum(n) from rows");
        assert_eq!(sum.unwrap(), "500500");
        assert_eq!(items(&site.get("Pod", pod).unwrap()["spec"]["volumes"]).len(), 1);
    }
}

#[test]
fn it_scales_both_ways_reports_lag_and_size_and_grows_its_volumes() {
    let site = Site::with_cluster(1);
    site.change(json!({"instances": 2}));
    wait_until_whole(&site, "main", |topology| topology["protected"] == true);
    let gauge = |name: &str| site.host().metrics().sum(&format!("trimtab_guest_postgres_{name}"), &[]);
    assert_eq!(gauge("streaming_replicas"), 1.0);

    site.sql("main-1", "select pg_wal_replay_pause()");
    site.sql("main-0", "create table rows as select generate_series(1, 100000) as n");
    site.touch(KIND, "main");
    eventually("the lag to show", || gauge("replication_lag_bytes") > 1e6);
    site.sql("main-1", "select pg_wal_replay_resume()");

    let mut small = cluster("small", 1);
    small["spec"]["storage"] = json!({"sizeMi": 100, "limitMi": 140});
    site.change(json!({"instances": 1}));
    site.wait_until_gone("PersistentVolumeClaim", "main-1");
    site.sql("main-0", "insert into rows values (0)");
    assert!(gauge("size_bytes") > 2e7);

    site.create(small);
    wait_until_whole(&site, "small", |_| true);
    let size = |claim: &Value| text(&claim["status"]["capacity"]["storage"]).to_owned();
    assert_eq!(size(&site.get("PersistentVolumeClaim", "small-0").unwrap()), "100Mi");
    let fill = "create table rows as select repeat('x', 1000) from generate_series(1, 40000)";
    Login::from_secret(&site, "small-superuser").query(&site, "small-0", fill).unwrap();
    site.wait_for("PersistentVolumeClaim", "small-0", |claim| size(claim) == "140Mi");
}

#[test]
fn a_replica_that_gets_no_wal_from_a_healthy_primary_is_cloned_anew() {
    let site = Site::with_cluster(3);
    site.sql("main-2", "alter system set primary_conninfo = 'host=127.0.0.1 port=1'");
    site.sql("main-2", "select pg_reload_conf()");
    site.touch(KIND, "main");
    site.wait_for_topology(|topology| topology["voters"] == json!(["main-1"]));
    site.sql("main-0", "create table rows as select 7 as n");
    wait_until_whole(&site, "main", |topology| topology["voters"] == json!(["main-1", "main-2"]));
    assert_eq!(site.sql("main-2", "select n from rows"), "7");
}
