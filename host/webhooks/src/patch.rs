//! Makes a mutation's changes on the request's own object.
//!
//! Invariant: what the module's types dropped or filled in, and its code left alone, stays as the request has it.

use std::collections::{HashMap, VecDeque};

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde_json::{Map, Value};
use trimtab_core::{Error, Result};

/// Each operation repeats its whole path, so a patch could be far larger than its object.
const MAX_PATH_BYTES: usize = 8 << 20;

/// The JSON patch for `original`. `before` is absent if the module has no types.
pub fn of(original: &str, before: Option<&str>, after: &str) -> Result<Patch> {
    let parse = |text: &str| match serde_json::from_str::<Value>(text) {
        Ok(object) if object.is_object() => Ok(object),
        _ => Err(Error::invalid("mutate must give the object, as a JSON object")),
    };
    let (original, after) = (parse(original)?, parse(after)?);
    let wanted = match before {
        Some(before) => carry_over(&original, &parse(before)?, &after),
        None => after,
    };
    if path_bytes(&original, 0) + path_bytes(&wanted, 0) <= MAX_PATH_BYTES {
        return Ok(json_patch::diff(&original, &wanted));
    }
    let fields = |object: &Value| object.as_object().cloned().unwrap_or_default();
    let path = |key: &str| PointerBuf::from_tokens([key]);
    let set = fields(&wanted).into_iter().filter(|(key, value)| original.get(key) != Some(value));
    let set = set.map(|(key, value)| PatchOperation::Add(AddOperation { path: path(&key), value }));
    let removed = original.as_object().into_iter().flat_map(Map::keys).filter(|key| wanted.get(key).is_none());
    Ok(Patch(set.chain(removed.map(|key| PatchOperation::Remove(RemoveOperation { path: path(key) }))).collect()))
}

/// What an operation for each value inside would take.
fn path_bytes(value: &Value, prefix: usize) -> usize {
    let inside = match value {
        Value::Array(items) => items.iter().map(|item| path_bytes(item, prefix + 8)).sum(),
        Value::Object(fields) => fields.iter().map(|(key, field)| path_bytes(field, prefix + key.len() + 1)).sum(),
        _ => 0,
    };
    prefix + 64 + inside
}

/// `before` is `original` as the module's types hold it, and `after` is that with the module's changes.
fn carry_over(original: &Value, before: &Value, after: &Value) -> Value {
    match (original, before, after) {
        _ if before == after => original.clone(),
        (Value::Array(original), Value::Array(before), Value::Array(after)) if original.len() == before.len() => {
            let item = |(item, source): (&Value, Option<usize>)| match source {
                Some(at) => carry_over(&original[at], &before[at], item),
                None => carry_over(&Value::Null, &Value::Null, item),
            };
            after.iter().zip(sources(before, after)).map(item).collect()
        }
        (_, _, Value::Object(after)) => {
            let mut result = original.as_object().cloned().unwrap_or_default();
            let removed = before.as_object().into_iter().flat_map(Map::keys).filter(|key| !after.contains_key(*key));
            for key in after.keys().chain(removed) {
                match after.get(key).unwrap_or(&Value::Null) {
                    new if *new == before[key] => {}
                    // A type writes null for a field that is not set.
                    Value::Null => drop(result.remove(key)),
                    new => drop(result.insert(key.clone(), carry_over(&original[key], &before[key], new))),
                }
            }
            result.into()
        }
        _ => after.clone(),
    }
}

