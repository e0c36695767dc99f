//! A console's findings, for a terminal.

use serde_json::Value;
use trimtab_core::text::{clip, one_line};
use trimtab_core::units::show_duration;

const MAX_LINES_OF_A_LIST: usize = 25;
const RUNS_IN_BRIEF: usize = 8;

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn named(object: &Value) -> String {
    let name = format!("{}/{}", text(&object["namespace"]), text(&object["name"]));
    format!("{} {}", text(&object["kind"]), name.trim_start_matches('/'))
}

pub fn run_in(finding: &Value, number: u64) -> Option<&Value> {
    items(&finding["runs"]).iter().chain([&finding["writtenBy"]]).find(|run| run["number"] == number)
}

fn ago(time: &Value) -> String {
    let then: jiff::Timestamp = text(time).parse().unwrap_or_default();
    match (jiff::Timestamp::now().as_second() - then.as_second()).max(0) as u64 {
        0 => "just now".into(),
        seconds => format!("{} ago", show_duration(std::time::Duration::from_secs(seconds))),
    }
}

#[derive(Default)]
struct Page(String);

impl Page {
    fn line(&mut self, line: &str) {
        self.0.extend([&one_line(line), "\n"]);
    }

    /// `more` is how many the host has left out.
    fn list(&mut self, heading: &str, lines: Vec<&str>, more: u64) {
        let more = more + lines.len().saturating_sub(MAX_LINES_OF_A_LIST) as u64;
        let rest = (more > 0).then(|| format!("and {more} more"));
        for (at, line) in lines.into_iter().take(MAX_LINES_OF_A_LIST).chain(rest.as_deref()).enumerate() {
            self.line(&format!("  {:<11} {line}", if at == 0 { heading } else { "" }));
        }
    }

    fn run(&mut self, title: &str, run: &Value) {
        let took = run["seconds"].as_f64().unwrap_or_default() * 1000.0;
        let finalize = if run["function"] == "finalize" { "finalize, " } else { "" };
        self.line("");
        self.line(&format!("{title} ({finalize}run {}, {}, {took:.1} ms)", run["number"], ago(&run["began"])));
        self.list("Woken by", items(&run["causes"]).iter().map(|cause| text(&cause["text"])).collect(), 0);
        for (heading, access) in [("Read", "read"), ("Called", "http"), ("Wrote", "write")] {
            let steps = items(&run["steps"]).iter().filter(|step| step["access"] == access);
            let (skipped, made): (Vec<_>, Vec<_>) = steps.partition(|step| step["effect"] == "skipped");
            let mut lines: Vec<&str> = made.iter().map(|step| text(&step["text"])).collect();
            let plural = if skipped.len() == 1 { "write was" } else { "writes were" };
            let lead = if lines.is_empty() { "nothing: " } else { "" };
            let needless = format!("{lead}{} {plural} not needed", skipped.len());
            lines.extend((!skipped.is_empty()).then_some(needless.as_str()));
            self.list(heading, lines, 0);
        }
        self.list("Other calls", Vec::new(), run["stepsLeftOut"].as_u64().unwrap_or(0));
        self.list("Ended", vec![text(&run["end"]["text"])], 0);
    }

    fn in_brief(&mut self, runs: &[Value]) {
        self.line("");
        self.line("Recent runs (--run N shows one in full)");
        for run in runs.iter().take(RUNS_IN_BRIEF) {
            let (cause, others) =
                (clip(text(&run["causes"][0]["text"]), 100), items(&run["causes"]).len().saturating_sub(1));
            let others = if others > 0 { format!(" and {others} more") } else { String::new() };
            let wrote = if run["wrote"] == true { "wrote, " } else { "" };
            let line = format!("{}: {cause}{others}; {wrote}{}", ago(&run["began"]), text(&run["end"]["outcome"]));
            self.list(&format!("run {}", run["number"]), vec![&line], 0);
        }
    }

