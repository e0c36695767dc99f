//! Log lines on a guest's behalf.

use tracing::Level;
use trimtab_core::text::clip;

const LONGEST_LINE: usize = 8 << 10;

/// Whose line it is.
pub(super) struct Speaker<'a> {
    pub handler: &'a str,
    pub controller: Option<&'a str>,
    pub webhook: Option<&'a str>,
    pub object: String,
}

impl Speaker<'_> {
    pub fn log(&self, level: Level, message: &str, fields: Option<&str>, stream: Option<&str>) {
        let (Self { handler, controller, webhook, object }, message) = (self, clip(message, LONGEST_LINE));
        // tracing wants the level as a constant.
        match level {
            Level::ERROR => tracing::error!(handler, controller, webhook, object, fields, stream, "{message}"),
            Level::WARN => tracing::warn!(handler, controller, webhook, object, fields, stream, "{message}"),
            Level::INFO => tracing::info!(handler, controller, webhook, object, fields, stream, "{message}"),
            _ => tracing::debug!(handler, controller, webhook, object, fields, stream, "{message}"),
        }
    }
}

pub(super) fn level_of(level: trimtab_sandbox::Level) -> Level {
    match level {
        trimtab_sandbox::Level::Debug => Level::DEBUG,
        trimtab_sandbox::Level::Info => Level::INFO,
        trimtab_sandbox::Level::Warn => Level::WARN,
        trimtab_sandbox::Level::Error => Level::ERROR,
    }
}

pub(super) fn is_shown(level: Level) -> bool {
    level <= tracing::level_filters::LevelFilter::current()
}

/// The guest's fields stay inside one field of the host's, so that none can pass for the host's own.
pub(super) fn pack_fields(fields: &[(String, String)]) -> Option<String> {
    let (mut kept, mut room) = (serde_json::Map::new(), LONGEST_LINE);
    for (name, value) in fields {
        let Some(left) = room.checked_sub(name.len() + 8) else { break };
        let value = clip(value, left);
        room = left.saturating_sub(value.len());
        kept.insert(name.clone(), value.into());
    }
    (!kept.is_empty()).then(|| serde_json::Value::from(kept).to_string())
}
