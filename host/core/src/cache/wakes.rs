//! The wake-ups that one change to the cache gives, and what is behind each.

use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use crate::Key;
use crate::history::{Cause, Change};
use crate::schedule::Wake;

pub(crate) struct Wakes {
    explains: bool,
    list: Vec<(Key, Wake)>,
    /// In order, each with the part of the list that it brought about.
    changes: Vec<(Range<usize>, Arc<Change>)>,
}

impl Wakes {
    pub fn new(explains: bool) -> Self {
        Self { explains, list: Vec::new(), changes: Vec::new() }
    }

    /// Puts those from `first` on down to a change, which is worked out only if there are any.
    pub fn explain(&mut self, first: usize, change: impl FnOnce() -> Change) {
        if self.explains && self.list.len() > first {
            self.changes.push((first..self.list.len(), Arc::new(change())));
        }
    }

    pub fn with_causes(&self) -> impl Iterator<Item = (&Key, Wake, Cause)> {
        let mut changes = self.changes.iter().peekable();
        self.list.iter().enumerate().map(move |(at, (key, wake))| {
            changes.next_if(|(range, _)| range.end <= at);
            let change = changes.peek().filter(|(range, _)| range.contains(&at));
            (key, *wake, change.map_or_else(|| wake.cause(), |(_, change)| Cause::Changed(change.clone())))
        })
    }
}

impl Deref for Wakes {
    type Target = Vec<(Key, Wake)>;

    fn deref(&self) -> &Self::Target {
        &self.list
    }
}

impl DerefMut for Wakes {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.list
    }
}
