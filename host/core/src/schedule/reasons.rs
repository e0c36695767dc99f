//! Why a key is to run, kept for people. Nothing is decided by it.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Stamp;
use crate::history::{Cause, Change, Reach};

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
    pub fn mark_echoes(&mut self, own: &HashMap<Stamp, Reach>, they_wake: bool) {
        let mut split_off = Vec::new();
        self.0.retain_mut(|cause| match cause {
            Cause::Changed(change) if let Some(reach) = own.get(&change.stamp) => {
                let part = |difference| Arc::new(Change { difference, ..Change::clone(change) });
                *cause = match reach.divide(&change.difference) {
                    Some((echo, foreign)) => {
                        split_off.extend(echo.filter(|_| they_wake).map(part));
                        Cause::Changed(part(foreign))
                    }
                    None => Cause::Echo(change.clone()),
                };
                they_wake
            }
            _ => true,
        });
        split_off.into_iter().for_each(|echo| self.add(Cause::Echo(echo)));
    }

    pub fn take(&mut self) -> Vec<Cause> {
        std::mem::take(&mut self.0)
    }
}
