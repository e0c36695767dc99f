//! A run's logs, Events and metrics, each within its handler's allowance.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use tracing::Level;
use trimtab_core::public_failure::PublicFailure;
use trimtab_core::series::Series;
use trimtab_core::{Error, Rate, Result};

use super::Run;
use crate::guest_log::{self, Speaker};
use trimtab_cluster::events::Event;

/// A key that fails for good runs no more, so its Event waits for its turn and is not dropped.
const FAILURE_EVENT_PATIENCE: Duration = Duration::from_secs(300);

impl Run {
    pub(super) fn log_line(&self, level: Level, message: &str) {
        self.speaker().log(level, message, None, None);
    }

    fn speaker(&self) -> Speaker<'_> {
        let (handler, controller) = (&self.handler().name, Some(&*self.controller.name));
        Speaker { handler, controller, webhook: None, object: self.name().to_string() }
    }

    /// Whether a guest's line at `level` is to be written.
    fn admit_line(&self, level: Level) -> Result<bool> {
        if !guest_log::is_shown(level) {
            return Ok(false);
        }
        if self.handler().may_log(&self.engine) {
            return Ok(true);
        }
        Err(Error::limit(format!(
            "log lines are being dropped: a handler may write {} a second (--max-log-rate), and all together {} \
             (--max-total-log-rate). Log less, or raise those flags",
            self.engine.settings.log_rate, self.engine.settings.total_log_rate
        )))
    }

    pub(super) fn guest_log(
        &self,
        level: trimtab_sandbox::Level,
        message: &str,
        fields: &[(String, String)],
    ) -> Result<()> {
        let level = guest_log::level_of(level);
        if self.admit_line(level)? {
            self.speaker().log(level, message, guest_log::pack_fields(fields).as_deref(), None);
        }
        Ok(())
    }

    pub(super) fn output(&self, stream: &str, line: &str) -> Result<()> {
        if self.admit_line(Level::INFO)? {
            self.speaker().log(Level::INFO, line, None, Some(stream));
        }
        Ok(())
    }

    pub(super) fn guest_event(&self, warning: bool, reason: &str, message: &str) -> Result<()> {
        if !self.engine.settings.policy.allows_side_effects() {
            self.log_line(if warning { Level::WARN } else { Level::INFO }, &format!("Event {reason}: {message}"));
        }
        if self.event(warning, reason, message) {
            return Ok(());
        }
        Err(Error::limit(
            "Events are being dropped: a handler may send 20 a second. Send them only when something changes",
        ))
    }

    /// Records an Event on the primary, in the background. Returns false if the handler has sent too many.
    pub fn event(&self, warning: bool, reason: &str, message: &str) -> bool {
        self.send_event((warning, reason, message), &self.handler().event_rate, Duration::ZERO)
    }

    /// These have a rate of their own, which a guest's Events cannot use up.
    pub fn failure_event(&self, PublicFailure { reason, message }: &PublicFailure) {
        self.send_event((true, reason, message), &self.handler().failure_event_rate, FAILURE_EVENT_PATIENCE);
    }

    fn send_event(
        &self,
        (warning, reason, message): (bool, &str, &str),
        rate: &Mutex<Rate>,
        patience: Duration,
    ) -> bool {
        let installation = self.installation().clone();
        if !self.engine.settings.policy.allows_side_effects() || installation.check_current().is_err() {
            return true;
        }
        let (reporter, primary) = (&installation.plan.program.descriptor.name, self.primary());
        let event = Event { resource: &self.controller.resource, about: &primary, reporter, warning, reason, message };
        let Some(recording) = installation.handler.events.prepare(&event) else { return true };
        let Some(wait) = rate.lock().reserve(patience, Instant::now()) else { return false };
        let draining = self.engine.draining.clone();
        let send = async move {
            if !wait.is_zero() {
                let waited = draining.run_until_cancelled(tokio::time::sleep(wait)).await;
                if waited.is_none() || installation.check_current().is_err() {
                    return;
                }
            }
            match recording.send(&installation.api).await {
                Err(failure) if failure.error.refusal => drop(installation.handler.tell(&failure.error)),
                Err(failure) => {
                    tracing::debug!(handler = installation.handler.name, "an Event was not recorded: {failure}")
                }
                Ok(()) => {}
            }
        };
        self.engine.tasks.spawn_on(send, &self.engine.io);
        true
    }

    pub(super) fn measure(
        &self,
        update: impl FnOnce(&mut Series, &dyn Fn(usize) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        let most = self.engine.settings.series;
        let admit = |held: usize| {
            // Checked under the series' lock, so that a removed handler takes no room that nobody gives back.
            self.installation().check_current()?;
            if held < most && self.engine.series.lock().take(&self.handler().tenant, 1) {
                return Ok(());
            }
            Err(Error::limit(format!(
                "metric series are being dropped: a handler may have {most} (--max-metric-series), within its tenant's \
                 share of --max-total-metric-series. Use fewer label values, or raise those flags"
            )))
        };
        update(&mut self.handler().series.lock(), &admit)
    }
}
