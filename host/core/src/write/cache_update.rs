//! What a write's reply means for the cache, so that a handler reads its own writes.

use std::sync::Arc;

use super::step::Reply;
use crate::access::{Request, Verb};
use crate::{ApiError, ApiErrorKind, Object, json};

#[derive(Debug)]
pub enum CacheUpdate {
    None,
    /// Lay this state over the cache.
    Store(Arc<Object>),
    /// The object is gone. So is the one with this UID, which the cache may not have seen yet.
    Deleted(Option<String>),
    /// The object may have changed, and the reply does not show how.
    Refetch,
    /// The write may still land, so reads that it could affect must go to the API server.
    Unconfirmed,
    /// Discovery is out of date.
    ForgetKind,
}

impl CacheUpdate {
    pub fn after(request: &Request, reply: &Result<Reply, ApiError>) -> Self {
        let is_deletion = request.verb == Verb::Delete;
        let is_dry_run = || json::member(&request.body, "dryRun").is_some_and(|asked| asked.contains("All"));
        match reply {
            _ if request.parameter("dryRun").is_some() => Self::None,
            Ok(_) if is_deletion && is_dry_run() => Self::None,
            // Removing the last finalizer answers with the object as it was, and so do some deletions.
            Ok(Reply { object: Some(object), .. }) if object.is_gone() || is_deletion && !object.terminating() => {
                Self::Deleted(Some(object.uid().into()))
            }
            Ok(Reply { object: Some(object), .. }) => Self::Store(object.clone()),
            Ok(Reply { body, .. }) if is_deletion => {
                Self::Deleted(json::at(body, "details.uid").and_then(json::text).map(Into::into))
            }
            // These two change nothing. Any other subresource may.
            Ok(_) if matches!(request.subresource.as_deref(), Some("token" | "proxy")) => Self::None,
            Ok(_) => Self::Refetch,
            Err(failure) if is_deletion && failure.is_not_found() => Self::Deleted(None),
            Err(failure) if failure.may_have_landed => Self::Unconfirmed,
            Err(failure) if failure.kind == ApiErrorKind::KindNotServed => Self::ForgetKind,
            Err(_) => Self::None,
        }
    }
}
