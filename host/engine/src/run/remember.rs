//! What is kept of a run for people: its place in history, its trace and its recording.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use trimtab_core::history::{self, Cause, Cost};
use trimtab_core::run_log::RunLog;
use trimtab_core::{Error, RunResult};
use trimtab_sandbox::{EntryPoint, Fault, Verdict};

use super::Run;
use super::calls::Calls;
use super::log::trace_object;
use crate::report::cause_text;
use trimtab_recording::{Recorder, Runs, Subject};

impl Run {
    /// Runs the guest, behind a recorder if the Handler asks for one.
    pub(super) async fn enter(self: &Arc<Self>, entry: EntryPoint) -> Result<Verdict, Fault> {
        let (plan, primary, turns) = (&self.installation().plan, self.primary(), &self.handler().share.turns);
        let (program, calls) = (&plan.program, Calls::new(self));
        let arguments = (&*self.controller.name, primary.json(), program.config.as_str());
        let Some(policy) = plan.access.record else {
            return program.module.run(entry, arguments, Arc::new(calls), program.limits, turns).await;
        };
        let memory = Mutex::new(self.memory.reservation());
        let recorder = Arc::new(Recorder::new(calls, move |bytes| memory.lock().grow_at_once(bytes).is_ok()));
        let ended = program.module.run(entry, arguments, recorder.clone(), program.limits, turns).await;
        if policy.runs == Runs::All || !matches!(ended, Ok(Verdict::Done | Verdict::Pending)) {
            let subject = Subject {
                handler: &self.handler().name,
                module: [&program.descriptor.name, &program.descriptor.version, &program.digest],
                entry,
                arguments,
                limits: program.limits,
            };
            match recorder.finish(&subject, &ended, policy) {
                Ok(recording) => *self.recording.lock() = Some(Box::new(recording)),
                Err(why) => drop(self.handler().tell(&Error::limit(format!("a run was not recorded: {why}")))),
            }
        }
        ended
    }

    /// `times` are how long it waited, and how long it took.
    pub fn remember(
        &self,
        causes: Vec<Cause>,
        (waited, time): (Duration, Duration),
        result: &RunResult,
        log: &mut RunLog,
    ) {
        if let Some(span) = &self.span {
            span.set("trimtab.handler", &self.handler().name);
            span.set("trimtab.controller", &self.controller.name);
            span.set(
                "trimtab.cause",
                causes.first().filter(|_| self.engine.settings.history_bytes > 0).map(cause_text).unwrap_or_default(),
            );
            trace_object(span, &self.controller.resource, self.name());
            result.failure().inspect(|failure| span.fail(&failure.reason));
            span.end();
        }
        let (steps, steps_left_out) = log.take_steps();
        let run = history::Run {
            controller: self.controller.name.clone(),
            resource: self.controller.resource.clone(),
            name: self.name().clone(),
            is_finalize: self.is_finalize,
            began: SystemTime::now() - time,
            waited,
            cost: Cost { time, ..*self.cost.lock() },
            causes,
            steps,
            steps_left_out,
            result: result.abridged(),
        };
        self.handler().past.keep(run, self.recording.lock().take());
    }
}
