//! Decides which handlers run: loads their modules, merges their settings, and reports on them.

mod context;
mod election;
mod finalizers;
mod last_good;
mod loader;
mod local;
mod overlaps;
mod reconciler;
mod resource;
mod rules;
mod serve;
mod spec;
mod status;
mod unattended;

pub use context::Serve;
pub use election::{Contest, Directory, Election, Leadership};
pub use finalizers::FinalizerUse;
pub use loader::{Ceilings, Loader, run_time};
pub use local::{Local, LocalHandler, LocalModule};
pub use resource::handlers;
pub use rules::rules_beyond;
pub use spec::{HandlerSpec, Recipe};
pub use status::is_ready;
pub use unattended::mark_all_unattended;
