//! Says in a Handler's status that this host has stopped running it, and no other is known to have begun.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::write::conditions;
use trimtab_core::{Object, Shape};

use super::status::{generation, is_ready, status_patch};
use crate::resource::handlers;
use trimtab_cluster::{Api, ApiError, timestamp, watch};

/// Changes nothing if the Handler has been written since it was read, as another host may have it by then.
pub async fn mark_unattended(api: &Api, handler: &Object, message: &str) -> Result<(), ApiError> {
    if is_ready(handler, "False") {
        return Ok(());
    }
    let status: Value = serde_json::from_str(handler.status()).unwrap_or_default();
    let Some(mut held) = status["conditions"].as_array().cloned() else { return Ok(()) };
    let ready = json!({
        "type": "Ready", "status": "Unknown", "reason": "NoHost", "message": message,
        "observedGeneration": generation(handler),
    });
    conditions::merge(&mut held, ready, &timestamp())?;
    let patch = json!({
        "metadata": {"resourceVersion": handler.resource_version()},
        "status": {"conditions": held, "holdsNamespace": null},
    });
    api.send(&status_patch(handler, PatchType::Merge, patch)).await.map(drop)
}

/// For the last replica, as it stops.
pub async fn mark_all_unattended(api: &Api, selector: &str) -> Result<(), ApiError> {
    let (request, mut all) =
        (Request::collection(Verb::List, handlers(), None).with("labelSelector", selector), Vec::new());
    let take = |page: Vec<Arc<Object>>| {
        all.extend(page);
        Ok(())
    };
    watch::list(api, &request, Shape::default(), take).await?;
    let message = "The host has stopped, so nothing runs this Handler. Start the host again.";
    join_all(all.iter().map(|handler| mark_unattended(api, handler, message))).await.into_iter().collect()
}
