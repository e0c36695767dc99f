//! The `options` of each host call. An unknown key is refused by name.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::access::PatchType;
use crate::text::clip;
use crate::{Error, Result, json};

pub fn parse<T: DeserializeOwned + Default>(text: Option<&str>) -> Result<T> {
    let Some(text) = text else { return Ok(T::default()) };
    // serde would read an array as the fields in order.
    if text.trim_start().starts_with('[') {
        return Err(Error::invalid("options must be a JSON object"));
    }
    let options: Option<T> =
        json::parse(text).map_err(|why| Error::invalid(format!("options: {}", clip(&why, 500))))?;
    Ok(options.unwrap_or_default())
}

/// How to read.
#[derive(Clone, Copy, Debug)]
pub struct Get {
    pub live: bool,
    pub subscribe: bool,
    pub metadata_only: bool,
}

impl Default for Get {
    fn default() -> Self {
        Self { live: false, subscribe: true, metadata_only: false }
    }
}

/// Those of the function `get`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct GetOne {
    live: bool,
    subscribe: Option<bool>,
    metadata_only: bool,
    pub subresource: Option<String>,
}

impl GetOne {
    pub fn read(&self) -> Get {
        Get { live: self.live, subscribe: self.subscribe.unwrap_or(true), metadata_only: self.metadata_only }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Exec {
    pub namespace: Option<String>,
    pub container: String,
    pub timeout_ms: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Logs {
    pub namespace: Option<String>,
    pub container: String,
    pub tail_lines: Option<u32>,
    pub since_seconds: Option<u32>,
    pub previous: bool,
    pub timestamps: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Connect {
    pub timeout_ms: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct StartTls {
    pub server_name: Option<String>,
    pub ca: Option<String>,
    pub client_certificate: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct List {
    live: bool,
    subscribe: Option<bool>,
    metadata_only: bool,
    pub namespace: Option<String>,
    pub labels: String,
    pub fields: String,
    pub children: bool,
}

impl List {
    pub fn children() -> Self {
        Self { children: true, ..Self::default() }
    }

    pub fn read(&self) -> Get {
        Get { live: self.live, subscribe: self.subscribe.unwrap_or(true), metadata_only: self.metadata_only }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ownership {
    #[default]
    Owned,
    Tracked,
    None,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Apply {
    pub ownership: Ownership,
    pub adopt: bool,
    pub force: Option<bool>,
    pub must_exist: bool,
    pub replace: bool,
    pub subresource: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Create {
    pub ownership: Ownership,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Patch {
    #[serde(rename = "type")]
    pub patch_type: PatchType,
    pub subresource: Option<String>,
}

/// Kubernetes' DeleteOptions.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Delete {
    #[serde(skip_serializing)]
    api_version: Option<String>,
    #[serde(skip_serializing)]
    kind: Option<String>,
    pub dry_run: Option<Vec<String>>,
    grace_period_seconds: Option<i64>,
    orphan_dependents: Option<bool>,
    propagation_policy: Option<String>,
    preconditions: Option<Preconditions>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Preconditions {
    uid: Option<String>,
    resource_version: Option<String>,
}

impl Delete {
    pub fn of_uid(uid: &str) -> Self {
        Self { preconditions: Some(Preconditions { uid: Some(uid.into()), resource_version: None }), ..Self::default() }
    }

    /// The request's body. A Job would otherwise leave its Pods behind.
    pub fn body(mut self) -> String {
        if self.orphan_dependents.is_none() {
            self.propagation_policy.get_or_insert_with(|| "Background".into());
        }
        serde_json::to_string(&self).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_key_or_value_is_refused_by_name() {
        assert!(parse::<GetOne>(Some(r#"{"labels":"a"}"#)).unwrap_err().message.contains("`labels`"));
        assert!(parse::<Apply>(Some(r#"{"ownership":"mine"}"#)).unwrap_err().message.contains("ownership"));
        assert!(parse::<GetOne>(Some("[true]")).is_err());
        assert!(
            [None, Some("null"), Some("{}")].into_iter().all(|text| parse::<GetOne>(text).unwrap().read().subscribe)
        );
    }
}
