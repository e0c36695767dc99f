//! What a key last sent for each object, and what came back: enough to write nothing at rest.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{Name, Resource};

/// A failing key that writes ever new objects keeps no more than this.
const MAX_KEPT_AFTER_FAILURE: usize = 4096;

/// One thing that a key writes: an object, by one kind of call, on one subresource.
pub type Part = u64;

#[derive(Debug)]
struct Record {
    intent: u64,
    result: u64,
    renewed: bool,
    /// The call that last came to this intent.
    call: Option<u64>,
}

/// What the host worked out from the text of an apply, so that the same text need not be parsed again.
#[derive(Clone, Debug)]
pub struct Parsed {
    pub resource: Arc<Resource>,
    pub name: Name,
    pub part: Part,
    pub intent: u64,
    /// Whether it sets `status`, so that a change there matters too.
    pub with_status: bool,
}

#[derive(Debug, Default)]
pub struct Records {
    parts: HashMap<Part, Record>,
    calls: HashMap<u64, Parsed>,
}

impl Records {
    /// Whether `intent` was the last one sent, and the object is still as the reply showed it.
    pub fn settled(&mut self, part: Part, intent: u64, current: u64) -> bool {
        let record = self.parts.get_mut(&part).filter(|record| record.intent == intent && record.result == current);
        record.map(|record| record.renewed = true).is_some()
    }

    /// As `settled`; but with no record at all, as after a restart, it makes one if the object itself `shows` the intent.
    pub fn holds(&mut self, part: Part, intent: u64, current: u64, shows: impl FnOnce() -> bool) -> bool {
        if !self.parts.contains_key(&part) && shows() {
            self.sent(part, intent, current);
        }
        self.settled(part, intent, current)
    }

    /// The intent of an earlier write of `part` in this very run.
    pub fn this_run(&self, part: Part) -> Option<u64> {
        self.parts.get(&part).filter(|record| record.renewed).map(|record| record.intent)
    }

    /// Notes a write. Returns whether it repeated the last intent.
    pub fn sent(&mut self, part: Part, intent: u64, result: u64) -> bool {
        self.parts
            .insert(part, Record { intent, result, renewed: true, call: None })
            .is_some_and(|last| last.intent == intent)
    }

    /// Keeps a record that this run has not had to look at.
    pub fn renew(&mut self, part: Part) {
        self.parts.entry(part).and_modify(|record| record.renewed = true);
    }

    /// `call` is a fingerprint of all that went into `parsed`.
    pub fn note_parsed(&mut self, call: u64, parsed: Parsed) {
        if let Some(record) = self.parts.get_mut(&parsed.part) {
            if let Some(earlier) = record.call.replace(call) {
                self.calls.remove(&earlier);
            }
            self.calls.insert(call, parsed);
        }
    }

    pub fn parsed(&self, call: u64) -> Option<&Parsed> {
        self.calls.get(&call)
    }

    pub fn forget(&mut self, part: Part) {
        self.parts.remove(&part);
    }

    pub(crate) fn end_run(&mut self, succeeded: bool) {
        let keep_all = !succeeded && self.parts.len() <= MAX_KEPT_AFTER_FAILURE;
        self.parts.retain(|_, record| std::mem::take(&mut record.renewed) || keep_all);
        self.calls.retain(|call, parsed| self.parts.get(&parsed.part).is_some_and(|record| record.call == Some(*call)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_is_skipped_only_while_intent_and_object_both_hold() {
        let mut records = Records::default();
        assert!(!records.settled(1, 10, 20));
        records.sent(1, 10, 20);
        records.end_run(true);
        assert_eq!(records.this_run(1), None);
        assert!(!records.settled(1, 11, 20) && !records.settled(1, 10, 21) && records.settled(1, 10, 20));
        assert_eq!(records.this_run(1), Some(10));
    }

    #[test]
    fn only_the_last_text_of_a_kept_record_is_remembered() {
        let (mut records, name) = (Records::default(), Name::new("ns", "a"));
        let parsed = Parsed { resource: crate::fixtures::things(), name, part: 1, intent: 10, with_status: false };
        records.sent(1, 10, 20);
        (100..103).for_each(|call| records.note_parsed(call, parsed.clone()));
        records.end_run(true);
        assert!(records.calls.len() == 1 && records.parsed(102).is_some());
        records.end_run(true);
        assert!(records.calls.is_empty());
    }

    #[test]
    fn only_a_success_drops_what_it_did_not_write() {
        let mut records = Records::default();
        records.sent(1, 10, 20);
        records.end_run(true);
        records.end_run(false);
        assert_eq!(records.parts.len(), 1);
        records.end_run(true);
        assert!(records.parts.is_empty());
    }
}
