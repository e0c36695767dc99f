//! Fills in the record of the call under way, and adds it to the run's log.

use std::sync::Arc;

use trimtab_core::history::Step;
use trimtab_core::run_log::Answer;
use trimtab_core::text::clip;
use trimtab_core::{Error, Name, Object, Resource, Result};
use trimtab_telemetry::traces::Span;

use super::Run;
use crate::report::effect_name;

const LONGEST_NAME: usize = 253;

impl Run {
    pub(super) fn begin_call(&self, function: &'static str, is_write: bool) {
        let mut log = self.log.lock();
        log.current.step = Step { function, ..Step::default() };
        log.current.is_write = is_write;
    }

    pub(super) fn end_call(&self, answer: Answer<'_>, span: Option<&Span>) {
        self.log.lock().end_call(answer, |step| trace_step(span, step));
    }

    /// Adds to what people are shown of the call, if they are shown any.
    pub(super) fn describe_call(&self, describe: impl FnOnce(&mut Step)) {
        if self.keeps_steps {
            describe(&mut self.log.lock().current.step);
        }
    }

    pub(super) fn note_subject(&self, resource: &Arc<Resource>, name: &Name) {
        self.log.lock().current.subject = Some(name.id(resource));
        self.describe_call(|step| {
            let parts = [name.namespace().unwrap_or_default(), name.name()];
            let is_long = parts.iter().any(|part| part.len() > LONGEST_NAME);
            let [namespace, short] = parts.map(|part| clip(part, LONGEST_NAME));
            let name = if is_long { Name::new(&namespace, &short) } else { name.clone() };
            step.object = Some((resource.clone(), name));
            step.detail = Box::default();
        });
    }

    pub(super) fn note_answer(&self, object: Option<&Arc<Object>>) {
        self.log.lock().current.step.version = object.map_or(0, |object| object.version());
    }

    pub(super) fn note_named(&self, resource: &Resource, name: &Name) -> Result<()> {
        let (mut log, most) = (self.log.lock(), self.engine.settings.capacity.subscriptions);
        // Reads that do not subscribe would otherwise grow the log without bound.
        if log.named_count() > most {
            return Err(Error::limit(format!(
                "one run may name {most} objects (--max-subscriptions). Use list in place of many gets"
            )));
        }
        log.current.named = Some(name.id(resource));
        Ok(())
    }

    /// Passes `result` on, after reporting it if it is a refusal.
    pub(super) fn noting<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| self.note(error))
    }

    pub(super) fn note(&self, error: &Error) {
        let is_new = self.log.lock().refuse(error);
        if is_new && self.handler().tell(error) {
            self.event(true, &error.reason, &error.to_string());
        }
    }
}

pub(super) fn trace_step(span: Option<&Span>, step: &Step) {
    let Some(span) = span else { return };
    step.object.as_ref().inspect(|(resource, name)| trace_object(span, resource, name));
    span.set("trimtab.detail", &step.detail);
    if step.version != 0 {
        span.set("trimtab.object.resource_version", step.version.to_string());
    }
    span.set("trimtab.effect", effect_name(&step.effect));
}

pub(super) fn trace_object(span: &Span, resource: &Resource, name: &Name) {
    span.set("trimtab.object.kind", &resource.kind);
    span.set("k8s.namespace.name", name.namespace().unwrap_or_default());
    span.set("trimtab.object.name", name.name());
}
