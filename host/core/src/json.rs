//! Looks into JSON text without building a tree of it.

use std::borrow::Cow;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's keys, in order, each with the text of its value.
pub type Members<'a> = Vec<(Cow<'a, str>, &'a str)>;

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some((Text(key), value)) = map.next_entry::<Text<'de>, &'de RawValue>()? {
            members.push((key, value.get()));
        }
        Ok(members)
    }
}

pub fn members(json: &str) -> serde_json::Result<Members<'_>> {
    serde_json::Deserializer::from_str(json).deserialize_map(MembersVisitor)
}

pub fn member<'a>(json: &'a str, key: &str) -> Option<&'a str> {
    members(json).ok()?.into_iter().find_map(|(name, value)| (name == key).then_some(value))
}

/// The value at a dotted path. Keys may hold dots themselves, as annotations' keys do.
pub fn at<'a>(json: &'a str, path: &str) -> Option<&'a str> {
    members(json).ok()?.into_iter().find_map(|(key, value)| match path.strip_prefix(&*key)? {
        "" => Some(value),
        rest => at(value, rest.strip_prefix('.')?),
    })
}

/// A string's content, any other value's text, or nothing for null.
pub fn text(json: &str) -> Option<Cow<'_, str>> {
    match json {
        "null" => None,
        _ if json.starts_with('"') => serde_json::from_str(json).ok().map(|Text(text)| text),
        _ => Some(json.into()),
    }
}

/// Parses `json`, with an error that names the field at fault.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let value = serde_path_to_error::deserialize(&mut deserializer).map_err(|error| error.to_string())?;
    deserializer.end().map_err(|error| error.to_string())?;
    Ok(value)
}

/// Roughly the memory that parsing `json` takes, which can be a hundred times its text.
pub fn tree_size(json: &[u8]) -> usize {
    3 * json.len() + 640 * memchr::memchr_iter(b'{', json).count() + 96 * memchr::memchr2_iter(b',', b'[', json).count()
}

/// A hash under a key that is random for each process, so that no tenant can build a collision.
pub fn fingerprint(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}

/// The path of the first field that differs, bookkeeping aside. It never holds a value.
pub fn first_difference(before: &Value, after: &Value) -> Option<String> {
    fn walk(before: &Value, after: &Value, path: &str) -> Option<String> {
        if before == after || matches!(path, ".metadata.resourceVersion" | ".metadata.generation") {
            return None;
        }
        match (before, after) {
            (Value::Object(old), Value::Object(new)) => {
                (new.keys().chain(old.keys())).find_map(|key| walk(&before[key], &after[key], &format!("{path}.{key}")))
            }
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                (0..new.len()).find_map(|i| walk(&old[i], &new[i], &format!("{path}[{i}]")))
            }
            _ => Some(path.trim_start_matches('.').into()),
        }
    }
    walk(before, after, "")
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_path_reaches_through_keys_that_hold_dots() {
        let object = r#"{"a":{"b":1,"b.c/d":"\u00e9"},"ab":2}"#;
        assert_eq!(at(object, "a.b.c/d").and_then(text).unwrap(), "é");
        assert_eq!(at(object, "ab"), Some("2"));
        assert_eq!(at(object, "a.b.x"), None);
    }

    #[test]
    fn a_difference_is_named_past_bookkeeping() {
        let object = |version, image| json!({"metadata": {"resourceVersion": version}, "spec": [{"image": image}]});
        assert_eq!(first_difference(&object("1", "a"), &object("2", "b")).unwrap(), "spec[0].image");
        assert_eq!(first_difference(&object("1", "a"), &object("2", "a")), None);
    }
}
