//! The Pod marker stands in for the kubelet: it writes what one would, and runs nothing.

use std::time::Duration;

use anyhow::{Result, bail};
use futures::{AsyncBufReadExt, TryStreamExt};
use http::{Method, Request};
use serde_json::{Value, json};

use crate::api::{Api, has_code};

/// Runs until it is aborted.
pub async fn mark_forever(api: Api) {
    loop {
        if let Err(error) = follow(&api).await {
            tracing::debug!(%error, "the Pod marker starts over");
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

async fn follow(api: &Api) -> Result<()> {
    let list: Value = serde_json::from_str(&api.get("/api/v1/pods").await?)?;
    for pod in items(&list["items"]) {
        tend(api, pod).await;
    }
    let version = text(&list["metadata"]["resourceVersion"]);
    let watch = Request::get(format!("/api/v1/pods?watch=true&resourceVersion={version}"));
    let mut lines = std::pin::pin!(api.0.request_stream(watch.body(Vec::new())?).await?.lines());
    while let Some(line) = lines.try_next().await? {
        let event: Value = serde_json::from_str(&line)?;
        match text(&event["type"]) {
            "ADDED" | "MODIFIED" => tend(api, &event["object"]).await,
            "ERROR" => bail!("{}", event["object"]["message"]),
            _ => {}
        }
    }
    Ok(())
}

/// A Pod that cannot be written does not hold up the others.
async fn tend(api: &Api, pod: &Value) {
    let metadata = &pod["metadata"];
    let path = format!("/api/v1/namespaces/{}/pods/{}", text(&metadata["namespace"]), text(&metadata["name"]));
    let is_deleted = metadata["deletionGracePeriodSeconds"].as_i64() > Some(0);
    if !(is_deleted || would_start(pod)) || has_stand_in(api, text(&metadata["namespace"])).await {
        return;
    }
    let reply = if is_deleted {
        let at_once = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": metadata["uid"]}});
        api.send(Method::DELETE, &path, &at_once).await
    } else {
        api.send(Method::PATCH, &format!("{path}/status"), &marked(pod)).await
    };
    // After a conflict, the event for the newer version is still to come.
    if let Err(error) = reply
        && !has_code(&error, 404)
        && !has_code(&error, 409)
    {
        tracing::warn!(pod = path, %error, "the Pod marker could not write a Pod");
    }
}

/// A Node of this name runs the namespace's Pods.
async fn has_stand_in(api: &Api, namespace: &str) -> bool {
    api.get(&format!("/api/v1/nodes/stand-in-{namespace}")).await.is_ok()
}

/// Only Pending Pods are marked, so a status that someone else writes later stays.
fn would_start(pod: &Value) -> bool {
    pod["status"]["phase"] == "Pending"
        && pod["metadata"]["deletionTimestamp"].is_null()
        && items(&pod["spec"]["schedulingGates"]).is_empty()
}

/// Running and Ready, or for a Job's Pod, Succeeded.
fn marked(pod: &Value) -> Value {
    let now = format!("{:.0}", jiff::Timestamp::now());
    let is_job = items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["kind"] == "Job");
    let (phase, ready, state) = match is_job {
        true => ("Succeeded", "False", json!({"terminated": {"exitCode": 0, "startedAt": now, "finishedAt": now}})),
        false => ("Running", "True", json!({"running": {"startedAt": now}})),
    };
    let conditions = [("PodScheduled", "True"), ("Initialized", "True"), ("ContainersReady", ready), ("Ready", ready)].map(
        |(kind, status)| json!({"type": kind, "status": status, "reason": null, "message": null, "lastTransitionTime": now}),
    );
    let containers: Vec<Value> = items(&pod["spec"]["containers"])
        .iter()
        .map(|container| {
            json!({
                "name": container["name"], "image": container["image"], "imageID": "", "restartCount": 0,
                "ready": !is_job, "started": !is_job, "state": state,
            })
        })
        .collect();
    json!({
        "metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]},
        "status": {
            "phase": phase,
            "message": "Marked by trimtab's local control plane. No container is running.",
            "startTime": now,
            "conditions": conditions,
            "containerStatuses": containers,
        },
    })
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
