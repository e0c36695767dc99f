//! A guest's JSON, made into a body that means to the API server what it meant to the guest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value};

use crate::{Error, Resource, Result};

pub type Fields = Map<String, Value>;

/// The error never quotes the text, which may be a Secret.
pub fn parse(what: &str, text: &str) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| Error::invalid(format!("the {what} is not valid JSON: {error}")))
}

pub fn parse_fields(what: &str, text: &str) -> Result<Fields> {
    match parse(what, text)? {
        Value::Object(fields) => Ok(fields),
        _ => Err(Error::invalid(format!("the {what} must be a JSON object"))),
    }
}

/// An object to apply or create. Its `metadata` is always a map.
#[derive(Clone, Debug)]
pub struct Manifest {
    fields: Fields,
    pub metadata: Fields,
}

impl Manifest {
    pub fn parse(text: &str) -> Result<Self> {
        let mut fields = parse_fields("object", text)?;
        let Some(Value::Object(mut metadata)) = fields.remove("metadata") else {
            return Err(Error::invalid("the object needs metadata, with a name"));
        };
        // An object that was read and changed carries what only the server may set.
        let servers = [
            "managedFields",
            "creationTimestamp",
            "generation",
            "selfLink",
            "deletionTimestamp",
            "deletionGracePeriodSeconds",
        ];
        // On a custom resource, an empty map or list here is a change at every apply.
        metadata.retain(|key, value| !servers.contains(&key.as_str()) && !is_empty(value));
        let maps = ["labels", "annotations"].map(|key| (key, "a map", Value::is_object as fn(&Value) -> bool));
        let texts = ["name", "generateName", "namespace", "uid", "resourceVersion"]
            .map(|key| (key, "a string", Value::is_string as _));
        for (key, shape, fits) in
            maps.into_iter().chain(texts).chain([("ownerReferences", "a list", Value::is_array as _)])
        {
            if metadata.get(key).is_some_and(|value| !fits(value)) {
                return Err(Error::invalid(format!("metadata.{key} must be {shape}")));
            }
        }
        Ok(Self { fields, metadata })
    }

    pub fn kind(&self) -> Result<(&str, &str)> {
        let text = |key: &str| self.fields.get(key).and_then(Value::as_str);
        text("apiVersion").zip(text("kind")).ok_or_else(|| Error::invalid("the object needs an apiVersion and a kind"))
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.metadata.get(key)?.as_str()
    }

    /// A subresource such as `scale` takes a kind of its own.
    pub fn set_kind(&mut self, api_version: &str, kind: &str) {
        self.fields.extend([("apiVersion".into(), api_version.into()), ("kind".into(), kind.into())]);
    }

    pub fn has_status(&self) -> bool {
        self.fields.contains_key("status")
    }

    /// Fits it to `resource`, once that is known.
    pub fn settle(&mut self, resource: &Resource, namespace: Option<&str>, subresource: Option<&str>) {
        match namespace {
            Some(namespace) => self.metadata.insert("namespace".into(), namespace.into()),
            None => self.metadata.remove("namespace"),
        };
        if resource.has_status && subresource.is_none() {
            self.fields.remove("status");
        }
        if resource.is_secret() {
            fold_string_data(&mut self.fields);
        }
    }

    /// Drops the nulls and empty maps that a custom resource's schema may refuse. Returns whether there were any.
    pub fn drop_nulls_and_empty_maps(&mut self) -> bool {
        drop_nulls(&mut self.fields, true)
    }

    /// All but its kind and its metadata.
    pub fn content(&self) -> Fields {
        let mut fields = self.fields.clone();
        fields.retain(|key, _| !matches!(key.as_str(), "apiVersion" | "kind"));
        fields
    }

    /// The fields that a manager owns after applying it.
    pub fn owned_fields(&self) -> Fields {
        let (mut fields, mut metadata) = (self.content(), self.metadata.clone());
        metadata.retain(|key, _| !matches!(key.as_str(), "name" | "namespace"));
        fields.extend((!metadata.is_empty()).then(|| ("metadata".into(), metadata.into())));
        fields
    }

