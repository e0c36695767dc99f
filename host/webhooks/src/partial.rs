//! Makes a partial object fit its type.
//!
//! For a server-side apply, the API server converts what is left of an object without the applier's fields, required or
//! not. Nothing tells such an object from one that may be stored, so it is converted with two different sets of
//! stand-ins, and only what both results agree on is kept.

use serde_json::{Value, json};

/// In bytes added and entries looked at. The schema is the module's own, and may be made to be costly.
pub const MAX_WORK: usize = 1 << 20;
const STAND_IN_BYTES: usize = 1024;

/// The object twice, with other stand-ins for each field that its schema requires and it lacks. Absent if it lacks none.
pub fn complete(object: &str, crds: &[Value]) -> Option<[String; 2]> {
    let object: Value = serde_json::from_str(object).ok()?;
    // Nothing is pruned from one that is being created.
    object["metadata"]["uid"].as_str()?;
    let (group, version) = object["apiVersion"].as_str()?.split_once('/')?;
    let mut specs = crds.iter().map(|crd| &crd["spec"]);
    let spec = specs.find(|spec| spec["group"] == group && spec["names"]["kind"] == object["kind"])?;
    let schema = &spec["versions"].as_array()?.iter().find(|it| it["name"] == version)?["schema"]["openAPIV3Schema"];
    let mut budget = MAX_WORK;
    let mut filled = |choice| {
        let mut object = object.clone();
        fill(&mut object, schema, choice, &mut budget)?.then(|| object.to_string())
    };
    Some([filled(0)?, filled(1)?])
}

/// What two conversions have in common: all that does not come from a stand-in.
pub fn common(first: &str, second: &str) -> Option<String> {
    let (mut first, second): (Value, Value) = (serde_json::from_str(first).ok()?, serde_json::from_str(second).ok()?);
    keep_common(&mut first, &second).then(|| first.to_string())
}

/// Whether anything is left.
fn keep_common(ours: &mut Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) if !ours.is_empty() => {
            ours.retain(|name, field| theirs.get(name).is_some_and(|other| keep_common(field, other)));
            !ours.is_empty()
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len()
                && ours.iter_mut().zip(theirs).all(|(item, other)| keep_common(item, other) || item.is_object())
        }
        (ours, theirs) => ours == theirs,
    }
}

/// Whether it added any. Absent if the budget ran out.
fn fill(value: &mut Value, schema: &Value, choice: u8, budget: &mut usize) -> Option<bool> {
    let mut added = false;
    match value {
        _ if !schema.is_object() => {}
        Value::Object(fields) => {
            for name in schema["required"].as_array().into_iter().flatten().map(Value::as_str) {
                *budget = budget.checked_sub(1 + name?.len())?;
                let (name, field) = (name?, &schema["properties"][name?]);
                if fields.get(name).is_none_or(|held| held.is_null() && field["nullable"] != true) {
                    *budget = budget.checked_sub(STAND_IN_BYTES)?;
                    fields.insert(name.into(), stand_in(field, choice));
                    added = true;
                }
            }
            for (name, field) in fields {
                added |= fill(
                    field,
                    schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]),
                    choice,
                    budget,
                )?;
            }
        }
        Value::Array(items) => {
            for item in items {
                added |= fill(item, &schema["items"], choice, budget)?;
            }
        }
        _ => {}
    }
    Some(added)
}

/// `choice` is 0 or 1. Both give the same only for a default, an empty collection, or the one value that is allowed.
fn stand_in(schema: &Value, choice: u8) -> Value {
    let allowed = schema["enum"].get(usize::from(choice)).or(schema["enum"].get(0));
    if let Some(given) = schema.get("default").or(allowed).filter(|given| !given.is_object() && !given.is_array()) {
        return if given.as_str().is_some_and(|text| text.len() > 256) { "".into() } else { given.clone() };
    }
    match schema["type"].as_str() {
        Some("object") => json!({}),
        Some("array") => json!([]),
        Some("boolean") => (choice == 1).into(),
        Some("string") if schema["format"] == "date-time" => format!("197{choice}-01-01T00:00:00Z").into(),
        Some("string") => {
            choice.to_string().repeat(schema["minLength"].as_u64().unwrap_or(0).clamp(1, 256) as usize).into()
        }
        _ => (schema["minimum"].as_f64().unwrap_or(0.0).ceil() as i64)
            .saturating_add(i64::from(schema["exclusiveMinimum"] == true) + i64::from(choice))
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crds() -> [Value; 1] {
        let storage = json!({"type": "object", "required": ["size"], "properties": {"size": {"type": "integer", "minimum": 1.0}}});
        let spec = json!({
            "required": ["engine", "name", "storage"],
            "properties": {"engine": {"enum": ["a", "b"]}, "name": {"type": "string"}, "storage": storage, "more": {"items": storage}, "backup": storage},
        });
        let version = json!({"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}});
        [json!({"spec": {"group": "acme.io", "names": {"kind": "Thing"}, "versions": [version]}})]
    }

    fn thing(spec: Value) -> String {
        json!({"apiVersion": "acme.io/v1", "kind": "Thing", "metadata": {"uid": "u"}, "spec": spec}).to_string()
    }

    #[test]
    fn only_what_is_required_and_absent_gets_a_stand_in_and_none_is_kept() {
        let partial = thing(json!({"name": "kept", "more": [{}, {"size": 7}], "empty": {}}));
        let whole = |engine, size| {
            let more = json!([{"size": size}, {"size": 7}]);
            thing(json!({"engine": engine, "name": "kept", "storage": {"size": size}, "more": more, "empty": {}}))
        };
        let parsed = |text: &str| serde_json::from_str::<Value>(text).unwrap();
        let [first, second] = complete(&partial, &crds()).unwrap();
        assert_eq!([parsed(&first), parsed(&second)], [parsed(&whole("a", 1)), parsed(&whole("b", 2))]);
        assert_eq!(parsed(&common(&first, &second).unwrap()), parsed(&partial));
    }

    #[test]
    fn a_whole_object_a_new_one_and_a_costly_one_get_none() {
        let whole = thing(json!({"engine": "a", "name": "n", "storage": {"size": 1}}));
        let (new, costly) =
            (thing(json!({})).replace(r#""uid":"u""#, ""), thing(json!({"more": vec![json!({}); 5000]})));
        assert_eq!([whole, new, costly].map(|object| complete(&object, &crds())), [None, None, None]);
    }
}
