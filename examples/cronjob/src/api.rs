//! The `CronJob` kind. Its fields have the names and the defaults of Kubernetes' own.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;
use trimtab_sdk::prelude::*;

#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "batch.example.com", version = "v1", kind = "CronJob")]
#[kube(namespaced, status = "CronJobStatus")]
#[kube(
    doc = "Starts a Job on a schedule.",
    // A Job's name is ours and 11 more characters, and must fit in a label.
    validation = Rule::new("size(self.metadata.name) <= 52").message("the name must have at most 52 characters"),
    printcolumn = r#"{"name":"Schedule","type":"string","jsonPath":".spec.schedule"}"#,
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].reason"}"#,
    printcolumn = r#"{"name":"Last schedule","type":"date","jsonPath":".status.lastScheduleTime"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct CronJobSpec {
    /// Minute, hour, day of month, month and day of week; or a macro such as @daily.
    pub schedule: String,
    /// The schedule's time zone, such as Europe/Paris. The default is UTC.
    pub time_zone: Option<String>,
    /// How late a Job may still start. The default is no limit.
    #[schemars(range(min = 0))]
    pub starting_deadline_seconds: Option<i64>,
    /// When a Job is due and an earlier one is active: Allow both, Forbid the new one, or Replace the old.
    #[serde(default)]
    pub concurrency_policy: ConcurrencyPolicy,
    /// Starts no more Jobs. Those that are active go on.
    #[serde(default)]
    pub suspend: bool,
    /// How many Jobs that succeeded are kept.
    #[serde(default = "limit::<3>")]
    pub successful_jobs_history_limit: u16,
    /// How many Jobs that failed are kept.
    #[serde(default = "limit::<1>")]
    pub failed_jobs_history_limit: u16,
    /// What each Job is made from.
    pub job_template: JobTemplate,
}

fn limit<const JOBS: u16>() -> u16 {
    JOBS
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, Debug, Default)]
pub enum ConcurrencyPolicy {
    #[default]
    Allow,
    Forbid,
    Replace,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
pub struct JobTemplate {
    #[serde(default)]
    pub metadata: JobMetadata,
    // Untyped, so that fields newer than this module reach the Job.
    /// A Job's spec. It is validated when a Job is created.
    #[schemars(extend("type" = "object", "x-kubernetes-preserve-unknown-fields" = true))]
    pub spec: Value,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
pub struct JobMetadata {
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    #[serde(default)]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct CronJobStatus {
    /// The names of the Jobs that have not finished.
    #[serde(default)]
    pub active: Vec<String>,
    /// The scheduled time of the last Job that was started.
    pub last_schedule_time: Option<Time>,
    /// When a Job last succeeded.
    pub last_successful_time: Option<Time>,
    #[serde(default)]
    pub conditions: Vec<Condition>,
}
