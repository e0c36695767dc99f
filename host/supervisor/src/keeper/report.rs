//! How a Handler stands: for the engine's list, and for its status.

use serde_json::Value;
use trimtab_core::access::Scope;
use trimtab_core::{Error, Object, json};

use super::leftovers::Search;
use super::{Keeper, is_outage};
use crate::FinalizerUse;
use crate::status::{Readiness, Report, has_webhooks, is_ready};
use trimtab_engine::{Health, Standing};

/// What a Handler's object alone says of it.
pub fn first_standing(handler: &Object) -> Standing {
    let spec = json::member(handler.json(), "spec").unwrap_or_default();
    let text = |within, path| json::at(within, path).and_then(json::text).map(String::from);
    let namespaces = json::member(spec, "namespaces").and_then(|list| json::parse::<Vec<String>>(list).ok());
    let own = || handler.name().namespace().map(String::from).into_iter().collect();
    let scope = Scope::of(&namespaces.filter(|all| !all.is_empty()).unwrap_or_else(own)).ok();
    Standing {
        is_loading: true,
        had_webhooks: has_webhooks(handler),
        token_hash: text(spec, "webhooks.tokenHash"),
        territory: text(handler.status(), "module.name").zip(scope),
        ..Standing::default()
    }
}

impl Keeper {
    pub(super) fn follow_leftovers(&mut self) {
        let recorded = json::member(self.wanted.object.status(), "finalizers");
        let search = recorded.zip(self.duty.as_ref()).zip(self.deployment.plan()).map(|((recorded, duty), plan)| {
            let current = FinalizerUse::all_of(plan);
            let mut earlier = FinalizerUse::all_in(&json::parse::<Value>(recorded).unwrap_or_default());
            earlier.retain(|earlier| !earlier.is_covered_by(&current));
            Search {
                host: duty.api.clone(),
                api: duty.api.acting_as(plan.access.account.clone(), Vec::new()),
                handler: self.name.to_string(),
                scope: plan.access.scope.clone(),
                current,
                earlier,
            }
        });
        self.leftovers.follow(search, self.context.serve.loader.engine.poll_interval());
    }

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
        let problems = [
            overlap,
            self.ca_problem.clone(),
            self.recheck_problem.clone(),
            self.webhook_problem(),
            self.webhook_failure(),
        ];
        let is_loading = if self.is_resting() {
            // Its holder has yet to say whether this spec has webhooks.
            !is_ready(&self.wanted.object, "True")
        } else {
            trouble.as_ref().map_or(self.attempt.is_none(), is_outage)
        };
        Standing {
            program: self.good.as_ref().map(|good| good.program.clone()).or(self.outdated.clone()),
            access: self.access.clone().ok(),
            is_loading,
            is_converter: self.context.serve.is_converter(&self.wanted.object),
            trouble: trouble.filter(|_| !self.is_resting()),
            problems: problems.into_iter().flatten().chain(self.leftovers.findings.borrow().problems.clone()).collect(),
            ..first_standing(&self.wanted.object)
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
            finalizers: self.deployment.plan().map(FinalizerUse::all_of).unwrap_or_default(),
            cleared: self.leftovers.findings.borrow().cleared.clone(),
            is_finalizing_elsewhere: self.deployment.is_finalizing_elsewhere(),
            has_webhook_failure: self.webhook_failure().is_some(),
        }
    }
}
