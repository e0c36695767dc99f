//! Why a run failed, and when to try again.

use std::fmt;
use std::time::Duration;

use crate::raw::{self, Retry};

type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The result of a run, or of a call in one.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call or run. The host logs it, reports it in an Event and retries with back-off,
/// unless [`retry_after`](Self::retry_after) or [`permanent`](Self::permanent) says otherwise.
///
/// `?` makes one from any error that is `Send + Sync`, from `anyhow::Error` and from a string, with
/// the reason `ReconcileError`. For that to work it does not implement `std::error::Error` itself.
///
/// ```
/// use trimtab_sdk::{Error, Result};
///
/// fn port(text: &str) -> Result<u16> {
///     match text.parse()? {
///         0 => Err(Error::new("InvalidSpec", "spec.port must not be 0").permanent()),
///         port => Ok(port),
///     }
/// }
///
/// assert_eq!(port("http").unwrap_err().reason(), "ReconcileError");
/// assert_eq!(port("0").unwrap_err().to_string(), "InvalidSpec: spec.port must not be 0");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    reason: String,
    message: String,
    retry: Retry,
    status: Option<String>,
}

impl Error {
    /// `reason` is one CamelCase word, as in a condition or an Event.
    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into(), retry: Retry::Backoff, status: None }
    }

    /// Retries after `delay`, in place of backing off.
    #[must_use]
    pub fn retry_after(mut self, delay: Duration) -> Self {
        self.retry = Retry::After(milliseconds(delay));
        self
    }

    /// Does not retry until the primary, or something that the run read, changes.
    #[must_use]
    pub fn permanent(mut self) -> Self {
        self.retry = Retry::OnChange;
        self
    }

    /// Puts what was being done in front of the message.
    #[must_use]
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.message = format!("{doing}: {}", self.message);
        self
    }

    /// An open set: Kubernetes' reasons (`NotFound`, `Conflict`, `Forbidden`, `Invalid`, ...), the
    /// host's (`NotDeclared`, `OutOfScope`, `AlreadyOwned`, `UnknownKind`, `Unavailable`,
    /// `LimitExceeded`), the SDK's (`InvalidObject`, `InvalidConfig`, `HttpError`) and your own.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// What went wrong, for people.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// When the host tries again if a run returns this error.
    pub fn retry(&self) -> Retry {
        self.retry
    }

    /// The API server's Status, if it sent one.
    pub fn status(&self) -> Option<kube::core::Status> {
        serde_json::from_str(self.status.as_deref()?).ok()
    }

    fn from_boxed(error: BoxError) -> Self {
        let within_io = || error.downcast_ref::<std::io::Error>()?.get_ref()?.downcast_ref();
        if let Some(raw::Error { reason, message, status }) = error.downcast_ref().or_else(within_io) {
            return Self { status: status.clone(), ..Self::new(reason, message) };
        }
        let mut message = error.to_string();
        for cause in std::iter::successors(error.source(), |cause| cause.source()) {
            let cause = cause.to_string();
            // Many errors already print their source.
            if !message.ends_with(&cause) {
                message = format!("{message}: {cause}");
            }
        }
        Self::new("ReconcileError", message)
    }
}

/// Rounds up, so that a run asked for at a deadline does not come before it.
pub(crate) fn milliseconds(delay: Duration) -> u64 {
    u64::try_from(delay.as_nanos().div_ceil(1_000_000)).unwrap_or(u64::MAX)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.message)
    }
}

impl<E: Into<BoxError>> From<E> for Error {
    fn from(error: E) -> Self {
        Self::from_boxed(error.into())
    }
}

impl From<Error> for raw::Failure {
    fn from(error: Error) -> Self {
        Self { reason: error.reason, message: error.message, retry: error.retry }
    }
}
