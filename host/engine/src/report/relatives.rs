//! Finds the keys that own, write or read an object that is not their primary.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use trimtab_core::history::{Effect, Run};
use trimtab_core::write::Owner;
use trimtab_core::{Name, Resource};

use super::why::MAX_NAMESAKES;
use super::{Look, Question, words};
use crate::Engine;

const MAX_RELATIVES: usize = 10;

impl Engine {
    pub(super) fn relatives(&self, look: &Look, question: &Question, runs: &[(u64, Arc<Run>)]) -> Vec<Value> {
        let mut ties = self.subscribed(look, question);
        for (number, run) in runs {
            for step in run.steps.iter().filter(|step| question.is_in(step)) {
                let Some(object) = step.object.clone() else { continue };
                let primary = (run.resource.clone(), run.name.clone());
                let new = Tie {
                    object,
                    controller: run.controller.clone(),
                    primary,
                    owns: false,
                    writes: false,
                    written: None,
                };
                let at = match ties.iter().position(|known| known.is(&new)) {
                    Some(at) => at,
                    None if step.is_read() || ties.len() > 10 * MAX_RELATIVES => continue,
                    None => {
                        ties.push(new);
                        ties.len() - 1
                    }
                };
                let tie = &mut ties[at];
                tie.owns |= step.is_child && !matches!(step.effect, Effect::Failed(_));
                tie.writes |= !step.is_read();
                tie.written = tie.written.take().or_else(|| step.wrote().then(|| (*number, run.clone())));
            }
        }
        ties.retain(|Tie { object, primary, .. }| !(object.1 == primary.1 && object.0.same_objects(&primary.0)));
        ties.sort_by_key(|tie| (!tie.owns, !tie.writes));
        let findings = ties.iter().take(MAX_RELATIVES).map(|tie| {
            let role = if tie.owns {
                "child"
            } else if tie.writes {
                "written"
            } else {
                "read"
            };
            let mut finding =
                self.finding(look, &tie.controller, &tie.primary.1, role, if tie.owns { usize::MAX } else { 1 });
            (finding["object"], finding["primary"]) =
                (words::object(&tie.object.0, &tie.object.1), words::object(&tie.primary.0, &tie.primary.1));
            finding["writtenBy"] = json!(tie.written.as_ref().map(|(number, run)| words::run(*number, run)));
            finding
        });
        findings.collect()
    }

    /// These are known even where history has moved on.
    fn subscribed(&self, look: &Look, question: &Question) -> Vec<Tie> {
        let Some(installation) = &look.installation else { return Vec::new() };
        let (id, now, locked, mut ties) = (installation.handler.id, Instant::now(), self.locked.lock(), Vec::new());
        let mut seen = BTreeSet::new();
        for resource in
            locked.state.watched_kinds(id).filter(|it| it.answers_to(&question.kind) && seen.insert(it.qualified()))
        {
            let names = match question.namespace.as_deref().filter(|_| resource.namespaced) {
                Some(namespace) => [Name::new(namespace, &question.name)].into(),
                None => locked.state.namesakes(id, resource, &question.name),
            };
            for name in names.into_iter().take(MAX_NAMESAKES) {
                let object = locked.state.peek(id, resource, &name, now);
                for key in locked.state.readers_of(id, resource, &name) {
                    let Some(controller) = locked.controllers.get(&key.controller) else { continue };
                    let owns = object.as_ref().zip(locked.state.primary(&key, now)).is_some_and(|(object, primary)| {
                        let (module, primary) = (&installation.plan.program.descriptor.name, &*primary);
                        Owner {
                            module,
                            controller: &controller.name,
                            resource: &controller.resource,
                            primary,
                            blocks_deletion: false,
                        }
                        .is_child(resource, object)
                    });
                    let (object, primary) = ((resource.clone(), name.clone()), (controller.resource.clone(), key.name));
                    ties.push(Tie {
                        object,
                        controller: controller.name.clone(),
                        primary,
                        owns,
                        writes: false,
                        written: None,
                    });
                }
            }
        }
        ties
    }
}

/// What one key has to do with one object.
struct Tie {
    object: (Arc<Resource>, Name),
    controller: Arc<str>,
    primary: (Arc<Resource>, Name),
    owns: bool,
    writes: bool,
    /// The last run that changed it.
    written: Option<(u64, Arc<Run>)>,
}

impl Tie {
    fn is(&self, other: &Self) -> bool {
        (&self.controller, &self.primary.1, &self.object.1) == (&other.controller, &other.primary.1, &other.object.1)
            && self.object.0.same_objects(&other.object.0)
    }
}
