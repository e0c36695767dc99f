//! HTTP and TLS. It knows nothing of what they carry.

pub mod client;
pub mod server;
pub mod tls;
