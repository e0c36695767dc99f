//! Adds and removes a controller's finalizer.
//!
//! Invariant: neither write can revive an object, touch its namesake, or change another's finalizer.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::write::finalizer_removal;
use trimtab_core::{Error, Object, Result};
use trimtab_sandbox::Reply;

use super::Run;
use crate::cluster::ApiError;

const ATTEMPTS: usize = 8;

impl Run {
    /// Returns false if the object turned out not to be one to reconcile any more.
    pub(super) async fn add_finalizer(self: &Arc<Self>, finalizer: &str) -> Result<bool> {
        for _ in 0..ATTEMPTS {
            let primary = self.primary();
            if primary.terminating() || !self.controller.plan.primaries.include(&primary) {
                return Ok(false);
            }
            let mut finalizers = primary.finalizers();
            if finalizers.iter().any(|held| held == finalizer) {
                return Ok(true);
            }
            finalizers.push(finalizer.into());
            let patch = json!({"metadata": {"finalizers": finalizers, "resourceVersion": primary.resource_version()}});
            match self.patch_primary(PatchType::Merge, patch, &primary).await {
                Ok(()) => return Ok(true),
                Err(failure) if !matches!(failure.code, 404 | 409) => return Err(failure.into()),
                Err(_) if !self.reread_primary().await? => return Ok(false),
                Err(_) => {}
            }
        }
        Err(self.contended())
    }

    pub(super) async fn remove_finalizer(self: &Arc<Self>, finalizer: &str) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let primary = self.newest_primary();
            let Some(patch) = finalizer_removal(&primary, finalizer) else { return Ok(()) };
            let failure = match self.patch_primary(PatchType::Json, patch, &primary).await {
                Ok(()) => return Ok(()),
                Err(failure) if failure.error.refusal => return Err(self.stranded(failure.error, finalizer)),
                // A failed `test` is a bare 422.
                Err(failure) if matches!(failure.code, 404 | 409 | 422) => failure,
                Err(failure) => return Err(failure.into()),
            };
            if !self.reread_primary().await? {
                return Ok(());
            }
            if self.primary().finalizers() == primary.finalizers() && failure.code != 409 {
                return Err(failure.into());
            }
        }
        Err(self.contended())
    }

    async fn patch_primary(
        self: &Arc<Self>,
        patch_type: PatchType,
        patch: Value,
        primary: &Arc<Object>,
    ) -> Result<(), ApiError> {
        let request = Request::object(Verb::Patch(patch_type), &self.controller.resource, self.name());
        let request = request.with("fieldManager", self.owner(primary).patch_manager()).body(patch);
        self.open_step(if patch_type == PatchType::Merge { "add-finalizer" } else { "remove-finalizer" });
        let sent = self.send(request, self.name(), Some(primary)).await.map(drop);
        self.close_step(sent.as_ref().map(|()| &Reply::Done).map_err(|failure| &failure.error), None);
        sent
    }

    fn stranded(&self, refusal: Error, finalizer: &str) -> Error {
        let resource = &self.controller.resource;
        let place = self.name().namespace().map_or_else(String::new, |namespace| format!(" -n {namespace}"));
        let message = format!(
            "{} {} is stranded, as its finalizer cannot be removed. Grant the right again, or free it with `trimtab release {} \
             --finalizer {finalizer}{place}`. {refusal}",
            resource.kind,
            self.name(),
            resource.qualified()
        );
        Error { message, ..refusal }
    }
}
