//! A full list, gathered and compressed outside the lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Held;
use super::held::{Dictionary, PACKED_FROM};
use crate::{Name, Object};

#[derive(Default)]
pub struct Listing {
    pub(super) objects: BTreeMap<Name, Held>,
    pub(super) dictionary: Option<Arc<Dictionary>>,
    bytes: usize,
}

impl Listing {
    pub(super) fn with(dictionary: Option<Arc<Dictionary>>) -> Self {
        Self { dictionary, ..Self::default() }
    }

    pub fn push(&mut self, object: Arc<Object>) {
        self.push_or_reuse(object, None);
    }

    /// Keeps `cached` if it is the same, so that a relist does not hold two of each object.
    pub fn push_or_reuse(&mut self, object: Arc<Object>, cached: Option<Held>) {
        let mut listed = Held::from(object);
        match (cached.filter(|cached| cached.equals(&listed)), &self.dictionary) {
            (Some(cached), _) => listed = cached,
            (None, Some(dictionary)) => listed.pack(dictionary),
            (None, None) => {}
        }
        self.bytes += listed.weight();
        self.objects.insert(listed.name().clone(), listed);
        if self.dictionary.is_none() && self.bytes > PACKED_FROM {
            let dictionary = self.dictionary.insert(Dictionary::of(self.objects.values()));
            self.objects.values_mut().for_each(|held| held.pack(dictionary));
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
