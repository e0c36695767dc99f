//! Decides every write: whether to skip it, send it or refuse it, and what follows its reply.
//!
//! Each kind of write is a [`Write`], a state machine that does no I/O. The engine performs the steps that it gives.

mod apply;
pub mod body;
mod cache_update;
pub mod conditions;
mod delete;
mod edit_condition;
pub mod finalizer;
mod managed_fields;
mod ownership;
mod records;
mod redact;
mod repair;
mod set_status;
mod single;
mod status_writer;
mod step;

pub use apply::{Apply, Rights};
pub use cache_update::CacheUpdate;
pub use delete::{Delete, Knowledge};
pub use edit_condition::EditCondition;
pub use ownership::{Claim, OWNER_LABEL, Owner, PARENT_LABEL};
pub use records::{ParsedApply, Records};
pub use redact::{mask, redact};
pub use set_status::SetStatus;
pub use single::{Create, Patch};
pub use step::{Change, Decision, Outcome, Reply, Step, Write};

pub use crate::options::Ownership;
