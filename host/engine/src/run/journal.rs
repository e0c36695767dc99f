//! Notes each call of a run for history and for traces: what it was about, and what came of it.

use std::sync::Arc;

use trimtab_core::access::Request;
use trimtab_core::history::{Cost, Difference, Effect, Reach, Step};
use trimtab_core::text::clip;
use trimtab_core::{Error, Name, Resource};
use trimtab_sandbox::{Call, Reply};

use super::Run;
use super::trail::Change;
use trimtab_telemetry::traces::Span;

const MAX_STEPS: usize = 200;
const LONGEST_NAME: usize = 253;

#[derive(Default)]
pub struct Journal {
    pub steps: Vec<Step>,
    pub left_out: usize,
    pub cost: Cost,
    /// The call under way. Only HTTP requests can overlap, and they do not use it.
    open: Option<Step>,
    /// Of the last write that was sent.
    reach: Reach,
}

impl Journal {
    fn push(&mut self, step: Step) {
        // Of a long run, the writes and the failures matter most.
        let matters = step.wrote() || matches!(step.effect, Effect::Failed(_) | Effect::Unanswered);
        if self.steps.len() < if matters { MAX_STEPS } else { MAX_STEPS / 2 } {
            self.steps.push(step);
        } else {
            self.left_out += 1;
        }
    }

    /// Takes in the call that the run's end cut off.
    pub fn close(mut self) -> Self {
        if let Some(step) = self.open.take() {
            self.push(step);
        }
        self.steps.shrink_to_fit();
        self
    }
}

/// Whether the call is about objects of the cluster.
pub(super) fn is_step(call: &Call) -> bool {
    call.body().is_some()
        || matches!(
            call,
            Call::Get { .. }
                | Call::List { .. }
                | Call::Delete { .. }
                | Call::Prune { .. }
                | Call::RemoveCondition { .. }
        )
}

pub(super) fn failed(error: &Error) -> Effect {
    Effect::Failed(clip(&error.reason, 128).into())
}

impl Run {
    pub(super) fn open_step(&self, function: &'static str) {
        let Some(journal) = &self.journal else { return };
        let is_about_primary = ["status", "condition", "finalizer"].iter().any(|end| function.ends_with(end));
        let object = is_about_primary.then(|| (self.controller.resource.clone(), self.name().clone()));
        journal.lock().open = Some(Step { function, object, ..Step::default() });
    }

    /// Changes the step under way.
    pub(super) fn journal(&self, change: impl FnOnce(&mut Step)) {
        if let Some(journal) = &self.journal {
            journal.lock().open.as_mut().map(change);
        }
    }

    pub(super) fn note_subject(&self, resource: &Arc<Resource>, name: &Name) {
        self.journal(|step| {
            let parts = [name.namespace().unwrap_or_default(), name.name()];
            let is_long = parts.iter().any(|part| part.len() > LONGEST_NAME);
            let [namespace, short] = parts.map(|part| clip(part, LONGEST_NAME));
            let name = if is_long { Name::new(&namespace, &short) } else { name.clone() };
            (step.object, step.detail) = (Some((resource.clone(), name)), Box::default());
        });
    }

    pub(super) fn note_sending(&self, request: &Request) {
        self.journal(|step| step.effect = Effect::Sent);
        if let Some(journal) = &self.journal {
            journal.lock().reach = Reach::of(request);
        }
    }

    pub(super) fn note_effect(&self, change: &Change) {
        let Some(journal) = &self.journal else { return };
        let mut journal = journal.lock();
        let Some(function) = journal.open.as_ref().map(|step| step.function) else { return };
        let difference = match function {
            "create" => Difference::Created,
            _ => Difference::between(change.before.as_deref(), change.after.as_deref()),
        };
        let effect = match journal.reach.divide(&difference) {
            Some((own, _)) => own.map_or(Effect::Unchanged, Effect::Changed),
            None => Effect::Changed(difference),
        };
        let object = Some((change.resource.clone(), change.name.clone()));
        if function == "prune" {
            journal.push(Step { function, object, is_child: true, effect, detail: Box::default() });
        } else if let Some(step) = &mut journal.open {
            (step.object, step.effect) = (object, effect);
        }
    }

    pub(super) fn close_step(&self, answer: Result<&Reply, &Error>, span: Option<&Span>) {
        let Some(mut step) = self.journal.as_ref().and_then(|journal| journal.lock().open.take()) else { return };
        step.effect = match (answer, step.effect) {
            (Err(error), _) => failed(error),
            (Ok(Reply::Objects(objects)), _) => Effect::Listed(objects.len()),
            (Ok(Reply::Object(None)), _) => Effect::Absent,
            _ if step.function == "get" => Effect::Found,
            (Ok(Reply::Refs(_)), _) | (_, Effect::Unanswered) => Effect::Skipped,
            (_, effect) => effect,
        };
        self.note_step(step, span);
    }

    pub(super) fn note_step(&self, step: Step, span: Option<&Span>) {
        if let Some(span) = span {
            step.object.as_ref().inspect(|(resource, name)| describe(span, resource, name));
            span.set("trimtab.detail", &step.detail);
            span.set("trimtab.effect", crate::report::effect_name(&step.effect));
        }
        self.journal.as_ref().inspect(|journal| journal.lock().push(step));
    }
}

pub(super) fn describe(span: &Span, resource: &Resource, name: &Name) {
    span.set("trimtab.object.kind", &resource.kind);
    span.set("k8s.namespace.name", name.namespace().unwrap_or_default());
    span.set("trimtab.object.name", name.name());
}
