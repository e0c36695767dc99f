//! A request to the API server that failed. The `cluster` crate classifies it, and no other code reads its text.

use crate::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApiErrorKind {
    /// 400.
    BadRequest,
    /// 403 for a create in a namespace that is being deleted.
    NamespaceTerminating,
    /// Any other 403.
    Forbidden,
    /// 404 for the object or its subresource.
    NotFound,
    /// 404 for the kind. Another version may still serve the object.
    KindNotServed,
    /// 409: the object exists already, or does not have the version or the UID that the request named.
    Conflict,
    /// 409 for an apply: other managers own some of its fields.
    FieldConflict {
        /// Those of them that got their fields by a create, an update or a patch.
        updaters: Box<[String]>,
    },
    /// 410: the version is too old to watch from.
    Expired,
    /// 422: the body has the UID of another object.
    WrongUid,
    /// 422: a custom resource refuses a null, or a map that an apply has emptied.
    NullRefused,
    /// 422: a field may not change.
    Immutable,
    /// Any other 422. A JSON patch whose `test` fails gets this.
    Invalid {
        /// The paths that the API server blames.
        fields: Box<[String]>,
    },
    /// 429.
    Throttled { retry_after: Option<std::time::Duration> },
    /// 500 for an apply: the object's `managedFields` name an API version that its CRD has dropped.
    StaleManagers { api_version: Box<str> },
    /// Any other status, no reply, or a request that the host itself stopped.
    Other,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{error}")]
pub struct ApiError {
    /// What a guest or a user is told.
    pub error: Error,
    pub kind: ApiErrorKind,
    /// If this was a write, it may have landed.
    pub may_have_landed: bool,
}

impl ApiError {
    /// Any 404.
    pub fn is_absent(&self) -> bool {
        matches!(self.kind, ApiErrorKind::NotFound | ApiErrorKind::KindNotServed)
    }

    /// The kind is served, and the object is not there.
    pub fn is_not_found(&self) -> bool {
        self.kind == ApiErrorKind::NotFound
    }

    /// Any 403.
    pub fn is_forbidden(&self) -> bool {
        matches!(self.kind, ApiErrorKind::Forbidden | ApiErrorKind::NamespaceTerminating)
    }

    /// Any 409.
    pub fn is_conflict(&self) -> bool {
        matches!(self.kind, ApiErrorKind::Conflict | ApiErrorKind::FieldConflict { .. })
    }

    /// Any 422.
    pub fn is_invalid(&self) -> bool {
        use ApiErrorKind::{Immutable, Invalid, NullRefused, WrongUid};
        matches!(self.kind, WrongUid | NullRefused | Immutable | Invalid { .. })
    }

    /// The object has changed or gone since it was read.
    pub fn is_stale(&self) -> bool {
        self.is_absent() || self.is_conflict()
    }
}

impl From<ApiError> for Error {
    fn from(failure: ApiError) -> Self {
        failure.error
    }
}

/// A request that was never sent.
impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self { error, kind: ApiErrorKind::Other, may_have_landed: false }
    }
}
