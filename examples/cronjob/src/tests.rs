use serde_json::Value;
use trimtab_sdk::testing::{Call, Harness, Run, object};

use super::*;

fn time(clock: &str) -> Timestamp {
    format!("2030-01-01T{clock}Z").parse().unwrap()
}

fn at(clock: &str) -> Harness {
    Harness::new().now(time(clock))
}

/// Created at 00:30, and by default due on every hour.
fn hourly(mut spec: Value) -> CronJob {
    spec["schedule"] = json!("0 * * * *");
    spec["jobTemplate"] = json!({ "metadata": { "labels": { "app": "report" } }, "spec": { "newerField": 1 } });
    object(json!({ "metadata": { "name": "report", "creationTimestamp": time("00:30:00") }, "spec": spec }))
}

/// The Job of this hour, with one condition that holds.
fn job(hour: u8, condition: &str) -> Job {
    object(json!({
        "metadata": { "name": format!("at-{hour}"), "annotations": { SCHEDULED_AT: time(&format!("{hour:02}:00:00")) } },
        "status": { "conditions": [{ "type": condition, "status": "True" }] },
    }))
}

fn started(run: &Run<()>) -> Vec<Timestamp> {
    run.created::<Job>().iter().map(|job| scheduled_at(job).unwrap().0).collect()
}

#[test]
fn a_time_before_creation_is_not_served() {
    let run = at("00:59:59.5").run(reconcile, &hourly(json!({})));

    assert!(run.writes().is_empty());
    assert_eq!(run.requeue_after(), Some(Duration::from_millis(500)));
}

#[test]
fn a_job_is_made_from_the_template_and_named_after_its_time() {
    let run = at("01:00:00").run(reconcile, &hourly(json!({})));

    let [Call::Create { object: job, .. }] = run.writes()[..] else { panic!("{:?}", run.writes()) };
    assert_eq!(job["metadata"]["name"], "report-31557660");
    assert_eq!(job["metadata"]["labels"]["app"], "report");
    assert_eq!(job["spec"]["newerField"], 1);
    assert_eq!(run.status::<CronJobStatus>().unwrap().active, ["report-31557660"]);
}

#[test]
fn of_many_missed_times_only_the_latest_is_served() {
    assert_eq!(started(&at("09:15:00").run(reconcile, &hourly(json!({})))), [time("09:00:00")]);
}

#[test]
fn a_time_is_served_once_whether_the_job_or_the_status_remembers_it() {
    let mut cron = hourly(json!({}));
    let after_a_crash = at("01:05:00").with_child(&job(1, "Complete")).run(reconcile, &cron);
    assert!(after_a_crash.writes().is_empty());

    cron.status = after_a_crash.status();
    assert!(at("01:06:00").run(reconcile, &cron).writes().is_empty());
}

#[test]
fn a_job_starts_up_to_its_deadline_and_no_later() {
    let cron = hourly(json!({ "startingDeadlineSeconds": 60 }));
    assert_eq!(started(&at("01:01:00").run(reconcile, &cron)).len(), 1);

    let late = at("01:01:01").run(reconcile, &cron);
    assert!(late.writes().is_empty());
    assert_eq!(late.condition("Ready").unwrap().reason, "MissedSchedule");
    assert_eq!(late.requeue_after(), Some(Duration::from_secs(3539)));
}

#[test]
fn the_concurrency_policy_applies_only_to_active_jobs() {
    for (policy, earlier, deleted, created) in [
        ("Allow", "Suspended", 0, 1),
        ("Forbid", "Suspended", 0, 0),
        ("Forbid", "Failed", 0, 1),
        ("Replace", "Suspended", 1, 1),
        ("Replace", "Complete", 0, 1),
    ] {
        let cron = hourly(json!({ "concurrencyPolicy": policy }));
        let run = at("02:00:00").with_child(&job(1, earlier)).run(reconcile, &cron);
        assert_eq!((run.deleted::<Job>().len(), started(&run).len()), (deleted, created), "{policy} {earlier}");
    }
}

