//! Makes a partial object fit its type.
//!
//! For a server-side apply, the API server converts what is left of an object without the applier's fields, required or
//! not. It then looks only at which fields the result has, so there stand-ins are never stored.

use serde_json::{Value, json};

/// Adding more would mean a schema that is made to be costly.
const MAX_STAND_INS: usize = 4096;

/// The object with a stand-in for each field that its schema requires and it lacks. Absent if it lacks none.
pub fn complete(object: &str, crds: &[Value]) -> Option<String> {
    let mut object: Value = serde_json::from_str(object).ok()?;
    let (group, version) = object["apiVersion"].as_str()?.split_once('/')?;
    let spec = crds
        .iter()
        .map(|crd| &crd["spec"])
        .find(|spec| spec["group"] == group && spec["names"]["kind"] == object["kind"])?;
    let schema = &spec["versions"].as_array()?.iter().find(|it| it["name"] == version)?["schema"]["openAPIV3Schema"];
    let mut added = 0;
    fill(&mut object, schema, &mut added);
    (added > 0).then(|| object.to_string())
}

fn fill(value: &mut Value, schema: &Value, added: &mut usize) {
    match value {
        _ if !schema.is_object() => {}
        Value::Object(fields) => {
            let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
            for name in required.take(MAX_STAND_INS - *added) {
                if fields
                    .get(name)
                    .is_none_or(|field| field.is_null() && schema["properties"][name]["nullable"] != true)
                {
                    fields.insert(name.into(), stand_in(&schema["properties"][name]));
                    *added += 1;
                }
            }
            for (name, field) in fields {
                fill(field, schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]), added);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| fill(item, &schema["items"], added)),
        _ => {}
    }
}

fn stand_in(schema: &Value) -> Value {
    if let Some(given) =
        schema.get("default").or(schema["enum"].get(0)).filter(|given| !given.is_object() && !given.is_array())
    {
        return if given.as_str().is_some_and(|text| text.len() > 256) { "".into() } else { given.clone() };
    }
    match schema["type"].as_str() {
        Some("object") => json!({}),
        Some("array") => json!([]),
        Some("boolean") => false.into(),
        Some("string") if schema["format"] == "date-time" => "1970-01-01T00:00:00Z".into(),
        Some("string") => "0".repeat(schema["minLength"].as_u64().unwrap_or(0).min(256) as usize).into(),
        _ => (schema["minimum"].as_f64().unwrap_or(0.0).ceil() as i64)
            .saturating_add((schema["exclusiveMinimum"] == true).into())
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_required_and_absent_gets_a_stand_in() {
        let storage = json!({"type": "object", "required": ["size"], "properties": {"size": {"type": "integer", "minimum": 1.0}}});
        let spec = json!({
            "required": ["engine", "name", "storage"],
            "properties": {"engine": {"enum": ["a", "b"]}, "name": {"type": "string"}, "storage": storage, "more": {"items": storage}, "backup": storage},
        });
        let version = json!({"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}});
        let crds = [json!({"spec": {"group": "acme.io", "names": {"kind": "Thing"}, "versions": [version]}})];
        let thing = |spec: Value| json!({"apiVersion": "acme.io/v1", "kind": "Thing", "spec": spec}).to_string();
        let whole = thing(json!({"engine": "a", "name": "kept", "storage": {"size": 1}, "more": [{"size": 1}]}));
        assert_eq!(complete(&thing(json!({"name": "kept", "more": [{}]})), &crds).unwrap(), whole);
        assert_eq!(complete(&whole, &crds), None);
    }
}
