//! Compares what a module asks for with what its Handler has been granted, before any call is refused.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::Result;
use trimtab_core::access::{Endpoint, Request, Rule, Scope, Verb};

use crate::rules_beyond;
use trimtab_cluster::{Api, builtin};
use trimtab_engine::{Engine, Plan};

/// RBAC that was applied together with the Handler takes a moment to hold, and so does a starting API server's.
const SETTLE: Duration = Duration::from_secs(1);
/// While nothing is lacking, only one poll in so many looks.
const POLLS_AT_REST: u32 = 10;
const MAX_LINES: usize = 64;
/// No namespace has this name, so only ClusterRoleBindings hold in it.
const NO_NAMESPACE: &str = "*";

/// What is lacking, a line each. Absent until it is known.
pub type Lacks = Option<Vec<String>>;

#[derive(Default)]
pub struct Review {
    lacks: watch::Sender<Lacks>,
    task: Option<AbortOnDropHandle<()>>,
}

impl Review {
    pub fn start(&mut self, engine: Arc<Engine>, plan: Plan) {
        self.lacks.send_replace(None);
        self.task = Some(follow(engine, plan, self.lacks.clone()));
    }

    pub fn stop(&mut self) {
        self.task = None;
    }

    pub fn lacks(&self) -> Lacks {
        self.task.as_ref().and_then(|_| self.lacks.borrow().clone())
    }

    pub fn changes(&self) -> watch::Receiver<Lacks> {
        self.lacks.subscribe()
    }
}

/// Keeps `lacks` true of `plan` until the handle is dropped.
fn follow(engine: Arc<Engine>, plan: Plan, lacks: watch::Sender<Lacks>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        let (api, poll) =
            (engine.api().fenced(None).acting_as(plan.access.account.clone(), Vec::new()), engine.poll_interval());
        let mut is_lacking = false;
        loop {
            let reviewed = review(&api, &plan).await;
            let was_lacking = std::mem::replace(&mut is_lacking, reviewed.as_ref().is_ok_and(|it| !it.is_empty()));
            let pause = match reviewed {
                Ok(_) if is_lacking && !was_lacking => SETTLE,
                Ok(found) => {
                    let pause = if found.is_empty() { poll * POLLS_AT_REST } else { poll };
                    lacks.send_if_modified(|known| known.replace(found.clone()) != Some(found));
                    pause
                }
                Err(_) => poll,
            };
            tokio::time::sleep(pause).await;
        }
    }))
}

async fn review(api: &Api, Plan { program, access }: &Plan) -> Result<Vec<String>> {
    let descriptor = &program.descriptor;
    let mut lines = Vec::new();
    for endpoint in &descriptor.egress {
        // A grant that is narrower than a wildcard is a choice, and no lack.
        let meets = |list: &[Endpoint]| list.iter().any(|other| other.covers(endpoint) || endpoint.covers(other));
        if !meets(&access.egress.granted) {
            lines.push(format!("in spec.egress: {}", endpoint.entry()));
        }
        if !meets(&access.egress.host_allows) && !endpoint.host.contains('*') {
            lines.push(format!("on the host: --allow-egress {endpoint}"));
        }
    }
    let mut asked: Vec<(&str, &[Rule])> = vec![(NO_NAMESPACE, &descriptor.cluster_rules)];
    match &access.scope {
        Scope::Cluster => asked.push((NO_NAMESPACE, &descriptor.rules)),
        Scope::Namespaces(all) => asked.extend(all.iter().map(|each| (each.as_str(), &descriptor.rules[..]))),
    }
    for (namespace, rules) in asked {
        if rules.is_empty() || lines.len() >= MAX_LINES {
            continue;
        }
        let place =
            if namespace == NO_NAMESPACE { "the whole cluster".into() } else { format!("namespace {namespace}") };
        lines.extend(
            rules_beyond(rules, &granted(api, namespace).await?).iter().map(|rule| format!("in {place}: {rule}")),
        );
    }
    Ok(lines)
}

/// The account's rules, as it may ask for them itself.
async fn granted(api: &Api, namespace: &str) -> Result<Vec<Rule>> {
    let reviews = builtin::known("authorization.k8s.io/v1", "SelfSubjectRulesReview");
    let body = json!({"apiVersion": reviews.api_version, "kind": reviews.kind, "spec": {"namespace": namespace}});
    let reply = api.send(&Request::collection(Verb::Create, reviews, None).body(body)).await?;
    let review: Value = serde_json::from_str(&reply.body).unwrap_or_default();
    let rules = review["status"]["resourceRules"].as_array().into_iter().flatten();
    Ok(rules.filter_map(|rule| serde_json::from_value(rule.clone()).ok()).collect())
}
