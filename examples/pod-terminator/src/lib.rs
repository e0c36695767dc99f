//! A chaos operator: once a period, a `PodTerminator` evicts a share of the Pods that it selects.

use std::hash::{BuildHasher, RandomState};

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, MicroTime};
use k8s_openapi::jiff::SignedDuration;
use kube::core::Selector;
use trimtab_sdk::prelude::*;

#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "chaos.example.com", version = "v1", kind = "PodTerminator")]
#[kube(namespaced, status = "PodTerminatorStatus")]
#[kube(
    doc = "Evicts a share of the Pods that it selects, once a period.",
    printcolumn = r#"{"name":"Ready","type":"string","jsonPath":".status.conditions[?(@.type==\"Ready\")].status"}"#,
    printcolumn = r#"{"name":"Period","type":"string","jsonPath":".spec.period"}"#,
    printcolumn = r#"{"name":"Dry run","type":"boolean","jsonPath":".spec.dryRun"}"#,
    printcolumn = r#"{"name":"Last round","type":"date","jsonPath":".status.lastRoundTime"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PodTerminatorSpec {
    /// Which Pods of this namespace may be evicted. It must not be empty.
    selector: LabelSelector,
    /// The time before the first round, and between rounds, such as 90s or 1h30m.
    #[schemars(with = "String", pattern(r"^([0-9]+h)?([0-9]+m)?([0-9]+s)?$"))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "duration(self) >= duration('1s')",
        "message": "must be at least 1s",
    }]))]
    period: SignedDuration,
    /// The share of the ready Pods that a round evicts, rounded up.
    #[schemars(range(min = 0, max = 100))]
    percentage: i32,
    /// How many ready Pods a round leaves, whatever the percentage.
    #[serde(default)]
    #[schemars(range(min = 0))]
    minimum_instances: i32,
    /// Only reports the Pods that would be evicted.
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct PodTerminatorStatus {
    /// When the last round began.
    last_round_time: Option<MicroTime>,
    /// The Pods that it chose. Events say what became of each.
    #[serde(default)]
    last_chosen: Vec<String>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

trimtab_sdk::export!(
    Module::new("pod-terminator").controller(
        Controller::new(reconcile)
            .failure_condition("Ready")
            .allows::<Pod>(&["list"])
            .allows_subresource::<Pod>("eviction", &["create"])
    )
);

fn reconcile(cx: &Context, terminator: &PodTerminator) -> Result<()> {
    let spec = &terminator.spec;
    let selector = match Selector::try_from(spec.selector.clone()) {
        Ok(selector) if !selector.selects_all() => selector,
        Ok(_) => return refuse(cx, "an empty spec.selector would choose among all Pods: name a label"),
        Err(error) => return refuse(cx, &format!("spec.selector: {error}")),
    };
    let armed = Condition::ready("Armed", format!("a round runs every {:#}", spec.period));

    // A run may come at any time, so the clock is kept in the object and not in the timer.
    let now = cx.now();
    let last_round = terminator.status.as_ref().and_then(|status| status.last_round_time.as_ref());
    let since = last_round.map(|time| time.0).or(terminator.creation_timestamp().map(|time| time.0));
    let wait = spec.period - now.duration_since(since.unwrap_or(now));
    if wait.is_positive() {
        cx.requeue_after(wait.unsigned_abs());
        return cx.set_condition(armed);
    }

    // One list a period is cheaper than a watch, and never counts a Pod that the last round evicted.
    let pods = match cx.api::<Pod>().live().unsubscribed().list(&ListParams::default().labels_from(&selector)) {
        Err(error) if error.reason() == "Invalid" => return refuse(cx, error.message()),
        pods => pods?,
    };
    let chosen = choose(spec, &pods);
    // Recorded first: a crash may then cut a round short, but cannot repeat it.
    cx.set_status(&PodTerminatorStatus {
        last_round_time: Some(MicroTime(now)),
        last_chosen: chosen.clone(),
        conditions: vec![armed],
    })?;
    cx.requeue_after(spec.period.unsigned_abs());
    for pod in &chosen {
        evict(cx, pod, spec.dry_run);
    }
    Ok(())
}

fn refuse(cx: &Context, why: &str) -> Result<()> {
    cx.set_condition(Condition::not_ready("InvalidSelector", why))
}

fn choose(spec: &PodTerminatorSpec, pods: &[Pod]) -> Vec<String> {
    let mut ready: Vec<String> = pods.iter().filter(|pod| is_ready(pod)).map(Pod::name_any).collect();
    let share = (ready.len() * spec.percentage.clamp(0, 100) as usize).div_ceil(100);
    let spare = ready.len().saturating_sub(spec.minimum_instances.max(0) as usize);
    // A shuffle: the hasher's keys are random.
    let random = RandomState::new();
    ready.sort_by_cached_key(|name| random.hash_one(name));
    ready.truncate(share.min(spare));
    ready
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none()
        && conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

/// A refusal, such as a disruption budget's, is reported and not retried: the round is spent.
fn evict(cx: &Context, pod: &str, dry_run: bool) {
    if dry_run {
        return cx.event(EventType::Normal, "WouldEvict", &format!("would evict Pod {pod}"));
    }
    match cx.api::<Pod>().evict(pod) {
        Ok(()) => {
            cx.event(EventType::Normal, "Evicted", &format!("evicted Pod {pod}"));
            cx.count("pods_evicted", &[], 1.0);
        }
        Err(error) => cx.event(EventType::Warning, "NotEvicted", &format!("Pod {pod}: {}", error.message())),
    }
}

#[cfg(test)]
mod tests;
