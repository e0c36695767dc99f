//! Decides which handlers run: loads their modules, merges their settings, and reports on them.

mod election;
mod finalizers;
mod keeper;
mod last_good;
mod loader;
mod local;
mod overlaps;
mod rules;
mod serve;
mod spec;
mod status;
mod unattended;

pub use election::{Contest, Directory, Election, Leadership};
pub use finalizers::FinalizerUse;
pub use loader::{Ceilings, Loader, run_time};
pub use local::{Local, LocalHandler, LocalModule};
pub use rules::rules_beyond;
pub use serve::{Serve, handlers};
pub use spec::{HandlerSpec, Recipe};
pub use status::is_ready;
pub use unattended::mark_all_unattended;
