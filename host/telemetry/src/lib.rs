//! Logs, metrics and traces. It knows nothing of the rest of the host.

pub mod logs;
pub mod metrics;
pub mod traces;
