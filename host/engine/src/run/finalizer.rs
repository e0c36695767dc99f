//! Adds and removes a controller's finalizer.
//!
//! Invariant: neither write can revive an object, touch its namesake, or change another's finalizer.

use std::sync::Arc;

use serde_json::Value;
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::cache::Finalizing;
use trimtab_core::text::clip;
use trimtab_core::write::finalizer;
use trimtab_core::{Error, Object, Result, View};
use trimtab_sandbox::Reply;

use super::Run;
use super::trail::Change;
use trimtab_cluster::ApiError;

const ATTEMPTS: usize = 8;

impl Run {
    /// Returns false if the object turned out not to be one to reconcile any more.
    pub(super) async fn add_finalizer(self: &Arc<Self>, finalizer: &str) -> Result<bool> {
        let primaries = &self.controller.plan.primaries;
        for _ in 0..ATTEMPTS {
            let primary = self.primary();
            if primary.terminating() || !primaries.include(&primary) {
                return Ok(false);
            }
            let Some(patch) = finalizer::addition(&primary, finalizer, &primaries.owner) else { return Ok(true) };
            let previous = finalizer::owner(&primary, finalizer);
            let lacks_only_the_mark = previous.is_none() && primary.finalizers().iter().any(|held| held == finalizer);
            match self.patch_primary(PatchType::Merge, patch, &primary).await {
                Ok(()) => {
                    // Two Handlers that both select the object would take it from each other for ever.
                    if previous.is_some() {
                        let (resource, name) = (self.controller.resource.clone(), self.name().clone());
                        let (before, after) = (Some(primary.clone()), Some(self.primary()));
                        self.note_change(Change { resource, name, before, after, repaired: true }, true);
                    }
                    return Ok(true);
                }
                // Admission may refuse every update of an object. With no mark, whoever selects it finalizes it.
                Err(failure) if lacks_only_the_mark && matches!(failure.code, 400 | 403 | 422) => return Ok(true),
                Err(failure) if !matches!(failure.code, 404 | 409) => return Err(failure.into()),
                Err(_) if !self.reread_primary().await? => return Ok(false),
                Err(_) => {}
            }
        }
        Err(self.contended())
    }

    /// False while another Handler is to finalize it. It is an error if none may ever do so.
    pub(super) fn is_ours_to_finalize(&self) -> Result<bool> {
        let (primary, module) = (self.primary(), &self.installation().plan.program.descriptor.name);
        let why = match self.controller.plan.primaries.finalizing(&View::new(&primary)) {
            Finalizing::Ours => return Ok(true),
            Finalizing::Theirs(owner) if self.engine.knows_handler(&owner) => {
                self.open_step("leave-finalizer");
                self.journal(|step| step.detail = format!("to Handler {owner}").into());
                self.close_step(Ok(&Reply::Done), None);
                return Ok(false);
            }
            Finalizing::Theirs(owner) => {
                format!(
                    "it belongs to Handler {}, which this host does not have. Apply that Handler",
                    clip(&owner, 400)
                )
            }
            Finalizing::Unknown => match self.engine.rival_of(&self.handler().name, module, self.name().namespace()) {
                None => return Ok(true),
                Some(rival) => format!(
                    "it has no mark to say whether it is this Handler's or {rival}'s. Label it for one of their selectors"
                ),
            },
        };
        let (kind, name, release) = (&self.controller.resource.kind, self.name(), self.release_command());
        let message = format!("{kind} {name} is not finalized here: {why}, or free it with `{release}`");
        Err(Error::refusal("FinalizerStranded", message))
    }

    pub(super) async fn remove_finalizer(self: &Arc<Self>, finalizer: &str) -> Result<()> {
        for _ in 0..ATTEMPTS {
            let primary = self.newest_primary();
            let Some(patch) = finalizer::removal(&primary, finalizer) else { return Ok(()) };
            let failure = match self.patch_primary(PatchType::Json, patch, &primary).await {
                Ok(()) => return Ok(()),
                Err(failure) if failure.error.refusal => return Err(self.stranded(failure.error)),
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

    fn stranded(&self, refusal: Error) -> Error {
        let message = format!(
            "{} {} is stranded, as its finalizer cannot be removed. Grant the right again, or free it with `{}`. {refusal}",
            self.controller.resource.kind,
            self.name(),
            self.release_command()
        );
        Error { message, ..refusal }
    }

    fn release_command(&self) -> String {
        let finalizer = self.controller.plan.primaries.finalizer.as_deref().unwrap_or_default();
        let place = self.name().namespace().map_or_else(String::new, |namespace| format!(" -n {namespace}"));
        format!("trimtab release {} --finalizer {finalizer}{place}", self.controller.resource.qualified())
    }
}
