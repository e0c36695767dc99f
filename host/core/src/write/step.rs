//! What a write asks of whoever performs it.

use std::sync::Arc;

use super::records::Records;
use crate::access::Request;
use crate::history::Detour;
use crate::{ApiError, Error, Name, Object, Resource, Result, reason};

/// The next step, or why the write is refused or has failed.
pub type Decision = Result<Step, ApiError>;

/// One write to one object, from its intent to its outcome.
pub trait Write {
    /// Decides from the object as it is known to be. It is called first.
    fn plan(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision;

    /// Follows [`Step::Send`].
    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision;

    /// Follows [`Step::Get`] and [`Step::GetLive`].
    fn on_read(&mut self, found: Reply, records: &mut Records) -> Decision {
        self.plan(found.object, records)
    }
}

#[derive(Debug)]
pub enum Step {
    /// `before` is the object as the write knows it, for a dry run's diff.
    Send {
        request: Request,
        before: Option<Arc<Object>>,
    },
    /// Read the object as a guest's `get` would.
    Get,
    /// Read it from the API server.
    GetLive,
    Done(Outcome),
}

#[derive(Debug, Default)]
pub struct Reply {
    /// As the API server sent it. It is empty for an object from the cache.
    pub body: String,
    /// Absent if there is no such object, or the reply is something else, such as a Status or a Scale.
    pub object: Option<Arc<Object>>,
}

#[derive(Debug)]
pub enum Outcome {
    /// Sending it would have changed nothing.
    Skipped(Option<Arc<Object>>),
    /// `change` is absent if the reply does not show what the write did.
    Sent { reply: Reply, change: Option<Change> },
    /// The API server refused it, and the run can do without it.
    Waived(Error),
    /// The primary has been deleted or replaced, or is no longer this controller's.
    PrimaryGone,
}

/// What a write did to its object.
#[derive(Debug)]
pub struct Change {
    pub resource: Arc<Resource>,
    pub name: Name,
    pub before: Option<Arc<Object>>,
    pub after: Option<Arc<Object>>,
    /// False if the API server found nothing to change.
    pub is_effective: bool,
    /// It repeated the key's last intent, so it undid someone else's change.
    pub is_repair: bool,
    pub detour: Option<Detour>,
}

impl Change {
    pub(super) fn of(resource: &Arc<Resource>, name: &Name) -> Self {
        let (resource, name) = (resource.clone(), name.clone());
        Self { resource, name, before: None, after: None, is_effective: true, is_repair: false, detour: None }
    }
}

impl Step {
    pub(super) fn sent(reply: Reply, change: Option<Change>) -> Self {
        Self::Done(Outcome::Sent { reply, change })
    }
}

impl Outcome {
    /// The object as the write left it, if that is known.
    pub fn object(&self) -> Option<&Arc<Object>> {
        match self {
            Self::Skipped(object) | Self::Sent { reply: Reply { object, .. }, .. } => object.as_ref(),
            Self::Waived(_) | Self::PrimaryGone => None,
        }
    }

    /// What the guest gets back.
    pub fn into_json(self) -> String {
        match self {
            Self::Skipped(Some(object)) | Self::Sent { reply: Reply { object: Some(object), .. }, .. } => {
                object.json().into()
            }
            Self::Sent { reply, .. } => reply.body,
            Self::Skipped(None) | Self::Waived(_) | Self::PrimaryGone => String::new(),
        }
    }
}

/// How many more times a write may be planned.
pub(super) struct Attempts(pub usize);

impl Attempts {
    pub fn take(&mut self, resource: &Resource, name: &Name, doing: &str) -> Result<()> {
        let contended = || {
            Error::new(reason::CONFLICT, format!("{} {name} kept changing while it was being {doing}", resource.kind))
        };
        self.0 = self.0.checked_sub(1).ok_or_else(contended)?;
        Ok(())
    }
}
