//! Finds the keys that own, write or read an object that is not their primary.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};
use trimtab_core::history::{Effect, Run};
use trimtab_core::write::{OWNER_LABEL, Owner};
use trimtab_core::{Name, ObjectId, Resource};

use super::{Look, Question, words};
use crate::Engine;

const MAX_RELATIVES: usize = 40;

impl Engine {
    /// Returns how many it left out.
    pub(super) fn add_relatives(
        &self,
        look: &Look,
        question: &Question,
        runs: &[(u64, Arc<Run>)],
        all: &mut Vec<Value>,
    ) -> usize {
        let mut ties = self.subscribed(look, question);
        let mut places: HashMap<_, _> = ties.iter().enumerate().map(|(at, tie)| (tie.id(), at)).collect();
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
                let at = match places.get(&new.id()).copied() {
                    Some(at) => at,
                    None if step.is_read() => continue,
                    None => {
                        places.insert(new.id(), ties.len());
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
        ties.sort_by_key(|tie| (!tie.owns, !tie.writes, tie.primary.1.clone()));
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
        all.extend(findings);
        ties.len().saturating_sub(MAX_RELATIVES)
    }

    /// These are known even where history has moved on.
    fn subscribed(&self, look: &Look, question: &Question) -> Vec<Tie> {
        let Some(installation) = &look.installation else { return Vec::new() };
        let (id, now, mut ties) = (installation.handler.id, Instant::now(), Vec::new());
        let kinds: HashMap<String, Arc<Resource>> = {
            let locked = self.locked.lock();
            let asked = locked.state.watched_kinds(id).filter(|it| it.answers_to(&question.kind));
            asked.map(|it| (it.qualified(), it.clone())).collect()
        };
        for resource in kinds.values() {
            let names = match question.namespace.as_deref().filter(|_| resource.namespaced) {
                Some(namespace) => [Name::new(namespace, &question.name)].into(),
                None => self.namesakes(id, resource, &question.name),
            };
            for name in names {
                let object = self.locked.lock().state.peek(id, resource, &name, now);
                let child = object.filter(|object| object.label(OWNER_LABEL).is_some());
                let readers = self.locked.lock().state.readers_of(id, resource, &name);
                for key in readers {
                    let Some(controller) = look.controllers.iter().find(|it| it.id == key.controller) else { continue };
                    let owns = child.as_ref().is_some_and(|child| {
                        let Some(primary) = &self.locked.lock().state.primary(&key, now) else { return false };
                        let module = &installation.plan.program.descriptor.name;
                        Owner {
                            module,
                            controller: &controller.name,
                            resource: &controller.resource,
                            primary,
                            blocks_deletion: false,
                        }
                        .is_child(resource, child)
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
    fn id(&self) -> (Arc<str>, Name, ObjectId) {
        (self.controller.clone(), self.primary.1.clone(), self.object.1.id(&self.object.0))
    }
}
