//! Names the field at which JSON did not fit a type.
//!
//! The path is worked out afterwards, from the error's position. Tracking it while parsing, as
//! `serde_path_to_error` does, makes a typed module a quarter larger and every run slower.

use std::fmt;

/// Shown as `spec.ports[1].port: CAUSE`.
pub(crate) struct Mismatch {
    pub path: String,
    pub cause: String,
}

impl Mismatch {
    pub(crate) fn new(text: &str, error: &serde_json::Error) -> Self {
        let position = format!(" at line {} column {}", error.line(), error.column());
        let cause = error.to_string().trim_end_matches(&position).to_owned();
        let lines: usize = text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
        let mut read = text[..text.floor_char_boundary(lines + error.column())].trim_end();
        // The parser stops before an element of the wrong type, but after one that it rejects later.
        if !cause.starts_with("invalid type") {
            read = read.trim_end_matches(',');
        }
        Self { path: path_at_end(read), cause }
    }

    /// serde quotes the value that it did not expect, and that may be a secret.
    pub(crate) fn without_value(text: &str, error: &serde_json::Error) -> Self {
        let Self { path, cause } = Self::new(text, error);
        let cause = match cause.rsplit_once(", expected ") {
            _ if !error.is_data() || cause.starts_with("missing field") => cause,
            Some((_, expected)) => format!("expected {expected}"),
            None => "invalid value".into(),
        };
        Self { path, cause }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.path {
            "" => f.write_str(&self.cause),
            path => write!(f, "{path}: {}", self.cause),
        }
    }
}

enum Step<'a> {
    Key(Option<&'a str>),
    Index(usize),
}

/// The path of the value in which, or just after which, the start of a JSON text ends.
fn path_at_end(start: &str) -> String {
    let mut steps = Vec::new();
    let mut bytes = start.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, steps.last_mut()) {
            (b'{', _) => steps.push(Step::Key(None)),
            (b'[', _) => steps.push(Step::Index(0)),
            (b'}' | b']', _) => drop(steps.pop()),
            (b',', Some(Step::Index(index))) => *index += 1,
            (b',', Some(Step::Key(key))) => *key = None,
            (b'"', step) => {
                let mut escaped = false;
                let end = bytes.find(|&(_, byte)| {
                    let ends = byte == b'"' && !escaped;
                    escaped = byte == b'\\' && !escaped;
                    ends
                });
                if let Some(Step::Key(key @ None)) = step {
                    *key = end.map(|(end, _)| &start[at + 1..end]);
                }
            }
            _ => {}
        }
    }
    let steps = steps.iter().map(|step| match step {
        Step::Key(key) => key.map(|key| format!(".{key}")).unwrap_or_default(),
        Step::Index(index) => format!("[{index}]"),
    });
    let path: String = steps.collect();
    path.strip_prefix('.').unwrap_or(&path).into()
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Pod;
    use serde_json::{Value, json};

    use super::*;

    fn paths<T: serde::de::DeserializeOwned>(value: &Value) -> [String; 2] {
        [value.to_string(), format!("{value:#}")]
            .map(|text| Mismatch::new(&text, &serde_json::from_str::<T>(&text).err().unwrap()).path)
    }

    #[test]
    fn the_path_leads_to_the_value_that_does_not_fit() {
        let tricky = json!({ "args": ["}]\\", "\",{[é"], "name": "a" });
        for (pod, path) in [
            (json!([]), ""),
            (json!({ "spec": 5 }), "spec"),
            (json!({ "spec": { "containers": {} } }), "spec.containers"),
            (json!({ "spec": { "containers": [[]] } }), "spec.containers[0]"),
            (json!({ "spec": { "containers": [tricky, []] } }), "spec.containers[1]"),
            (json!({ "spec": { "containers": [tricky, { "name": 55, "tty": true }] } }), "spec.containers[1].name"),
            (json!({ "spec": { "containers": [{ "args": ["a", null, "c"] }] } }), "spec.containers[0].args[1]"),
            (json!({ "metadata": { "labels": { "é": "x", "ü": true } } }), "metadata.labels.ü"),
            (json!({ "status": { "startTime": "noon" } }), "status.startTime"),
        ] {
            assert_eq!(paths::<Pod>(&pod), [path; 2], "{pod}");
        }
    }

    #[test]
    fn a_value_that_is_rejected_after_it_was_read_is_found_too() {
        #[derive(serde::Deserialize)]
        #[serde(untagged)]
        enum Nothing {
            Null,
        }
        assert_eq!(paths::<Vec<Nothing>>(&json!([null, 1, null])), ["[1]"; 2]);
    }
}
