//! `delete`, and each deletion of a `prune`.

use std::sync::Arc;

use super::records::{Records, apply_id};
use super::step::{Change, Decision, Outcome, Reply, Step, Write};
use crate::access::{Request, Verb};
use crate::{ApiError, Intent, Name, Object, Observed, Resource, WriteId, options};

/// How far the object that a deletion is planned from can be relied on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    /// The key would not hear of a change, so the deletion is always sent.
    Unwatched,
    Watched,
    /// It is watched, and a `get` of this run has found it absent.
    FoundAbsent,
}

/// "Make sure that it is gone" writes nothing at rest. The cache may lag behind others' writes, so the deletion is
/// skipped only once the key itself has deleted the object or found it absent.
pub struct Delete {
    resource: Arc<Resource>,
    name: Name,
    body: String,
    knowledge: Knowledge,
}

impl Delete {
    pub fn new(resource: &Arc<Resource>, name: &Name, options: options::Delete, knowledge: Knowledge) -> Self {
        Self { resource: resource.clone(), name: name.clone(), body: options.body(), knowledge }
    }

    fn identity(&self) -> (WriteId, Intent) {
        (WriteId::of(("delete", self.name.id(&self.resource))), Intent::of(&self.body))
    }
}

fn observe(terminating: Option<&Arc<Object>>) -> Observed {
    Observed::of(terminating.map(|object| object.uid()))
}

impl Write for Delete {
    fn plan(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision {
        let (id, intent) = self.identity();
        let is_needless = self.knowledge != Knowledge::Unwatched
            && match &current {
                None => records.is_settled(id, intent, observe(None)) || self.knowledge == Knowledge::FoundAbsent,
                Some(object) => object.terminating() && records.is_settled(id, intent, observe(Some(object))),
            };
        if is_needless {
            return Ok(Step::Done(Outcome::Skipped(None)));
        }
        let request = Request::object(Verb::Delete, &self.resource, &self.name).body(&self.body);
        Ok(Step::Send { request, before: current })
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        let (reply, change) = match reply {
            Err(failure) if failure.is_not_found() => (Reply::default(), None),
            reply => (reply?, Some(Change::of(&self.resource, &self.name))),
        };
        if change.is_some() {
            // So that the run may make it again, differently.
            for is_child in [true, false] {
                records.forget(apply_id(self.name.id(&self.resource), is_child, None));
            }
        }
        // Finalizers or a grace period may still hold it.
        let remaining = reply.object.as_ref().filter(|object| object.terminating() && !object.is_gone());
        let (id, intent) = self.identity();
        records.record(id, intent, observe(remaining));
        Ok(Step::sent(reply, change))
    }
}
