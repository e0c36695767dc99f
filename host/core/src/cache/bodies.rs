//! The whole objects that have been read, beside a watch that holds only metadata.
//!
//! Invariant: a body is served only while the watch shows that very state of its object.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Name, Object};

#[derive(Default)]
pub struct Bodies {
    objects: HashMap<Name, Arc<Object>>,
    bytes: usize,
}

impl Bodies {
    pub fn of(&self, metadata: &Object) -> Option<Arc<Object>> {
        self.objects.get(metadata.name()).filter(|body| body.stamp() == metadata.stamp()).cloned()
    }

    pub fn insert(&mut self, body: Arc<Object>) {
        self.remove(body.name());
        self.bytes += body.weight();
        self.objects.insert(body.name().clone(), body);
    }

    pub fn remove(&mut self, name: &Name) {
        self.bytes -= self.objects.remove(name).map_or(0, |body| body.weight());
    }

    pub fn retain(&mut self, wanted: impl Fn(&Object) -> bool) {
        self.bytes -= self.objects.extract_if(|_, body| !wanted(body)).map(|(_, body)| body.weight()).sum::<usize>();
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}
