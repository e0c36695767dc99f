//! Typed values to and from the contract's JSON text, with errors that name the field.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Error, Result};

pub(crate) type Mismatch = serde_path_to_error::Error<serde_json::Error>;

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T, Mismatch> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))
}

pub(crate) fn object<T: DeserializeOwned>(text: &str) -> Result<T> {
    parse(text).map_err(|mismatch| unfit_object(text, &mismatch))
}

pub(crate) fn config<T: DeserializeOwned>(text: &str) -> Result<T> {
    parse(text).map_err(|mismatch| {
        let message = format!("the config does not fit this module: {}", explain(&mismatch));
        Error::new("InvalidConfig", message).permanent()
    })
}

pub(crate) fn text<T: Serialize + ?Sized>(value: &T) -> Result<String> {
    Ok(serde_json::to_string(value)?)
}

/// Leaves out the keys that hold `null`: the host refuses unknown keys, and defaults absent ones.
pub(crate) fn without_nulls(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| !field.is_null());
    }
    value
}

fn unfit_object(text: &str, mismatch: &Mismatch) -> Error {
    let object: Value = serde_json::from_str(text).unwrap_or_default();
    let kind = object["kind"].as_str().unwrap_or("object");
    let name = object["metadata"]["name"].as_str().unwrap_or("(unnamed)");
    let name = match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{namespace}/{name}"),
        None => name.into(),
    };
    let cause = match kind {
        "Secret" => explain_without_value(mismatch),
        _ => explain(mismatch),
    };
    let message = format!("{kind} {name} does not fit this module's type: {cause}");
    Error::new("InvalidObject", message)
}

fn explain(mismatch: &Mismatch) -> String {
    at_field(mismatch, &cause(mismatch))
}

/// serde quotes the value that it did not expect, and that may be a secret.
pub(crate) fn explain_without_value(mismatch: &Mismatch) -> String {
    let cause = cause(mismatch);
    if !mismatch.inner().is_data() || cause.starts_with("missing field") {
        return at_field(mismatch, &cause);
    }
    match cause.rsplit_once(", expected ") {
        Some((_, expected)) => at_field(mismatch, &format!("expected {expected}")),
        None => at_field(mismatch, "invalid value"),
    }
}

/// The position is dropped: it points into text that nobody sees.
fn cause(mismatch: &Mismatch) -> String {
    let error = mismatch.inner();
    let position = format!(" at line {} column {}", error.line(), error.column());
    error.to_string().trim_end_matches(&position).into()
}

fn at_field(mismatch: &Mismatch, cause: &str) -> String {
    match mismatch.path().iter().next() {
        Some(_) => format!("{}: {cause}", mismatch.path()),
        None => cause.into(),
    }
}
