//! A finalizer, and the annotation beside it that names the Handler to which it belongs.
//!
//! Handlers of one module share a finalizer's name, so the name alone does not say whose clean-up is due.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::ownership::digest;
use crate::Object;

/// The key of the annotation.
pub fn mark(finalizer: &str) -> String {
    format!("trimtab.dev/finalizer-{}", &digest(&[finalizer])[..16])
}

/// The Handler that last reconciled the object.
pub fn owner<'a>(object: &'a Object, finalizer: &str) -> Option<Cow<'a, str>> {
    object.annotation(&mark(finalizer))
}

/// A merge patch that gives this version of the object the finalizer, as `handler`'s. Absent if it has it.
pub fn addition(object: &Object, finalizer: &str, handler: &str) -> Option<Value> {
    let mut finalizers = object.finalizers();
    if !finalizers.iter().any(|held| held == finalizer) {
        finalizers.push(finalizer.into());
    } else if owner(object, finalizer).is_some_and(|owner| owner == handler) {
        return None;
    }
    let (annotations, version) = (json!({mark(finalizer): handler}), object.resource_version());
    Some(json!({"metadata": {"finalizers": finalizers, "annotations": annotations, "resourceVersion": version}}))
}

/// A JSON patch that removes one finalizer and its mark from this very object, and leaves the others as they then are.
pub fn removal(object: &Object, finalizer: &str) -> Option<Value> {
    let path = format!("/metadata/finalizers/{}", object.finalizers().iter().position(|held| held == finalizer)?);
    let mut patch = vec![
        json!({"op": "test", "path": "/metadata/uid", "value": object.uid()}),
        json!({"op": "test", "path": path, "value": finalizer}),
        json!({"op": "remove", "path": path}),
    ];
    if let Some(owner) = owner(object, finalizer) {
        let path = format!("/metadata/annotations/{}", mark(finalizer).replace('/', "~1"));
        patch.extend([json!({"op": "test", "path": path, "value": owner}), json!({"op": "remove", "path": path})]);
    }
    Some(patch.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::object;

    #[test]
    fn the_mark_is_that_of_the_contract() {
        assert_eq!(mark("example.com/cleanup"), "trimtab.dev/finalizer-462c0d19a74dbc7e");
    }

    #[test]
    fn a_finalizer_is_written_unless_it_is_there_and_this_handlers() {
        let with = |finalizers: Value, owner: &str| {
            object(json!({"metadata": {"name": "a", "finalizers": finalizers, "annotations": {mark("x/y"): owner}}}))
        };
        assert_eq!(addition(&with(json!(["x/y"]), "a/blue"), "x/y", "a/blue"), None);
        for before in [with(json!(["x/y"]), "a/green"), with(json!([]), "a/blue")] {
            let metadata = &addition(&before, "x/y", "a/blue").unwrap()["metadata"];
            assert_eq!(metadata["finalizers"], json!(["x/y"]));
            assert_eq!(metadata["annotations"], json!({mark("x/y"): "a/blue"}));
        }
    }
}
