//! Starts a task for each key that is due, and decides what follows its run.

use std::sync::Arc;
use std::time::Instant;

use trimtab_core::json::fingerprint;
use trimtab_core::schedule::Outcome;
use trimtab_core::state::{Job, Next};
use trimtab_core::text::clip;
use trimtab_core::{Error, Failure, Retry, RunResult};

use super::Engine;
use super::handler::Controller;
use super::run::Run;

const BATCH: usize = 64;

impl Engine {
    pub(super) async fn dispatch(self: Arc<Self>) {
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
                    (Some(controller), Next::Run(job))
                        if self.settings.policy.may_start(controller.key_name(&job.ticket.key().name)) =>
                    {
                        self.tasks.spawn(self.clone().run(controller, job));
                    }
                    (_, Next::Run(job)) => drop(self.change(|locked, now| {
                        locked.state.finish(job.ticket, job.memory, Outcome::Parked.into(), now)
                    })),
                    (Some(controller), Next::Gone(key)) => {
                        let handler = &controller.installation.handler;
                        handler.set_problems(&key, Vec::new());
                        handler.set_failure(&key, None);
                        handler.hold_namespace(&key, false);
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

    async fn run(self: Arc<Self>, controller: Arc<Controller>, Job { mut ticket, primary, mut memory }: Job) {
        let (began, metrics) = (Instant::now(), &controller.metrics);
        metrics.queue_time.observe(ticket.waited().as_secs_f64());
        controller.note_namespace_hold(ticket.key(), &primary);
        let run = Run::new(
            self.clone(),
            controller.clone(),
            ticket.key().clone(),
            primary,
            std::mem::take(&mut memory.records),
        );
        // A bug in the host must not leave the key busy for ever.
        let executed = run.clone();
        let result = self.guests.run(async move { executed.execute().await }, &run.is_long).await;
        let result =
            result.unwrap_or_else(|| Error::new("InternalError", "the host panicked. Please report this").into());
        metrics.run_time.observe(began.elapsed().as_secs_f64());
        let (mut log, records) = run.settle().await;
        let took = began.elapsed();
        metrics.work_time.observe(took.as_secs_f64());
        run.remember(ticket.take_causes(), (ticket.waited(), took), &result, &mut log);
        count(&controller, &result);

        let (failure, mut refusals) = (result.failure().filter(|_| !log.is_primary_gone()), log.take_refusals());
        let id = failure.map(|failure| fingerprint((&failure.reason, &failure.message)));
        let public = failure.map(|failure| run.public_failure(failure, &log));
        if let Some((failure, public)) = failure.zip(public.as_ref()) {
            // A refusal has had its one message.
            let told = refusals.iter().any(|refusal| failure.message.contains(&refusal.message));
            log_failure(&run, failure, memory.failure != id && !told);
            run.failure_event(public);
            refusals.extend(failure.as_refusal().or_else(|| run.denial(failure, &log)));
        }
        memory.failure = id;
        memory.records = records;
        controller.installation.handler.set_problems(ticket.key(), refusals);
        controller.installation.handler.set_failure(ticket.key(), public.as_ref());
        // A swap may have removed the controller during the run, and nothing else would clear up after it.
        if !self.locked.lock().controllers.contains_key(&controller.id) {
            controller.installation.handler.forget_controller(&self, controller.id);
        }

        let mut ending = log.take_ending(&result, self.settings.poll_interval);
        self.settings.policy.after_run(controller.key_name(run.name()), failure.is_none(), &mut ending);
        let churns = self.change(|locked, now| locked.state.finish(ticket, memory, ending, now));
        self.mind_totals();
        if churns && let Some((reason, message)) = log.explain_churn() {
            metrics.churn_reports.inc();
            let (handler, object) = (&controller.installation.handler.name, run.name().to_string());
            tracing::warn!(handler, controller = controller.plan.name, object, reason, "{message}");
            run.event(true, reason, &message);
        }
    }
}

fn count(controller: &Controller, result: &RunResult) {
    let metrics = &controller.metrics;
    match result {
        RunResult::Done { requeue: None } | RunResult::Pending { requeue: None } => metrics.successes.inc(),
        RunResult::Done { .. } | RunResult::Pending { .. } => metrics.requeues.inc(),
        RunResult::Failed(failure) => {
            metrics.failures.inc();
            metrics.errors.inc();
            metrics.terminal_errors.inc_by(u64::from(failure.retry == Retry::OnChange));
            // An SDK that catches a panic returns it as a failure.
            if failure.trace.is_some() || failure.reason == "Panic" {
                metrics.panics.inc();
                metrics.timeouts.inc_by(u64::from(failure.reason == "Timeout"));
            }
        }
    }
}

fn log_failure(run: &Run, failure: &Failure, is_news: bool) {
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
    }
}
