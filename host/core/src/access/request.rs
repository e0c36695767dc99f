//! A request to the API server, in the form that the gate checks and the transport sends.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use crate::Target;
use crate::text::{clip, is_dns_label};
use crate::{Error, Name, Resource, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PatchType {
    #[default]
    Merge,
    Json,
    Strategic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    List,
    Watch,
    Create,
    Update,
    /// Without a UID in its body, an apply creates what is absent.
    Apply {
        may_create: bool,
    },
    Patch(PatchType),
    Delete,
    /// Opens a WebSocket to a subresource.
    Connect,
}

impl Verb {
    /// The RBAC verbs that it needs.
    pub fn rights(self) -> &'static [&'static str] {
        match self {
            Self::Get => &["get"],
            Self::List => &["list"],
            Self::Watch => &["watch"],
            Self::Create => &["create"],
            Self::Update => &["update"],
            Self::Apply { may_create: true } => &["patch", "create"],
            Self::Apply { may_create: false } | Self::Patch(_) => &["patch"],
            Self::Delete => &["delete"],
            // A WebSocket begins with a GET. Newer API servers ask for `create` too.
            Self::Connect => &["get", "create"],
        }
    }

    pub fn is_write(self) -> bool {
        !matches!(self, Self::Get | Self::List | Self::Watch)
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub verb: Verb,
    pub resource: Arc<Resource>,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub subresource: Option<String>,
    pub query: Vec<(&'static str, String)>,
    pub body: String,
    pub metadata_only: bool,
}

impl Request {
    pub fn collection(verb: Verb, resource: &Arc<Resource>, namespace: Option<&str>) -> Self {
        Self {
            verb,
            resource: resource.clone(),
            namespace: namespace.filter(|_| resource.namespaced).map(Into::into),
            name: None,
            subresource: None,
            query: Vec::new(),
            body: String::new(),
            metadata_only: false,
        }
    }

    pub fn object(verb: Verb, resource: &Arc<Resource>, name: &Name) -> Self {
        Self { name: Some(name.name().into()), ..Self::collection(verb, resource, name.namespace()) }
    }

    /// A list or a watch of `target`.
    pub fn of(verb: Verb, target: &Target) -> Self {
        let request = Self::collection(verb, &target.resource, target.namespace.as_deref());
        Self { metadata_only: target.metadata_only, ..request }.with("labelSelector", &target.labels)
    }

    pub fn subresource(self, subresource: Option<&str>) -> Self {
        Self { subresource: subresource.map(Into::into), ..self }
    }

    pub fn body(self, body: impl ToString) -> Self {
        Self { body: body.to_string(), ..self }
    }

    /// Adds a query parameter, unless it is empty.
    pub fn with(mut self, key: &'static str, value: impl ToString) -> Self {
        self.query.extend(Some((key, value.to_string())).filter(|(_, value)| !value.is_empty()));
        self
    }

    pub fn parameter(&self, key: &str) -> Option<&str> {
        self.query.iter().find(|(known, _)| *known == key).map(|(_, value)| value.as_str())
    }

    /// As RBAC names it: `pods`, `pods/eviction`.
    pub fn rbac_resource(&self) -> String {
        match &self.subresource {
            Some(subresource) => format!("{}/{subresource}", self.resource.plural),
            None => self.resource.plural.clone(),
        }
    }

    /// Refuses parts that would make the URL mean something else than what the gate sees.
    pub fn validate(&self) -> Result<()> {
        let bad = |what: &str, text: &str| Err(Error::invalid(format!("{:?} is not a valid {what}", clip(text, 100))));
        let is_segment = |name: &str| {
            (1..=512).contains(&name.len())
                && !matches!(name, "." | "..")
                && !name.contains(|c: char| c.is_control() || matches!(c, '/' | '%'))
        };
        match (&self.namespace, &self.name, &self.subresource) {
            (Some(namespace), ..) if !is_dns_label(namespace) => bad("namespace", namespace),
            (_, Some(name), _) if !is_segment(name) => bad("name", name),
            (.., Some(subresource)) if !is_dns_label(subresource) => bad("subresource", subresource),
            // Anything else after a Namespace's name is a collection inside it.
            (.., Some(subresource))
                if self.resource.qualified() == "namespaces"
                    && !matches!(subresource.as_str(), "status" | "finalize") =>
            {
                bad("subresource of a Namespace", subresource)
            }
            _ => Ok(()),
        }
    }
}

/// The resource and namespace, without the object's name: one missing rule makes one message.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.resource.qualified())?;
        if let Some(subresource) = &self.subresource {
            write!(f, "/{subresource}")?;
        }
        match &self.namespace {
            Some(namespace) => write!(f, " in namespace {namespace}"),
            None if self.resource.namespaced => f.write_str(" in all namespaces"),
            None => Ok(()),
        }
    }
}
