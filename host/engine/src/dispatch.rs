//! Starts a task for each key that is due, and decides what follows its run.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use trimtab_core::json::fingerprint;
use trimtab_core::schedule::{Ending, Outcome, Retry};
use trimtab_core::state::{Job, Next};
use trimtab_core::text::clip;
use trimtab_core::{Error, Key};

use super::handler::Controller;
use super::run::{Conclusion, Failure, Run};
use super::{Engine, Mode};

const BATCH: usize = 64;
/// `render` stops a key that never settles after so many runs.
const MAX_OFFLINE_RUNS: u32 = 100;

impl Engine {
    pub(super) async fn dispatch(self: Arc<Self>) {
        let mut started: HashSet<(Key, u32)> = HashSet::new();
        while !self.draining.is_cancelled() {
            let (mut due, now) = (Vec::new(), Instant::now());
            let deadline = {
                let mut locked = self.locked.lock();
                while let Some(next) = locked.state.start(now) {
                    let key = match &next {
                        Next::Run(job) => job.ticket.key(),
                        Next::Gone(key) => key,
                    };
                    due.push((locked.controllers.get(&key.controller).cloned(), next));
                    // Others need the lock too.
                    if due.len() == BATCH {
                        self.work.notify_one();
                        break;
                    }
                }
                locked.state.next_deadline()
            };
            for (controller, next) in due {
                match (controller, next) {
                    (Some(controller), Next::Run(job)) if self.may_run(&controller, job.ticket.key(), &mut started) => {
                        self.tasks.spawn(self.clone().run(controller, job));
                    }
                    (_, Next::Run(job)) => drop(self.change(|locked, now| {
                        locked.state.finish(job.ticket, job.memory, Outcome::Parked.into(), now)
                    })),
                    (Some(controller), Next::Gone(key)) => {
                        let handler = &controller.installation.handler;
                        handler.set_problems(&key, Vec::new());
                        handler.set_finalizing(&key, false);
                        handler.drop_series(&self, |series| series.forget(&key));
                    }
                    (None, Next::Gone(_)) => {}
                }
            }
            tokio::select! {
                biased;
                () = self.work.notified() => {}
                () = tokio::time::sleep_until(deadline.unwrap_or(now).into()), if deadline.is_some() => {}
                () = self.draining.cancelled() => {}
            }
        }
    }

    fn may_run(&self, controller: &Controller, key: &Key, started: &mut HashSet<(Key, u32)>) -> bool {
        let mut within = |most| (0..most).any(|count| started.insert((key.clone(), count)));
        match &self.settings.mode {
            Mode::Live => true,
            Mode::DryRun(_) => within(1),
            Mode::Offline(_) if within(MAX_OFFLINE_RUNS) => true,
            Mode::Offline(observer) => {
                let (handler, controller) = (&controller.installation.handler.name, &controller.plan.name);
                tracing::error!(
                    handler,
                    controller,
                    object = key.name.to_string(),
                    "it has not settled after {MAX_OFFLINE_RUNS} runs. Write only values that hold still"
                );
                observer.ran(handler, controller, &key.name, false);
                false
            }
        }
    }

