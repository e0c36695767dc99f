//! Finds objects by their finalizers, and takes a finalizer off with no clean-up.

use std::sync::Arc;

use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::write::finalizer;
use trimtab_core::{Object, Resource, Shape};

use super::{Api, ApiError, watch};

/// The metadata of those that `is_wanted`.
pub async fn find(
    api: &Api,
    resource: &Arc<Resource>,
    namespace: Option<&str>,
    is_wanted: impl Fn(&Object) -> bool,
) -> Result<Vec<Arc<Object>>, ApiError> {
    let request = Request { metadata_only: true, ..Request::collection(Verb::List, resource, namespace) };
    let mut found = Vec::new();
    let take = |page: Vec<Arc<Object>>| {
        found.extend(page.into_iter().filter(|object| is_wanted(object)));
        Ok(())
    };
    watch::list(api, &request, Shape::METADATA, take).await.map(|_| found)
}

/// The object's finalizers that are marked as this Handler's.
pub fn owned_by(object: &Object, handler: &str) -> Vec<String> {
    let is_owned = |name: &String| finalizer::owner(object, name).is_some_and(|owner| owner == handler);
    object.finalizers().into_iter().filter(is_owned).collect()
}

/// Leaves it if the object has been replaced, or the finalizer has gone to another Handler, since it was listed.
pub async fn release(api: &Api, resource: &Arc<Resource>, listed: &Arc<Object>, name: &str) -> Result<(), ApiError> {
    let request = |verb| Request { metadata_only: true, ..Request::object(verb, resource, listed.name()) };
    let is_as_listed =
        |now: &Object| now.uid() == listed.uid() && finalizer::owner(now, name) == finalizer::owner(listed, name);
    let mut object = listed.clone();
    while let Some(patch) = finalizer::removal(&object, name).filter(|_| is_as_listed(&object)) {
        let patch = request(Verb::Patch(PatchType::Json)).with("fieldManager", "trimtab-release").body(patch);
        let failure = match api.send(&patch).await {
            Err(failure) if !failure.is_absent() => failure,
            _ => break,
        };
        // Another finalizer may have gone in the meantime, and moved this one.
        let current = match api.send(&request(Verb::Get)).await {
            Err(failure) if failure.is_absent() => break,
            reply => Object::parse(&reply?.body, resource, Shape::METADATA)?,
        };
        if current.stamp() == object.stamp() || !failure.is_invalid() {
            return Err(failure);
        }
        object = Arc::new(current);
    }
    Ok(())
}
