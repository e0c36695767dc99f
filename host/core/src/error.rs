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

/// `Display` gives its whole text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Error {
    pub reason: String,
    pub message: String,
    pub remedy: Option<Box<Remedy>>,
    /// The API server's Status, if it sent one.
    pub status: Option<String>,
    /// Only an administrator or a new module can cure it, so it must be reported.
    pub refusal: bool,
    /// An admission policy, a webhook or a quota said no. It is reported if a run fails of it.
    pub is_denial: bool,
    /// Present if the cause lies outside the run, and may end with no watch to tell.
    pub outage: Option<OutageId>,
}

/// The same for all failures that have one outside cause.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OutageId(std::num::NonZeroU32);

impl OutageId {
    pub fn of(cause: impl std::hash::Hash) -> Self {
        Self(std::num::NonZeroU32::MIN | (crate::json::fingerprint(cause) as u32))
    }
}

/// How to grant a missing right. It is kept apart from the message, as only the caller knows whose right it is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Remedy {
    /// The command that prints the RBAC.
    pub command: &'static str,
    /// How to grant it by hand.
    pub by_hand: String,
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        self.remedy.as_ref().map_or(Ok(()), |remedy| write!(f, ". Apply `{}`, or {}", remedy.command, remedy.by_hand))
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    pub fn new(reason: &str, message: impl Into<String>) -> Self {
        let (reason, message) = (reason.into(), message.into());
        Self { reason, message, remedy: None, status: None, refusal: false, is_denial: false, outage: None }
    }

    pub fn refusal(reason: &str, message: impl Into<String>) -> Self {
        Self { refusal: true, ..Self::new(reason, message) }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(reason::INVALID, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(reason::UNAVAILABLE, message).in_outage(reason::UNAVAILABLE)
    }

    pub fn limit(message: impl Into<String>) -> Self {
        Self::refusal(reason::LIMIT_EXCEEDED, message)
    }

    /// A right that RBAC does not grant.
    pub fn not_granted(message: String, by_hand: String) -> Self {
        let remedy = Some(Box::new(Remedy { command: "trimtab manifests", by_hand }));
        Self { remedy, ..Self::refusal(reason::FORBIDDEN, message) }
    }

    /// Names the command that grants the missing right, if that is what went wrong.
    pub fn granted_by(mut self, command: &'static str) -> Self {
        self.remedy.iter_mut().for_each(|remedy| remedy.command = command);
        self
    }

    pub fn in_outage(self, cause: impl std::hash::Hash) -> Self {
        Self { outage: Some(OutageId::of(cause)), ..self }
    }

    /// Puts `context` in front of the message.
    pub fn within(self, context: impl std::fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    pub fn is(&self, reason: &str) -> bool {
        self.reason == reason
    }
}
