//! What the API server asks a webhook about.

use k8s_openapi::api::authentication::v1::UserInfo;
use serde::{Deserialize, Serialize};

/// What a request does to its object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Operation {
    /// Makes it.
    Create,
    /// Replaces, patches or applies it.
    Update,
    /// Deletes it. Only a validating webhook can ask for these.
    Delete,
}

/// A write that the API server has not yet stored.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request<K> {
    /// What is being done.
    pub operation: Operation,
    /// The object as it would be. A delete has none.
    pub object: Option<K>,
    /// The object as it is stored. A create has none.
    pub old_object: Option<K>,
    /// Who asks.
    #[serde(default)]
    pub user_info: UserInfo,
    /// Whether nothing will be stored, whatever the verdict.
    #[serde(default)]
    pub dry_run: bool,
    /// The object's namespace, if its kind has them.
    pub namespace: Option<String>,
    /// The object's name. A create with `generateName` may have none yet.
    pub name: Option<String>,
}
