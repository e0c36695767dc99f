//! Rule 5: what has been written, and so what may no longer be shown.

use std::collections::BTreeSet;

use crate::server::{Scope, Server, Slot, Snapshot, Version};

#[derive(Default)]
pub struct Freshness {
    floors: Snapshot,
    /// By UID: a deletion's reply has no version by which to hide an earlier namesake that no cache has seen yet.
    deleted: BTreeSet<Version>,
}

impl Freshness {
    pub fn wrote(&mut self, slot: Slot, version: Version) {
        self.floors[slot] = self.floors[slot].max(version);
    }

    pub fn deleted(&mut self, uid: Version) {
        self.deleted.insert(uid);
    }

    /// Each slot's part of an answer, be it absence, must have been true at or after the last write to it.
    pub fn check(&self, server: &Server, scope: &Scope, answer: &Snapshot) {
        for slot in scope.slots.clone() {
            let floor = self.floors[slot];
            if let Some(seen) = server.state(answer[slot]) {
                assert!(
                    seen.version >= floor,
                    "rule 5: slot {slot} reads as v{} after a write of v{floor}",
                    seen.version
                );
                assert!(
                    !self.deleted.contains(&seen.uid),
                    "rule 5: slot {slot} reads as v{} after its deletion",
                    seen.version
                );
                continue;
            }
            let mut version = server.latest[slot];
            while scope.holds(server.state(version)) {
                assert!(version > floor, "rule 5: slot {slot} is missing from {scope:?} after a write of v{floor}");
                version = server.revision(version).previous;
            }
        }
    }
}
