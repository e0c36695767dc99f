//! A Kubernetes object as compact text, with the few facts that the host needs at hand.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::json::{self, fingerprint};
use crate::{Error, ObjectId, Resource, Result, Stamp, applied};

/// A namespace, empty for a cluster-scoped kind, and a name. Ordered by both in turn.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self([namespace, "\0", name].concat().into())
    }

    fn parts(&self) -> (&str, &str) {
        self.0.split_once('\0').unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        Some(self.parts().0).filter(|namespace| !namespace.is_empty())
    }

    pub fn name(&self) -> &str {
        self.parts().1
    }

    /// Identifies whichever object of `resource` bears this name.
    pub fn id(&self, resource: &Resource) -> ObjectId {
        ObjectId::of((resource.group(), &resource.plural, self))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace() {
            Some(namespace) => write!(f, "{namespace}/{}", self.name()),
            None => f.write_str(self.name()),
        }
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Which parts of an object are kept. The default is what the cache holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    pub metadata_only: bool,
    pub managed_fields: bool,
    /// Note what the host's field managers have applied. It takes time, and serves only where no record of a write can.
    pub applied: bool,
}

impl Shape {
    pub const METADATA: Self = Self { metadata_only: true, managed_fields: false, applied: false };
}

#[derive(Clone, Copy, Debug, Default)]
struct Span(u32, u32);

#[derive(Debug)]
pub struct Object {
    name: Name,
    json: Box<str>,
    metadata: Span,
    labels: Span,
    uid: Span,
    resource_version: Span,
    status: Span,
    version: u64,
    content: u64,
    applied: Box<[crate::AppliedFields]>,
    terminating: bool,
}

/// It repeats the whole object, a Secret's data included.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// Appends a member to the JSON object that is open at the end of `out`.
fn push(out: &mut String, key: &str, value: &str) -> Span {
    if !out.ends_with('{') {
        out.push(',');
    }
    if key.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        out.extend(["\"", key, "\":"]);
    } else {
        out.extend([&Value::from(key).to_string(), ":"]);
    }
    let start = out.len() as u32;
    out.push_str(value);
    Span(start, out.len() as u32)
}

fn without(object: &str, unwanted: &str) -> String {
    let mut out = String::from("{");
    for (key, value) in json::members(object).unwrap_or_default() {
        if key != unwanted {
            push(&mut out, &key, value);
        }
    }
    out + "}"
}

impl Object {
    /// Reads the API server's JSON. `apiVersion` and `kind` come from `resource`, as list items lack them.
    pub fn parse(text: &str, resource: &Resource, shape: Shape) -> Result<Self> {
        let malformed = |why: &dyn fmt::Display| {
            Error::unavailable(format!("the API server sent a malformed {}: {why}", resource.kind))
        };
        let members = json::members(text).map_err(|error| malformed(&error))?;
        let metadata = members.iter().find(|(key, _)| key == "metadata").ok_or_else(|| malformed(&"no metadata"))?;
        let metadata = json::members(metadata.1).map_err(|error| malformed(&error))?;

        let mut out = String::with_capacity(text.len() + 96);
        out.extend([r#"{"apiVersion":""#, &resource.api_version, r#"","kind":""#, &resource.kind, "\""]);
        let start = push(&mut out, "metadata", "{").0;
        let [mut labels, mut uid, mut resource_version, mut status] = [Span::default(); 4];
        let (mut namespace, mut name, mut terminating) = (None, None, false);
        let mut content = Vec::with_capacity(16);
        for (key, value) in &metadata {
            let value = match &**key {
                "managedFields" if !shape.managed_fields => continue,
                "annotations" if shape.metadata_only => Cow::Owned(without(value, LAST_APPLIED)),
                _ => Cow::Borrowed(*value),
            };
            let span = push(&mut out, key, &value);
            match &**key {
                "namespace" => namespace = json::text(&value).map(Cow::into_owned),
                "name" => name = json::text(&value).map(Cow::into_owned),
                "labels" => labels = span,
                "uid" => uid = span,
                "resourceVersion" => resource_version = span,
                "deletionTimestamp" => terminating = value != "null",
                _ => {}
            }
            if !matches!(&**key, "resourceVersion" | "generation" | "managedFields") {
                content.push((key, value));
            }
        }
        out.push('}');
        let metadata_span = Span(start, out.len() as u32);
        for (key, value) in members.iter().filter(|_| !shape.metadata_only) {
            match &**key {
                "apiVersion" | "kind" | "metadata" => {}
                "status" => status = push(&mut out, key, value),
                _ => {
                    push(&mut out, key, value);
                    content.push((key, Cow::Borrowed(*value)));
                }
            }
        }
        out.push('}');

        let managed_fields = metadata.iter().find(|(key, _)| key == "managedFields");
        let applied = managed_fields.filter(|_| shape.applied && !shape.metadata_only);
        let mut object = Self {
            applied: applied.map(|(_, text)| applied::all_in(&out, text, &resource.api_version)).unwrap_or_default(),
            name: Name::new(&namespace.unwrap_or_default(), &name.unwrap_or_default()),
            // A copy, as shrinking in place would leave a hole beside every cached object.
            json: out.as_str().into(),
            metadata: metadata_span,
            labels,
            uid,
            resource_version,
            status,
            version: 0,
            content: fingerprint(content),
            terminating,
        };
        object.version = object.resource_version().parse().unwrap_or(0);
        Ok(object)
    }

    /// The same facts, for a store that keeps the text apart.
    pub(crate) fn with_text(&self, json: String) -> Self {
        Self { name: self.name.clone(), json: json.into(), applied: self.applied.clone(), ..*self }
    }

    fn span(&self, Span(start, end): Span) -> &str {
        self.json.get(start as usize..end as usize).unwrap_or_default()
    }

    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn uid(&self) -> &str {
        self.span(self.uid).trim_matches('"')
    }

    pub fn resource_version(&self) -> &str {
        self.span(self.resource_version).trim_matches('"')
    }

    /// The resourceVersion as a number that orders one resource's changes, or 0 if it is not one.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// A fingerprint of all but `status` and bookkeeping.
    pub fn content(&self) -> u64 {
        self.content
    }

    /// Whether an apply of [these fields](applied::fields_of) is known to change nothing.
    pub fn has_applied(&self, fields: impl FnOnce() -> crate::AppliedFields) -> bool {
        !self.applied.is_empty() && self.applied.contains(&fields())
    }

    /// The text of `status`, or an empty string.
    pub fn status(&self) -> &str {
        self.span(self.status)
    }

    pub fn terminating(&self) -> bool {
        self.terminating
    }

    /// Whether this reply to a write was the object's last state: nothing holds it any longer.
    pub fn is_gone(&self) -> bool {
        self.terminating
            && self.finalizers().is_empty()
            && self.metadata::<i64>("deletionGracePeriodSeconds").unwrap_or(0) == 0
            // A Namespace is held by finalizers of its own kind.
            && json::at(&self.json, "spec.finalizers").is_none_or(|held| held == "[]")
    }

    /// The text of `metadata.labels`, or an empty string.
    pub fn labels(&self) -> &str {
        self.span(self.labels)
    }

    pub fn label(&self, key: &str) -> Option<Cow<'_, str>> {
        json::text(json::member(self.labels(), key)?)
    }

    pub fn annotation(&self, key: &str) -> Option<Cow<'_, str>> {
        json::text(json::member(json::member(self.span(self.metadata), "annotations")?, key)?)
    }

