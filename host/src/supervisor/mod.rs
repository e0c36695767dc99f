//! Decides which handlers run: loads their modules, merges their settings, and reports on them.

mod keeper;
mod leadership;
mod loader;
mod local;
mod overlaps;
mod rules;
mod serve;
mod spec;
mod status;

pub use leadership::{Election, Leadership};
pub use loader::{Ceilings, Loader};
pub use local::{Local, LocalModule};
pub use rules::rules_beyond;
pub use serve::{Serve, handlers};
pub use spec::{HandlerSpec, Recipe};
