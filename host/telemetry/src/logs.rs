//! Log lines on standard error. Whatever a field holds, it cannot pass for a line of its own.

use std::fmt;
use std::io::IsTerminal;

use tracing::field::{Field, Visit};
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::LookupSpan;
use trimtab_core::text::one_line;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format, level: LevelFilter) {
    let layer = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).log_internal_errors(false);
    let layer = match format {
        Format::Json => {
            layer.json().flatten_event(true).with_target(false).with_current_span(false).with_span_list(false).boxed()
        }
        Format::Text => {
            let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            layer.event_format(Text { colour }).boxed()
        }
    };
    // Libraries log URLs and bodies, and the host reports their errors in its own words.
    tracing_subscriber::registry().with(layer.with_filter(Targets::new().with_target("trimtab", level))).init();
}

struct Text {
    colour: bool,
}

#[derive(Default)]
struct Line {
    message: String,
    fields: Vec<(&'static str, String)>,
    trace: String,
}

impl Visit for Line {
    fn record_str(&mut self, field: &Field, value: &str) {
        match field.name() {
            "message" => self.message = value.into(),
            "backtrace" => self.trace = value.into(),
            name => self.fields.push((name, value.into())),
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S, N> FormatEvent<S, N> for Text
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, _: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> fmt::Result {
        let mut line = Line::default();
        event.record(&mut line);
        let level = *event.metadata().level();
        let tint = match level {
            Level::ERROR => "\x1b[31m",
            Level::WARN => "\x1b[33m",
            Level::INFO => "\x1b[32m",
            _ => "\x1b[34m",
        };
        let (tint, dim, plain) = if self.colour { (tint, "\x1b[2m", "\x1b[0m") } else { ("", "", "") };
        write!(out, "{dim}{:.3}{plain} {tint}{level:>5}{plain} ", jiff::Timestamp::now())?;
        // Who speaks comes before anything that a guest can write.
        let (subject, rest): (Vec<_>, Vec<_>) =
            line.fields.iter().partition(|(name, _)| matches!(*name, "handler" | "controller" | "webhook" | "object"));
        if !subject.is_empty() {
            let names: Vec<_> = subject.iter().map(|(_, value)| one_line(value)).collect();
            write!(out, "{dim}[{}]{plain} ", names.join(" "))?;
        }
        write!(out, "{}", one_line(&line.message))?;
        for (name, value) in rest {
            write!(out, " {dim}{name}={plain}{}", one_line(value))?;
        }
        for frame in line.trace.lines() {
            write!(out, "\n{dim}    |{plain} {}", one_line(&frame.replace('\t', "    ")))?;
        }
        writeln!(out)
    }
}