    fn finding(&mut self, finding: &Value, wanted: Option<u64>) {
        let (object, primary, handler) =
            (named(&finding["object"]), named(&finding["primary"]), text(&finding["handler"]));
        let who = format!("controller {} of handler {handler}", text(&finding["controller"]));
        let (role, idle, runs) = (text(&finding["role"]), text(&finding["idle"]["text"]), items(&finding["runs"]));
        match role {
            "primary" if idle.is_empty() => self.line(&format!("{object} is reconciled by {who}.")),
            "primary" => self.line(&format!("Nothing runs for {object} in {who}: {idle}.")),
            "child" => self.line(&format!("{object} is a child of {primary}, by {who}.")),
            "written" => self.line(&format!("{object} is written by the runs of {primary}, in {who}.")),
            "read" => self.line(&format!("A change to {object} wakes {primary}, in {who}.")),
            _ => return self.line(&format!("Handler {handler} has loaded no module, so it may be the one: {idle}.")),
        }
        let last = runs.first();
        wanted.and_then(|number| run_in(finding, number)).inspect(|run| self.run("The run", run));
        if role == "read" {
            return;
        }
        match &finding["writtenBy"] {
            _ if wanted.is_some() => {}
            _ if role == "primary" => {
                last.inspect(|run| self.run("Last run", run));
                let wrote = runs.iter().find(|run| run["wrote"] == true);
                wrote.filter(|run| Some(*run) != last).inspect(|run| self.run("Last run that wrote", run));
            }
            Value::Null => self.line("No run that the host remembers has had to write it."),
            run => self.run("Last written by", run),
        }
        if let Some(run) =
            last.filter(|run| role != "primary" && wanted.is_none() && run["number"] != finding["writtenBy"]["number"])
        {
            self.run(&format!("Last run of {primary}"), run);
        }
        if role == "primary" && wanted.is_none() && runs.len() > 2 {
            self.in_brief(runs);
        }
        if role != "primary" && !idle.is_empty() {
            self.line(&format!("Nothing runs now: {idle}."));
        }
        if !finding["next"].is_null() && idle.is_empty() {
            self.line("");
            self.line(if runs.is_empty() && role == "primary" {
                "Now (the host remembers no run of it)"
            } else {
                "Now"
            });
            let waiting =
                items(&finding["waitingOn"]).iter().map(|it| text(&it["text"])).filter(|line| *line != primary);
            self.list(
                "Waiting on",
                [primary.as_str()].into_iter().chain(waiting).collect(),
                finding["waitingOnMore"].as_u64().unwrap_or(0),
            );
            let (failure, ready) = (&finding["failure"], &finding["ready"]);
            if !failure.is_null() && last.is_none_or(|run| run["end"]["outcome"] != "failed") {
                self.list("Failing", vec![&format!("{}: {}", text(&failure["reason"]), text(&failure["message"]))], 0);
            }
            if !ready.is_null() && ready["status"] != "True" {
                self.list("Ready", vec![&format!("{} ({})", text(&ready["status"]), text(&ready["reason"]))], 0);
            }
            self.list("Next run", vec![text(&finding["next"]["text"])], 0);
        }
        let recorded: Vec<String> = items(&finding["recordings"]).iter().map(|it| it["run"].to_string()).collect();
        if !recorded.is_empty() {
            self.list(
                "Recorded",
                vec![&format!("runs {}. Save one with --save FILE [--run N]", recorded.join(", "))],
                0,
            );
        }
    }
}

/// `is_remote` if access reviews may have hidden handlers.
pub fn explain(asked: &str, findings: &[Value], run: Option<u64>, is_remote: bool) -> String {
    let mut page = Page::default();
    if findings.is_empty() {
        let seen = if is_remote { " that you may see" } else { "" };
        page.line(&format!(
            "Nothing runs for {asked}: no handler{seen} reconciles that kind, and none has read or written that object."
        ));
        if is_remote {
            page.line("To see a Handler, your token needs `get` on handlers.trimtab.dev in its namespace.");
        }
    }
    for (at, finding) in findings.iter().enumerate() {
        if at > 0 && (findings[at - 1]["role"] != "read" || finding["role"] != "read") {
            page.line("");
        }
        if findings.iter().any(|other| other["server"] != finding["server"]) {
            page.line(&format!("From the host at {}:", text(&finding["server"])));
        }
        page.finding(finding, run);
    }
    if let Some(more) = findings.last().and_then(|last| last["leftOut"].as_u64()) {
        page.line(&format!("And {more} more. Narrow the question with -n or --handler."));
    }
    page.0
}
