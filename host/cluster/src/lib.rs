//! The only code that talks to the API server. It knows nothing of guests or runs.

mod api;
pub mod builtin;
pub mod callers;
mod discovery;
mod errors;
pub mod events;
pub mod finalizers;
pub mod lease;
pub mod namespaces;
pub mod offline;
mod pace;
pub mod pods;
pub mod reflector;
pub mod review;
mod transport;
pub mod watch;

pub use api::{Account, Api, Reply};
pub use discovery::{Discovery, KindNames};
pub use pace::next_poll;
pub use transport::{Connection, connect};
pub use trimtab_core::ApiError;

/// The time now, as Kubernetes writes a `Time`.
pub fn timestamp() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

/// The time now, as Kubernetes writes a `MicroTime`.
fn micro_timestamp() -> String {
    format!("{:.6}", jiff::Timestamp::now())
}

pub fn hostname() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}
