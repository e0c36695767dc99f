//! HTTP and TLS. It knows nothing of what they carry.

pub mod client;
mod dialer;
pub mod server;
pub mod stream;
pub mod tls;