/// For each item of `after`, the item of `before` that it came from: an equal one, else one of its name, else the
/// one that it took the place of.
fn sources(before: &[Value], after: &[Value]) -> Vec<Option<usize>> {
    let (mut sources, mut is_taken) = (vec![None; after.len()], vec![false; before.len()]);
    let keys: [fn(&Value) -> Option<&Value>; 2] = [|item| Some(item), |item| item.get("name")];
    for key in keys {
        let mut free: HashMap<&Value, VecDeque<usize>> = HashMap::new();
        for (at, item) in before.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
            key(item).into_iter().for_each(|key| free.entry(key).or_default().push_back(at));
        }
        for (source, item) in sources.iter_mut().zip(after).filter(|(source, _)| source.is_none()) {
            *source = key(item).and_then(|key| free.get_mut(key)?.pop_front());
            source.inspect(|at| is_taken[*at] = true);
        }
    }
    let mut next = 0;
    for (source, item) in sources.iter_mut().zip(after) {
        // One with another name is another thing.
        if source.is_none() && is_taken.get(next) == Some(&false) && item.get("name").is_none() {
            (*source, is_taken[next]) = (Some(next), true);
        }
        next = source.map_or(next, |at| at + 1);
    }
    sources
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn unknown_fields_survive_and_filled_in_ones_do_not_appear() {
        let original = json!({"spec": {"new": 1, "size": "1024Mi", "drop": 1, "deep": {"new": 2}}});
        let before = json!({"spec": {"size": "1Gi", "drop": 1, "zero": 0}, "status": {}, "extra": {"a": 0}});
        let after = json!({"spec": {"size": "1Gi", "drop": null, "zero": 0, "deep": {"set": 3}}, "status": {}, "extra": {"a": 0, "b": 1}});
        let wanted = json!({"spec": {"new": 1, "size": "1024Mi", "deep": {"new": 2, "set": 3}}, "extra": {"b": 1}});
        assert_eq!(carry_over(&original, &before, &after), wanted);
    }

    #[test]
    fn an_item_keeps_its_unknown_fields_when_it_moves_or_changes_and_passes_them_to_no_other() {
        let original =
            json!([{"name": "a", "new": 1}, {"name": "b", "new": 2}, {"port": 1, "new": 3}, {"name": "c", "new": 4}]);
        let before = json!([{"name": "a"}, {"name": "b"}, {"port": 1}, {"name": "c"}]);
        let after =
            json!([{"name": "sidecar"}, {"name": "a"}, {"name": "b", "image": "x"}, {"port": 2}, {"name": "d"}]);
        let wanted = json!([
            {"name": "sidecar"}, {"name": "a", "new": 1}, {"name": "b", "image": "x", "new": 2}, {"port": 2, "new": 3}, {"name": "d"},
        ]);
        assert_eq!(carry_over(&original, &before, &after), wanted);
    }

    #[test]
    fn neither_depth_nor_long_paths_multiply_the_work() {
        let deep = |leaf: u8| format!("{}{leaf}{}", r#"{"a":"#.repeat(100), "}".repeat(100));
        assert_eq!(of(&deep(0), Some(&deep(0)), &deep(1)).unwrap().len(), 1);

        let wide = |items: usize, gone: &str| json!({"spec": {"k".repeat(100_000): vec![0; items]}, gone: 1});
        let (mut original, after) = (wide(0, "old"), wide(1000, "new"));
        let patch = of(&original.to_string(), None, &after.to_string()).unwrap();
        json_patch::patch(&mut original, &patch).unwrap();
        assert_eq!((patch.len(), original), (3, after));
    }

    fn tree(rng: &mut fastrand::Rng, depth: u8) -> Value {
        match rng.u8(..if depth == 0 { 1 } else { 3 }) {
            0 => rng.u8(..3).into(),
            1 => (0..rng.u8(..4)).map(|_| tree(rng, depth - 1)).collect(),
            _ => (0..rng.u8(..4)).map(|_| (["a", "b", "name"][rng.usize(..3)], tree(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn with_types_that_hide_nothing_the_result_is_what_the_module_made() {
        for seed in 0..5000 {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let (original, after) = (tree(rng, 4), tree(rng, 4));
            assert_eq!(carry_over(&original, &original, &after), after, "seed {seed}");
        }
    }
}
