//! The webhooks and converters that a module announces.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Descriptor, check_name, each, require};
use crate::resource::{check_kind, group_of};
use crate::text::{clip, is_dns_label, is_dns_name};

const MAX_WEBHOOKS: usize = 64;
/// A broken webhook on one of these would block its own repair, or the host's reviews.
const RESERVED_GROUPS: [&str; 4] =
    ["trimtab.dev", "admissionregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io"];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Webhook {
    pub name: String,
    #[serde(rename = "type")]
    pub webhook_type: WebhookType,
    #[serde(rename = "for")]
    pub admits: Admitted,
    #[serde(default = "writes")]
    pub operations: Vec<Operation>,
    #[serde(default)]
    pub failure_policy: FailurePolicy,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WebhookType {
    Mutating,
    Validating,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Admitted {
    pub api_version: String,
    pub kind: String,
    /// The plural.
    pub resource: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Operation {
    Create,
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum FailurePolicy {
    #[default]
    Fail,
    Ignore,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Converter {
    pub group: String,
    pub kind: String,
}

fn writes() -> Vec<Operation> {
    vec![Operation::Create, Operation::Update]
}

fn check_group(group: &str) -> Result<(), String> {
    require(!RESERVED_GROUPS.contains(&group), || {
        format!("no webhook may be for the group {group}, as a broken one would block its own repair")
    })
}

impl WebhookType {
    /// The function that it calls, which is also the start of its URL's path.
    pub fn function(self) -> &'static str {
        match self {
            Self::Mutating => "mutate",
            Self::Validating => "validate",
        }
    }
}

impl std::fmt::Display for WebhookType {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Mutating { "mutating" } else { "validating" })
    }
}

impl Operation {
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "CREATE",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
        }
    }
}

impl Admitted {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn version(&self) -> &str {
        self.api_version.rsplit('/').next().unwrap_or_default()
    }
}

impl Webhook {
    fn check(&self) -> Result<(), String> {
        let Admitted { api_version, kind, resource } = &self.admits;
        check_name(&self.name)?;
        check_kind(api_version, kind).map_err(|error| format!("for: {error}"))?;
        check_group(self.admits.group()).map_err(|why| format!("for: {why}"))?;
        require(is_dns_label(resource), || {
            format!("for: resource {:?} must be a lower-case plural, such as pods", clip(resource, 80))
        })?;
        let distinct: HashSet<_> = self.operations.iter().collect();
        require(!distinct.is_empty() && distinct.len() == self.operations.len(), || {
            "operations must name one or more of CREATE, UPDATE and DELETE, each once".into()
        })?;
        require(self.webhook_type == WebhookType::Validating || !distinct.contains(&Operation::Delete), || {
            "a DELETE has no object to mutate. Use a validating webhook".into()
        })
    }
}

impl Converter {
    pub fn serves(&self, crd: &Value) -> bool {
        crd["spec"]["group"] == *self.group && crd["spec"]["names"]["kind"] == *self.kind
    }

    fn check(&self) -> Result<(), String> {
        require(is_dns_name(&self.group), || format!("group {:?} must be a CRD's group", clip(&self.group, 80)))?;
        check_kind("v1", &self.kind).map_err(|error| error.message)?;
        check_group(&self.group)
    }
}

impl Descriptor {
    /// Converters count.
    pub fn has_webhooks(&self) -> bool {
        !(self.webhooks.is_empty() && self.converters.is_empty())
    }

    pub fn converts(&self, crd: &Value) -> bool {
        self.converters.iter().any(|converter| converter.serves(crd))
    }

    pub(super) fn check_webhooks(&self) -> Result<(), String> {
        require(self.webhooks.len() + self.converters.len() <= MAX_WEBHOOKS, || {
            format!("webhooks and converters may hold at most {MAX_WEBHOOKS} entries in all")
        })?;
        each("webhooks", &self.webhooks, Webhook::check)?;
        each("converters", &self.converters, Converter::check)?;
        let mut names = HashSet::new();
        self.webhooks.iter().try_for_each(|Webhook { name, webhook_type, .. }| {
            require(names.insert((name, webhook_type)), || {
                format!("two {webhook_type} webhooks are named {name}: rename one")
            })
        })
    }
}
