//! Why a key is to run, kept for people. Nothing is decided by it.

use std::collections::HashSet;

use crate::history::Cause;

const MAX_CAUSES: usize = 12;

#[derive(Debug, Default)]
pub(super) struct Reasons(Vec<Cause>);

impl Reasons {
    pub fn add(&mut self, cause: Cause) {
        let cause = if self.0.len() < MAX_CAUSES { cause } else { Cause::More };
        if !self.0.contains(&cause) {
            self.0.reserve_exact(1);
            self.0.push(cause);
        }
    }

    /// Tells the changes that a run made itself from those of others, and drops them if they wake nothing.
    pub fn mark_echoes(&mut self, own: &HashSet<u64>, they_wake: bool) {
        self.0.retain_mut(|cause| match cause {
            Cause::Changed(change) if own.contains(&change.stamp) => {
                *cause = Cause::Echo(change.clone());
                they_wake
            }
            _ => true,
        });
    }

    pub fn take(&mut self) -> Vec<Cause> {
        std::mem::take(&mut self.0)
    }
}
