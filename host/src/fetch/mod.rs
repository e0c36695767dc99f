//! Gets a module's bytes, and turns them into code that the sandbox can run.

mod cache;
mod compile;
mod source;

pub use compile::{COMPILE_COMMAND, CompileLimits, Compiler, Loaded, compile_here};
pub use source::{Fetched, KeyRef, Source, is_bare_name, read_config_map, read_file};

/// `sha256:` and the hash of a module.
pub fn digest(wasm: &[u8]) -> String {
    use sha2::Digest;
    format!("sha256:{}", hex::encode(sha2::Sha256::digest(wasm)))
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> trimtab_core::Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|error| trimtab_core::Error::unavailable(error.to_string()))
}

/// Why a module cannot be used, each in a Handler's `Ready` condition.
pub mod reason {
    pub const MODULE_NOT_FOUND: &str = "ModuleNotFound";
    pub const MODULE_TOO_LARGE: &str = "ModuleTooLarge";
    pub const INVALID_MODULE: &str = "InvalidModule";
    pub const COMPILE_LIMIT: &str = "CompileLimitExceeded";
}
