//! Compares a value with what a case expects of it.

use serde_json::{Value, json};
use trimtab_tests::{items, text};

/// Says where `value` departs from `pattern`. `results` is what `$same` points into.
pub fn check(pattern: &Value, value: &Value, results: &Value) -> Result<(), String> {
    let matches = |pattern: &Value, value: &Value| check(pattern, value, results).is_ok();
    let inside = |key: &dyn std::fmt::Display, pattern, value| {
        check(pattern, value, results).map_err(|why| format!("/{key}{why}"))
    };
    let operator = pattern.as_object().and_then(|fields| fields.iter().find(|(key, _)| key.starts_with('$')));
    let holds = match (operator, pattern, value) {
        (Some((operator, argument)), ..) => match operator.as_str() {
            "$not" => !matches(argument, value),
            "$any" => items(argument).iter().any(|choice| matches(choice, value)),
            "$has" if value.is_array() => items(value).iter().any(|item| matches(argument, item)),
            "$has" => argument.as_str().is_some_and(|part| text(value).contains(part)),
            "$same" => !value.is_null() && results.pointer(text(argument)) == Some(value),
            "$since" => {
                let span = text(argument).parse().unwrap()..=jiff::Timestamp::now().as_millisecond();
                value.as_i64().is_some_and(|time| span.contains(&time))
            }
            unknown => panic!("a pattern has no operator {unknown}"),
        },
        (None, Value::Object(fields), Value::Object(_)) => {
            return fields.iter().try_for_each(|(key, pattern)| inside(key, pattern, &value[key]));
        }
        (None, Value::Array(patterns), Value::Array(values)) if patterns.len() == values.len() => {
            return patterns
                .iter()
                .zip(values)
                .enumerate()
                .try_for_each(|(i, (pattern, value))| inside(&i, pattern, value));
        }
        _ => pattern == value,
    };
    if holds { Ok(()) } else { Err(format!(": expected {:.400}, got {:.800}", pattern.to_string(), value.to_string())) }
}

/// What a step says of its own result. One that says nothing must succeed; `null` must be skipped.
pub fn of_step(step: &Value) -> Value {
    match (step.get("ok"), step.get("error")) {
        (_, Some(Value::String(reason))) => json!({"error": {"reason": reason}}),
        (_, Some(error)) => json!({"error": error}),
        (Some(ok), None) => json!({"ok": ok, "error": null}),
        (None, None) if step.is_null() => Value::Null,
        (None, None) => json!({"error": null}),
    }
}

#[test]
fn a_pattern_accepts_only_what_it_describes() {
    let results = json!([{"ok": "same"}]);
    for (pattern, accepted, refused) in [
        (json!({"a": 1}), json!({"a": 1, "b": 2}), json!({"b": 2})),
        (json!({"a": null}), json!({}), json!(null)),
        (json!([1]), json!([1]), json!([1, 1])),
        (json!(i64::MAX), json!(i64::MAX), json!(i64::MAX as f64)),
        (json!({"$not": null}), json!(0), json!(null)),
        (json!({"$any": [1, 2]}), json!(2), json!(3)),
        (json!({"$has": "b"}), json!("abc"), json!("ac")),
        (json!({"$has": {"a": 1}}), json!([{}, {"a": 1}]), json!(null)),
        (json!({"$same": "/0/ok"}), json!("same"), json!("other")),
        (json!({"$since": "5"}), json!(5), json!(4)),
    ] {
        assert_eq!(check(&pattern, &accepted, &results), Ok(()));
        assert!(check(&pattern, &refused, &results).is_err(), "{pattern} accepts {refused}");
    }
}
