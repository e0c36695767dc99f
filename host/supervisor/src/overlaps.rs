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

#[derive(Default)]
pub struct Overlaps(Mutex<HashMap<Name, Claimant>>);

impl Overlaps {
    /// Replaces a Handler's claim. `changed` is notified whenever its rivals change.
    pub fn set(&self, name: &Name, claim: Option<Claim>, changed: &Arc<Notify>) {
        let (mut entries, mut rivals) = (self.0.lock(), BTreeSet::new());
        entries.remove(name);
        for (other, entry) in entries.iter_mut() {
            let overlaps = claim.as_ref().is_some_and(|claim| claim.overlaps(&entry.claim));
            rivals.extend(overlaps.then(|| other.clone()));
            if if overlaps { entry.rivals.insert(name.clone()) } else { entry.rivals.remove(name) } {
                entry.changed.notify_one();
            }
        }
        entries.extend(claim.map(|claim| (name.clone(), Claimant { claim, rivals, changed: changed.clone() })));
    }

    /// The first few.
    pub fn rivals(&self, name: &Name) -> Vec<String> {
        self.0.lock().get(name).into_iter().flat_map(|entry| &entry.rivals).take(3).map(Name::to_string).collect()
    }
}
