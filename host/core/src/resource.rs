//! A kind, as discovery describes it.

use crate::text::{is_dns_label, is_dns_name};
use crate::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Resource {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub has_status: bool,
    pub watchable: bool,
}

impl Resource {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    /// Whether both are views of the same stored objects, in whichever version.
    pub fn same_objects(&self, other: &Self) -> bool {
        self.plural == other.plural && self.group() == other.group()
    }

    pub fn is_secret(&self) -> bool {
        self.api_version == "v1" && self.kind == "Secret"
    }

    /// Whether a person may mean it by `text`: a kind, a plural or a usual short name, with or without `.group`.
    pub fn answers_to(&self, text: &str) -> bool {
        names_kind(text, self.group(), &self.kind, &self.plural)
    }

    /// As kubectl takes it: `pods`, `deployments.apps`.
    pub fn qualified(&self) -> String {
        match self.group() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }
}

/// [`Resource::answers_to`], for a kind whose plural may not be known.
pub fn names_kind(text: &str, group: &str, kind: &str, plural: &str) -> bool {
    const SHORT: [(&str, &str); 13] = [
        ("cj", "CronJob"),
        ("cm", "ConfigMap"),
        ("deploy", "Deployment"),
        ("ds", "DaemonSet"),
        ("ing", "Ingress"),
        ("no", "Node"),
        ("ns", "Namespace"),
        ("po", "Pod"),
        ("pvc", "PersistentVolumeClaim"),
        ("rs", "ReplicaSet"),
        ("sa", "ServiceAccount"),
        ("sts", "StatefulSet"),
        ("svc", "Service"),
    ];
    let text = text.to_ascii_lowercase();
    let (name, named_group) = text.split_once('.').unwrap_or((&text, group));
    names_group(named_group, group)
        && (name.eq_ignore_ascii_case(kind) || name.eq_ignore_ascii_case(plural) || SHORT.contains(&(name, kind)))
}

/// Whether `text` is the group, with or without a version in front: `apps`, `v1.apps`, and for the core group `v1`.
pub fn names_group(text: &str, group: &str) -> bool {
    let (version, rest) = text.split_once('.').unwrap_or((text, ""));
    let is_version = version.strip_prefix('v').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    text == group || is_version && rest == group
}

pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// The URL path under which an API version is served.
pub fn base_path(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

/// Checks a guest's strings before they reach a URL or a message.
pub fn check_kind(api_version: &str, kind: &str) -> Result<()> {
    let valid = match api_version.split_once('/') {
        Some((group, version)) => is_dns_name(group) && is_dns_label(version),
        None => is_dns_label(api_version),
    };
    if !valid {
        let shown = crate::text::clip(api_version, 80);
        return Err(Error::invalid(format!("{shown:?} is not an apiVersion: write it like v1 or apps/v1")));
    }
    if !is_dns_label(&kind.to_ascii_lowercase()) {
        let shown = crate::text::clip(kind, 80);
        return Err(Error::invalid(format!("{shown:?} is not a kind: write it like Deployment")));
    }
    Ok(())
}
