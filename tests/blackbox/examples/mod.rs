//! The modules in `examples/`, each run on its sample.

mod cronjob;
mod external_secret;
mod folders;
mod pod_logger;
mod pod_terminator;
mod replicator;
pub mod support;
mod template;
