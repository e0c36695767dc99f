//! What one handler has to do with one object, or why it has nothing to do with it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use trimtab_core::access::{Request, Scope, Verb};
use trimtab_core::history::{Run, Step};
use trimtab_core::resource::{group_of, names_kind};
use trimtab_core::{Error, HandlerId, Key, Name, Object, Resource, Shape};

use super::{Look, words};
use crate::handler::Controller;
use crate::{ControllerPlan, Engine};

const MAX_NAMESAKES: usize = 10;
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Question {
    /// As a person wrote it.
    pub kind: String,
    /// Absent: any.
    pub namespace: Option<String>,
    pub name: String,
}

impl Question {
    fn is_about(&self, resource: &Resource, name: &Name) -> bool {
        let is_in_namespace = name.namespace().zip(self.namespace.as_deref()).is_none_or(|(is, asked)| is == asked);
        name.name() == self.name && is_in_namespace && resource.answers_to(&self.kind)
    }

    pub(super) fn is_in(&self, step: &Step) -> bool {
        step.object.as_ref().is_some_and(|(resource, name)| self.is_about(resource, name))
    }
}

fn idle(reason: &str, text: String) -> Value {
    json!({"reason": reason, "text": text})
}

impl Look {
    fn runs(&self) -> Vec<(u64, Arc<Run>)> {
        let history = self.handler.as_ref().map(|handler| handler.past.history.lock());
        history.iter().flat_map(|history| history.runs()).map(|(number, run)| (number, run.clone())).collect()
    }

    fn controller(&self, name: &str) -> Option<&Arc<Controller>> {
        self.controllers.iter().find(|controller| controller.plan.name == name)
    }

    /// Why none of its keys run, if that is so.
    fn stoppage(&self) -> Option<Value> {
        Some(match self.state() {
            ("Suspended", _) => idle("Suspended", "the Handler is suspended. Set its spec.suspend to false".into()),
            ("Stopped" | "Blocked", Some(error)) => {
                idle("Refused", format!("the handler cannot run ({}): {error}", error.reason))
            }
            ("Loading", _) => idle("Loading", "the handler's module is being loaded, or its watches started".into()),
            ("Standby", _) => idle("Standby", "this replica does not hold the handler's Lease".into()),
            _ => return None,
        })
    }
}

impl Engine {
    /// Whether the handler could have anything to say. It asks nothing of the cluster.
    pub fn is_concerned(&self, handler: &str, question: &Question) -> bool {
        self.look(handler).is_some_and(|look| {
            let is_watched =
                |id| self.locked.lock().state.watched_kinds(id).any(|kind| kind.answers_to(&question.kind));
            look.entry.state.program.is_none()
                || !self.plans_for(&look, question).is_empty()
                || look.handler.as_ref().is_some_and(|handler| is_watched(handler.id))
                || look.runs().iter().any(|(_, run)| run.steps.iter().any(|step| question.is_in(step)))
        })
    }

    /// One finding for each key that is the object, owns it, writes it or reads it. If there are more, the last
    /// says how many in `leftOut`.
    pub async fn why(&self, handler: &str, question: &Question) -> Vec<Value> {
        let Some(look) = self.look(handler) else { return Vec::new() };
        if look.entry.state.program.is_none() {
            // Its kinds are not known, so it is named only where it could be the one that is missed.
            let scope = look.entry.state.access.as_ref().map(|access| &access.scope);
            let is_near =
                |asked: &str| *look.entry.tenant == *asked || scope.is_some_and(|scope| scope.contains(Some(asked)));
            let stoppage = look.stoppage().filter(|_| question.namespace.as_deref().is_none_or(is_near));
            return stoppage
                .map(|idle| json!({"handler": look.name, "role": "unknown", "idle": idle}))
                .into_iter()
                .collect();
        }
        let (runs, mut findings, mut left_out) = (look.runs(), Vec::new(), 0);
        for plan in self.plans_for(&look, question) {
            let names = self.primaries_named(&look, &plan, question, &runs);
            left_out += names.len().saturating_sub(MAX_NAMESAKES);
            for name in names.into_iter().take(MAX_NAMESAKES) {
                let mut finding = self.finding(&look, &plan.name, &name, "primary", usize::MAX);
                finding["primary"] = json!({"apiVersion": plan.api_version, "kind": plan.kind, "namespace": name.namespace(), "name": name.name()});
                finding["object"] = finding["primary"].clone();
                finding["idle"] = json!(self.idleness(&look, &plan, &name, !finding["next"].is_null()).await);
                findings.push(finding);
            }
        }
        left_out += self.add_relatives(&look, question, &runs, &mut findings);
        findings.last_mut().filter(|_| left_out > 0).into_iter().for_each(|last| last["leftOut"] = left_out.into());
        findings
    }

    fn plans_for(&self, look: &Look, question: &Question) -> Vec<ControllerPlan> {
        let is_asked = |plan: &&ControllerPlan| match self.discovery.cached(&plan.api_version, &plan.kind) {
            Some(resource) => resource.answers_to(&question.kind),
            None => names_kind(&question.kind, group_of(&plan.api_version), &plan.kind, &format!("{}s", plan.kind)),
        };
        look.entry.state.program.iter().flat_map(|program| &program.controllers).filter(is_asked).cloned().collect()
    }

