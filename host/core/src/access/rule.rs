//! A Kubernetes PolicyRule, matched as RBAC matches it.

use serde::{Deserialize, Serialize};

use super::Request;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Rule {
    pub api_groups: Vec<String>,
    pub resources: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    pub verbs: Vec<String>,
}

fn has(list: &[String], wanted: &str) -> bool {
    list.iter().any(|item| item == "*" || item == wanted)
}

impl Rule {
    pub fn new(group: &str, resource: &str, verbs: &[&str]) -> Self {
        Self {
            api_groups: vec![group.into()],
            resources: vec![resource.into()],
            resource_names: Vec::new(),
            verbs: verbs.iter().map(|verb| verb.to_string()).collect(),
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self { resource_names: vec![name.into()], ..self }
    }

    /// `resource` may end in `/subresource`.
    pub fn covers(&self, group: &str, resource: &str) -> bool {
        let subresource = resource.split_once('/').map(|(_, subresource)| subresource);
        let any_parent = |listed: &String| subresource.is_some() && listed.strip_prefix("*/") == subresource;
        has(&self.api_groups, group) && (has(&self.resources, resource) || self.resources.iter().any(any_parent))
    }

    pub fn has_verb(&self, verb: &str) -> bool {
        has(&self.verbs, verb)
    }

    pub fn allows(&self, verb: &str, request: &Request) -> bool {
        self.has_verb(verb)
            && self.covers(request.resource.group(), &request.rbac_resource())
            && (self.resource_names.is_empty()
                || request.name.as_ref().is_some_and(|name| self.resource_names.contains(name)))
    }
}

/// One line of YAML, to paste into a Role.
impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{{apiGroups: {:?}, resources: {:?}, ", self.api_groups, self.resources)?;
        if !self.resource_names.is_empty() {
            write!(f, "resourceNames: {:?}, ", self.resource_names)?;
        }
        write!(f, "verbs: {:?}}}", self.verbs)
    }
}
