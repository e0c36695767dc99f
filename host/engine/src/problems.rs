//! The refusals that a handler is meeting now, and which of them have been told.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use trimtab_core::json::fingerprint;
use trimtab_core::{ControllerId, Error, Key, Rate};

const MAX_ACTIVE: usize = 16;
const MAX_TOLD: usize = 256;
const TOLD_AT_ONCE: u32 = 100;
/// A refusal that has not been met for this long is news again.
const MEMORY: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Problems {
    /// Oldest first, each with the number of keys whose last run met it.
    active: Vec<(u64, Error, usize)>,
    by_key: HashMap<Key, Vec<u64>>,
    told: HashMap<u64, Instant>,
    /// A guest can make up refusals without end. They have a rate of their own, as one may be of its log lines.
    pace: Option<Rate>,
}

impl Problems {
    /// Whether `message` should be logged.
    pub fn is_news(&mut self, message: &str, now: Instant) -> bool {
        if self.told.len() >= MAX_TOLD {
            let middle = self.told.values().next().copied().unwrap_or(now);
            self.told.retain(|_, met| *met > middle);
        }
        let id = fingerprint(message);
        let is_news = self.told.get(&id).is_none_or(|met| *met + MEMORY <= now);
        if is_news && !self.pace.get_or_insert_with(|| Rate::new(1, TOLD_AT_ONCE)).allows(now) {
            return false;
        }
        self.told.insert(id, now);
        is_news
    }

    /// Sets what a key's last run met. Returns whether the list of problems changed.
    pub fn set(&mut self, key: &Key, met: Vec<Error>) -> bool {
        let (mut ids, mut changed) = (Vec::new(), false);
        for error in met {
            let id = fingerprint(&error.message);
            if let Some((.., keys)) = self.active.iter_mut().find(|(known, ..)| *known == id) {
                *keys += 1;
            } else if self.active.len() < MAX_ACTIVE {
                self.active.push((id, error, 1));
                changed = true;
            } else {
                continue;
            }
            ids.push(id);
        }
        let before = if ids.is_empty() { self.by_key.remove(key) } else { self.by_key.insert(key.clone(), ids) };
        for id in before.unwrap_or_default() {
            self.active.retain_mut(|(known, _, keys)| {
                *keys -= usize::from(*known == id);
                changed |= *keys == 0;
                *keys > 0
            });
        }
        changed
    }

    pub fn forget_controller(&mut self, controller: ControllerId) {
        let keys: Vec<Key> = self.by_key.keys().filter(|key| key.controller == controller).cloned().collect();
        for key in keys {
            self.set(&key, Vec::new());
        }
    }

    pub fn active(&self) -> Vec<Error> {
        self.active.iter().map(|(_, error, _)| error.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_distinct_refusals_are_paced_and_one_held_back_is_told_later() {
        let (mut problems, now) = (Problems::default(), Instant::now());
        let told = (0..1000).filter(|count| problems.is_news(&count.to_string(), now)).count();
        assert_eq!(told, TOLD_AT_ONCE as usize);
        let later = now + Duration::from_secs(5);
        assert!(problems.is_news("999", later) && !problems.is_news("0", later));
    }
}
