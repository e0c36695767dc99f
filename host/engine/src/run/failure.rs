//! Tells the cluster how a run ended: a Warning Event for a failure, and the controller's failure condition.

use std::sync::Arc;

use trimtab_core::public_failure::{PublicFailure, condition_after};
use trimtab_core::run_log::{Answer, RunLog};
use trimtab_core::{Error, Failure, Resource, Result};

use super::Run;

impl Run {
    /// Keeps `text` for masking, if it is a Secret or a patch of one.
    pub(super) fn note_secret(&self, resource: &Resource, text: &str) {
        if resource.is_secret() {
            self.secrets.lock().add(text);
        }
    }

    pub fn public_failure(&self, failure: &Failure, log: &RunLog) -> PublicFailure {
        let module_asks = self.controller.plan.failure_condition.is_some();
        PublicFailure::of(failure, log.blame(failure), module_asks, &self.secrets.lock())
    }

    /// For the Handler's status, if the run failed because admission refused one of its writes.
    pub fn denial(&self, failure: &Failure, log: &RunLog) -> Option<Error> {
        let denial = log.blame(failure).filter(|error| error.is_denial)?;
        let PublicFailure { message, .. } = PublicFailure::of(failure, Some(denial), false, &self.secrets.lock());
        let remedy = "Change what the module writes, or have an administrator mend that quota, policy or webhook";
        Some(Error::refusal("AdmissionDenied", format!("{}. {remedy}", message.trim_end_matches('.'))))
    }

    /// Brings the controller's failure condition, if it has one, in step with this run.
    pub(super) async fn keep_condition(self: &Arc<Self>, failure: Option<&Failure>) -> Result<()> {
        let Some(condition_type) = &self.controller.plan.failure_condition else { return Ok(()) };
        self.end_last_call().await;
        let failure = match &*self.log.lock() {
            log if log.is_primary_gone() => return Ok(()),
            log => failure.map(|failure| self.public_failure(failure, log)),
        };
        let Some(condition) = condition_after(failure.as_ref(), condition_type, &self.newest_primary()) else {
            return Ok(());
        };
        self.begin_call("keep-condition", false);
        self.log.lock().current.is_report = true;
        let kept = self.noting(Box::pin(self.set_condition(&condition.to_string())).await);
        self.end_call(kept.as_ref().map_or_else(Answer::Failed, |()| Answer::Done), None);
        kept.inspect_err(|_| self.log.lock().poll())
    }
}
