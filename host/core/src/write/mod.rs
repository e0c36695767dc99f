//! What the host works out about a write before it sends one, or decides to send none.

pub mod body;
pub mod conditions;
mod ownership;
mod records;
mod redact;

pub use ownership::{Claim, OWNER_LABEL, Owner, Ownership};
pub use records::{Parsed, Part, Records};
pub use redact::redact;

/// A JSON patch that removes one finalizer from this very object, and leaves the others as they then are.
pub fn finalizer_removal(object: &crate::Object, finalizer: &str) -> Option<serde_json::Value> {
    let path = format!("/metadata/finalizers/{}", object.finalizers().iter().position(|held| held == finalizer)?);
    Some(serde_json::json!([
        {"op": "test", "path": "/metadata/uid", "value": object.uid()},
        {"op": "test", "path": path, "value": finalizer},
        {"op": "remove", "path": path},
    ]))
}
