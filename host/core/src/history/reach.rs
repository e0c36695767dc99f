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

    /// If someone else must have made some of a difference: the part that the write can have made, and their part.
    pub fn divide(self, difference: &Difference) -> Option<(Option<Difference>, Difference)> {
        let Difference::Updated(fields) = difference else { return None };
        let part = |is_own| fields.only(|path| self.covers(path) == is_own).map(Difference::Updated);
        part(false).map(|foreign| (part(true), foreign))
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
