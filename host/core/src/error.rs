//! The one error type that host calls return. Its reasons are part of the contract.

/// Reasons that the host gives or acts on. The API server may give others.
pub mod reason {
    pub const ALREADY_OWNED: &str = "AlreadyOwned";
    pub const CONFLICT: &str = "Conflict";
    pub const FORBIDDEN: &str = "Forbidden";
    pub const INVALID: &str = "Invalid";
    pub const LIMIT_EXCEEDED: &str = "LimitExceeded";
    pub const NOT_DECLARED: &str = "NotDeclared";
    pub const NOT_FOUND: &str = "NotFound";
    pub const OUT_OF_SCOPE: &str = "OutOfScope";
    pub const UNAVAILABLE: &str = "Unavailable";
    pub const UNKNOWN_KIND: &str = "UnknownKind";
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub reason: String,
    pub message: String,
    /// The API server's Status, if it sent one.
    pub status: Option<String>,
    /// Only an administrator or a new module can cure it, so it must be reported.
    pub refusal: bool,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), status: None, refusal: false }
    }

    pub fn refusal(reason: &str, message: impl Into<String>) -> Self {
        Self { refusal: true, ..Self::new(reason, message) }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(reason::INVALID, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(reason::UNAVAILABLE, message)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::refusal(reason::LIMIT_EXCEEDED, message)
    }

    pub fn is(&self, reason: &str) -> bool {
        self.reason == reason
    }
}
