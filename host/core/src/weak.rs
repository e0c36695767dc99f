//! Values that are shared by key, and last only while someone holds them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

pub struct WeakMap<V>(HashMap<Box<str>, Weak<V>>);

impl<V> Default for WeakMap<V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<V> WeakMap<V> {
    pub fn get(&self, key: &str) -> Option<Arc<V>> {
        self.0.get(key).and_then(Weak::upgrade)
    }

    pub fn get_or_insert_with(&mut self, key: &str, make: impl FnOnce() -> Arc<V>) -> Arc<V> {
        self.get(key).unwrap_or_else(|| {
            // Only in place of growing, so that many inserts take linear time.
            if self.0.len() == self.0.capacity() {
                self.0.retain(|_, value| value.strong_count() > 0);
            }
            let value = make();
            self.0.insert(key.into(), Arc::downgrade(&value));
            value
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_while_it_is_held_and_dropped_ones_do_not_pile_up() {
        let mut map = WeakMap::default();
        let held = map.get_or_insert_with("held", || Arc::new(-1));
        for n in 0..1000 {
            assert_eq!(*map.get_or_insert_with(&n.to_string(), || Arc::new(n)), n);
        }
        assert!(map.0.len() < 10 && map.get("999").is_none());
        assert!(Arc::ptr_eq(&held, &map.get_or_insert_with("held", || Arc::new(0))));
    }
}
