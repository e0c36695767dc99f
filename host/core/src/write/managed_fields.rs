//! Reads an object's `managedFields`, and makes the JSON patches that mend them.

use std::borrow::Cow;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    manager: Option<Cow<'a, str>>,
    operation: &'a str,
    api_version: Option<&'a str>,
    subresource: Option<&'a str>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

pub(super) struct ManagedFields<'a> {
    object: &'a str,
    entries: Vec<Entry<'a>>,
}

impl<'a> ManagedFields<'a> {
    /// `object` is as the API server sent it.
    pub fn of(object: &'a str) -> Self {
        let entries = json::at(object, "metadata.managedFields").and_then(|text| serde_json::from_str(text).ok());
        Self { object, entries: entries.unwrap_or_default() }
    }

    /// Fields that a manager set by a create or a patch belong to it under another operation, so its apply would never
    /// drop them. If it has any, this hands them to the applier.
    pub fn hand_over(&self, manager: &str) -> Option<Value> {
        let own =
            |operation| self.of_manager(manager, None).find(|(_, it)| it.operation == operation).map(|(at, _)| at);
        let path = format!("/metadata/managedFields/{}/operation", own("Update")?);
        // The apply that follows claims these fields again.
        let applied = own("Apply").map(|at| json!({"op": "remove", "path": format!("/metadata/managedFields/{at}")}));
        Some(self.patch([json!({"op": "replace", "path": path, "value": "Apply"})].into_iter().chain(applied)))
    }

    /// Moves the entries of a version that is gone to one that is served.
    pub fn move_version(&self, from: &str, to: &str) -> Value {
        let stale = self.entries.iter().enumerate().filter(|(_, entry)| entry.api_version == Some(from));
        self.patch(stale.map(
            |(at, _)| json!({"op": "replace", "path": format!("/metadata/managedFields/{at}/apiVersion"), "value": to}),
        ))
    }

    /// The sets of fields that a manager owns.
    pub fn sets(&self, manager: &str, subresource: Option<&str>) -> Vec<Value> {
        let texts = self.of_manager(manager, subresource).filter_map(|(_, entry)| entry.fields_v1);
        texts.filter_map(|text| serde_json::from_str(text.get()).ok()).collect()
    }

    fn of_manager(&self, manager: &str, subresource: Option<&str>) -> impl Iterator<Item = (usize, &Entry<'a>)> {
        let is_its =
            move |entry: &Entry<'_>| entry.manager.as_deref() == Some(manager) && entry.subresource == subresource;
        self.entries.iter().enumerate().filter(move |(_, entry)| is_its(entry))
    }

    fn patch(&self, operations: impl Iterator<Item = Value>) -> Value {
        let version = json::at(self.object, "metadata.resourceVersion").and_then(json::text);
        [json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version})]
            .into_iter()
            .chain(operations)
            .collect()
    }
}
