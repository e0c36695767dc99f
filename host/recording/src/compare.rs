//! Finds where a call differs from the recorded one. What was left out of the recording matches anything.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;
use serde_json::Value;
use trimtab_core::text::clip;

use super::LEFT_OUT;
use super::exchange::JSON_ARGUMENTS;

const MAX_DIFFERENCES: usize = 20;

#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub path: String,
    /// As JSON, or `absent`.
    pub recorded: String,
    pub now: String,
}

pub(super) fn text_matches(recorded: &str, now: &str) -> bool {
    if recorded == now {
        return true;
    }
    let recorded = recorded.replace(&STANDARD.encode(LEFT_OUT), LEFT_OUT);
    let parts: Vec<&str> = recorded.split(LEFT_OUT).collect();
    let [first, parts @ .., last] = &parts[..] else { return false };
    let middle = now.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle.and_then(|middle| parts.iter().try_fold(middle, |rest, part| Some(rest.split_once(part)?.1))).is_some()
}

/// Empty if they are the same call. The order of keys and the spacing of JSON do not count.
pub(super) fn differences(recorded: &Value, now: &Value) -> Vec<Difference> {
    let open = |call: &Value| {
        let mut call = call.clone();
        for name in JSON_ARGUMENTS {
            if let Some(Ok(parsed)) = call[name].as_str().map(serde_json::from_str) {
                call[name] = parsed;
            }
        }
        call
    };
    let mut found = Vec::new();
    if recorded != now {
        walk("", Some(&open(recorded)), Some(&open(now)), &mut found);
    }
    found
}

fn walk(path: &str, recorded: Option<&Value>, now: Option<&Value>, found: &mut Vec<Difference>) {
    match (recorded, now) {
        _ if recorded == now || found.len() >= MAX_DIFFERENCES => {}
        (Some(Value::String(old)), Some(new))
            if old == LEFT_OUT || new.as_str().is_some_and(|new| text_matches(old, new)) => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                walk(&format!("{path}.{key}"), old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) => {
            (0..old.len().max(new.len()))
                .for_each(|at| walk(&format!("{path}[{at}]"), old.get(at), new.get(at), found));
        }
        _ => {
            let show = |side: Option<&Value>| {
                side.map_or_else(|| "absent".into(), |value| clip(&value.to_string(), 200).into())
            };
            found.push(Difference {
                path: path.trim_start_matches('.').into(),
                recorded: show(recorded),
                now: show(now),
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_was_left_out_matches_anything_and_the_text_around_it_does_not() {
        assert!(text_matches("postgres://[left out]:[left out]@db", "postgres://me:hunter2@db"));
        assert!(!text_matches("postgres://[left out]@db", "mysql://me@db") && !text_matches("a", "ab"));
    }

    #[test]
    fn json_is_compared_by_value_and_a_difference_has_its_path() {
        let apply = |object: &str| json!({"function": "apply", "object": object});
        assert!(differences(&apply(r#"{"a":1,"b":[2]}"#), &apply(r#"{"b": [2], "a": 1}"#)).is_empty());
        let found = differences(&apply(r#"{"b":[2]}"#), &apply(r#"{"b":[2,3]}"#));
        assert_eq!([&found[0].path, &found[0].recorded, &found[0].now], ["object.b[1]", "absent", "3"]);
    }
}