    /// The body to send, with `preconditions` added to its metadata.
    pub fn render(&self, preconditions: &[(&str, &str)]) -> String {
        #[derive(serde::Serialize)]
        struct Whole<'a> {
            metadata: Fields,
            #[serde(flatten)]
            fields: &'a Fields,
        }
        let mut metadata = self.metadata.clone();
        for (key, value) in preconditions {
            metadata.entry(*key).or_insert_with(|| (*value).into());
        }
        yaml_safe(serde_json::to_string(&Whole { metadata, fields: &self.fields }).unwrap_or_default())
    }
}

/// Moves `stringData` into `data`, where a key dropped from it would otherwise stay for ever.
pub fn fold_string_data(secret: &mut Fields) {
    let Some(Value::Object(plain)) = secret.get("stringData") else { return };
    let encode = |(key, value): (&String, &Value)| Some((key.clone(), STANDARD.encode(value.as_str()?).into()));
    let Some(encoded) = plain.iter().map(encode).collect::<Option<Fields>>() else { return };
    secret.remove("stringData");
    match secret.entry("data").or_insert(Value::Null) {
        Value::Object(data) => data.extend(encoded),
        other => *other = encoded.into(),
    }
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Drops null members, at any depth, and if asked, empty maps. Returns whether it dropped any.
pub fn drop_nulls(fields: &mut Fields, and_empty_maps: bool) -> bool {
    fn within(value: &mut Value, and_empty_maps: bool) -> bool {
        match value {
            Value::Object(fields) => drop_nulls(fields, and_empty_maps),
            Value::Array(items) => {
                items.iter_mut().map(|item| within(item, and_empty_maps)).filter(|dropped| *dropped).count() > 0
            }
            _ => false,
        }
    }
    let (mut dropped, before) = (false, fields.len());
    fields.retain(|_, value| {
        dropped |= within(value, and_empty_maps);
        !(value.is_null() || and_empty_maps && value.as_object().is_some_and(Map::is_empty))
    });
    dropped || fields.len() < before
}

/// The API server reads an apply as YAML, which refuses or alters these characters unless they are escaped.
pub fn yaml_safe(json: String) -> String {
    let needs_escape =
        |c: char| matches!(c, '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    if json.is_ascii() && !json.contains('\u{7f}') {
        return json;
    }
    json.chars().fold(String::with_capacity(json.len()), |mut safe, c| {
        if needs_escape(c) {
            safe += &format!("\\u{:04x}", c as u32)
        } else {
            safe.push(c)
        }
        safe
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::things;
    use serde_json::json;

    fn sent(object: Value, resource: &Resource) -> Value {
        let mut manifest = Manifest::parse(&object.to_string()).unwrap();
        manifest.settle(resource, Some("ns"), None);
        serde_json::from_str(&manifest.render(&[("uid", "u")])).unwrap()
    }

    #[test]
    fn what_would_bump_or_break_an_apply_is_left_out() {
        let metadata = json!({"name": "a", "labels": {}, "finalizers": [], "annotations": null, "managedFields": [{}]});
        let object = sent(json!({"metadata": metadata, "spec": {"a": null}, "status": {}}), &things());
        assert_eq!(object, json!({"metadata": {"name": "a", "namespace": "ns", "uid": "u"}, "spec": {"a": null}}));
    }

    #[test]
    fn string_data_becomes_data() {
        let secrets = Resource { api_version: "v1".into(), kind: "Secret".into(), ..(*things()).clone() };
        let object = sent(json!({"metadata": {}, "data": {"a": "", "b": ""}, "stringData": {"b": "x"}}), &secrets);
        assert_eq!((&object["data"], &object["stringData"]), (&json!({"a": "", "b": "eA=="}), &Value::Null));
    }

    #[test]
    fn text_survives_a_yaml_parser() {
        let manifest = Manifest::parse(r#"{"metadata":{},"a":"\ud83e\udd80 \/ \u007f\u0085\ufffe"}"#).unwrap();
        assert_eq!(manifest.render(&[]), r#"{"metadata":{},"a":"🦀 / \u007f\u0085\ufffe"}"#);
    }

    #[test]
    fn malformed_objects_are_invalid() {
        for text in ["", "[]", "{}", r#"{"metadata":{"labels":"a"}}"#, r#"{"metadata":{"name":1}}"#, &"[".repeat(9999)]
        {
            assert!(Manifest::parse(text).is_err_and(|error| error.is(crate::reason::INVALID)));
        }
    }
}
