//! Finds Handlers that run the same controller on the same objects.
//!
//! They are reported and not stopped: else a tenant could stop another's Handler by naming a module alike.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use trimtab_core::access::Scope;
use trimtab_core::{Name, Resource};

use trimtab_engine::ControllerPlan;

/// What a Handler that is Ready works on.
pub struct Claim {
    pub module: String,
    pub scope: Scope,
    pub controllers: Vec<(ControllerPlan, Arc<Resource>)>,
}

impl Claim {
    fn overlaps(&self, other: &Self) -> bool {
        self.module == other.module
            && self.controllers.iter().any(|(ours, resource)| {
                other.controllers.iter().any(|(theirs, their_resource)| {
                    ours.name == theirs.name
                        && resource.same_objects(their_resource)
                        && (!resource.namespaced || self.scope.overlaps(&other.scope))
                        && !ours.primaries.selector.excludes(&theirs.primaries.selector)
                })
            })
    }
}

struct Claimant {
    claim: Claim,
    rivals: BTreeSet<Name>,
    changed: Arc<Notify>,
}

/// Every Handler's claim.
#[derive(Clone, Default)]
pub struct Overlaps(Arc<Mutex<HashMap<Name, Claimant>>>);

/// One Handler's place among them. Dropping it withdraws the claim.
pub struct ClaimHolder {
    all: Overlaps,
    name: Name,
    changed: Arc<Notify>,
}

impl ClaimHolder {
    pub fn new(all: Overlaps, name: Name) -> Self {
        Self { all, name, changed: Arc::default() }
    }

    pub fn set(&self, claim: Option<Claim>) {
        let (name, mut entries, mut rivals) = (&self.name, self.all.0.lock(), BTreeSet::new());
        entries.remove(name);
        for (other, entry) in entries.iter_mut() {
            let overlaps = claim.as_ref().is_some_and(|claim| claim.overlaps(&entry.claim));
            rivals.extend(overlaps.then(|| other.clone()));
            let is_news = if overlaps { entry.rivals.insert(name.clone()) } else { entry.rivals.remove(name) };
            if is_news {
                entry.changed.notify_one();
            }
        }
        entries.extend(claim.map(|claim| (name.clone(), Claimant { claim, rivals, changed: self.changed.clone() })));
    }

    pub fn is_held(&self) -> bool {
        self.all.0.lock().contains_key(&self.name)
    }

    /// The first few.
    pub fn rivals(&self) -> Vec<String> {
        let entries = self.all.0.lock();
        entries.get(&self.name).into_iter().flat_map(|entry| &entry.rivals).take(3).map(Name::to_string).collect()
    }

    pub async fn rivals_changed(&self) {
        self.changed.notified().await;
    }
}

impl Drop for ClaimHolder {
    fn drop(&mut self) {
        self.set(None);
    }
}
