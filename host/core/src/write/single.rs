//! The writes that are always sent, and only once: `create` and `patch`.

use std::sync::Arc;

use super::body::{self, Manifest};
use super::ownership::Owner;
use super::records::Records;
use super::step::{Change, Decision, Reply, Step, Write};
use crate::access::{Request, Verb};
use crate::options::Ownership;
use crate::{ApiError, Intent, Name, Object, Observed, Resource, Result, WriteId};

pub struct Create(Request);

impl Create {
    /// The second part of `name` is empty if the server is to generate it.
    pub fn new(
        owner: Owner<'_>,
        mut manifest: Manifest,
        resource: &Arc<Resource>,
        name: &Name,
        ownership: Ownership,
    ) -> Result<Self> {
        owner.mark(&mut manifest, resource, name, ownership)?;
        if !name.name().is_empty() {
            Request::object(Verb::Create, resource, name).validate()?;
        }
        let request = Request::collection(Verb::Create, resource, name.namespace())
            .with("fieldManager", owner.manager(ownership))
            .with("fieldValidation", "Strict");
        Ok(Self(request.body(manifest.render(&[]))))
    }
}

impl Write for Create {
    fn plan(&mut self, _: Option<Arc<Object>>, _: &mut Records) -> Decision {
        Ok(Step::Send { request: self.0.clone(), before: None })
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, _: &mut Records) -> Decision {
        let reply = reply?;
        // A review is answered and not stored.
        let stored = reply.object.as_ref().filter(|_| self.0.resource.watchable);
        let change =
            stored.map(|object| Change { after: Some(object.clone()), ..Change::of(&self.0.resource, object.name()) });
        Ok(Step::sent(reply, change))
    }
}

pub struct Patch {
    request: Request,
    name: Name,
    before: Option<Arc<Object>>,
}

impl Patch {
    pub fn new(owner: Owner<'_>, request: Request, name: &Name, text: String) -> Result<Self> {
        body::parse("patch", &text)?;
        let request = request.with("fieldManager", owner.patch_manager()).with("fieldValidation", "Strict");
        Ok(Self { request: Request { body: text, ..request }, name: name.clone(), before: None })
    }
}

impl Write for Patch {
    fn plan(&mut self, current: Option<Arc<Object>>, _: &mut Records) -> Decision {
        self.before = current;
        Ok(Step::Send { request: self.request.clone(), before: self.before.clone() })
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        let (reply, Request { resource, subresource, body, .. }) = (reply?, &self.request);
        let change = reply.object.clone().map(|after| {
            let id = WriteId::of(("patch", self.name.id(resource), subresource));
            let is_repair = records.record(id, Intent::of(body), Observed::of(()));
            // With no watch on the object nothing can wake the key, so there is no churn to find.
            let is_effective = self.before.as_ref().is_some_and(|before| before.stamp() != after.stamp());
            let change = Change::of(resource, &self.name);
            Change { before: self.before.take(), after: Some(after), is_effective, is_repair, ..change }
        });
        Ok(Step::sent(reply, change))
    }
}
