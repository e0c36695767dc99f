//! Decides every write: whether to skip it, send it or refuse it, and what follows its reply.
//!
//! Each kind of write is a [`Write`], a state machine that does no I/O. The engine performs the steps that it gives.

mod apply;
pub mod body;
mod cache_update;
pub mod conditions;
mod delete;
pub mod finalizer;
mod ownership;
mod records;
mod redact;
mod single;
mod status;
mod step;

pub use apply::{Apply, Rights};
pub use cache_update::CacheUpdate;
pub use delete::{Delete, Knowledge};
pub use ownership::{Claim, OWNER_LABEL, Owner};
pub use records::{ParsedApply, Records};
pub use redact::redact;
pub use single::{Create, Patch};
pub use status::{EditCondition, SetStatus};
pub use step::{Change, Decision, Outcome, Reply, Step, Write};

pub use crate::options::Ownership;