    fn primaries_named(
        &self,
        look: &Look,
        plan: &ControllerPlan,
        question: &Question,
        runs: &[(u64, Arc<Run>)],
    ) -> Vec<Name> {
        let resource = self.discovery.cached(&plan.api_version, &plan.kind);
        if resource.as_ref().is_some_and(|resource| !resource.namespaced) {
            return vec![Name::new("", &question.name)];
        }
        if let Some(namespace) = &question.namespace {
            return vec![Name::new(namespace, &question.name)];
        }
        let watched = look.handler.as_ref().zip(resource);
        let mut names = watched.map(|(it, kind)| self.namesakes(it.id, &kind, &question.name)).unwrap_or_default();
        let ran = runs.iter().filter(|(_, run)| *run.controller == plan.name && run.name.name() == question.name);
        names.extend(ran.map(|(_, run)| run.name.clone()));
        if names.is_empty() {
            match look.entry.state.access.as_ref().map(|access| &access.scope) {
                Some(Scope::Namespaces(all)) => {
                    names.extend(all.iter().map(|namespace| Name::new(namespace, &question.name)))
                }
                Some(Scope::Cluster) => drop(names.insert(Name::new("default", &question.name))),
                None => drop(names.insert(Name::new(&look.entry.tenant, &question.name))),
            }
        }
        names.into_iter().collect()
    }

    /// The objects of this name that the handler can see, or has looked for.
    pub(super) fn namesakes(&self, handler: HandlerId, resource: &Resource, name: &str) -> BTreeSet<Name> {
        let mut names = self.locked.lock().state.namesakes(handler, resource, name);
        names.extend(self.locked.lock().state.namesakes_read(handler, resource, name));
        names
    }

    /// A key's latest runs and its outlook.
    pub(super) fn finding(&self, look: &Look, controller: &str, name: &Name, role: &str, most_runs: usize) -> Value {
        let mut finding =
            json!({"handler": look.name, "controller": controller, "role": role, "idle": look.stoppage()});
        let Some(handler) = &look.handler else { return finding };
        let runs: Vec<_> =
            handler.past.history.lock().runs_of(controller, name).map(|(at, run)| (at, run.clone())).collect();
        finding["runs"] = runs.iter().take(most_runs).map(|(number, run)| words::run(*number, run)).collect();
        let recordings = handler.past.recordings.lock();
        let own = recordings.iter().rev().filter(|it| *it.controller == *controller && it.name == *name);
        finding["recordings"] =
            own.map(|it| json!({"run": it.run, "began": words::time(it.began), "failed": it.failed, "bytes": it.file.len()})).collect();
        drop(recordings);
        let Some(controller) = look.controller(controller).filter(|_| look.installation.is_some()) else {
            return finding;
        };
        let key = Key { controller: controller.id, name: name.clone() };
        self.add_standing(controller, &key, &mut finding);
        if let Some(outlook) = self.locked.lock().state.outlook(&key) {
            let mut waiting: Vec<Value> = outlook.subscriptions.iter().map(words::subscription).collect();
            waiting.sort_by_cached_key(|subscription| subscription["text"].to_string());
            waiting.dedup();
            finding["waitingOnMore"] = (outlook.subscription_count - outlook.subscriptions.len()).into();
            (finding["waitingOn"], finding["next"]) = (waiting.into(), words::next(&outlook));
        }
        finding
    }

    /// Why a primary does not run. A watch does not hold what its selector leaves out, so that is asked for.
    async fn idleness(&self, look: &Look, plan: &ControllerPlan, name: &Name, has_key: bool) -> Option<Value> {
        if let Some(Scope::Namespaces(all)) = look.entry.state.access.as_ref().map(|access| &access.scope)
            && let Some(outside) = name.namespace().filter(|namespace| !all.contains(*namespace))
        {
            let works_in = all.iter().map(String::as_str).collect::<Vec<_>>().join(", ");
            return Some(idle(
                "OutOfScope",
                format!("namespace {outside} is outside the handler's scope, which is {works_in}"),
            ));
        }
        let (Some(controller), None, false) = (look.controller(&plan.name), look.stoppage(), has_key) else {
            return look.stoppage();
        };
        let (installation, resource) = (&controller.installation, &controller.resource);
        let read = async {
            let request = Request::object(Verb::Get, resource, name);
            installation.gate.check(&request)?;
            match installation.api.urgent(false).send(&request).await {
                Err(failure) if failure.is_not_found() => Ok(None),
                reply => Object::parse(&reply?.body, resource, Shape::default()).map(Some),
            }
        };
        let read =
            tokio::time::timeout(PATIENCE, read).await.unwrap_or_else(|_| Err(Error::unavailable("no answer came")));
        Some(match read {
            Ok(None) => idle("NotFound", format!("{} {name} does not exist", plan.kind)),
            Ok(Some(object)) if plan.primaries.include(&object) => {
                idle("NotSeenYet", "the watch has not delivered it yet".into())
            }
            Ok(Some(object)) if object.terminating() => {
                idle("Terminating", "it is being deleted, and carries no finalizer of this controller".into())
            }
            Ok(Some(_)) => {
                idle("NotSelected", format!("it does not match the controller's selector, {}", plan.primaries.selector))
            }
            Err(error) => idle("Unknown", format!("it is not in the handler's cache, and cannot be read: {error}")),
        })
    }
}
