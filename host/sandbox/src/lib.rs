//! Compiles modules and runs them, each time in a new instance.
//!
//! This is the only code that touches wasmtime, and it shows none of wasmtime's types. All that a guest
//! asks of the world, clocks and randomness too, reaches one trait, [`Host`], as a [`Call`].

mod call;
mod contract;
mod deadline;
mod engine;
mod exports;
mod fault;
mod http;
mod imports;
mod instance;
mod meter;
mod module;
mod snapshot;
mod sockets;
mod wasi;

pub use call::{Call, CallError, Host, HttpRequest, HttpResponse, Kind, Level, ObjectRef, Reply};
pub use contract::{CONTRACT_VERSION, check_module};
pub use engine::{Sandbox, compile};
pub use exports::{Answer, EntryPoint, Export, Failure, Judgement, Retry, Verdict};
pub use fault::{Fault, LoadError};
pub use instance::{Limits, MAX_CALL_BYTES};
pub use meter::Turns;
pub use module::Module;
pub use snapshot::{Snapshot, Trial, snapshot};
