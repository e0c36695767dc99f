//! Status conditions, merged by `type`.

use serde_json::Value;

use super::body::Fields;
use crate::{Error, Result, json};

const TRANSITION: &str = "lastTransitionTime";

/// The conditions in the text of a status.
pub fn of(status: &str) -> Vec<Value> {
    json::member(status, "conditions").and_then(|list| serde_json::from_str(list).ok()).unwrap_or_default()
}

/// Puts `condition` in the place of the one of its type, and returns whether that changed anything.
pub fn merge(conditions: &mut Vec<Value>, condition: Value, now: &str) -> Result<bool> {
    let mut condition = match condition {
        Value::Object(fields) if fields.get("type").and_then(Value::as_str).is_some_and(|name| !name.is_empty()) => {
            fields
        }
        _ => return Err(Error::invalid("a condition must be an object with a type")),
    };
    if !matches!(condition.get("status").and_then(Value::as_str), Some("True" | "False" | "Unknown")) {
        return Err(Error::invalid("a condition's status must be the string True, False or Unknown"));
    }
    condition.retain(|_, value| !value.is_null());
    let place = conditions.iter().position(|held| held["type"] == condition["type"]);
    let held = place.and_then(|place| conditions[place].as_object());
    let steady = held.filter(|held| held.get("status") == condition.get("status"));
    if steady.is_some_and(|held| substance(held).eq(substance(&condition))) {
        return Ok(false);
    }
    let since = steady.and_then(|held| held.get(TRANSITION)).filter(|since| since.is_string());
    condition.insert(TRANSITION.into(), since.cloned().unwrap_or_else(|| now.into()));
    match place {
        Some(place) => conditions[place] = condition.into(),
        None => conditions.push(condition.into()),
    }
    Ok(true)
}

/// Built-in kinds drop empty fields and add null ones, so neither counts as a difference.
fn substance(condition: &Fields) -> impl Iterator<Item = (&String, &Value)> {
    condition.iter().filter(|(key, value)| *key != TRANSITION && !value.is_null() && **value != "" && **value != 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_transition_time_moves_only_with_the_status_and_others_are_left_alone() {
        let theirs = json!({"type": "Theirs", "status": "True"});
        let mut conditions = vec![theirs.clone()];
        let mut set = |status: &str, reason: &str, now: &str| {
            let condition =
                json!({"type": "Ready", "status": status, "reason": reason, "message": "", TRANSITION: "guest"});
            let changed = merge(&mut conditions, condition, now).unwrap();
            (changed, conditions[1][TRANSITION].as_str().unwrap().to_owned())
        };
        assert_eq!(set("False", "A", "t1"), (true, "t1".into()));
        assert_eq!(set("False", "A", "t2"), (false, "t1".into()));
        assert_eq!(set("False", "B", "t3"), (true, "t1".into()));
        assert_eq!(set("True", "B", "t4"), (true, "t4".into()));
        assert_eq!((conditions.len(), &conditions[0]), (2, &theirs));
    }

    #[test]
    fn a_malformed_condition_is_invalid() {
        for condition in [json!(1), json!({"status": "True"}), json!({"type": "A", "status": true})] {
            assert!(merge(&mut vec![json!("junk")], condition, "now").is_err());
        }
    }
}
