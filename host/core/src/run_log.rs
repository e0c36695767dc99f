//! The one log of a run. Each call of the guest adds one record to it.
//!
//! Subscriptions, the scheduler, `prune`, history and traces derive from it, so they cannot disagree. A run may
//! make any number of calls, so a record is summed up as it is added, and only the first steps are kept.

use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Duration;

use crate::cache::Subscription;
use crate::history::{Difference, Effect, Reach, Step};
use crate::json::first_difference;
use crate::schedule::{Effects, Ending};
use crate::text::clip;
use crate::write::Change;
use crate::{Error, Failure, ObjectId, OutageId, RunResult, Stamp, reason};

const MAX_STEPS: usize = 200;
/// For the Handler's status.
const MAX_REFUSALS: usize = 4;
const MAX_ERRORS: usize = 4;
const MAX_FAILED_WRITES: usize = 1024;

/// What the host has learned about one call.
#[derive(Default)]
pub struct CallRecord {
    /// For people. Its `function` is empty if the call is not worth showing.
    pub step: Step,
    pub is_write: bool,
    /// The object that it is about, once that is known.
    pub subject: Option<ObjectId>,
    /// The object that it named, which `prune` must keep.
    pub named: Option<ObjectId>,
    /// What its reads subscribed to.
    pub subscriptions: Vec<Subscription>,
    /// The states that its requests left behind, by which their echoes are known.
    pub stamps: Vec<(Stamp, Reach)>,
    /// Of its last request.
    pub reach: Reach,
    pub changes: Vec<Change>,
    /// It read what no watch covers.
    pub needs_polling: bool,
    pub requeue: Option<Duration>,
    pub found_primary_gone: bool,
    /// The host has written down how the run ended, which is no cause for another.
    pub is_report: bool,
}

/// What the guest got back.
#[derive(Clone, Copy)]
pub enum Answer<'a> {
    Done,
    Absent,
    Listed(usize),
    /// An HTTP status.
    Status(u16),
    Exited(i32),
    Connected,
    Failed(&'a Error),
    /// The run ended first.
    CutOff,
}

pub struct RunLog {
    /// The call under way. Only calls that touch no object can overlap it, and they bring their own records.
    pub current: CallRecord,
    primary: ObjectId,
    keeps_steps: bool,
    steps: Vec<Step>,
    steps_left_out: usize,
    /// With whether the last call that named it found it absent.
    named: HashMap<ObjectId, bool>,
    subscriptions: HashSet<Subscription>,
    effects: Effects,
    /// The change that best explains why the key keeps running.
    telling_change: Option<Change>,
    refusals: Vec<Error>,
    requeue: Option<Duration>,
    needs_polling: bool,
    /// The objects whose last write failed, each with whether that was a deletion. `None` is one that was not found out.
    failed_writes: HashSet<(Option<ObjectId>, bool)>,
    /// The last few, of which the guest may pass one on.
    errors: VecDeque<Error>,
    outage: Option<OutageId>,
    is_primary_gone: bool,
}

impl RunLog {
    /// Steps cost time, so they are kept only if history or a trace will show them.
    pub fn new(primary: ObjectId, keeps_steps: bool) -> Self {
        Self {
            current: CallRecord::default(),
            primary,
            keeps_steps,
            steps: Vec::new(),
            steps_left_out: 0,
            named: HashMap::new(),
            subscriptions: HashSet::new(),
            effects: Effects::default(),
            telling_change: None,
            refusals: Vec::new(),
            requeue: None,
            needs_polling: false,
            failed_writes: HashSet::new(),
            errors: VecDeque::new(),
            outage: None,
            is_primary_gone: false,
        }
    }

    /// Adds the call under way. `trace` gets its step.
    pub fn end_call(&mut self, answer: Answer<'_>, trace: impl FnOnce(&Step)) {
        let record = std::mem::take(&mut self.current);
        self.append(record, answer, trace);
    }

