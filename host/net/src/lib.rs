//! HTTP servers and TLS. It knows nothing of what they carry.

pub mod server;
pub mod tls;
