//! Writes whose outcome is unknown. Reads that they could affect go to the API server.

use std::collections::HashMap;
use std::time::Instant;

use super::WATCH_CATCHES_UP;
use crate::json::fingerprint;
use crate::{Name, Resource};

#[derive(Hash)]
enum Reach<'a> {
    Object(&'a Name),
    /// A write of an object whose name the server chooses.
    Unnamed(Option<&'a str>),
    List(Option<&'a str>),
}

/// One handler's. Each is kept until the watch must have caught up.
#[derive(Default)]
pub struct UnconfirmedWrites(HashMap<u64, Instant>);

fn key(resource: &Resource, reach: Reach<'_>) -> u64 {
    fingerprint((resource.group(), &resource.plural, reach))
}

impl UnconfirmedWrites {
    /// An empty name stands for one that the server generates.
    pub fn add(&mut self, resource: &Resource, name: &Name, now: Instant) {
        self.0.retain(|_, until| *until > now);
        let object = if name.name().is_empty() { Reach::Unnamed(name.namespace()) } else { Reach::Object(name) };
        for reach in [object, Reach::List(name.namespace()), Reach::List(None)] {
            self.0.insert(key(resource, reach), now + WATCH_CATCHES_UP);
        }
    }

    pub fn affect_object(&self, resource: &Resource, name: &Name, now: Instant) -> bool {
        self.holds(resource, Reach::Object(name), now) || self.holds(resource, Reach::Unnamed(name.namespace()), now)
    }

    pub fn affect_list(&self, resource: &Resource, namespace: Option<&str>, now: Instant) -> bool {
        self.holds(resource, Reach::List(namespace), now)
    }

    fn holds(&self, resource: &Resource, reach: Reach<'_>, now: Instant) -> bool {
        !self.0.is_empty() && self.0.get(&key(resource, reach)).is_some_and(|until| *until > now)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::things;

    #[test]
    fn an_unconfirmed_write_reaches_only_reads_that_it_could_alter_and_passes() {
        let (mut writes, now, things) = (UnconfirmedWrites::default(), Instant::now(), things());
        writes.add(&things, &Name::new("ns", "a"), now);
        assert!(writes.affect_object(&things, &Name::new("ns", "a"), now));
        assert!(writes.affect_list(&things, Some("ns"), now) && writes.affect_list(&things, None, now));
        assert!(!writes.affect_object(&things, &Name::new("ns", "b"), now));
        assert!(!writes.affect_list(&things, Some("other"), now));

        writes.add(&things, &Name::new("ns", ""), now);
        assert!(writes.affect_object(&things, &Name::new("ns", "b"), now));
        assert!(!writes.affect_list(&things, None, now + WATCH_CATCHES_UP));
    }
}
