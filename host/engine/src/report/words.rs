//! Runs and prospects as JSON, each part with a `text` in plain words.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde_json::{Value, json};
use trimtab_core::RunResult;
use trimtab_core::cache::Interest;
use trimtab_core::history::{Cause, Change, Detour, Difference, Effect, Run, Step, Timer};
use trimtab_core::schedule::Prospect;
use trimtab_core::state::Outlook;
use trimtab_core::units::show_duration;
use trimtab_core::write::{OWNER_LABEL, PARENT_LABEL};
use trimtab_core::{Name, Path, Resource};

pub(super) fn object(resource: &Resource, name: &Name) -> Value {
    json!({"apiVersion": resource.api_version, "kind": resource.kind, "namespace": name.namespace(), "name": name.name()})
}

pub(super) fn time(time: SystemTime) -> String {
    format!("{:.3}", jiff::Timestamp::try_from(time).unwrap_or_default())
}

/// To the second, unless it is shorter.
fn roughly(duration: Duration) -> String {
    let unit = if duration >= Duration::from_secs(3600) {
        60_000
    } else if duration.as_secs() > 0 {
        1000
    } else {
        1
    };
    show_duration(Duration::from_millis((duration.as_millis() as u64 / unit * unit).max(1)))
}

fn paths(difference: &Difference) -> Vec<&str> {
    if let Difference::Updated(fields) = difference { fields.paths().collect() } else { Vec::new() }
}

/// ` (a, b and more)`, or nothing.
fn listed(difference: &Difference) -> String {
    let more = if matches!(difference, Difference::Updated(fields) if fields.has_more()) { " and more" } else { "" };
    match paths(difference) {
        paths if paths.is_empty() => String::new(),
        paths => format!(" ({}{more})", paths.join(", ")),
    }
}

fn verb(difference: &Difference) -> &'static str {
    match difference {
        Difference::Created => "created",
        Difference::Updated(_) => "changed",
        Difference::Deleted => "deleted",
    }
}

fn timer(timer: Timer) -> (&'static str, &'static str) {
    match timer {
        Timer::Resync => ("resync", "its periodic resync"),
        Timer::Requeue => ("requeue", "the timer that its last run set"),
        Timer::Backoff => ("backoff", "a retry, after back-off"),
        Timer::Retry => ("retry", "the retry that its failed run asked for"),
        Timer::Poll => ("poll", "a poll, as it waits on something that cannot be watched"),
        Timer::Slowed => ("slowed", "the end of a pause, as it keeps waking itself or fighting another writer"),
    }
}

pub fn cause_text(cause: &Cause) -> String {
    match cause {
        Cause::Changed(change) => {
            let Change { resource, name, difference, .. } = &**change;
            let was = if matches!(difference, Difference::Updated(_)) { "" } else { "was " };
            format!("{} {name} {was}{}{}", resource.kind, verb(difference), listed(difference))
        }
        Cause::Echo(change) => {
            format!("its own write to {} {}{}", change.resource.kind, change.name, listed(&change.difference))
        }
        Cause::Start => "the handler started, or its module or settings changed".into(),
        Cause::Refresh => "something that it had read may have changed unseen".into(),
        Cause::Timer(kind) => timer(*kind).1.into(),
        Cause::More => "more changes".into(),
    }
}

fn cause(cause: &Cause) -> Value {
    let kind = match cause {
        Cause::Changed(change) => verb(&change.difference),
        Cause::Echo(_) => "echo",
        Cause::Start => "start",
        Cause::Refresh => "refresh",
        Cause::Timer(kind) => timer(*kind).0,
        Cause::More => "more",
    };
    let mut value = json!({"type": kind, "text": cause_text(cause)});
    if let Cause::Changed(change) | Cause::Echo(change) = cause {
        (value["object"], value["fields"]) = (object(&change.resource, &change.name), json!(paths(&change.difference)));
    }
    value
}

pub fn effect_name(effect: &Effect) -> &'static str {
    match effect {
        Effect::Unanswered => "unanswered",
        Effect::Found => "found",
        Effect::Absent => "absent",
        Effect::Listed(_) => "listed",
        Effect::Skipped => "skipped",
        Effect::Unchanged => "unchanged",
        Effect::Sent => "sent",
        Effect::Changed(difference) => verb(difference),
        Effect::Answered(_) => "answered",
        Effect::Exited(_) => "exited",
        Effect::Connected => "connected",
        Effect::Failed(_) => "failed",
    }
}

/// All of a kind, as a list asks for them.
fn collection(resource: &Resource, namespace: Option<&str>, selector: &str, of_children: bool) -> String {
    let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
    let selector = if selector.is_empty() { String::new() } else { format!(" with {selector}") };
    format!("{}{}{place}{selector}", if of_children { "its own " } else { "" }, resource.plural)
}

