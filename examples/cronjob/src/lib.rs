//! A `CronJob` starts a Job on a schedule, as Kubernetes' own does.

mod api;
mod schedule;

use std::cmp::Reverse;
use std::time::Duration;

use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use trimtab_sdk::prelude::*;

use api::{ConcurrencyPolicy, CronJob, CronJobStatus};

/// A Job's annotation: the time that it was started for.
const SCHEDULED_AT: &str = "batch.example.com/scheduled-at";
/// In place of a back-off, which would grow past the next scheduled time.
const RETRY: Duration = Duration::from_secs(20);

trimtab_sdk::export!(Module::new("cronjob").controller(
    Controller::new(reconcile).failure_condition("Ready").allows::<Job>(&["get", "list", "watch", "create", "delete"])
));

fn reconcile(cx: &Context, cron: &CronJob) -> Result<()> {
    let mut jobs = cx.list::<Job>(&ListParams::default().children())?;
    let ready = start_if_due(cx, cron, &mut jobs).unwrap_or_else(|error| {
        cx.requeue_after(RETRY);
        Condition::not_ready("FailedToStart", error.message())
    });
    // The status goes first: once a Job is deleted, nothing else says that its time was served.
    cx.set_status(&CronJobStatus { conditions: vec![ready], ..observe(cron, &jobs) })?;

    jobs.sort_by_key(|job| Reverse(scheduled_at(job)));
    let spec = &cron.spec;
    for (ending, limit) in
        [("Complete", spec.successful_jobs_history_limit), ("Failed", spec.failed_jobs_history_limit)]
    {
        for job in jobs.iter().filter(|job| has_condition(job, ending)).skip(limit.into()) {
            cx.delete::<Job>(&job.name_any())?;
        }
    }
    Ok(())
}

/// Keeps `jobs` up to date with what it does, and returns the `Ready` condition.
fn start_if_due(cx: &Context, cron: &CronJob, jobs: &mut Vec<Job>) -> Result<Condition> {
    let (spec, now) = (&cron.spec, cx.now());
    let ticks = match schedule::around(now, &spec.schedule, spec.time_zone.as_deref()) {
        Ok(ticks) => ticks,
        Err(error) => return Ok(Condition::not_ready("InvalidSchedule", error.message())),
    };
    if spec.suspend {
        return Ok(Condition::ready("Suspended", "no Job starts while spec.suspend is true"));
    }
    cx.requeue_after(ticks.next.duration_since(now).unsigned_abs());
    let scheduled = Condition::ready("Scheduled", format!("the next Job is due at {}", ticks.next));

    // However many times were missed, only the latest counts.
    let due = ticks.latest;
    let served = observe(cron, jobs).last_schedule_time.or(cron.creation_timestamp());
    if served.is_none_or(|served| due <= served.0) {
        return Ok(scheduled);
    }
    if spec.starting_deadline_seconds.is_some_and(|deadline| now.duration_since(due).as_secs() > deadline) {
        return Ok(Condition::ready("MissedSchedule", format!("the Job of {due} missed its starting deadline")));
    }
    match spec.concurrency_policy {
        // The list of Jobs brings us back when the active one ends.
        ConcurrencyPolicy::Forbid if jobs.iter().any(is_active) => {
            return Ok(Condition::ready("WaitingForJob", format!("the Job of {due} waits for an earlier one")));
        }
        ConcurrencyPolicy::Replace => {
            for job in jobs.extract_if(.., |job| is_active(job)) {
                cx.delete::<Job>(&job.name_any())?;
            }
        }
        ConcurrencyPolicy::Allow | ConcurrencyPolicy::Forbid => {}
    }
    jobs.push(start(cx, cron, due)?);
    Ok(scheduled)
}

fn start(cx: &Context, cron: &CronJob, due: Timestamp) -> Result<Job> {
    // Named after its time, so that the API server itself refuses a second Job for it.
    let name = format!("{}-{}", cron.name_any(), due.as_second() / 60);
    let mut job = json!(cron.spec.job_template);
    job["apiVersion"] = json!("batch/v1");
    job["kind"] = json!("Job");
    job["metadata"]["name"] = json!(name);
    job["metadata"]["annotations"][SCHEDULED_AT] = json!(due);
    let job = cx.create(&job)?;
    cx.event(EventType::Normal, "Started", &format!("started Job {name}"));
    Ok(serde_json::from_value(job)?)
}

/// The Jobs know of a start that a crash kept from the status; the status knows of Jobs that are gone.
fn observe(cron: &CronJob, jobs: &[Job]) -> CronJobStatus {
    let recorded = cron.status.clone().unwrap_or_default();
    let successes = jobs.iter().filter_map(|job| job.status.as_ref()?.completion_time.clone());
    CronJobStatus {
        active: jobs.iter().filter(|job| is_active(job)).map(Job::name_any).collect(),
        last_schedule_time: jobs.iter().filter_map(scheduled_at).chain(recorded.last_schedule_time).max(),
        last_successful_time: successes.chain(recorded.last_successful_time).max(),
        conditions: Vec::new(),
    }
}

fn scheduled_at(job: &Job) -> Option<Time> {
    job.annotations().get(SCHEDULED_AT)?.parse().ok().map(Time)
}

fn is_active(job: &Job) -> bool {
    !has_condition(job, "Complete") && !has_condition(job, "Failed")
}

fn has_condition(job: &Job, type_: &str) -> bool {
    let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == type_ && condition.status == "True")
}

#[cfg(test)]
mod tests;
