//! Gets a module's bytes, and turns them into code that the sandbox can run.

mod cache;
mod compile;
mod registry;
mod slots;
mod source;
mod subprocess;

pub use cache::MAX_ARTIFACT_BYTES;
pub use compile::{Compiler, Draft, Loaded, Peers};
pub use registry::{Caller, Credentials, Image, Prefix, PublicKey, Registries, SCHEME, Session, Trust};
pub use source::{Fetched, KeyRef, MAX_MODULE_BYTES, Source, is_bare_name, read_config_map, read_file};
pub use subprocess::{COMPILE_COMMAND, CompileLimits, compile_here};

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
    pub const PULL_SECRET_UNUSABLE: &str = "PullSecretUnusable";
    pub const REGISTRY_NOT_ALLOWED: &str = "RegistryNotAllowed";
    pub const REGISTRY_UNAUTHORIZED: &str = "RegistryUnauthorized";
    pub const REGISTRY_RATE_LIMITED: &str = "RegistryRateLimited";
    pub const REGISTRY_TIMEOUT: &str = "RegistryTimeout";
    pub const REGISTRY_UNAVAILABLE: &str = "RegistryUnavailable";
    pub const DIGEST_REQUIRED: &str = "DigestRequired";
    pub const DIGEST_MISMATCH: &str = "DigestMismatch";
    pub const SIGNATURE_MISSING: &str = "SignatureMissing";
    pub const SIGNATURE_INVALID: &str = "SignatureInvalid";
}
