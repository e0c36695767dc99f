//! Which fields a write can have changed.
//!
//! A reply may overtake the watch, and then also shows what others have changed since the cached state.

use super::Difference;
use crate::access::{Request, Verb};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reach {
    #[default]
    Anything,
    AllButStatus,
    StatusAndMetadata,
}

impl Reach {
    pub fn of(request: &Request) -> Self {
        match request.subresource.as_deref() {
            Some("status") => Self::StatusAndMetadata,
            None if request.resource.has_status && request.verb != Verb::Delete => Self::AllButStatus,
            _ => Self::Anything,
        }
    }

    /// The part of a difference that the write can have made, and the part that someone else must have.
    pub fn divide(self, difference: &Difference) -> (Option<Difference>, Option<Difference>) {
        match difference {
            Difference::Updated(fields) if !fields.paths().all(|path| self.covers(path)) => {
                let part = |is_own| fields.only(|path| self.covers(path) == is_own).map(Difference::Updated);
                (part(true), part(false))
            }
            _ => (Some(difference.clone()), None),
        }
    }

    fn covers(self, path: &str) -> bool {
        let top = path.split(['.', '[']).next().unwrap_or(path);
        match self {
            Self::Anything => true,
            Self::AllButStatus => top != "status",
            Self::StatusAndMetadata => matches!(top, "status" | "metadata"),
        }
    }
}
