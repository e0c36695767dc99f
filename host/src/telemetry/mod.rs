//! Logs and metrics. It knows nothing of the rest of the host.

pub mod logs;
pub mod metrics;
