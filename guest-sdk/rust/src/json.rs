//! Typed values to and from the contract's JSON text, with errors that name the field.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::mismatch::Mismatch;
use crate::{Error, Result};

pub(crate) fn object<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| unfit_object(text, &error))
}

pub(crate) fn config<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        let message = format!("the config does not fit this module: {}", Mismatch::new(text, &error));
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

fn unfit_object(text: &str, error: &serde_json::Error) -> Error {
    let object: Value = serde_json::from_str(text).unwrap_or_default();
    let kind = object["kind"].as_str().unwrap_or("object");
    let name = object["metadata"]["name"].as_str().unwrap_or("(unnamed)");
    let name = match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{namespace}/{name}"),
        None => name.into(),
    };
    let mismatch = if kind == "Secret" { Mismatch::without_value(text, error) } else { Mismatch::new(text, error) };
    Error::new("InvalidObject", format!("{kind} {name} does not fit this module's type: {mismatch}"))
}
