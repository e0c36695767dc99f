//! What the cluster is told of a failed run, in an Event and in a condition.
//!
//! Invariant: a guest's text is in it only if its module has asked, and a panic's never is. The values of the Secrets that
//! the run has seen are masked.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::text::{clip, one_line};
use crate::write::{conditions, mask};
use crate::{Error, Failure, Object};

const MAX_MESSAGE: usize = 1000;
const MAX_SECRET_BYTES: usize = 2 << 20;
/// The host knows its own conditions by these.
const FAILED: &str = "The last run failed: ";
const SUCCEEDED: &str = "The last run succeeded.";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicFailure {
    pub reason: String,
    pub message: String,
}

/// The Secrets that a run has read or written, as JSON.
#[derive(Default)]
pub struct SeenSecrets {
    texts: HashSet<Box<str>>,
    bytes: usize,
}

impl SeenSecrets {
    pub fn add(&mut self, text: &str) {
        if self.bytes <= MAX_SECRET_BYTES && !self.texts.contains(text) {
            self.bytes += text.len();
            self.texts.extend((self.bytes <= MAX_SECRET_BYTES).then(|| text.into()));
        }
    }

    /// Absent if the run saw too many to keep.
    fn mask(&self, text: &str) -> Option<String> {
        mask(text, self.texts.iter().map(|it| &**it)).filter(|_| self.bytes <= MAX_SECRET_BYTES)
    }
}

fn is_identifier(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.bytes().all(|it| it.is_ascii_alphanumeric())
}

impl PublicFailure {
    /// `blamed` is the host's error that the guest passed on.
    pub fn of(failure: &Failure, blamed: Option<&Error>, module_asks: bool, secrets: &SeenSecrets) -> Self {
        let masked = |text: &str| secrets.mask(&clip(text, 4 * MAX_MESSAGE));
        let words = match blamed {
            _ if failure.reason == "Panic" => None,
            // What follows the first line is a stack trace.
            _ if module_asks || failure.trace.is_some() => {
                masked(failure.message.trim().lines().next().unwrap_or_default())
            }
            Some(error) => masked(&error.to_string()),
            None => None,
        };
        let is_plain = is_identifier(&failure.reason) && masked(&failure.reason).is_some_and(|it| it == failure.reason);
        let reason = if is_plain || failure.reason == "Panic" { &failure.reason } else { "Failed" };
        let message = match words.filter(|words| !words.is_empty()) {
            Some(words) => clip(&one_line(&words), MAX_MESSAGE).into(),
            None if reason == "Panic" => {
                "the module panicked. The host's log and `trimtab why` have its message".into()
            }
            None => "the module reported a failure. The host's log and `trimtab why` have its message".into(),
        };
        Self { reason: reason.into(), message }
    }
}

/// The condition that keeps `primary` in step with its last run, if it needs one. A module's own stands, unless the
/// run failed for another reason than it gives.
pub fn condition_after(failure: Option<&PublicFailure>, condition_type: &str, primary: &Object) -> Option<Value> {
    let held = conditions::of(primary.status()).into_iter().find(|held| held["type"] == condition_type);
    let is_the_hosts =
        |held: &Value| held["message"].as_str().is_some_and(|it| it == SUCCEEDED || it.starts_with(FAILED));
    let (status, reason, message) = match (failure, held.filter(|held| !is_the_hosts(held))) {
        (None, Some(_)) => return None,
        (None, None) => ("True", "Reconciled", SUCCEEDED.into()),
        (Some(failure), Some(own)) if own["status"] == "False" && own["reason"] == failure.reason => return None,
        (Some(failure), _) => ("False", &*failure.reason, format!("{FAILED}{}", failure.message)),
    };
    let generation: Option<u64> = primary.metadata("generation");
    Some(
        json!({"type": condition_type, "status": status, "reason": reason, "message": message, "observedGeneration": generation}),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Retry;
    use crate::fixtures::object;

    const SECRET: &str = r#"{"data": {"password": "aHVudGVyMg=="}}"#;

    fn told(reason: &str, message: &str, blamed: Option<&Error>, module_asks: bool) -> String {
        let failure = Failure { reason: reason.into(), message: message.into(), retry: Retry::Backoff, trace: None };
        let mut secrets = SeenSecrets::default();
        secrets.add(SECRET);
        let public = PublicFailure::of(&failure, blamed, module_asks, &secrets);
        format!("{}: {}", public.reason, public.message)
    }

    #[test]
    fn a_guests_words_are_told_only_on_request_and_never_a_secret_or_a_panic() {
        assert!(told("NoLogin", "as admin", None, false).starts_with("NoLogin: the module reported"));
        assert_eq!(told("NoLogin", "with hunter2\n  at main", None, true), "NoLogin: with [redacted]");
        assert!(told("Panic", "at admin", None, true).starts_with("Panic: the module panicked"));
        assert!(["hunter2", "no login", ""].iter().all(|reason| told(reason, "", None, true).starts_with("Failed: ")));
        let quota = Error::new("Forbidden", "no room for hunter2");
        assert_eq!(told("Forbidden", "as admin: no room", Some(&quota), false), "Forbidden: no room for [redacted]");
    }

    #[test]
    fn a_success_replaces_only_the_hosts_own_condition() {
        let with =
            |condition: &Value| object(json!({"metadata": {"name": "a"}, "status": {"conditions": [condition]}}));
        let (failure, own) = (
            PublicFailure { reason: "Forbidden".into(), message: "no".into() },
            json!({"type": "Ready", "status": "False", "reason": "Waiting", "message": ""}),
        );
        assert_eq!(condition_after(None, "Ready", &with(&own)), None);
        let failed = condition_after(Some(&failure), "Ready", &with(&own)).unwrap();
        assert_eq!(failed["reason"], "Forbidden");
        assert_eq!(condition_after(None, "Ready", &with(&failed)).unwrap()["status"], "True");
    }
}
