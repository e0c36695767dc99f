//! A run's logs, Events and metrics, each within its handler's allowance.

use std::time::Instant;

use tracing::Level;
use trimtab_core::series::Series;
use trimtab_core::text::clip;
use trimtab_core::{Error, Result};

use super::Run;
use crate::cluster::events::Event;
use crate::engine::Mode;

const LONGEST_LINE: usize = 8 << 10;

impl Run {
    pub fn log(&self, level: Level, message: &str, extra: Option<(&str, &str)>) {
        let (handler, controller, object) = (&self.handler().name, &self.controller.plan.name, self.name().to_string());
        let named = |wanted: &str| extra.filter(|(name, _)| *name == wanted).map(|(_, value)| value);
        let (message, fields, stream) = (clip(message, LONGEST_LINE), named("fields"), named("stream"));
        // tracing wants the level as a constant.
        match level {
            Level::ERROR => tracing::error!(handler, controller, object, fields, stream, "{message}"),
            Level::WARN => tracing::warn!(handler, controller, object, fields, stream, "{message}"),
            Level::INFO => tracing::info!(handler, controller, object, fields, stream, "{message}"),
            _ => tracing::debug!(handler, controller, object, fields, stream, "{message}"),
        }
    }

    /// Whether a guest's line at `level` is to be written.
    fn admit_line(&self, level: Level) -> Result<bool> {
        if level > tracing::level_filters::LevelFilter::current() {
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

    /// The guest's fields stay inside one field of the host's, so that none can pass for the host's own.
    pub(super) fn guest_log(
        &self,
        level: trimtab_sandbox::Level,
        message: &str,
        fields: &[(String, String)],
    ) -> Result<()> {
        let level = match level {
            trimtab_sandbox::Level::Debug => Level::DEBUG,
            trimtab_sandbox::Level::Info => Level::INFO,
            trimtab_sandbox::Level::Warn => Level::WARN,
            trimtab_sandbox::Level::Error => Level::ERROR,
        };
        if self.admit_line(level)? {
            let (mut kept, mut room) = (serde_json::Map::new(), LONGEST_LINE);
            for (name, value) in fields {
                let Some(left) = room.checked_sub(name.len() + 8) else { break };
                let value = clip(value, left);
                room = left.saturating_sub(value.len());
                kept.insert(name.clone(), value.into());
            }
            let fields = (!kept.is_empty()).then(|| serde_json::Value::from(kept).to_string());
            self.log(level, message, fields.as_deref().map(|fields| ("fields", fields)));
        }
        Ok(())
    }

    pub(super) fn output(&self, stream: &str, line: &str) -> Result<()> {
        if self.admit_line(Level::INFO)? {
            self.log(Level::INFO, line, Some(("stream", stream)));
        }
        Ok(())
    }

    pub(super) fn guest_event(&self, warning: bool, reason: &str, message: &str) -> Result<()> {
        if !matches!(self.engine.settings.mode, Mode::Live) {
            self.log(if warning { Level::WARN } else { Level::INFO }, &format!("Event {reason}: {message}"), None);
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
        let installation = self.installation().clone();
        if !matches!(self.engine.settings.mode, Mode::Live) || installation.check_current().is_err() {
            return true;
        }
        let (reporter, primary) = (&installation.plan.program.descriptor.name, self.primary());
        let event = Event { resource: &self.controller.resource, about: &primary, reporter, warning, reason, message };
        let Some(recording) = installation.handler.events.prepare(&event) else { return true };
        if !installation.handler.event_rate.lock().allows(Instant::now()) {
            return false;
        }
        let send = async move {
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
