//! The objects that a harness serves, and selection among them.

use serde_json::Value;

use crate::raw::Kind;

#[derive(Clone, Debug, Default)]
pub(super) struct Store {
    entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    object: Value,
    child: bool,
}

pub(super) fn is_kind(object: &Value, kind: &Kind) -> bool {
    object["apiVersion"] == *kind.api_version && object["kind"] == *kind.kind
}

fn place(object: &Value) -> (Option<&str>, Option<&str>) {
    (object["metadata"]["namespace"].as_str(), object["metadata"]["name"].as_str())
}

fn is_within(object: &Value, namespace: Option<&str>) -> bool {
    place(object).0.zip(namespace).is_none_or(|(own, wanted)| own == wanted || wanted == "*")
}

impl Store {
    /// Replaces a namesake.
    #[track_caller]
    pub(super) fn add(&mut self, object: Value, child: bool) {
        for field in ["/apiVersion", "/kind", "/metadata/name"] {
            let present = object.pointer(field).is_some_and(Value::is_string);
            assert!(present, "an object in a harness needs {field}: {object}");
        }
        self.entries.retain(|Entry { object: old, .. }| {
            ["apiVersion", "kind"].iter().any(|key| old[key] != object[key]) || place(old) != place(&object)
        });
        self.entries.push(Entry { object, child });
        self.entries.sort_by(|a, b| place(&a.object).cmp(&place(&b.object)));
    }

    pub(super) fn get(&self, kind: &Kind, namespace: Option<&str>, name: &str) -> Option<&Value> {
        self.entries
            .iter()
            .map(|entry| &entry.object)
            .find(|object| is_kind(object, kind) && is_within(object, namespace) && place(object).1 == Some(name))
    }

    pub(super) fn list(&self, kind: &Kind, home: Option<&str>, options: &Value) -> Vec<&Value> {
        let children = options["children"] == true;
        let namespace = options["namespace"].as_str().or(home.filter(|_| !children));
        let selector = |name: &str| options[name].as_str().unwrap_or_default();
        self.entries
            .iter()
            .filter(|entry| entry.child || !children)
            .map(|entry| &entry.object)
            .filter(|object| is_kind(object, kind) && is_within(object, namespace))
            .filter(|object| selects(selector("labels"), |key| label(object, key)))
            .filter(|object| selects(selector("fields"), |path| Some(field(object, path))))
            .collect()
    }
}

fn label(object: &Value, key: &str) -> Option<String> {
    object["metadata"]["labels"][key].as_str().map(Into::into)
}

fn field(object: &Value, path: &str) -> String {
    match path.split('.').fold(object, |value, key| &value[key]) {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn selects(selector: &str, value_of: impl Fn(&str) -> Option<String>) -> bool {
    let mut in_set = false;
    let terms = selector.split(move |letter| {
        in_set = (in_set || letter == '(') && letter != ')';
        letter == ',' && !in_set
    });
    terms.map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        let is_among = |key: &str, values: &str| {
            let mut values = values.trim_matches([' ', '(', ')']).split(',').map(str::trim);
            value_of(key.trim()).is_some_and(|own| values.any(|value| value == own))
        };
        for (operator, wanted) in [("!=", false), ("==", true), ("=", true), (" notin", false), (" in", true)] {
            if let Some((key, values)) = term.split_once(operator) {
                return is_among(key, values) == wanted;
            }
        }
        match term.strip_prefix('!') {
            Some(key) => value_of(key.trim()).is_none(),
            None => value_of(term).is_some(),
        }
    })
}
