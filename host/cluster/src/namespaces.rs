//! Tells how a namespace stands by the dry run of an Event, which the host may create where it may not get the namespace.

use serde_json::json;
use trimtab_core::ApiErrorKind;
use trimtab_core::access::{Request, Verb};

use super::{Api, builtin};

pub async fn is_gone(api: &Api, namespace: &str) -> bool {
    probe(api, namespace).await == Some(ApiErrorKind::NotFound)
}

pub async fn is_terminating(api: &Api, namespace: &str) -> bool {
    probe(api, namespace).await == Some(ApiErrorKind::NamespaceTerminating)
}

async fn probe(api: &Api, namespace: &str) -> Option<ApiErrorKind> {
    let events = builtin::known("events.k8s.io/v1", "Event");
    let body = json!({"apiVersion": events.api_version, "kind": events.kind, "metadata": {"name": "probe"}});
    let request = Request::collection(Verb::Create, events, Some(namespace)).with("dryRun", "All").body(body);
    api.send(&request).await.err().map(|failure| failure.kind)
}
