//! Reads from `managedFields` what each of the host's field managers has applied, so that a host that has
//! just started need not apply it again.
//!
//! Invariant: two hashes are equal only if the manager owns exactly the fields of the intent, with the intent's
//! values. Whoever changes or removes one of those fields takes it from the manager, so drift always shows.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::AppliedFields;

/// Matching list items to their keys is quadratic, so larger objects are simply applied again.
const MAX_BYTES: usize = 256 << 10;
const MAX_LIST_KEYS: usize = 256;
const MAX_MANAGERS: usize = 8;
const OUR_MANAGERS: &str = "trimtab/";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ManagedFieldsEntry<'a> {
    manager: &'a str,
    operation: &'a str,
    api_version: &'a str,
    #[serde(default)]
    subresource: &'a str,
    #[serde(borrow)]
    fields_v1: &'a RawValue,
}

/// `fields` is an object without its `apiVersion`, `kind`, name and namespace, which nobody owns.
pub fn fields_of(manager: &str, subresource: Option<&str>, fields: &Map<String, Value>) -> AppliedFields {
    AppliedFields::of((manager, subresource.unwrap_or_default(), fields))
}

pub(crate) fn all_in(object: &str, managed_fields: &str, api_version: &str) -> Box<[AppliedFields]> {
    if object.len() + managed_fields.len() > MAX_BYTES || !managed_fields.contains(OUR_MANAGERS) {
        return Box::default();
    }
    let entries: Vec<ManagedFieldsEntry<'_>> = serde_json::from_str(managed_fields).unwrap_or_default();
    let live: Value = serde_json::from_str(object).unwrap_or_default();
    // What a `create` left must still be handed to the applier.
    let has_leftovers = |entry: &ManagedFieldsEntry<'_>| {
        entries.iter().any(|e| e.manager == entry.manager && e.operation != "Apply" && e.subresource.is_empty())
    };
    let ours = entries.iter().filter(|entry| entry.manager.starts_with(OUR_MANAGERS)).take(MAX_MANAGERS);
    ours.filter(|entry| entry.operation == "Apply" && entry.api_version == api_version && !has_leftovers(entry))
        .filter_map(|entry| {
            let fields = owned(&live, &serde_json::from_str(entry.fields_v1.get()).ok()?)?;
            Some(fields_of(entry.manager, Some(entry.subresource), fields.as_object()?))
        })
        .collect()
}

/// The part of `live` that a field set names, if all of it is there.
fn owned(live: &Value, set: &Value) -> Option<Value> {
    let set = set.as_object()?;
    let members = set.iter().filter(|(key, _)| *key != ".");
    match live {
        _ if set.is_empty() => Some(live.clone()),
        Value::Object(fields) => members
            .map(|(key, set)| {
                let name = key.strip_prefix("f:")?;
                Some((name.to_owned(), owned(fields.get(name)?, set)?))
            })
            .collect::<Option<Map<_, _>>>()
            .map(Value::Object),
        Value::Array(items) if set.len() <= MAX_LIST_KEYS => {
            let found = members.map(|(key, set)| {
                let at = position(items, key)?;
                Some((at, owned(&items[at], set)?))
            });
            let mut found: Vec<(usize, Value)> = found.collect::<Option<_>>()?;
            found.sort_by_key(|(at, _)| *at);
            Some(found.into_iter().map(|(_, item)| item).collect())
        }
        _ => None,
    }
}

/// The one item that `k:{"name":"web"}` or `v:"text"` stands for.
fn position(items: &[Value], key: &str) -> Option<usize> {
    let (kind, wanted) = key.split_once(':')?;
    let wanted: Value = serde_json::from_str(wanted).ok()?;
    let matches = |item: &Value| match (kind, &wanted) {
        ("k", Value::Object(keys)) => keys.iter().all(|(key, value)| item.get(key) == Some(value)),
        ("v", _) => *item == wanted,
        _ => false,
    };
    let mut found = (0..items.len()).filter(|at| matches(&items[*at]));
    found.next().filter(|_| found.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    const MANAGER: &str = "trimtab/m/c";

    fn holds(change: impl FnOnce(&mut Value, &mut Value)) -> bool {
        let intent = json!({"spec": {"selector": {"a": "1"}, "ports": [{"port": 81}, {"port": 80}], "size": 1}});
        let port = |port: u16| json!({"port": port, "protocol": "TCP"});
        let key = |number: u16| format!("k:{}", port(number));
        let mut live = json!({"spec": {
            "selector": {"a": "1"}, "ports": [port(81), port(9), port(80)], "size": 1, "defaulted": true,
        }});
        let ports = json!({key(80): {".": {}, "f:port": {}}, key(81): {".": {}, "f:port": {}}});
        let set = json!({"f:spec": {"f:selector": {}, "f:ports": ports, "f:size": {}}});
        let mut entries = json!([{"manager": MANAGER, "operation": "Apply", "apiVersion": "v1", "fieldsV1": set}]);
        change(&mut live["spec"], &mut entries);
        all_in(&live.to_string(), &entries.to_string(), "v1").contains(&fields_of(
            MANAGER,
            None,
            intent.as_object().unwrap(),
        ))
    }

    #[test]
    fn defaults_and_the_fields_of_others_do_not_matter() {
        assert!(holds(|_, _| {}));
    }

    #[test]
    fn drift_of_any_kind_shows() {
        assert!(!holds(|live, _| live["size"] = json!(2)), "a changed value");
        assert!(!holds(|live, _| drop(live.as_object_mut().unwrap().remove("size"))), "a removed field");
        assert!(!holds(|live, _| live["selector"]["b"] = json!("2")), "a key added to an atomic map");
        assert!(!holds(|live, _| live["ports"].as_array_mut().unwrap().reverse()), "another order");
    }

    #[test]
    fn what_the_manager_owns_must_be_the_intent_and_no_more() {
        let more = |_: &mut Value, entries: &mut Value| entries[0]["fieldsV1"]["f:spec"]["f:defaulted"] = json!({});
        assert!(!holds(more), "a field that the apply would drop");
        assert!(!holds(|_, entries| entries[0]["apiVersion"] = json!("v2")));
        assert!(!holds(|_, entries| entries[0]["subresource"] = json!("status")));
        assert!(!holds(|_, entries| {
            let created = json!({"manager": MANAGER, "operation": "Update", "apiVersion": "v1", "fieldsV1": {}});
            entries.as_array_mut().unwrap().push(created);
        }));
    }
}
