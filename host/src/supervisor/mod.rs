//! Decides which handlers run: loads their modules, merges their settings, and reports on them.

mod election;
mod keeper;
mod loader;
mod local;
mod overlaps;
mod rules;
mod serve;
mod spec;
mod status;

pub use election::{Contest, Directory, Election, Leadership};
pub use loader::{Ceilings, Loader};
pub use local::{Local, LocalHandler, LocalModule};
pub use rules::rules_beyond;
pub use serve::{Serve, handlers};
pub use spec::{HandlerSpec, Recipe};
