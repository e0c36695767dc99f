//! A real Kubernetes control plane on loopback, for `trimtab dev` and for tests.
//!
//! Each start is an empty cluster with new keys. It reads and writes nothing outside its state
//! folder, and none of its programs outlives this process.
#![deny(missing_docs)]

mod api;
mod credentials;
mod flags;
mod group;
mod plane;
mod pods;
mod process;
mod programs;
mod state;

pub use group::ProcessGroup;
pub use plane::{ControlPlane, Options};
pub use programs::Programs;
