//! Keeps a Secret's values out of messages.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::Error;

const MAX_VALUES: usize = 4096;
/// So much of the start of a value gives it away, even where the message has been cut in the middle of it.
const TELLTALE: usize = 8;

fn gather(value: &Value, secret: bool, found: &mut Vec<String>) {
    match value {
        _ if found.len() > MAX_VALUES => {}
        Value::Object(fields) => fields.iter().for_each(|(key, value)| {
            gather(value, secret || matches!(key.as_str(), "data" | "stringData" | "value"), found);
        }),
        Value::Array(items) => items.iter().for_each(|item| gather(item, secret, found)),
        Value::String(text) if secret => {
            let decoded = STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            for plain in decoded.into_iter().chain([text.clone()]) {
                found.extend([Value::from(plain.as_str()).to_string().trim_matches('"').into(), plain]);
            }
            found.push(STANDARD.encode(text));
        }
        Value::Number(number) if secret => found.push(number.to_string()),
        _ => {}
    }
}

/// Removes from an error about a Secret every value that `body` held, in either encoding.
pub fn redact(error: Error, body: &str) -> Error {
    // A patch that does not decode is answered with the whole patched object, whose other values the host never saw.
    let cut = error.message.find("Invalid value: \"{").or_else(|| error.message.find("Invalid value: \"map["));
    let Some(mut message) = mask(&error.message[..cut.unwrap_or(error.message.len())], [body]) else {
        return Error { message: "the API server refused the Secret".into(), status: None, ..error };
    };
    message.extend(cut.map(|_| "the patched Secret is not valid"));
    if message == error.message { error } else { Error { message, status: None, ..error } }
}

/// `said` without the values of these Secrets, or patches of them. Absent if they hold too many to look for.
pub fn mask<'a>(said: &str, secrets: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let mut values = Vec::new();
    secrets.into_iter().for_each(|body| gather(&serde_json::from_str(body).unwrap_or_default(), false, &mut values));
    if values.len() > MAX_VALUES {
        return None;
    }
    // All are looked for in the message as it came, never in what replaces them.
    let mut hidden = vec![false; said.len()];
    for value in values.iter().filter(|value| value.len() >= 3) {
        for (at, _) in said.match_indices(&value[..value.ceil_char_boundary(TELLTALE)]) {
            let shared = said.as_bytes()[at..].iter().zip(value.as_bytes()).take_while(|(a, b)| a == b).count();
            hidden[at..at + shared].fill(true);
        }
    }
    let (mut message, mut hiding) = (String::new(), false);
    for (at, c) in said.char_indices() {
        match (std::mem::replace(&mut hiding, hidden[at]), hidden[at]) {
            (_, false) => message.push(c),
            (false, true) => message.push_str("[redacted]"),
            (true, true) => {}
        }
    }
    Some(message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn redacted(message: &str, body: Value) -> String {
        let error = redact(Error { status: Some(message.into()), ..Error::invalid(message) }, &body.to_string());
        assert_eq!(error.status, None);
        error.message
    }

    #[test]
    fn an_error_keeps_no_value_in_either_encoding() {
        let body = json!({"metadata": {"name": "store"}, "data": {"a": "aHVudGVyMg==", "b": 123456}});
        let said = "got hunter2, aHVudGVyMg== and 123456 in store";
        assert_eq!(redacted(said, body), "got [redacted], [redacted] and [redacted] in store");
    }

    #[test]
    fn nor_the_start_of_one_where_it_was_cut() {
        let body = json!({"stringData": {"key": "-----BEGIN\nabcdef\nghi"}});
        assert_eq!(redacted("bad key \"-----BEGIN\\nabc…", body), "bad key \"[redacted]…");
    }

    #[test]
    fn values_that_spell_the_replacement_do_not_multiply() {
        let values: Vec<&str> = ["secrets", "red", "act"].into_iter().cycle().take(90).collect();
        assert_eq!(redacted("no secrets here", json!({"value": values})), "no [redacted] here");
    }
}