    async fn run(self: Arc<Self>, controller: Arc<Controller>, Job { mut ticket, primary, mut memory }: Job) {
        let (began, metrics) = (Instant::now(), &controller.metrics);
        metrics.queue_time.observe(ticket.waited().as_secs_f64());
        controller.installation.handler.set_finalizing(ticket.key(), primary.terminating());
        let run = Run::new(
            self.clone(),
            controller.clone(),
            ticket.key().clone(),
            primary,
            std::mem::take(&mut memory.records),
        );
        // A bug in the host must not leave the key busy for ever.
        let executed = run.clone();
        let concluded = self.guests.run(async move { executed.execute().await }, &run.is_long).await;
        let conclusion = concluded
            .unwrap_or_else(|| Err(Error::new("InternalError", "the host panicked. Please report this").into()));
        metrics.run_time.observe(began.elapsed().as_secs_f64());
        let mut trail = run.settle().await;
        let took = began.elapsed();
        metrics.work_time.observe(took.as_secs_f64());
        run.remember(ticket.take_causes(), (ticket.waited(), took), &conclusion, trail.requeue);

        let pending = matches!(conclusion, Ok(Conclusion::Pending));
        let mut outcome = match &conclusion {
            Ok(_) => Outcome::Done { requeue: trail.requeue },
            Err(failure) => Outcome::Failed(failure.retry),
        };
        count(&controller, &outcome, conclusion.as_ref().err());
        let failure = conclusion.err().filter(|_| !trail.primary_gone);
        let id = failure.as_ref().map(|failure| fingerprint((&failure.reason, &failure.message)));
        if let Some(failure) = &failure {
            // A refusal has had its one message.
            let told = trail.refusals.iter().any(|refusal| failure.message.contains(&refusal.message));
            report_failure(&run, failure, memory.failure != id && !told);
            trail.refusals.extend(failure.as_refusal());
        }
        (memory.failure, memory.records) = (id, trail.records);
        controller.installation.handler.set_problems(ticket.key(), trail.refusals);
        // A swap may have removed the controller during the run, and nothing else would clear up after it.
        if !self.locked.lock().controllers.contains_key(&controller.id) {
            controller.installation.handler.forget_controller(&self, controller.id);
        }

        let mut poll = (trail.polled || pending).then_some(self.settings.poll_interval);
        if let Mode::DryRun(observer) | Mode::Offline(observer) = &self.settings.mode {
            observer.ran(
                &controller.installation.handler.name,
                &controller.plan.name,
                &ticket.key().name,
                failure.is_none(),
            );
            // A key that was slowed would look settled.
            trail.effects.changed = false;
            if let Outcome::Done { requeue: Some(delay) } = outcome {
                run.log(tracing::Level::INFO, &format!("asks to run again in {}", show(delay)));
            }
            (outcome, poll) = (
                if failure.is_some() { Outcome::Failed(Retry::OnChange) } else { Outcome::Done { requeue: None } },
                None,
            );
        }
        let ending = Ending { outcome, poll, effects: trail.effects };
        let churns = self.change(|locked, now| locked.state.finish(ticket, memory, ending, now));
        self.mind_totals();
        if let Some(change) = trail.last_change.filter(|_| churns) {
            metrics.churn_reports.inc();
            let (reason, message) = change.explain_churn();
            let (handler, object) = (&controller.installation.handler.name, run.name().to_string());
            tracing::warn!(handler, controller = controller.plan.name, object, reason, "{message}");
            run.event(true, reason, &message);
        }
    }
}

fn show(delay: Duration) -> String {
    trimtab_core::units::show_duration(delay)
}

fn count(controller: &Controller, outcome: &Outcome, failure: Option<&Failure>) {
    let metrics = &controller.metrics;
    match outcome {
        Outcome::Done { requeue: Some(_) } => metrics.requeues.inc(),
        Outcome::Failed(retry) => {
            metrics.failures.inc();
            metrics.errors.inc();
            metrics.terminal_errors.inc_by(u64::from(*retry == Retry::OnChange));
        }
        _ => metrics.successes.inc(),
    }
    // An SDK that catches a panic returns it as a failure.
    if let Some(fault) = failure.filter(|failure| failure.trace.is_some() || failure.reason == "Panic") {
        metrics.panics.inc();
        metrics.timeouts.inc_by(u64::from(fault.reason == "Timeout"));
    }
}

fn report_failure(run: &Run, failure: &Failure, is_news: bool) {
    let (handler, controller, object) = (&run.handler().name, &run.controller.plan.name, run.name().to_string());
    let (reason, backtrace) =
        (&*clip(&failure.reason, 128), failure.trace.as_deref().filter(|trace| !trace.is_empty()));
    // A message of several lines holds the guest's own stack trace.
    let message = clip(&failure.message, 16 << 10);
    let (error, backtrace) = match message.trim().split_once('\n') {
        Some((first, rest)) if backtrace.is_none() => (first, Some(rest)),
        _ => (message.trim(), backtrace),
    };
    let backtrace = backtrace.map(|trace| clip(trace, 24 << 10));
    if !is_news {
        tracing::debug!(handler, controller, object, reason, error, "run failed");
    } else if run.handler().may_log(&run.engine) {
        tracing::error!(handler, controller, object, reason, error, backtrace = backtrace.as_deref(), "run failed");
        // The guest's own words may hold anything, so only the host's go into the cluster.
        if let Some(refusal) = failure.as_refusal() {
            run.event(true, reason, &refusal.message);
        }
    }
}
