//! Reaches an intent that server-side apply cannot, as its merge with what is there is not valid.
//!
//! Invariant: a repair is one patch that holds the whole intent, so the API server takes it only if the result is valid.
//! It drops other writers' fields at the spots that the API server blames, and further out only if that is not enough.

use serde_json::{Map, Value};

use super::body::Fields;

/// How many steps up from each blamed field are given to the intent, in turn.
const WIDTHS: [usize; 4] = [0, 1, 2, usize::MAX];
const MAX_SPOTS: usize = 32;
/// Pairing items is quadratic, so a longer list is taken whole.
const MAX_PAIRED_ITEMS: usize = 256;

pub(super) struct Repair {
    /// The keys that lead to each, through any lists.
    spots: Vec<Vec<String>>,
    tries: usize,
    last: Option<Fields>,
}

/// `spec.ports[0].name` is `spec`, `ports`, `name`, and `data[a.b]` is `data`, `a.b`.
fn keys_of(path: &str) -> Vec<String> {
    let mut keys = Vec::new();
    for part in path.split(']').filter(|_| path != "<nil>") {
        let (dotted, key) = part.split_once('[').unwrap_or((part, "0"));
        keys.extend(dotted.split('.').filter(|key| !key.is_empty()).map(String::from));
        keys.extend((!key.bytes().all(|byte| byte.is_ascii_digit())).then(|| key.into()));
    }
    keys
}

impl Repair {
    /// Absent if the fault is in the metadata, which no merge spoils.
    pub fn of(blamed: &[String]) -> Option<Self> {
        let mut spots: Vec<_> = blamed.iter().take(MAX_SPOTS).map(|path| keys_of(path)).collect();
        spots.extend(blamed.is_empty().then(Vec::new));
        let is_in_metadata = spots.iter().any(|spot| spot.first().is_some_and(|key| key == "metadata"));
        (!is_in_metadata).then_some(Self { spots, tries: 0, last: None })
    }

    /// Has the last patch given again.
    pub fn repeat(&mut self) {
        self.tries = self.tries.saturating_sub(1);
        self.last = None;
    }

    /// The next merge patch to try. `owned` are the sets of fields that the applier owns now.
    pub fn next(&mut self, live: &Value, intent: &Fields, owned: &[Value]) -> Option<Fields> {
        while let Some(width) = WIDTHS.get(self.tries) {
            self.tries += 1;
            let widen = |spot: &Vec<String>| spot.len().saturating_sub(*width).max(1).min(spot.len());
            let spots: Vec<&[String]> = self.spots.iter().map(|spot| &spot[..widen(spot)]).collect();
            let mut desired = live.as_object()?.clone();
            owned.iter().for_each(|set| drop_unwanted(&mut desired, set, intent));
            // What lies beside the intent's top-level fields is never the repair's to drop wholesale.
            let everywhere: Vec<[String; 1]> = intent.keys().map(|key| [key.clone()]).collect();
            let is_vague = spots.iter().any(|spot| spot.is_empty());
            let spots = if is_vague { everywhere.iter().map(|spot| &spot[..]).collect() } else { spots };
            overlay_fields(&mut desired, intent, &spots);
            let mut patch = merge_patch(live.as_object()?, &desired);
            patch.remove("metadata");
            if !patch.is_empty() && self.last.as_ref() != Some(&patch) {
                return Some(self.last.insert(patch).clone());
            }
        }
        None
    }
}

/// A merge patch that removes the fields of these sets which `intent` lacks.
pub(super) fn removal(live: &Fields, sets: &[Value], intent: &Fields) -> Fields {
    let mut desired = live.clone();
    sets.iter().for_each(|set| drop_unwanted(&mut desired, set, intent));
    merge_patch(live, &desired)
}

fn drop_unwanted(live: &mut Fields, set: &Value, intent: &Fields) {
    let members = set.as_object().into_iter().flatten();
    for (key, below) in members.filter_map(|(key, below)| Some((key.strip_prefix("f:")?, below))) {
        let has_members = below.as_object().is_some_and(|it| it.keys().any(|key| key.starts_with("f:")));
        match (live.get_mut(key), intent.get(key)) {
            (Some(Value::Object(inner)), wanted) if has_members => {
                drop_unwanted(inner, below, wanted.and_then(Value::as_object).unwrap_or(&Map::new()));
                if inner.is_empty() && wanted.is_none() {
                    live.remove(key);
                }
            }
            (Some(_), None) => drop(live.remove(key)),
            _ => {}
        }
    }
}

