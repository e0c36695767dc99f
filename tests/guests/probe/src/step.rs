//! One step, with its `${POINTER}`s filled in.

use serde_json::Value;
use trimtab_sdk::raw::{Kind, ObjectRef};

pub struct Step(Value);

impl Step {
    pub fn fill(template: &Value, scope: &Value) -> Self {
        Self(map_strings(template, &|text| interpolate(text, scope)))
    }

    pub fn value(&self, key: &str) -> &Value {
        &self.0[key]
    }

    /// Empty if absent.
    pub fn text(&self, key: &str) -> &str {
        self.0[key].as_str().unwrap_or_default()
    }

    pub fn number(&self, key: &str) -> Option<u64> {
        self.0[key].as_u64()
    }

    pub fn json(&self, key: &str) -> String {
        json_text(&self.0[key]).unwrap_or("null".into())
    }

    pub fn pairs(&self, key: &str) -> Vec<(String, String)> {
        let pairs = self.0[key].as_object().into_iter().flatten();
        pairs.map(|(name, value)| (name.clone(), json_text(value).unwrap_or_default())).collect()
    }

    pub fn kind(&self) -> Kind {
        Kind { api_version: self.text("apiVersion").into(), kind: self.text("kind").into() }
    }

    pub fn target(&self) -> ObjectRef {
        ObjectRef {
            kind: self.kind(),
            namespace: self.0["namespace"].as_str().map(Into::into),
            name: self.text("name").into(),
        }
    }
}

/// A string as it is, anything else but `null` as JSON.
pub fn json_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

pub fn lookup<'a>(scope: &'a Value, pointer: &str) -> &'a Value {
    scope.pointer(pointer).unwrap_or(&Value::Null)
}

pub fn map_strings(value: &Value, map: &dyn Fn(&str) -> Value) -> Value {
    match value {
        Value::String(text) => map(text),
        Value::Array(items) => items.iter().map(|item| map_strings(item, map)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, field)| (key.clone(), map_strings(field, map))).collect(),
        other => other.clone(),
    }
}

fn interpolate(text: &str, scope: &Value) -> Value {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${")
        && let Some((pointer, after)) = after.split_once('}')
    {
        let value = lookup(scope, pointer);
        if pointer.len() + "${}".len() == text.len() {
            return value.clone();
        }
        filled += before;
        filled += json_text(value).as_deref().unwrap_or("null");
        rest = after;
    }
    (filled + rest).into()
}