#[test]
fn suspending_starts_nothing_and_still_trims_the_oldest_history() {
    let ends = ["Failed", "Complete", "Suspended", "Failed", "Complete", "Complete", "Complete"];
    let harness = (7..).zip(ends).fold(at("20:00:00"), |harness, (hour, end)| harness.with_child(&job(hour, end)));
    let run = harness.run(reconcile, &hourly(json!({ "suspend": true })));

    assert_eq!(run.deleted::<Job>(), ["at-8", "at-7"]);
    assert_eq!((started(&run), run.requeue_after()), (vec![], None));
}

#[test]
fn history_is_kept_until_the_status_has_recorded_it() {
    let harness = at("01:05:00").with_child(&job(1, "Complete"));
    let harness = harness.fail("Conflict", |call| matches!(call, Call::SetStatus { .. }));
    let run = harness.try_run(reconcile, &hourly(json!({ "successfulJobsHistoryLimit": 0 })));

    assert!(run.writes().is_empty());
}

#[test]
fn a_job_that_is_refused_is_reported_and_tried_again() {
    let harness = at("01:00:00").fail("Forbidden", |call| matches!(call, Call::Create { .. }));
    let run = harness.run(reconcile, &hourly(json!({})));

    assert_eq!(run.condition("Ready").unwrap().reason, "FailedToStart");
    assert_eq!(run.status::<CronJobStatus>().unwrap().last_schedule_time, None);
    assert_eq!(run.requeue_after(), Some(RETRY));
}

#[test]
fn schedules_follow_their_zone_through_clock_changes() {
    // New York skips 02:00 to 03:00 on 10 March 2030, and repeats 01:00 to 02:00 on 3 November.
    for (schedule, zone, now, latest, next) in [
        ("0 9 * * *", "Asia/Kolkata", "01-01T12:00", "01-01T03:30", "01-02T03:30"),
        ("30 2 * * *", "America/New_York", "03-10T06:00", "03-09T07:30", "03-10T07:00"),
        ("30 2 * * *", "America/New_York", "03-10T07:00", "03-10T07:00", "03-11T06:30"),
        ("30 2 * * *", "America/New_York", "03-10T09:00", "03-10T07:00", "03-11T06:30"),
        ("30 1 * * *", "America/New_York", "11-03T06:30", "11-03T05:30", "11-04T06:30"),
        ("30 * * * *", "America/New_York", "11-03T05:45", "11-03T05:30", "11-03T06:30"),
        ("0 0 13 * fri", "UTC", "01-12T00:00", "01-11T00:00", "01-13T00:00"),
        ("5/20 * ? * *", "UTC", "01-01T00:30", "01-01T00:25", "01-01T00:45"),
        ("@weekly", "UTC", "01-08T00:00", "01-06T00:00", "01-13T00:00"),
        ("@midnight", "UTC", "01-08T01:00", "01-08T00:00", "01-09T00:00"),
    ] {
        let utc = |text: &str| format!("2030-{text}Z").parse::<Timestamp>().unwrap();
        let ticks = schedule::around(utc(now), schedule, Some(zone)).unwrap();
        assert_eq!((ticks.latest, ticks.next), (utc(latest), utc(next)), "{schedule} at {now}");
    }
}

#[test]
fn a_bad_schedule_or_zone_is_named_and_not_retried() {
    for (schedule, zone, field) in [
        ("* * * * * *", "UTC", "spec.schedule"),
        ("TZ=UTC 0 * * * *", "UTC", "spec.schedule"),
        ("0 0 30 2 *", "UTC", "never comes"),
        ("0 * * * *", "Mars/Olympus", "spec.timeZone"),
    ] {
        let mut cron = hourly(json!({ "timeZone": zone }));
        cron.spec.schedule = schedule.into();
        let run = at("01:00:00").run(reconcile, &cron);

        assert!(run.condition("Ready").unwrap().message.contains(field), "{schedule} {zone}");
        assert_eq!((run.writes().len(), run.requeue_after()), (0, None));
    }
}
