//! One condition of the primary.

use std::sync::Arc;

use serde_json::{Value, json};

use super::ownership::Owner;
use super::records::Records;
use super::status_writer::{Clock, MERGE, StatusWriter};
use super::step::{Decision, Outcome, Reply, Step, Write};
use super::{body, conditions};
use crate::{ApiError, Intent, Object, Observed, Result, WriteId};

/// `set-condition` and `remove-condition`.
pub struct EditCondition<'a> {
    writer: StatusWriter<'a>,
    condition_type: Value,
    /// Absent to remove it.
    condition: Option<Value>,
}

impl<'a> EditCondition<'a> {
    pub fn set(owner: Owner<'a>, text: &str, now: Clock) -> Result<Self> {
        let condition = body::parse("condition", text)?;
        Ok(Self {
            writer: StatusWriter::new(owner, now),
            condition_type: condition["type"].clone(),
            condition: Some(condition),
        })
    }

    pub fn remove(owner: Owner<'a>, condition_type: &str, now: Clock) -> Self {
        Self { writer: StatusWriter::new(owner, now), condition_type: condition_type.into(), condition: None }
    }

    fn id(&self) -> WriteId {
        WriteId::of(("condition", &self.condition_type))
    }
}

impl Write for EditCondition<'_> {
    fn plan(&mut self, current: Option<Arc<Object>>, records: &mut Records) -> Decision {
        let Some(primary) = self.writer.begin_attempt(current)? else { return Ok(Step::Done(Outcome::PrimaryGone)) };
        let mut all = conditions::of(primary.status());
        let changes = match &self.condition {
            Some(condition) => conditions::merge(&mut all, condition.clone(), &(self.writer.now)())?,
            None => all.extract_if(.., |condition| condition["type"] == self.condition_type).count() > 0,
        };
        if !changes {
            // The record is how a fight over this condition is recognised.
            records.keep(self.id());
            return Ok(Step::Done(Outcome::Skipped(None)));
        }
        Ok(self.writer.send(MERGE, primary, json!({"conditions": all})))
    }

    fn on_reply(&mut self, reply: Result<Reply, ApiError>, records: &mut Records) -> Decision {
        let (id, intent) = (self.id(), Intent::of(&self.condition));
        match reply {
            Ok(reply) => Ok(self.writer.finish(reply, |_| records.record(id, intent, Observed::of(())))),
            Err(failure) => self.writer.on_failure(failure),
        }
    }
}
