use std::time::Duration;

use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};
use trimtab_tests::eventually_within;
use trimtab_tests::prelude::*;

use super::support::{Installed, RUNS, sample, wait_for_reason};

const KIND: &str = "batch.example.com/v1/CronJob";

/// A daily schedule for Asia/Kolkata whose time came some hours ago, and the name of that time's Job.
fn came(hours_ago: i64) -> (Value, String) {
    let time = Timestamp::now() - SignedDuration::from_hours(hours_ago);
    let local = time.to_zoned(TimeZone::fixed(Offset::from_seconds(19_800).unwrap()));
    (json!(format!("{} {} * * *", local.minute(), local.hour())), format!("report-{}", time.as_second() / 60))
}

/// The sample, after years without a host. Returns the name of the one Job that is due.
fn neglected(ns: &Namespace, changes: Value) -> String {
    let (mut cron, (schedule, job)) = (sample("cronjob"), came(3));
    cron["spec"]["schedule"] = schedule;
    cron["spec"]["timeZone"] = json!("Asia/Kolkata");
    cron["spec"]["startingDeadlineSeconds"].take();
    // So that its Jobs run until the test ends them.
    cron["spec"]["jobTemplate"]["spec"]["managedBy"] = json!("test.trimtab.dev/by-hand");
    ns.create(cron);
    ns.patch(KIND, "report", json!({"spec": changes}));
    ns.patch_status(KIND, "report", json!({"lastScheduleTime": "2020-01-01T00:00:00Z"}));
    job
}

/// Makes a later time due, and returns its Job's name.
fn advance(ns: &Namespace) -> String {
    let (schedule, job) = came(2);
    ns.patch(KIND, "report", json!({"spec": {"schedule": schedule}}));
    job
}

fn complete(ns: &Namespace, job: &str) {
    let time = ns.wait_until_present("Job", job)["metadata"]["creationTimestamp"].take();
    let conditions = ["SuccessCriteriaMet", "Complete"].map(|kind| json!({"type": kind, "status": "True"}));
    ns.patch_status("Job", job, json!({"startTime": time, "completionTime": time, "conditions": conditions}));
}

fn wait_until_active(ns: &Namespace, job: &str) {
    ns.wait_for(KIND, "report", |cron| cron["status"]["active"] == json!([job]));
}

#[test]
fn the_sample_starts_a_job_when_the_minute_comes() {
    let ns = Namespace::fresh();
    let _host = Installed::new(&ns, "cronjob").start();
    let cron = ns.create(sample("cronjob"));

    let job = eventually_within(Duration::from_secs(180), "a Job", || ns.list("Job").pop());
    assert_eq!(job["metadata"]["ownerReferences"][0]["uid"], cron["metadata"]["uid"]);
    let scheduled = text(&job["metadata"]["annotations"]["batch.example.com/scheduled-at"]);
    let created = |object: &Value| text(&object["metadata"]["creationTimestamp"]).to_owned();
    assert!(*created(&cron) < *scheduled && *scheduled <= *created(&job), "{job}");
}

#[test]
fn a_missed_time_is_served_once_despite_a_crash_and_no_history() {
    let ns = Namespace::fresh();
    let (cronjob, proxy) = (Installed::new(&ns, "cronjob"), Proxy::start(ns.cluster()));
    let job = neglected(&ns, json!({"successfulJobsHistoryLimit": 0}));
    let creates = Match::verb("create").resource("jobs");
    let _held = proxy.once(creates.clone(), Fault::HoldReply);
    let first = cronjob.launch().via(&proxy).start();
    proxy.wait_for_reply(&creates);
    first.kill();
    complete(&ns, &job);

    let second = cronjob.start();
    ns.wait_until_gone("Job", &job);
    second.stop();
    cronjob.start().wait_for_metric(RUNS, &[], 1.0);
    assert_eq!(ns.audit(creates).len(), 1);
    assert!(ns.get(KIND, "report").unwrap()["status"]["lastSuccessfulTime"].is_string());
}

#[test]
fn forbid_holds_a_job_back_until_the_active_one_ends() {
    let ns = Namespace::fresh();
    let cronjob = Installed::new(&ns, "cronjob");
    let earlier = neglected(&ns, json!({"concurrencyPolicy": "Forbid"}));
    let _host = cronjob.start();
    wait_until_active(&ns, &earlier);

    let later = advance(&ns);
    wait_for_reason(&ns, KIND, "report", "WaitingForJob");
    assert_eq!(ns.names("Job"), [&*earlier]);
    complete(&ns, &earlier);
    wait_until_active(&ns, &later);
    assert_eq!(ns.names("Job"), [earlier, later]);
}

#[test]
fn a_time_past_its_deadline_is_skipped_and_replace_deletes_the_active_job() {
    let ns = Namespace::fresh();
    let cronjob = Installed::new(&ns, "cronjob");
    let earlier = neglected(&ns, json!({"concurrencyPolicy": "Replace", "startingDeadlineSeconds": 3600}));
    let _host = cronjob.start();
    wait_for_reason(&ns, KIND, "report", "MissedSchedule");
    assert!(ns.names("Job").is_empty());

    ns.patch(KIND, "report", json!({"spec": {"startingDeadlineSeconds": null}}));
    wait_until_active(&ns, &earlier);
    let later = advance(&ns);
    wait_until_active(&ns, &later);
    assert_eq!(ns.names("Job"), [later]);
}

#[test]
fn mistakes_are_named() {
    let ns = Namespace::fresh();
    let cronjob = Installed::new(&ns, "cronjob");
    neglected(&ns, json!({"jobTemplate": {"spec": {"parallelism": -1}}}));
    let _host = cronjob.start();
    let message = |reason| condition(&wait_for_reason(&ns, KIND, "report", reason), "Ready")["message"].to_string();
    assert_contains(&message("FailedToStart"), &["spec.parallelism"]);

    ns.patch(KIND, "report", json!({"spec": {"schedule": "0 0 30 2 *"}}));
    assert_contains(&message("InvalidSchedule"), &["never comes"]);

    let mut long = sample("cronjob");
    long["metadata"]["name"] = json!("x".repeat(53));
    assert_contains(&ns.try_create(long).unwrap_err().message, &["at most 52"]);
}
