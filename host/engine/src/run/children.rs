//! Finds a key's children, and marks those that its run met and did not apply.

use std::sync::Arc;

use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::options::List;
use trimtab_core::run_log::Answer;
use trimtab_core::write::{OWNER_LABEL, PARENT_LABEL, Patch};
use trimtab_core::{Error, Intent, Object, Observed, Path, Resource, Result, Selector, View, WriteId};

use super::Run;

/// In one run. Marking them wakes it for the next.
const MAX_STRAYS: usize = 100;

/// A child that lacks a mark, or whose marks are those of the primary's namesake.
pub(super) struct Stray {
    pub resource: Arc<Resource>,
    pub object: Arc<Object>,
}

impl Run {
    pub(super) async fn read_children(
        &self,
        resource: &Arc<Resource>,
        options: &List,
        selector: Selector,
    ) -> Result<Vec<Arc<Object>>> {
        let primary = self.primary();
        let owner = self.owner(&primary);
        let with_label = async |key: &str, value: String, selector: Selector, labels: &str| {
            let labels = format!("{key}={value},{labels}");
            let selector = selector.anchored(Path::Label(key.into()), &value);
            self.read_selected(resource, options, selector, labels.trim_end_matches(',')).await
        };
        let mut found = with_label(PARENT_LABEL, owner.parent_label(), selector.clone(), options.labels.trim()).await?;
        // Children in a cluster may have only the label by UID. They are looked for until a run finds none.
        let id = WriteId::of(("marks", &resource.api_version, &resource.kind, &options.namespace));
        let (intent, observed) = (Intent::of(self.installation().serial), Observed::of(()));
        if !self.records.lock().is_settled(id, intent, observed) {
            let mut older = with_label(OWNER_LABEL, owner.label(), Selector::default(), "").await?;
            older.retain(|object| !owner.has_parent_label(object) && owner.is_child(resource, object));
            if older.is_empty() {
                self.records.lock().record(id, intent, observed);
            }
            found.extend(older.into_iter().filter(|object| selector.matches(&View::new(object))));
            found.sort_by(|a, b| a.name().cmp(b.name()));
            found.dedup_by(|a, b| a.name() == b.name());
        }
        found.retain(|object| owner.is_child(resource, object));
        Ok(found)
    }

    pub(super) fn note_if_stray(&self, resource: &Arc<Resource>, object: &Arc<Object>) {
        if self.owner(&self.primary()).missing_marks(resource, object).is_some() {
            let mut strays = self.strays.lock();
            if strays.len() < MAX_STRAYS && strays.iter().all(|known| known.object.uid() != object.uid()) {
                strays.push(Stray { resource: resource.clone(), object: object.clone() });
            }
        }
    }

    /// An apply sets the marks by itself. This is for children that are created once and then only read.
    pub(super) async fn mark_strays(self: &Arc<Self>) {
        let strays = std::mem::take(&mut *self.strays.lock());
        for Stray { resource, object } in strays {
            let (primary, name) = (self.primary(), object.name());
            let request = Request::object(Verb::Patch(PatchType::Merge), &resource, name);
            let marks = self.owner(&primary).missing_marks(&resource, &object);
            let Some(marks) = marks.filter(|_| self.installation().gate.declares("patch", &request)) else { continue };
            let Ok(patch) = Patch::new(self.owner(&primary), request, name, marks.to_string()) else { continue };
            self.begin_call("mark-child", false);
            self.note_subject(&resource, name);
            self.describe_call(|step| step.is_child = true);
            let marked = self.perform(patch, (&resource, name), Some(object.clone())).await;
            let marked = self.noting(marked.map_err(Error::from));
            self.end_call(marked.as_ref().map_or_else(Answer::Failed, |_| Answer::Done), None);
        }
    }

    /// Whether `object` is a child whose owner reference must be put back. A deletion that orphans the children removes
    /// it too, and the cache may not show that deletion yet.
    pub(super) async fn must_take_back(&self, resource: &Resource, object: &Object) -> Result<bool> {
        let primary = self.primary();
        if !self.owner(&primary).has_lost(resource, object) {
            return Ok(false);
        }
        let live = Box::pin(self.fetch(&self.controller.resource, self.name(), false)).await?.object;
        Ok(live.is_some_and(|live| live.uid() == primary.uid() && !live.terminating()))
    }
}