fn step(step: &Step) -> Value {
    let about = match &step.object {
        Some((resource, name)) if name.name().is_empty() && matches!(step.function, "list" | "prune") => {
            collection(resource, name.namespace(), &step.detail, step.is_child)
        }
        Some((resource, name)) if !step.detail.is_empty() && (step.calls_out() || step.is_read()) => {
            format!("{} {name}, {}", resource.kind, step.detail)
        }
        Some((resource, name)) => format!("{} {name}", resource.kind),
        None => step.detail.to_string(),
    };
    let result = match &step.effect {
        Effect::Unanswered => "the run ended before the reply".into(),
        Effect::Listed(count) => format!("{count} found"),
        Effect::Skipped => "nothing to do, so not sent".into(),
        Effect::Unchanged => "sent, and it changed nothing".into(),
        Effect::Changed(difference) => format!("{}{}", verb(difference), listed(difference)),
        Effect::Answered(status) => format!("status {status}"),
        Effect::Exited(code) => format!("exit code {code}"),
        Effect::Failed(reason) => format!("failed ({reason})"),
        effect => effect_name(effect).into(),
    };
    let (detour, how) = match step.detour {
        None => (None, ""),
        Some(Detour::Repaired) => (Some("repaired"), ", after the host repaired what made the merge invalid"),
        Some(Detour::MovedVersion) => {
            (Some("movedVersion"), ", after the host repaired managedFields that named a dropped API version")
        }
        Some(Detour::Replaced) => (Some("replaced"), ", replacing the one that could not be changed"),
        Some(Detour::Inherited) => (Some("inherited"), ", taking it back from an earlier primary of this name"),
    };
    json!({
        "function": step.function,
        "detour": detour,
        "access": if step.is_read() { "read" } else if step.calls_out() { "http" } else { "write" },
        "object": step.object.as_ref().map(|(resource, name)| object(resource, name)),
        "detail": &*step.detail,
        "isChild": step.is_child,
        "resourceVersion": (step.version != 0).then(|| step.version.to_string()),
        "effect": effect_name(&step.effect),
        "fields": if let Effect::Changed(difference) = &step.effect { paths(difference) } else { Vec::new() },
        "text": format!("{}: {result}{how}", format!("{} {about}", step.function).trim_end()),
    })
}

pub(super) fn end(end: &RunResult) -> Value {
    match end {
        RunResult::Done { requeue: None } => json!({"outcome": "succeeded", "text": "succeeded"}),
        RunResult::Done { requeue: Some(delay) } => {
            json!({"outcome": "succeeded", "text": format!("succeeded, and asked to run again in {}", roughly(*delay))})
        }
        RunResult::Pending { .. } => json!({"outcome": "pending", "text": "has more clean-up to do"}),
        RunResult::Failed(failure) => {
            let (reason, message) = (&failure.reason, &failure.message);
            json!({"outcome": "failed", "reason": &**reason, "message": &**message, "text": format!("failed ({reason}): {message}")})
        }
    }
}

pub(super) fn run(number: u64, run: &Run) -> Value {
    // Others' changes say more than the echoes of its own.
    let mut causes: Vec<&Cause> = run.causes.iter().collect();
    causes.sort_by_key(|cause| matches!(cause, Cause::Echo(_) | Cause::More));
    json!({
        "number": number,
        "function": if run.is_finalize { "finalize" } else { "reconcile" },
        "began": time(run.began),
        "waitedSeconds": run.waited.as_secs_f64(),
        "seconds": run.cost.time.as_secs_f64(),
        "cpuSeconds": run.cost.cpu_time.as_secs_f64(),
        "memoryBytes": run.cost.memory,
        "wrote": run.wrote(),
        "causes": causes.into_iter().map(cause).collect::<Vec<_>>(),
        "steps": run.steps.iter().map(step).collect::<Vec<_>>(),
        "stepsLeftOut": run.steps_left_out,
        "end": end(&run.result),
    })
}

pub(super) fn next(&Outlook { prospect, failures, .. }: &Outlook) -> Value {
    let in_a_row = if failures == 1 { "1 failure".into() } else { format!("{failures} failures in a row") };
    let (state, text) = match prospect {
        Prospect::Running => ("running", "it is running now".into()),
        Prospect::Queued => ("queued", "it is queued, and waits for a free worker".into()),
        Prospect::Never if failures > 0 => ("waiting", "only when something changes, as its failed run asked".into()),
        Prospect::Never => ("waiting", "when its watch can be read again".into()),
        Prospect::At(due, kind) => {
            let (left, (state, why)) = (roughly(due.saturating_duration_since(Instant::now())), timer(kind));
            match kind {
                Timer::Backoff => (state, format!("in {left}: it is in back-off after {in_a_row}")),
                _ => (state, format!("in {left}, for {why}")),
            }
        }
    };
    let at =
        if let Prospect::At(due, _) = prospect { Some(due.saturating_duration_since(Instant::now())) } else { None };
    json!({"state": state, "at": at.map(|left| time(SystemTime::now() + left)), "failures": failures, "text": text})
}

pub(super) fn subscription((resource, interest): &(Arc<Resource>, Interest)) -> Value {
    let (name, text) = match interest {
        Interest::Object(name) => (name.clone(), format!("{} {name}", resource.kind)),
        Interest::List(query) => {
            let of_children = query.selector.anchor().is_some_and(|(path, _)| {
                [OWNER_LABEL, PARENT_LABEL].iter().any(|it| *path == Path::Label((*it).into()))
            });
            let selector = if of_children { String::new() } else { format!("{:#}", query.selector) };
            let (namespace, selector) = (query.namespace.as_deref(), trimtab_core::text::clip(&selector, 200));
            (Name::new(namespace.unwrap_or_default(), ""), collection(resource, namespace, &selector, of_children))
        }
        Interest::Recovery => (Name::new("", ""), format!("the next full list of {}", resource.plural)),
    };
    json!({"object": object(resource, &name), "text": text})
}
