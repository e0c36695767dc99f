//! The host's own calls around a guest's: it adds the controller's finalizer, and removes it.

use std::sync::Arc;

use trimtab_core::cache::Finalizing;
use trimtab_core::run_log::Answer;
use trimtab_core::text::clip;
use trimtab_core::write::{Outcome, Write, finalizer};
use trimtab_core::{Error, Object, Result, View};

use super::Run;

impl Run {
    /// Returns false if the object turned out not to be one to reconcile any more.
    pub(super) async fn add_finalizer(self: &Arc<Self>, name: &str) -> Result<bool> {
        let (primaries, primary) = (&self.controller.plan.primaries, self.primary());
        let add = finalizer::Add::new(self.owner(&primary), name, &primaries.owner, |object| primaries.include(object));
        Ok(!matches!(self.write_finalizer("add-finalizer", add, &primary).await?, Outcome::PrimaryGone))
    }

    /// False while another Handler is to finalize it. It is an error if none may ever do so.
    pub(super) fn is_ours_to_finalize(&self) -> Result<bool> {
        let (primary, module) = (self.primary(), &self.installation().plan.program.descriptor.name);
        let why = match self.controller.plan.primaries.finalizing(&View::new(&primary)) {
            Finalizing::Ours => return Ok(true),
            Finalizing::Theirs(owner) if self.engine.knows_handler(&owner) => {
                self.begin_call("leave-finalizer", false);
                self.note_subject(&self.controller.resource, self.name());
                self.describe_call(|step| step.detail = format!("to Handler {owner}").into());
                self.end_call(Answer::Done, None);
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

    pub(super) async fn remove_finalizer(self: &Arc<Self>, name: &str) -> Result<()> {
        let primary = self.newest_primary();
        let removed =
            self.write_finalizer("remove-finalizer", finalizer::Remove::new(self.owner(&primary), name), &primary);
        removed.await.map(drop).map_err(|error| if error.refusal { self.stranded(error) } else { error })
    }

    async fn write_finalizer(
        self: &Arc<Self>,
        function: &'static str,
        write: impl Write,
        primary: &Arc<Object>,
    ) -> Result<Outcome> {
        // Not a write of the guest's, so its failure does not stop `prune`.
        self.begin_call(function, false);
        self.note_subject(&self.controller.resource, self.name());
        let outcome = self
            .perform(write, (&self.controller.resource, self.name()), Some(primary.clone()))
            .await
            .map_err(Error::from);
        // Nearly every run finds the finalizer there, which is not worth showing.
        if matches!(outcome, Ok(Outcome::Skipped(_) | Outcome::PrimaryGone)) {
            self.describe_call(|step| step.function = "");
        }
        let answer = match &outcome {
            Err(error) | Ok(Outcome::Waived(error)) => Answer::Failed(error),
            Ok(_) => Answer::Done,
        };
        self.end_call(answer, None);
        outcome
    }

    fn stranded(&self, refusal: Error) -> Error {
        let message = format!(
            "{} {} is stranded, as its finalizer cannot be removed. Grant the right again, or free it with `{}`. {refusal}",
            self.controller.resource.kind,
            self.name(),
            self.release_command()
        );
        Error { message, remedy: None, ..refusal }
    }

    fn release_command(&self) -> String {
        let finalizer = self.controller.plan.primaries.finalizer.as_deref().unwrap_or_default();
        let place = self.name().namespace().map_or_else(String::new, |namespace| format!(" -n {namespace}"));
        format!("trimtab release {} --finalizer {finalizer}{place}", self.controller.resource.qualified())
    }
}
