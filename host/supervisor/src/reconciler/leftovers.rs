//! Deals with the finalizers that a Handler once added, and that its module or its namespaces no longer cover.
//!
//! One that the module has dropped is taken off. Any other is reported, as its clean-up is still owed.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::Scope;
use trimtab_core::{Error, Object, Resource, Result};

use crate::FinalizerUse;
use trimtab_cluster::{Api, Discovery, finalizers, namespaces};
use trimtab_core::write::finalizer::is_unmarked;

/// A renamed finalizer is first replaced by a run, and a dropped namespace may be another Handler's in a moment.
const SETTLE: Duration = Duration::from_secs(2);
const MAX_NAMED: usize = 5;

#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    pub cleared: Vec<FinalizerUse>,
    pub problems: Vec<Error>,
}

#[derive(Default)]
pub struct Leftovers {
    pub findings: watch::Sender<Findings>,
    task: Option<(Arc<Search>, AbortOnDropHandle<()>)>,
}

pub struct Search {
    pub host: Api,
    /// As the Handler's account.
    pub api: Api,
    pub handler: String,
    pub scope: Scope,
    pub current: Vec<FinalizerUse>,
    pub earlier: Vec<FinalizerUse>,
}

impl Leftovers {
    /// Keeps the findings true of `search`, looking again every `poll`.
    pub fn follow(&mut self, search: Option<Search>, poll: Duration) {
        let search = search.filter(|search| !search.earlier.is_empty());
        let same = |a: &Search, b: &Search| {
            (&a.earlier, &a.current, &a.scope, a.api.account()) == (&b.earlier, &b.current, &b.scope, b.api.account())
        };
        match (&self.task, &search) {
            (None, None) => return,
            (Some((known, _)), Some(search)) if same(known, search) => return,
            _ => {}
        }
        self.findings.send_replace(Findings::default());
        self.task = search.map(Arc::new).map(|search| {
            let task = tokio::spawn(search.clone().repeat(self.findings.clone(), poll));
            (search, AbortOnDropHandle::new(task))
        });
    }
}

impl Search {
    async fn repeat(self: Arc<Self>, findings: watch::Sender<Findings>, poll: Duration) {
        // Runs of the old module may still be adding finalizers.
        tokio::time::sleep(SETTLE).await;
        loop {
            let mut found = Findings::default();
            for earlier in &self.earlier {
                match self.clear(earlier).await {
                    Ok(()) => found.cleared.push(earlier.clone()),
                    Err(problem) => found.problems.push(problem),
                }
            }
            findings.send_if_modified(|known| std::mem::replace(known, found.clone()) != found);
            tokio::time::sleep(poll).await;
        }
    }

    async fn clear(&self, earlier: &FinalizerUse) -> Result<()> {
        let kind = earlier.qualified_kind();
        let served =
            Discovery::search(&self.api, &kind).await.map_err(|why| self.problem(earlier, "*", why.to_string()))?;
        let Some(resource) =
            served.iter().find(|it| it.group() == trimtab_core::resource::group_of(&earlier.api_version))
        else {
            return Ok(());
        };
        for namespace in &earlier.namespaces {
            if earlier.is_taken_over(namespace, &self.current) {
                continue;
            }
            let (place, shown) = match namespace.as_str() {
                namespace if resource.namespaced && namespace != "*" => (Some(namespace), namespace),
                _ => (None, "*"),
            };
            match self.clear_in(earlier, resource, place).await {
                Ok(left) if left.is_empty() => {}
                Ok(left) => {
                    let names: Vec<String> = left.iter().take(MAX_NAMED).map(|it| it.name().to_string()).collect();
                    return Err(self.problem(earlier, shown, format!("{} still do: {}", left.len(), names.join(", "))));
                }
                Err(_) if place.is_some() && namespaces::is_gone(&self.host, namespace).await => {}
                Err(why) => return Err(self.problem(earlier, shown, format!("The host cannot look ({})", why.reason))),
            }
        }
        Ok(())
    }

    /// Returns the objects that keep the finalizer.
    async fn clear_in(
        &self,
        earlier: &FinalizerUse,
        resource: &Arc<Resource>,
        namespace: Option<&str>,
    ) -> Result<Vec<Arc<Object>>> {
        let same_kind: Vec<_> = self.current.iter().filter(|now| now.is_on_same_kind(earlier)).collect();
        let is_in_scope = |object: &Object| !resource.namespaced || self.scope.contains(object.name().namespace());
        let is_ours = |object: &Object| finalizers::owned_by(object, &self.handler).contains(&earlier.name);
        // With no mark it may be another Handler's, so it is reported and not released.
        let is_left = |object: &Object| {
            (is_ours(object) || is_unmarked(object, &earlier.name))
                && !(is_in_scope(object) && same_kind.iter().any(|now| now.name == earlier.name))
        };
        let mut left = Vec::new();
        for object in finalizers::find(&self.api, resource, namespace, is_left).await? {
            let is_needless =
                same_kind.is_empty() || same_kind.iter().any(|now| object.finalizers().contains(&now.name));
            let is_released = is_in_scope(&object)
                && is_ours(&object)
                && is_needless
                && finalizers::release(&self.api, resource, &object, &earlier.name).await.is_ok();
            if is_released {
                let (handler, object) = (&self.handler, object.name().to_string());
                tracing::info!(
                    handler,
                    object,
                    "removed the finalizer {}, which the module no longer has",
                    earlier.name
                );
            } else {
                left.push(object);
            }
        }
        Ok(left)
    }

    fn problem(&self, earlier: &FinalizerUse, namespace: &str, finding: String) -> Error {
        let place = if namespace == "*" { "-A".into() } else { format!("-n {namespace}") };
        let (kind, name, handler) = (earlier.qualified_kind(), &earlier.name, &self.handler);
        let message = format!(
            "objects of {kind} that carry the finalizer {name} cannot be deleted, as this Handler no longer finalizes \
             them. {finding}. Give it back that module or namespace, or free them without clean-up: trimtab release \
             {kind} --finalizer {name} --handler {handler} {place}"
        );
        Error::new("FinalizerStranded", message)
    }
}
