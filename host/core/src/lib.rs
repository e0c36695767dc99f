//! The host's logic: caches, subscriptions, queues, write records, fairness and the gate.
//!
//! It does no I/O and reads no clock. Time is an argument, so its tests never wait.

pub mod access;
mod api_error;
pub mod applied;
pub mod cache;
pub mod descriptor;
mod error;
pub mod failing;
#[cfg(test)]
mod fixtures;
pub mod frames;
mod hashes;
pub mod history;
pub mod json;
pub mod memory;
mod object;
pub mod options;
pub mod public_failure;
pub mod resource;
pub mod run_log;
mod run_result;
pub mod schedule;
mod selector;
pub mod series;
pub mod shard;
mod share;
pub mod state;
mod target;
pub mod text;
pub mod token;
pub mod units;
mod view;
mod weak;
pub mod write;

pub use api_error::{ApiError, ApiErrorKind};
pub use error::{Error, OutageId, Remedy, Result, reason};
pub use hashes::{AppliedFields, CallId, Intent, ObjectId, Observed, Stamp, WriteId};
pub use object::{Name, Object, Shape};
pub use resource::Resource;
pub use run_result::{Failure, Retry, RunResult};
pub use selector::{Path, Selector};
pub use share::{Pool, Rate, fair_share};
pub use target::Target;
pub use view::View;
pub use weak::WeakMap;

/// Whom fair shares are counted for: a Handler's namespace.
pub type Tenant = std::sync::Arc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HandlerId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ControllerId(u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StreamId(u64);

/// A controller and one primary object.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub controller: ControllerId,
    pub name: Name,
}
