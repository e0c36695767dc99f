//! What is failing now. A Handler's status, the metrics and the console all show the one [`Summary`] of it.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use crate::text::clip;

/// It is kept for each of any number of objects.
const MAX_MESSAGE: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub objects: usize,
    /// The commonest, and how many objects have it.
    pub reason: String,
    pub with_reason: usize,
}

impl Summary {
    pub fn and(self, other: Self) -> Self {
        let objects = self.objects + other.objects;
        match self.reason == other.reason {
            true => Self { objects, with_reason: self.with_reason + other.with_reason, ..self },
            false => Self { objects, ..if other.with_reason > self.with_reason { other } else { self } },
        }
    }
}

pub struct Failing<K> {
    /// The reason and the message of each one's last failure.
    failures: HashMap<K, (Box<str>, Box<str>)>,
    by_reason: BTreeMap<Box<str>, usize>,
}

impl<K> Default for Failing<K> {
    fn default() -> Self {
        Self { failures: HashMap::new(), by_reason: BTreeMap::new() }
    }
}

impl<K: Clone + Eq + Hash> Failing<K> {
    /// Takes a reason and a message, or nothing for a success. Returns whether the summary may have changed.
    pub fn set(&mut self, key: &K, failure: Option<(&str, &str)>) -> bool {
        let before = match failure {
            Some((reason, message)) => {
                *self.by_reason.entry(reason.into()).or_default() += 1;
                self.failures.insert(key.clone(), (reason.into(), clip(message, MAX_MESSAGE).into()))
            }
            None => self.failures.remove(key),
        };
        let reason = before.as_ref().map(|(reason, _)| &**reason);
        if let Some((reason, count)) = reason.and_then(|reason| Some((reason, self.by_reason.get_mut(reason)?))) {
            *count -= 1;
            if *count == 0 {
                self.by_reason.remove(reason);
            }
        }
        reason != failure.map(|(reason, _)| reason)
    }

    pub fn get(&self, key: &K) -> Option<(&str, &str)> {
        self.failures.get(key).map(|(reason, message)| (&**reason, &**message))
    }

    pub fn forget(&mut self, is_gone: impl Fn(&K) -> bool) {
        let gone: Vec<K> = self.failures.keys().filter(|key| is_gone(key)).cloned().collect();
        gone.iter().for_each(|key| _ = self.set(key, None));
    }

    pub fn summary(&self) -> Summary {
        let commonest = self.by_reason.iter().max_by_key(|(_, count)| **count);
        let (reason, with_reason) = commonest.map(|(reason, count)| (reason.to_string(), *count)).unwrap_or_default();
        Summary { objects: self.failures.len(), reason, with_reason }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::for_seeds;

    #[test]
    fn the_summary_is_of_each_keys_last_result() {
        for_seeds(50, |rng| {
            let (mut failing, mut last) = (Failing::default(), [None; 8]);
            for _ in 0..100 {
                let (key, reason, before) =
                    (rng.usize(..8), [None, Some("A"), Some("B")][rng.usize(..3)], failing.summary());
                last[key] = reason;
                let is_news = failing.set(&key, reason.zip(Some("")));
                let (summary, count) =
                    (failing.summary(), |reason| last.iter().filter(|it| **it == Some(reason)).count());
                assert_eq!(
                    (summary.objects, summary.with_reason),
                    (count("A") + count("B"), count("A").max(count("B")))
                );
                assert!(is_news || summary == before);
            }
        });
    }
}
