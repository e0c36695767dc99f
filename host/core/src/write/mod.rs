//! What the host works out about a write before it sends one, or decides to send none.

pub mod body;
pub mod conditions;
pub mod finalizer;
mod ownership;
mod records;
mod redact;

pub use ownership::{Claim, OWNER_LABEL, Owner, Ownership};
pub use records::{Parsed, Part, Records};
pub use redact::redact;
