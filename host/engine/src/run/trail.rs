//! What a run has done so far.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use trimtab_core::history::Effect;
use trimtab_core::json::first_difference;
use trimtab_core::schedule::Effects;
use trimtab_core::text::clip;
use trimtab_core::write::Records;
use trimtab_core::{Error, Name, Object, Resource};

use super::Run;

#[derive(Default)]
pub struct Trail {
    pub records: Records,
    pub effects: Effects,
    pub requeue: Option<Duration>,
    /// A read could not be watched.
    pub polled: bool,
    pub refusals: Vec<Error>,
    pub primary_gone: bool,
    pub last_change: Option<Change>,
    /// The objects that the run has named, which `prune` keeps, and whether it found each absent.
    pub named: HashMap<u64, bool>,
    pub write_failed: bool,
}

/// A write that changed an object.
pub struct Change {
    pub resource: Arc<Resource>,
    pub name: Name,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
    /// It repeated the key's last intent, so it undid someone else's change.
    pub repaired: bool,
}

impl Change {
    /// A reason and a message that name the field, and never its value.
    pub fn explain_churn(&self) -> (&'static str, String) {
        let object = format!("{} {}", self.resource.kind, self.name);
        let field = self
            .before
            .as_ref()
            .zip(self.after.as_ref())
            .and_then(|(old, new)| first_difference(&old.value(), &new.value()));
        let what = field.map_or_else(|| object.clone(), |field| format!("{} of {object}", clip(&field, 300)));
        if self.repaired {
            (
                "FieldConflict",
                format!("slowed down: another writer keeps changing {what} back. Let only one of them set it"),
            )
        } else {
            (
                "HotLoop",
                format!(
                    "slowed down: each run changes {what}, which wakes it again. Write only values that hold still"
                ),
            )
        }
    }
}

impl Run {
    /// Notes the effect of a write, by which churn is recognised.
    pub(super) fn note_change(&self, change: Change, changed: bool) {
        if !changed {
            if change.before.is_some() {
                self.journal(|step| step.effect = Effect::Unchanged);
            }
            return;
        }
        self.note_effect(&change);
        let mut trail = self.trail.lock();
        trail.effects.changed = true;
        // Users edit primaries, and answering them is no churn.
        if change.repaired || !self.is_primary(&change.resource, &change.name) {
            trail.effects.objects.push(change.name.id(&change.resource));
        }
        // A fight's status writes are its symptom, not its cause.
        if change.repaired
            || !trail
                .last_change
                .as_ref()
                .is_some_and(|last| last.repaired || self.is_primary(&change.resource, &change.name))
        {
            trail.last_change = Some(change);
        }
    }

    pub(super) fn note_named(&self, resource: &Resource, name: &Name, absent: bool) -> trimtab_core::Result<()> {
        let (mut trail, most) = (self.trail.lock(), self.engine.settings.capacity.subscriptions);
        // Reads that do not subscribe would otherwise grow it without bound.
        if trail.named.len() > most {
            return Err(Error::limit(format!(
                "one run may name {most} objects (--max-subscriptions). Use list in place of many gets"
            )));
        }
        trail.named.insert(name.id(resource), absent);
        Ok(())
    }
}
