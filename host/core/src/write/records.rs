//! What a key last sent for each object, and what came back: enough to write nothing at rest.

use std::collections::HashMap;

/// A failing key that writes ever new objects keeps no more than this.
const MAX_KEPT_AFTER_FAILURE: usize = 4096;

/// One thing that a key writes: an object, by one kind of call, on one subresource.
pub type Part = u64;

#[derive(Debug)]
struct Record {
    intent: u64,
    result: u64,
    renewed: bool,
}

#[derive(Debug, Default)]
pub struct Records(HashMap<Part, Record>);

impl Records {
    /// Whether `intent` was the last one sent, and the object is still as the reply showed it.
    pub fn settled(&mut self, part: Part, intent: u64, current: u64) -> bool {
        let record = self.0.get_mut(&part).filter(|record| record.intent == intent && record.result == current);
        record.map(|record| record.renewed = true).is_some()
    }

    /// The intent of an earlier write of `part` in this very run.
    pub fn this_run(&self, part: Part) -> Option<u64> {
        self.0.get(&part).filter(|record| record.renewed).map(|record| record.intent)
    }

    /// Notes a write. Returns whether it repeated the last intent.
    pub fn sent(&mut self, part: Part, intent: u64, result: u64) -> bool {
        self.0.insert(part, Record { intent, result, renewed: true }).is_some_and(|last| last.intent == intent)
    }

    pub fn forget(&mut self, part: Part) {
        self.0.remove(&part);
    }

    pub(crate) fn end_run(&mut self, succeeded: bool) {
        let keep_all = !succeeded && self.0.len() <= MAX_KEPT_AFTER_FAILURE;
        self.0.retain(|_, record| std::mem::take(&mut record.renewed) || keep_all);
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
    fn only_a_success_drops_what_it_did_not_write() {
        let mut records = Records::default();
        records.sent(1, 10, 20);
        records.end_run(true);
        records.end_run(false);
        assert_eq!(records.0.len(), 1);
        records.end_run(true);
        assert!(records.0.is_empty());
    }
}
