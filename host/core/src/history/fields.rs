//! The paths at which two states of an object differ.

use std::fmt::Write;

use serde_json::value::RawValue;

use crate::json::{self, Members};
use crate::text::clip;

const MAX_PATHS: usize = 8;
const MAX_KEY_BYTES: usize = 100;
const MAX_DEPTH: usize = 12;
/// It works under the host's lock, so past this it names the field that it would have opened.
const MAX_BYTES_READ: usize = 256 << 10;
const BOOKKEEPING: [&str; 4] = [
    "metadata.resourceVersion",
    "metadata.generation",
    "metadata.managedFields",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// Empty if the difference is not known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fields {
    /// Each ends in a NUL.
    paths: Box<str>,
    has_more: bool,
}

struct Walk {
    path: String,
    found: String,
    count: usize,
    budget: usize,
}

impl Fields {
    /// Both are JSON as the API server writes it, in which equal values have equal text.
    pub fn between(old: &str, new: &str) -> Self {
        let mut walk = Walk { path: String::with_capacity(64), found: String::new(), count: 0, budget: MAX_BYTES_READ };
        walk.compare(old, new, 0);
        Self { paths: walk.found.into(), has_more: walk.count > MAX_PATHS }
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.paths.split_terminator('\0')
    }

    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Those that are wanted, if there are any. The paths that were cut off go with the last one.
    pub(super) fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Option<Self> {
        let paths: String = self.paths().filter(|path| is_wanted(path)).flat_map(|path| [path, "\0"]).collect();
        let has_more = self.has_more && self.paths().last().is_some_and(is_wanted);
        (!paths.is_empty()).then(|| Self { paths: paths.into(), has_more })
    }

    pub(super) fn weight(&self) -> usize {
        self.paths.len()
    }
}

impl Walk {
    /// An empty text is an absent value.
    fn compare(&mut self, old: &str, new: &str, depth: usize) {
        if old == new || self.count > MAX_PATHS || BOOKKEEPING.contains(&&*self.path) {
            return;
        }
        let left = self.budget.checked_sub(old.len() + new.len()).filter(|_| depth < MAX_DEPTH);
        let opened = left.and_then(|left| {
            self.budget = left;
            self.maps(old, new, depth).or_else(|| self.lists(old, new, depth))
        });
        if opened.is_none() && !self.path.is_empty() {
            self.count += 1;
            if self.count <= MAX_PATHS {
                self.found.extend([&self.path, "\0"]);
            }
        }
    }

    fn maps(&mut self, old: &str, new: &str, depth: usize) -> Option<()> {
        fn sorted(text: &str) -> Option<Members<'_>> {
            let mut members = if text.is_empty() { Vec::new() } else { json::members(text).ok()? };
            members.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
            Some(members)
        }
        if [old, new].iter().any(|text| !text.is_empty() && !text.starts_with('{')) {
            return None;
        }
        let (old, new) = (sorted(old)?, sorted(new)?);
        let find = |members: &Members<'_>, key: &str| members.binary_search_by(|(held, _)| (**held).cmp(key)).ok();
        let kept = new.iter().map(|(key, value)| (key, find(&old, key).map_or("", |at| old[at].1), *value));
        let removed = old.iter().filter(|(key, _)| find(&new, key).is_none()).map(|(key, value)| (key, *value, ""));
        let length = self.path.len();
        for (key, before, after) in kept.chain(removed).filter(|(_, before, after)| before != after) {
            self.path.extend([if length == 0 { "" } else { "." }, &clip(key, MAX_KEY_BYTES).replace('\0', " ")]);
            self.compare(before, after, depth + 1);
            self.path.truncate(length);
        }
        (old.len() + new.len() > 0).then_some(())
    }

    fn lists(&mut self, old: &str, new: &str, depth: usize) -> Option<()> {
        fn items(text: &str) -> Option<Vec<&RawValue>> {
            text.starts_with('[').then(|| serde_json::from_str(text).ok())?
        }
        let (old, new) = items(old).zip(items(new)).filter(|(old, new)| old.len() == new.len())?;
        let length = self.path.len();
        for (at, (before, after)) in old.iter().zip(new).enumerate() {
            let _ = write!(self.path, "[{at}]");
            self.compare(before.get(), after.get(), depth + 1);
            self.path.truncate(length);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn paths(old: Value, new: Value) -> Vec<String> {
        Fields::between(&old.to_string(), &new.to_string()).paths().map(Into::into).collect()
    }

    #[test]
    fn changed_added_and_removed_fields_are_named_and_bookkeeping_is_not() {
        let old = json!({"metadata": {"resourceVersion": "1"}, "spec": {"a": [{"x": 1}, 2], "gone": 1, "grows": [1]}});
        let new = json!({
            "metadata": {"resourceVersion": "2", "labels": {"tier": "gold"}},
            "spec": {"a": [{"x": 2}, 2], "empty": {}, "grows": [1, 2]},
        });
        assert_eq!(paths(old, new), ["metadata.labels.tier", "spec.a[0].x", "spec.empty", "spec.grows", "spec.gone"]);
    }

    #[test]
    fn many_fields_are_cut_and_a_large_one_is_named_unopened() {
        let numbers =
            |value: u8| (0..100).map(|key| (key.to_string(), value.into())).collect::<serde_json::Map<_, _>>();
        let many = Fields::between(&json!(numbers(1)).to_string(), &json!(numbers(2)).to_string());
        assert_eq!((many.paths().count(), many.has_more()), (MAX_PATHS, true));
        let large = |fill: &str| json!({"data": {"key": fill.repeat(MAX_BYTES_READ / 3)}});
        assert_eq!(paths(large("a"), large("b")), ["data"]);
    }
}
