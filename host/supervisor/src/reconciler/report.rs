//! How a Handler stands: for the engine's registry, and for its status.

use serde_json::Value;
use trimtab_core::access::Scope;
use trimtab_core::{Error, Object, json};

use super::Reconciler;
use super::leftovers::Search;
use super::lifecycle::{Phase, is_outage};
use crate::FinalizerUse;
use crate::status::{Readiness, Report, has_webhooks, is_ready};
use trimtab_engine::{HandlerState, Health};

/// What a Handler's object alone says of it.
pub fn initial_state(handler: &Object) -> HandlerState {
    let spec = json::member(handler.json(), "spec").unwrap_or_default();
    let text = |within, path| json::at(within, path).and_then(json::text).map(String::from);
    let namespaces = json::member(spec, "namespaces").and_then(|list| json::parse::<Vec<String>>(list).ok());
    let own = || handler.name().namespace().map(String::from).into_iter().collect();
    let scope = Scope::of(&namespaces.filter(|all| !all.is_empty()).unwrap_or_else(own)).ok();
    HandlerState {
        is_loading: true,
        had_webhooks: has_webhooks(handler),
        token_hash: text(spec, "webhooks.tokenHash"),
        territory: text(handler.status(), "module.name").zip(scope),
        ..HandlerState::default()
    }
}

impl Reconciler {
    pub(super) fn follow_leftovers(&mut self) {
        let recorded = json::member(self.wanted.object.status(), "finalizers");
        let search =
            recorded.zip(self.leading.as_ref()).zip(self.controllers.plan()).map(|((recorded, leading), plan)| {
                let current = FinalizerUse::all_of(plan);
                let mut earlier = FinalizerUse::all_in(&json::parse::<Value>(recorded).unwrap_or_default());
                earlier.retain(|earlier| !earlier.is_covered_by(&current));
                Search {
                    host: leading.api.clone(),
                    api: leading.api.acting_as(plan.access.account.clone(), Vec::new()),
                    handler: self.name.to_string(),
                    scope: plan.access.scope.clone(),
                    current,
                    earlier,
                }
            });
        self.leftovers.follow(search, self.context.serve.loader.engine.poll_interval());
    }

    pub(super) fn state(&self) -> HandlerState {
        let trouble = self.access.as_ref().err().cloned().or_else(|| {
            let Phase::Failed { error: trouble, .. } = self.lifecycle.phase() else { return None };
            let note = if self.controllers.plan().is_some() { " (the last good module is still running)" } else { "" };
            Some(Error { message: format!("{trouble}{note}"), remedy: None, ..trouble.clone() })
        });
        let rivals = self.claim.rivals();
        let overlap = (!rivals.is_empty()).then(|| {
            let message = format!(
                "{} runs the same controller on the same objects. Delete one, or give them other namespaces or labels",
                rivals.join(", ")
            );
            Error::new("Overlap", message)
        });
        let (webhook_failure, failing_webhooks) = self.webhook_failure().unzip();
        let problems = [
            overlap,
            self.ca_problem.clone(),
            self.lifecycle.recheck_problem().cloned(),
            self.webhook_problem(),
            webhook_failure,
        ];
        let is_loading = if self.is_standby() {
            // Its holder has yet to say whether this spec has webhooks.
            !is_ready(&self.wanted.object, "True")
        } else {
            trouble.as_ref().map_or(!self.has_tried(), is_outage)
        };
        HandlerState {
            program: self.lifecycle.serving().map(|good| good.program.clone()),
            access: self.access.clone().ok(),
            lacks: self.grants.lacks().unwrap_or_default(),
            failing_webhooks: Some(failing_webhooks.unwrap_or_default()),
            is_loading,
            is_converter: self.context.serve.is_converter(&self.wanted.object),
            trouble: trouble.filter(|_| !self.is_standby()),
            problems: problems.into_iter().flatten().chain(self.leftovers.findings.borrow().problems.clone()).collect(),
            ..initial_state(&self.wanted.object)
        }
    }

    fn has_tried(&self) -> bool {
        matches!(self.lifecycle.phase(), Phase::Loaded { .. } | Phase::Failed { .. })
    }

    /// Logs its trouble, if that is new.
    pub(super) fn report(&mut self, HandlerState { trouble, problems, failing_webhooks, .. }: &HandlerState) -> Report {
        if let Some(trouble) = trouble.as_ref().filter(|trouble| self.told.as_ref() != Some(trouble)) {
            tracing::warn!(
                handler = self.name.to_string(),
                reason = trouble.reason,
                "the Handler is not ready: {trouble}"
            );
        }
        self.told.clone_from(trouble);
        let readiness = match (trouble.clone(), self.controllers.health()) {
            (Some(error), _) | (None, Health::Blocked(error)) => Readiness::Not(error),
            (None, Health::Ready) if self.has_tried() => Readiness::Running,
            (None, _) => Readiness::Loading,
        };
        let refusals = if self.controllers.plan().is_some() { self.controllers.problems() } else { Vec::new() };
        Report {
            readiness,
            problems: problems.iter().cloned().chain(refusals).collect(),
            failing: self.controllers.failing().and(failing_webhooks.clone().unwrap_or_default()),
            lacks: self.grants.lacks(),
            good: self.lifecycle.current().cloned(),
            finalizers: self.controllers.plan().map(FinalizerUse::all_of).unwrap_or_default(),
            cleared: self.leftovers.findings.borrow().cleared.clone(),
            holds_namespace: self.controllers.holds_namespace(),
            has_webhook_failure: self.webhook_failure().is_some(),
        }
    }
}