fn overlay_fields(live: &mut Fields, intent: &Fields, spots: &[&[String]]) {
    live.retain(|key, _| !spots.iter().any(|spot| matches!(spot, [last] if last == key)));
    for (key, wanted) in intent {
        let below = spots.iter().filter_map(|spot| spot.split_first()).filter(|(first, _)| *first == key);
        let below: Vec<&[String]> = below.map(|(_, rest)| rest).collect();
        overlay(live.entry(key).or_insert(Value::Null), wanted, &below);
    }
}

/// Merges as an apply would, as far as that can be told without the schema.
fn overlay(live: &mut Value, intent: &Value, spots: &[&[String]]) {
    match (&mut *live, intent) {
        (Value::Object(held), Value::Object(wanted)) => overlay_fields(held, wanted, spots),
        (Value::Array(held), Value::Array(wanted)) if has_names(held) && has_names(wanted) => {
            for item in wanted {
                match held.iter_mut().find(|known| known["name"] == item["name"]) {
                    Some(known) => overlay(known, item, spots),
                    None => held.push(item.clone()),
                }
            }
        }
        (Value::Array(held), Value::Array(wanted)) if spots.is_empty() && holds_all(held, wanted) => {}
        _ => *live = intent.clone(),
    }
}

fn has_names(items: &[Value]) -> bool {
    let is_named = |(at, item): (usize, &Value)| {
        item["name"].is_string() && items[..at].iter().all(|earlier| earlier["name"] != item["name"])
    };
    (1..=MAX_PAIRED_ITEMS).contains(&items.len()) && items.iter().enumerate().all(is_named)
}

fn holds_all(held: &[Value], wanted: &[Value]) -> bool {
    let holds = |held: &Value, wanted: &Value| {
        wanted.as_object().is_some_and(|fields| fields.iter().all(|(key, value)| held[key] == *value))
    };
    held.len().max(wanted.len()) <= MAX_PAIRED_ITEMS
        && wanted.iter().all(|it| held.iter().any(|known| holds(known, it)))
}

fn merge_patch(live: &Fields, desired: &Fields) -> Fields {
    let removed = live.keys().filter(|key| !desired.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = desired.iter().filter(|(key, value)| live.get(*key).unwrap_or(&Value::Null) != *value);
    let changed = changed.map(|(key, value)| match (live.get(key), value) {
        (Some(Value::Object(old)), Value::Object(new)) => (key.clone(), merge_patch(old, new).into()),
        _ => (key.clone(), value.clone()),
    });
    removed.chain(changed).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn patches(blamed: &str, live: Value, intent: Value) -> Vec<Value> {
        let mut repair = Repair::of(&[blamed.into()]).unwrap();
        std::iter::from_fn(|| repair.next(&live, intent.as_object().unwrap(), &[])).map(Value::from).collect()
    }

    #[test]
    fn it_starts_at_the_blamed_field_and_spares_a_sidecar_until_nothing_else_is_left() {
        let (sidecar, ours) = (json!({"name": "mesh"}), json!({"name": "app", "probe": {"http": 1}}));
        let live = json!({"spec": {"size": 9, "containers": [sidecar, {"name": "app", "probe": {"tcp": 1}}]}});
        let tried = patches("spec.containers[1].probe.http", live, json!({"spec": {"containers": [ours]}}));
        let both = json!({"name": "app", "probe": {"http": 1, "tcp": 1}});
        let expected = [
            json!({"spec": {"containers": [sidecar, both]}}),
            json!({"spec": {"containers": [sidecar, ours]}}),
            json!({"spec": {"containers": [ours]}}),
            json!({"spec": {"containers": [ours], "size": null}}),
        ];
        assert_eq!(tried, expected);
    }

    #[test]
    fn a_path_may_hold_indexes_and_keys_with_dots_and_one_in_metadata_is_not_repaired() {
        assert_eq!(keys_of("a.b[0][1].c[d.e].f"), ["a", "b", "c", "d.e", "f"]);
        assert!(keys_of("<nil>").is_empty() && Repair::of(&["metadata.labels".into()]).is_none());
    }

    #[test]
    fn a_removal_takes_only_owned_fields_that_the_intent_lacks() {
        let live = json!({"a": {"old": 1, "kept": 1, "theirs": 1}, "b": {"old": 1}, "c": [1]});
        let set = json!({"f:a": {"f:old": {}, "f:kept": {}}, "f:b": {".": {}, "f:old": {}}, "f:c": {}});
        let patch = removal(live.as_object().unwrap(), &[set], json!({"a": {"kept": 2}}).as_object().unwrap());
        assert_eq!(Value::from(patch), json!({"a": {"old": null}, "b": null, "c": null}));
    }
}
