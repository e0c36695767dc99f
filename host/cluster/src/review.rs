//! Asks the API server whether an account could open a watch by itself.

use serde_json::json;
use trimtab_core::Target;
use trimtab_core::access::{Request, Verb};
use trimtab_core::{Result, json};

use super::errors::denial;
use super::{Api, builtin};

/// The review is made as the account, so its groups count, and so does the host's right to impersonate it.
pub async fn may_watch(api: &Api, target: &Target) -> Result<()> {
    let reviews = builtin::known("authorization.k8s.io/v1", "SelfSubjectAccessReview");
    // A review changes nothing, and must go on while the lease is in doubt.
    let api = &api.fenced(None);
    let review = async |verb: Verb| -> Result<()> {
        let (request, right) = (Request::of(verb, target), verb.rights()[0]);
        let attributes = json!({
            "verb": right, "group": request.resource.group(), "resource": request.resource.plural,
            "version": request.resource.api_version.rsplit('/').next(), "namespace": request.namespace,
        });
        let body = json!({"apiVersion": reviews.api_version, "kind": reviews.kind, "spec": {"resourceAttributes": attributes}});
        let reply = api.send(&Request::collection(Verb::Create, reviews, None).body(body)).await?;
        if json::at(&reply.body, "status.allowed") == Some("true") {
            return Ok(());
        }
        Err(denial(&api.account().map(ToString::to_string).unwrap_or_default(), right, &request, api))
    };
    review(Verb::List).await?;
    review(Verb::Watch).await
}
