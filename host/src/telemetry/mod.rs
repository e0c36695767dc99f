//! Logs, metrics and probes. It knows nothing of the rest of the host.

pub mod logs;
pub mod metrics;
pub mod server;
