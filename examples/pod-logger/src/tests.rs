use trimtab_sdk::testing::{Call, Harness};

use super::*;
use k8s_openapi::api::core::v1::PodStatus;

fn calls_for(phase: &str) -> [Call; 2] {
    let labels = || [("phase".into(), phase.into())].into();
    [
        Call::Log { level: Level::Info, message: "saw a Pod".into(), fields: labels() },
        Call::Count { name: "pods_seen".into(), labels: labels(), by: 1.0 },
    ]
}

#[test]
fn a_pod_is_logged_and_counted_under_its_phase() {
    let status = Some(PodStatus { phase: Some("Running".into()), ..Default::default() });
    let run = Harness::new().run(reconcile, &Pod { status, ..Default::default() });
    assert_eq!(run.calls, calls_for("Running"));
}

#[test]
fn a_pod_with_no_status_counts_as_unknown() {
    let run = Harness::new().run(reconcile, &Pod::default());
    assert_eq!(run.calls, calls_for("Unknown"));
}
