//! What a key last sent for each object, and what came back: enough to write nothing at rest.

use std::collections::HashMap;
use std::sync::Arc;

use crate::{CallId, Intent, Name, Object, ObjectId, Observed, Resource, WriteId};

/// A failing key that writes ever new objects keeps no more than this.
const MAX_KEPT_AFTER_FAILURE: usize = 4096;

/// A key applies to an object either as its owner or as a stranger.
pub(super) fn apply_id(object: ObjectId, is_child: bool, subresource: Option<&str>) -> WriteId {
    WriteId::of(("apply", object, is_child, subresource))
}

#[derive(Debug)]
struct Record {
    intent: Intent,
    result: Observed,
    renewed: bool,
    /// The call that last came to this intent.
    call: Option<CallId>,
}

/// What the host worked out from the text of an apply, so that the same text need not be parsed again.
#[derive(Clone, Debug)]
pub struct ParsedApply {
    pub resource: Arc<Resource>,
    pub name: Name,
    pub id: WriteId,
    pub intent: Intent,
    /// Whether it sets `status`, so that a change there matters too.
    pub with_status: bool,
    pub is_child: bool,
}

impl ParsedApply {
    /// What of the object this apply could have set.
    pub fn observe(&self, object: &Object) -> Observed {
        if self.with_status { Observed::of(object.stamp()) } else { Observed::of((object.uid(), object.content())) }
    }
}

#[derive(Debug, Default)]
pub struct Records {
    writes: HashMap<WriteId, Record>,
    calls: HashMap<CallId, ParsedApply>,
}

impl Records {
    /// Whether `intent` was the last one sent, and the object is still as the reply showed it.
    pub fn is_settled(&mut self, id: WriteId, intent: Intent, current: Observed) -> bool {
        let record = self.writes.get_mut(&id).filter(|record| record.intent == intent && record.result == current);
        record.map(|record| record.renewed = true).is_some()
    }

    /// As `is_settled`; but with no record at all, as after a restart, it makes one if the object itself `shows` the intent.
    pub fn is_settled_or(
        &mut self,
        id: WriteId,
        intent: Intent,
        current: Observed,
        shows: impl FnOnce() -> bool,
    ) -> bool {
        if !self.writes.contains_key(&id) && shows() {
            self.record(id, intent, current);
        }
        self.is_settled(id, intent, current)
    }

    /// The intent of an earlier write of `id` in this very run.
    pub fn this_run(&self, id: WriteId) -> Option<Intent> {
        self.writes.get(&id).filter(|record| record.renewed).map(|record| record.intent)
    }

    /// Notes a write. Returns whether it repeated the last intent.
    pub fn record(&mut self, id: WriteId, intent: Intent, result: Observed) -> bool {
        self.writes
            .insert(id, Record { intent, result, renewed: true, call: None })
            .is_some_and(|last| last.intent == intent)
    }

    /// Keeps a record that this run has not had to look at.
    pub fn keep(&mut self, id: WriteId) {
        self.writes.entry(id).and_modify(|record| record.renewed = true);
    }

    /// `call` is a fingerprint of all that went into `parsed`.
    pub fn note_parsed(&mut self, call: CallId, parsed: ParsedApply) {
        if let Some(record) = self.writes.get_mut(&parsed.id) {
            if let Some(earlier) = record.call.replace(call) {
                self.calls.remove(&earlier);
            }
            self.calls.insert(call, parsed);
        }
    }

    pub fn parsed(&self, call: CallId) -> Option<&ParsedApply> {
        self.calls.get(&call)
    }

    pub fn forget(&mut self, id: WriteId) {
        self.writes.remove(&id);
    }

    pub(crate) fn end_run(&mut self, succeeded: bool) {
        let keep_all = !succeeded && self.writes.len() <= MAX_KEPT_AFTER_FAILURE;
        self.writes.retain(|_, record| std::mem::take(&mut record.renewed) || keep_all);
        self.calls.retain(|call, parsed| self.writes.get(&parsed.id).is_some_and(|record| record.call == Some(*call)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id() -> WriteId {
        WriteId::of(1)
    }

    #[test]
    fn a_write_is_skipped_only_while_intent_and_object_both_hold() {
        let mut records = Records::default();
        assert!(!records.is_settled(id(), Intent::of(10), Observed::of(20)));
        records.record(id(), Intent::of(10), Observed::of(20));
        records.end_run(true);
        assert_eq!(records.this_run(id()), None);
        assert!(
            !records.is_settled(id(), Intent::of(11), Observed::of(20))
                && !records.is_settled(id(), Intent::of(10), Observed::of(21))
                && records.is_settled(id(), Intent::of(10), Observed::of(20))
        );
        assert_eq!(records.this_run(id()), Some(Intent::of(10)));
    }

    #[test]
    fn only_the_last_text_of_a_kept_record_is_remembered() {
        let (mut records, name) = (Records::default(), Name::new("ns", "a"));
        let parsed = ParsedApply {
            resource: crate::fixtures::things(),
            name,
            id: id(),
            intent: Intent::of(10),
            with_status: false,
            is_child: true,
        };
        records.record(id(), Intent::of(10), Observed::of(20));
        (100..103).for_each(|call| records.note_parsed(CallId::of(call), parsed.clone()));
        records.end_run(true);
        assert!(records.calls.len() == 1 && records.parsed(CallId::of(102)).is_some());
        records.end_run(true);
        assert!(records.calls.is_empty());
    }

    #[test]
    fn only_a_success_drops_what_it_did_not_write() {
        let mut records = Records::default();
        records.record(id(), Intent::of(10), Observed::of(20));
        records.end_run(true);
        records.end_run(false);
        assert_eq!(records.writes.len(), 1);
        records.end_run(true);
        assert!(records.writes.is_empty());
    }
}
