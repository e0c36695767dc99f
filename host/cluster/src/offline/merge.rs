//! Server-side apply without a schema: maps merge by key, and lists are replaced whole.

use serde_json::Value;

/// Removes from `live` what `last` set and `next` does not, and then sets `next`.
pub fn apply(live: &mut Value, last: &Value, next: &Value) {
    let (Value::Object(fields), Value::Object(wanted)) = (&mut *live, next) else {
        return live.clone_from(next);
    };
    for (key, dropped) in last.as_object().into_iter().flatten().filter(|(key, _)| !wanted.contains_key(*key)) {
        let Some(held) = fields.get_mut(key) else { continue };
        let empty = if dropped.is_array() { Value::Array(Vec::new()) } else { Value::Object(Default::default()) };
        member(key, held, dropped, &empty);
        if *held == empty {
            fields.remove(key);
        }
    }
    for (key, value) in wanted {
        member(key, fields.entry(key).or_insert(Value::Null), &last[key], value);
    }
    fields.retain(|key, value| !value.is_null() || !wanted.contains_key(key));
}

/// The two lists of `metadata` that writers share are merged as sets.
fn member(key: &str, live: &mut Value, last: &Value, next: &Value) {
    match (live, next) {
        (Value::Array(items), Value::Array(wanted)) if matches!(key, "finalizers" | "ownerReferences") => {
            let among = |list: &[Value], item: &Value| {
                list.iter().any(|other| other.get("uid").unwrap_or(other) == item.get("uid").unwrap_or(item))
            };
            items.retain(|item| !among(wanted, item) && !among(last.as_array().map_or(&[], Vec::as_slice), item));
            items.extend(wanted.iter().cloned());
        }
        (live, _) => apply(live, last, next),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn an_apply_drops_only_what_it_set_before() {
        let mut live =
            json!({"data": {"ours": 1, "theirs": 2}, "only": {"ours": 1}, "list": [1, 2], "finalizers": ["a", "b"]});
        let last = json!({"data": {"ours": 1}, "only": {"ours": 1}, "finalizers": ["b"]});
        apply(&mut live, &last, &json!({"list": [3], "finalizers": ["c"]}));
        assert_eq!(live, json!({"data": {"theirs": 2}, "list": [3], "finalizers": ["a", "c"]}));
    }
}
