//! Logs each Pod when it appears or changes, and counts those runs by the Pod's phase.

use k8s_openapi::api::core::v1::Pod;
use trimtab_sdk::prelude::*;

trimtab_sdk::export!(Module::new("pod-logger").controller(Controller::new(reconcile)));

fn reconcile(cx: &Context, pod: &Pod) -> Result<()> {
    let phase = pod.status.as_ref().and_then(|s| s.phase.as_deref());
    let labels = [("phase", phase.unwrap_or("Unknown"))];
    cx.log(Level::Info, "saw a Pod", &labels);
    cx.count("pods_seen", &labels, 1.0);
    Ok(())
}

#[cfg(test)]
mod tests;
