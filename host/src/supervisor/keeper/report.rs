//! How a Handler stands: for the engine's list, and for its status.

use trimtab_core::Error;

use super::{Keeper, is_outage};
use crate::engine::{Health, Standing};
use crate::supervisor::status::{Readiness, Report, has_webhooks};

impl Keeper {
    pub(super) fn standing(&self) -> Standing {
        let trouble = self.access.as_ref().err().cloned().or_else(|| {
            let trouble = self.attempt.as_ref()?.trouble.clone()?;
            let note = if self.deployment.plan().is_some() { " (the last good module is still running)" } else { "" };
            Some(Error { message: format!("{trouble}{note}"), ..trouble })
        });
        let rivals = self.context.overlaps.rivals(&self.name);
        let overlap = (!rivals.is_empty()).then(|| {
            let message = format!(
                "{} runs the same controller on the same objects. Delete one, or give them other namespaces or labels",
                rivals.join(", ")
            );
            Error::new("Overlap", message)
        });
        let problems = [overlap, self.ca_problem.clone(), self.recheck_problem.clone(), self.webhook_problem()];
        Standing {
            program: self.good.as_ref().map(|good| good.program.clone()).or(self.outdated.clone()),
            access: self.access.clone().ok(),
            is_loading: self.is_resting() || trouble.as_ref().map_or(self.attempt.is_none(), is_outage),
            trouble: trouble.filter(|_| !self.is_resting()),
            problems: problems.into_iter().flatten().collect(),
            had_webhooks: has_webhooks(&self.wanted.object),
        }
    }

    /// Logs its trouble, if that is new.
    pub(super) fn report(&mut self, Standing { trouble, problems, .. }: &Standing) -> Report {
        if let Some(trouble) = trouble.as_ref().filter(|trouble| self.told.as_ref() != Some(trouble)) {
            tracing::warn!(
                handler = self.name.to_string(),
                reason = trouble.reason,
                "the Handler is not ready: {trouble}"
            );
        }
        self.told.clone_from(trouble);
        let readiness = match (trouble.clone(), self.deployment.health()) {
            (Some(error), _) | (None, Health::Blocked(error)) => Readiness::Not(error),
            (None, Health::Ready) if self.attempt.is_some() => Readiness::Running,
            (None, _) => Readiness::Loading,
        };
        let refusals = if self.deployment.plan().is_some() { self.deployment.problems() } else { Vec::new() };
        Report {
            readiness,
            problems: problems.iter().cloned().chain(refusals).collect(),
            lacks: self.reviewing.as_ref().and_then(|_| self.lacks.borrow().clone()),
            good: self.good.clone(),
        }
    }
}