    pub fn append(&mut self, mut record: CallRecord, answer: Answer<'_>, trace: impl FnOnce(&Step)) {
        self.note_answer(&record, answer);
        if self.keeps_steps && !record.step.function.is_empty() {
            let step = self.step_of(&mut record, answer);
            trace(&step);
            self.keep(step);
        }
        self.named.extend(record.named.map(|object| (object, matches!(answer, Answer::Absent))));
        self.subscriptions.extend(record.subscriptions);
        if record.is_report {
            self.effects.report = record.stamps.pop().map(|(stamp, _)| stamp).or(self.effects.report);
            record.changes.retain(|change| change.is_repair);
        }
        self.effects.stamps.append(&mut record.stamps);
        record.changes.into_iter().filter(|change| change.is_effective).for_each(|change| self.count(change));
        self.requeue = self.requeue.into_iter().chain(record.requeue).min();
        self.needs_polling |= record.needs_polling;
        self.is_primary_gone |= record.found_primary_gone;
    }

    /// Notes an error that the run has met, in a call or in the host's own steps.
    pub fn note_error(&mut self, error: &Error) {
        if self.errors.len() == MAX_ERRORS {
            self.errors.pop_back();
        }
        self.errors.push_front(Error { status: None, ..error.clone() });
        self.outage = error.outage.or(self.outage);
    }

    /// The host's error that a failure passes on.
    pub fn blame(&self, failure: &Failure) -> Option<&Error> {
        let quoted = self.errors.iter().find(|error| failure.message.contains(&error.message));
        quoted.or_else(|| self.errors.iter().find(|error| error.reason == failure.reason))
    }

    /// Notes an error that only an administrator or a new module can cure. Returns whether it is one, and new.
    pub fn refuse(&mut self, error: &Error) -> bool {
        let is_known = || self.refusals.iter().any(|known| known.message == error.message);
        if !error.refusal || self.refusals.len() >= MAX_REFUSALS || is_known() {
            return false;
        }
        // No watch tells when a rule is granted or a CRD is installed.
        self.needs_polling |= error.is(reason::FORBIDDEN) || error.is(reason::UNKNOWN_KIND);
        self.refusals.push(Error { status: None, ..error.clone() });
        true
    }

    /// Runs the key again after a while, whatever its outcome.
    pub fn poll(&mut self) {
        self.needs_polling = true;
    }

    pub fn named_count(&self) -> usize {
        self.named.len()
    }

    pub fn has_named(&self, object: ObjectId) -> bool {
        self.named.contains_key(&object)
    }

    pub fn found_absent(&self, object: ObjectId) -> bool {
        self.named.get(&object) == Some(&true)
    }

    /// Whether a write has failed that no later one has made good.
    pub fn has_failed_write(&self) -> bool {
        !self.failed_writes.is_empty()
    }

    pub fn is_primary_gone(&self) -> bool {
        self.is_primary_gone
    }

    /// The shortest delay that the guest has asked for.
    pub fn requeue(&self) -> Option<Duration> {
        self.requeue
    }

    pub fn take_refusals(&mut self) -> Vec<Error> {
        std::mem::take(&mut self.refusals)
    }

    /// For history: the steps, and how many more there were.
    pub fn take_steps(&mut self) -> (Vec<Step>, usize) {
        self.steps.shrink_to_fit();
        (std::mem::take(&mut self.steps), self.steps_left_out)
    }

    /// For the scheduler, and for the key's subscriptions.
    pub fn take_ending(&mut self, result: &RunResult, poll_interval: Duration) -> Ending {
        let poll = (self.needs_polling || matches!(result, RunResult::Pending { .. })).then_some(poll_interval);
        let (effects, subscriptions) = (std::mem::take(&mut self.effects), std::mem::take(&mut self.subscriptions));
        let outage = result.failure().and_then(|failure| self.blame(failure).and_then(|it| it.outage).or(self.outage));
        Ending { outcome: result.into(), poll, outage, effects, subscriptions }
    }

