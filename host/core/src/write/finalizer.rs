//! A finalizer, and the annotation beside it that names the Handler to which it belongs.
//!
//! Handlers of one module share a finalizer's name, so the name alone does not say whose clean-up is due.
//!
//! Invariant: neither write can revive an object, touch its namesake, or change another's finalizer.

use std::borrow::Cow;
use std::sync::Arc;

use serde_json::{Value, json};

use super::ownership::{Owner, digest};
use super::records::Records;
use super::step::{Attempts, Change, Decision, Outcome, Reply, Step, Write};
use crate::access::{PatchType, Request, Verb};
use crate::{ApiError, ApiErrorKind, Object};

/// The key of the annotation.
pub fn mark(finalizer: &str) -> String {
    format!("trimtab.dev/finalizer-{}", &digest(&[finalizer])[..16])
}

/// The Handler that last reconciled the object.
pub fn owner<'a>(object: &'a Object, finalizer: &str) -> Option<Cow<'a, str>> {
    object.annotation(&mark(finalizer))
}

/// It carries the finalizer, and no mark says which Handler's that is.
pub fn is_unmarked(object: &Object, name: &str) -> bool {
    object.finalizers().iter().any(|held| held == name) && owner(object, name).is_none()
}

/// A merge patch that gives this version of the object the finalizer, as `handler`'s. Absent if it has it.
fn addition(object: &Object, finalizer: &str, handler: &str) -> Option<Value> {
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

fn send(key: &Owner<'_>, patch_type: PatchType, patch: Value, primary: &Arc<Object>) -> Step {
    let request = Request::object(Verb::Patch(patch_type), key.resource, primary.name());
    Step::Send { request: request.with("fieldManager", key.patch_manager()).body(patch), before: Some(primary.clone()) }
}

/// Gives the primary the finalizer, as `handler`'s, before `reconcile` runs.
pub struct Add<'a, F> {
    key: Owner<'a>,
    finalizer: &'a str,
    handler: &'a str,
    is_selected: F,
    attempts: Attempts,
    sent_for: Option<Arc<Object>>,
}

impl<'a, F: Fn(&Object) -> bool> Add<'a, F> {
    pub fn new(key: Owner<'a>, finalizer: &'a str, handler: &'a str, is_selected: F) -> Self {
        Self { key, finalizer, handler, is_selected, attempts: Attempts(8), sent_for: None }
    }
}

impl<F: Fn(&Object) -> bool> Write for Add<'_, F> {
    fn plan(&mut self, current: Option<Arc<Object>>, _: &mut Records) -> Decision {
        let is_ours = |object: &Arc<Object>| self.key.is(object) && !object.terminating() && (self.is_selected)(object);
        let Some(primary) = current.filter(is_ours) else { return Ok(Step::Done(Outcome::PrimaryGone)) };
        let Some(patch) = addition(&primary, self.finalizer, self.handler) else {
            return Ok(Step::Done(Outcome::Skipped(None)));
        };
        self.attempts.take(self.key.resource, primary.name(), "written")?;
        Ok(send(&self.key, PatchType::Merge, patch, self.sent_for.insert(primary)))
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, _: &mut Records) -> Decision {
        let before = self.sent_for.take();
        let lacks_only_the_mark = before.as_ref().is_some_and(|before| is_unmarked(before, self.finalizer));
        match reply {
            Ok(reply) => {
                // Two Handlers that both select the object would take it from each other for ever, so that is churn.
                let change = before.filter(|before| owner(before, self.finalizer).is_some()).map(|before| {
                    let change = Change::of(self.key.resource, before.name());
                    Change { before: Some(before), after: reply.object.clone(), is_repair: true, ..change }
                });
                Ok(Step::sent(reply, change))
            }
            // Admission may refuse every update of an object. With no mark, whoever selects it finalizes it.
            Err(failure)
                if lacks_only_the_mark
                    && (failure.is_forbidden() || failure.is_invalid() || failure.kind == ApiErrorKind::BadRequest) =>
            {
                Ok(Step::Done(Outcome::Waived(failure.error)))
            }
            Err(failure) if failure.is_stale() => Ok(Step::GetLive),
            Err(failure) => Err(failure),
        }
    }
}

/// Takes the finalizer off the primary, once `finalize` is done.
pub struct Remove<'a> {
    key: Owner<'a>,
    finalizer: &'a str,
    attempts: Attempts,
    /// The finalizers that the last request expected.
    expected: Vec<String>,
    /// Its failure, if that stands unless the finalizers have changed.
    failure: Option<ApiError>,
}

impl<'a> Remove<'a> {
    pub fn new(key: Owner<'a>, finalizer: &'a str) -> Self {
        Self { key, finalizer, attempts: Attempts(8), expected: Vec::new(), failure: None }
    }
}

impl Write for Remove<'_> {
    fn plan(&mut self, current: Option<Arc<Object>>, _: &mut Records) -> Decision {
        let Some(primary) = current.filter(|it| self.key.is(it)) else { return Ok(Step::Done(Outcome::PrimaryGone)) };
        if let Some(failure) = self.failure.take().filter(|_| primary.finalizers() == self.expected) {
            return Err(failure);
        }
        let Some(patch) = removal(&primary, self.finalizer) else { return Ok(Step::Done(Outcome::Skipped(None))) };
        self.attempts.take(self.key.resource, primary.name(), "written")?;
        self.expected = primary.finalizers();
        Ok(send(&self.key, PatchType::Json, patch, &primary))
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, _: &mut Records) -> Decision {
        match reply {
            Ok(reply) => Ok(Step::sent(reply, None)),
            // A failed `test` is a bare 422.
            Err(failure) if !failure.error.refusal && (failure.is_stale() || failure.is_invalid()) => {
                self.failure = Some(failure).filter(|failure| !failure.is_conflict());
                Ok(Step::GetLive)
            }
            Err(failure) => Err(failure),
        }
    }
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