    pub fn metadata<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_str(json::member(self.span(self.metadata), key)?).ok()
    }

    pub fn finalizers(&self) -> Vec<String> {
        self.metadata("finalizers").unwrap_or_default()
    }

    /// The whole tree, for slow paths. Null if it nests too deep to parse.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Identifies this state of this object.
    pub fn stamp(&self) -> Stamp {
        Stamp::of((self.uid(), self.resource_version()))
    }

    /// Identifies the deletion of the object with this UID.
    pub fn deletion_stamp(uid: &str) -> Stamp {
        Stamp::of(uid)
    }

    /// Roughly what caching it costs, in bytes.
    pub fn weight(&self) -> usize {
        self.json.len() + self.name.0.len() + size_of::<Self>() + 96
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::things;
    use serde_json::json;

    fn parse(value: Value, shape: Shape) -> Object {
        Object::parse(&value.to_string(), &things(), shape).unwrap()
    }

    #[test]
    fn a_cached_object_gains_its_kind_and_loses_only_managed_fields() {
        let item = json!({"metadata": {"name": "a\"é", "managedFields": [{}]}, "we\"ird": u64::MAX});
        let object = parse(item, Shape::default());
        let whole =
            json!({"apiVersion": "acme.io/v1", "kind": "Thing", "metadata": {"name": "a\"é"}, "we\"ird": u64::MAX});
        assert_eq!(object.value(), whole);
        assert_eq!(object.name().name(), "a\"é");
    }

    #[test]
    fn metadata_only_holds_no_copy_of_the_data() {
        let annotations = json!({LAST_APPLIED: "hunter2", "kept": "yes"});
        let item = json!({"metadata": {"name": "a", "annotations": annotations}, "data": "hunter2"});
        let object = parse(item, Shape { metadata_only: true, ..Shape::default() });
        assert!(!object.json().contains("hunter2"));
        assert_eq!(object.annotation("kept").unwrap(), "yes");
    }

    #[test]
    fn content_ignores_status_and_bookkeeping_alone() {
        let content = |version: &str, spec, status| {
            let item = json!({"metadata": {"resourceVersion": version}, "spec": spec, "status": status});
            parse(item, Shape::default()).content()
        };
        assert_eq!(content("1", 1, 1), content("2", 1, 2));
        assert_ne!(content("1", 1, 1), content("1", 2, 1));
    }

    #[test]
    fn malformed_objects_are_errors() {
        for text in ["", "[]", "{}", r#"{"metadata":3}"#, r#"{"metadata":{"#] {
            assert!(Object::parse(text, &things(), Shape::default()).is_err(), "{text}");
        }
    }

    #[test]
    fn names_sort_by_namespace_first() {
        assert!(Name::new("a", "z") < Name::new("a-b", "a"));
    }
}
