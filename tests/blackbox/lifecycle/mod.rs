//! An object's life under a handler: what wakes it, what it owns, and how it ends.

mod applies;
mod churn;
mod finalizers;
mod ownership;
mod prune;
mod races;
mod release;
mod server;
mod status;
pub mod steps;
mod wakeups;
