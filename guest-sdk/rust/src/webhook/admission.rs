//! From the contract's JSON to an admission function, and back.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Request, Verdict, Violation, WebhookContext, encode};
use crate::mismatch::Mismatch;
use crate::raw::Mutation;
use crate::{Error, Result};

/// Takes the request and the config.
type Entry<T> = Box<dyn Fn(&str, &str) -> Result<T>>;

pub(super) enum Function {
    Validating(Entry<Verdict>),
    Mutating(Entry<Mutation>),
}

impl Violation {
    /// `field` is a path such as `spec.replicas`, or empty for the object as a whole.
    pub fn new(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { field: field.into(), message: message.into() }
    }
}

impl Function {
    pub(super) fn validating<K: DeserializeOwned>(
        validate: impl Fn(&WebhookContext, &Request<K>) -> Result<Vec<Violation>> + 'static,
    ) -> Self {
        Self::Validating(Box::new(move |request, config| {
            let cx = WebhookContext::new(config);
            let violations = match parse(request) {
                Ok(request) => validate(&cx, &request)?,
                Err(mismatch) => vec![violation(mismatch)?],
            };
            Ok(Verdict { violations, warnings: cx.into_warnings() })
        }))
    }

    pub(super) fn mutating<K: Serialize + DeserializeOwned + Clone>(
        mutate: impl Fn(&WebhookContext, &Request<K>, &mut K) -> Result<()> + 'static,
    ) -> Self {
        Self::Mutating(Box::new(move |request, config| {
            let cx = WebhookContext::new(config);
            let request = parse::<K>(request).map_err(unfit)?;
            let before = request.to_mutate()?;
            let mut after = before.clone();
            mutate(&cx, &request, &mut after)?;
            let [before, after] = encode::objects([before, &after])?;
            Ok(Mutation { before: Some(before.to_string()), after: after.to_string(), warnings: cx.into_warnings() })
        }))
    }
}

impl<K> Request<K> {
    pub(crate) fn to_mutate(&self) -> Result<&K> {
        self.object.as_ref().ok_or_else(|| Error::new("InvalidObject", "the request has no object to mutate"))
    }
}

fn parse<K: DeserializeOwned>(text: &str) -> Result<Request<K>, Mismatch> {
    serde_json::from_str(text).map_err(|error| locate(text, &error))
}

fn locate(text: &str, error: &serde_json::Error) -> Mismatch {
    let request: Value = serde_json::from_str(text).unwrap_or_default();
    let is_secret = ["object", "oldObject"].iter().any(|key| request[key]["kind"] == "Secret");
    if is_secret { Mismatch::without_value(text, error) } else { Mismatch::new(text, error) }
}

/// Only the new object is the requester's to mend. Any other mismatch is no verdict.
fn violation(mismatch: Mismatch) -> Result<Violation> {
    match mismatch.path.split_once('.').unwrap_or((&mismatch.path, "")) {
        ("object", field) => Ok(Violation::new(field, &mismatch.cause)),
        _ => Err(unfit(mismatch)),
    }
}

fn unfit(mismatch: Mismatch) -> Error {
    Error::new("InvalidObject", format!("the request does not fit this module's type: {mismatch}"))
}