    /// Why the key keeps running: a reason, and a message that names the field and never its value.
    pub fn explain_churn(&self) -> Option<(&'static str, String)> {
        let change = self.telling_change.as_ref()?;
        let object = format!("{} {}", change.resource.kind, change.name);
        let states = change.before.as_ref().zip(change.after.as_ref());
        let field = states.and_then(|(old, new)| first_difference(&old.value(), &new.value()));
        let what = field.map_or_else(|| object.clone(), |field| format!("{} of {object}", clip(&field, 300)));
        Some(if change.is_repair {
            (
                "FieldConflict",
                format!("slowed down: another writer keeps changing {what} back. Let only one of them set it"),
            )
        } else {
            (
                "HotLoop",
                format!(
                    "slowed down: each run changes {what}, which wakes it again. Write only values that hold still"
                ),
            )
        })
    }

    fn note_answer(&mut self, record: &CallRecord, answer: Answer<'_>) {
        let is_deletion = matches!(record.step.function, "delete" | "prune");
        match answer {
            Answer::Failed(error) => {
                self.note_error(error);
                let subject = record.subject.filter(|_| self.failed_writes.len() < MAX_FAILED_WRITES);
                self.failed_writes.extend(record.is_write.then_some((subject, is_deletion)));
            }
            Answer::Status(status) if status >= 500 || status == 429 => {
                self.outage = Some(OutageId::of(&record.step.detail))
            }
            // A deletion does not make good a write, which leaves the object missing.
            Answer::Done if record.is_write && record.subject.is_some() && !self.failed_writes.is_empty() => {
                self.failed_writes.remove(&(record.subject, true));
                self.failed_writes.remove(&(record.subject, is_deletion));
            }
            _ => {}
        }
    }

    fn count(&mut self, change: Change) {
        let object = change.name.id(&change.resource);
        let is_primary = object == self.primary;
        self.effects.changed = true;
        // Users edit primaries, and answering them is no churn.
        if change.is_repair || !is_primary {
            self.effects.objects.push(object);
        }
        // A fight's status writes are its symptom, and not its cause.
        if change.is_repair || !self.telling_change.as_ref().is_some_and(|last| last.is_repair || is_primary) {
            self.telling_change = Some(change);
        }
    }

    fn step_of(&mut self, record: &mut CallRecord, answer: Answer<'_>) -> Step {
        let mut step = std::mem::take(&mut record.step);
        for change in &record.changes {
            step.detour = change.detour;
            if !change.is_effective {
                step.effect = if change.before.is_some() { Effect::Unchanged } else { step.effect };
                continue;
            }
            let object = Some((change.resource.clone(), change.name.clone()));
            let effect = effect_of(change, record.reach);
            if step.function == "prune" {
                self.keep(Step { function: "prune", object, is_child: true, effect, ..Step::default() });
            } else {
                step = Step { object, effect, ..step };
            }
        }
        step.effect = match (answer, step.effect) {
            (Answer::CutOff, effect) => effect,
            (Answer::Failed(error), _) => Effect::Failed(clip(&error.reason, 128).into()),
            (Answer::Listed(count), _) => Effect::Listed(count),
            (Answer::Status(status), _) => Effect::Answered(status),
            (Answer::Exited(code), _) => Effect::Exited(code),
            (Answer::Connected, _) => Effect::Connected,
            (Answer::Absent, _) => Effect::Absent,
            _ if matches!(step.function, "get" | "logs") => Effect::Found,
            // Each of its deletions has a step of its own.
            _ if step.function == "prune" => Effect::Skipped,
            (Answer::Done, Effect::Unanswered) => Effect::Skipped,
            (Answer::Done, effect) => effect,
        };
        step
    }

    fn keep(&mut self, step: Step) {
        // Of a long run, the writes and the failures matter most.
        let matters = step.wrote() || matches!(step.effect, Effect::Failed(_) | Effect::Unanswered);
        if self.steps.len() < if matters { MAX_STEPS } else { MAX_STEPS / 2 } {
            self.steps.push(step);
        } else {
            self.steps_left_out += 1;
        }
    }
}

/// A reply may also show what others have changed since the cached state. That is left out.
fn effect_of(change: &Change, reach: Reach) -> Effect {
    let difference = Difference::between(change.before.as_deref(), change.after.as_deref());
    match reach.divide(&difference) {
        Some((own, _)) => own.map_or(Effect::Unchanged, Effect::Changed),
        None => Effect::Changed(difference),
    }
}

#[cfg(test)]
#[path = "run_log_tests.rs"]
mod tests;
