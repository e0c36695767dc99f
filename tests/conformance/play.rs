//! Carries out one case. Like the harness, each action panics if it fails.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use trimtab_tests::prelude::*;
use trimtab_tests::{eventually_within, proxy::Rule};

use super::bench::{Bench, Site};
use super::table::{Action, Case, Review, Target, api_version};
use super::{pattern, review};

const LINES_SHOWN: usize = 4;

pub fn play(shared: &Bench, case: &Case) -> Result<(), String> {
    let id = shared.site.new_name();
    let own = match case.actions(&[]).first() {
        Some(Action::Host(flags)) => Some(Bench::start(Site::new(shared.site.probe), flags)),
        _ => None,
    };
    let Bench { host, site } = own.as_ref().unwrap_or(shared);
    let primary = site.primary(&id, json!([]));
    let mut player = Player { host, site, id: &id, primary, changed: Vec::new(), runs_seen: 0, faults: Vec::new() };
    let actions = case.actions(&site.variables(&id));
    let outcome = actions.into_iter().skip(own.iter().count()).enumerate().try_for_each(|(index, action)| {
        catch_unwind(AssertUnwindSafe(|| player.act(action))).map_err(|panic| {
            let why = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
            format!("action {}: {why}{}", index + 1 + own.iter().count(), player.last_lines())
        })
    });
    // So that it stops running. It may be gone already.
    let _ = site.ns.request("DELETE", &site.ns.path(text(&player.primary["kind"]), &id), &Value::Null);
    outcome
}

struct Player<'a> {
    host: &'a Host,
    site: &'a Site,
    /// The primary's name.
    id: &'a str,
    primary: Value,
    /// What the administrator has written, and the host may not have seen yet.
    changed: Vec<Target>,
    /// How many of the primary's runs came up to and with the last one that was checked.
    runs_seen: usize,
    faults: Vec<Rule>,
}

impl Player<'_> {
    fn act(&mut self, action: Action) {
        let (host, site, id) = (self.host, self.site, self.id);
        match action {
            Action::Host(_) => panic!("`host` must come first"),
            Action::Apply(mut object) => {
                object["metadata"]["labels"]["case"] = id.into();
                self.changed.push(Target::of(&site.ns.apply(object)));
            }
            Action::Patch { kind, name, body } => self.changed.push(Target::of(&site.ns.patch(&kind, &name, body))),
            Action::Delete(target) => {
                self.api(&target).delete(&target.kind, &target.name);
                self.changed.push(target);
            }
            Action::Disconnect(name) => {
                self.faults.push(site.proxy.always(Match::any().name(&name), Fault::DropRequest));
            }
            Action::Primary(fields) => merge(&mut self.primary, fields),
            Action::Start(script) => drop(self.install("reconcile", &script)),
            Action::Reconcile(script) => {
                let primary = self.install("reconcile", &script);
                self.check_run(&script, |run| run.header["call"] == "reconcile" && run.saw(&primary));
            }
            Action::Finalize(script) => {
                let primary = self.install("finalize", &script);
                site.ns.delete(text(&primary["kind"]), id);
                self.check_run(&script, |run| run.header["call"] == "finalize" && run.saw(&primary));
            }
            Action::Validate(review) => self.review("validate", &review),
            Action::Mutate(review) => self.review("mutate", &review),
            Action::Convert(review) => self.review("convert", &review),
            Action::Again(steps) => self.await_another_run(&steps),
            Action::Repeats { times, apart } => self.await_repeats(times, apart),
            Action::Runs(count) => {
                self.let_time_pass();
                assert_eq!(host.runs(id).len(), count, "the number of runs");
            }
            Action::Object(expected) => self.await_match(&expected, || self.get(&Target::of(&expected))),
            Action::Gone(target) => self.await_match(&Value::Null, || self.get(&target)),
            Action::Log(line) => self.await_match(&json!({"$has": line}), || self.lines().into()),
            Action::Event(event) => self.await_match(&json!({"$has": event}), || site.ns.events(id).into()),
            Action::Metric { name, labels, values } => {
                let labels: Vec<_> = labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
                self.await_match(&values, || json!(host.metrics().values(&name, &labels)));
            }
            Action::Requests { verb, name, bodies } => {
                let requests = site.proxy.requests(&Match::verb(&verb).name(&name));
                expect(&bodies, &requests.into_iter().map(|request| request.body).collect(), &Value::Null);
            }
            Action::Describe { config, outcome } => {
                let config = site.ns.file(&site.new_name(), config.to_string());
                let output = trimtab(["inspect", &module(site.probe), "--config", &config]);
                let seen = json!({"code": output.code, "stdout": output.stdout, "stderr": output.stderr});
                expect(&outcome, &seen, &Value::Null);
            }
            Action::Distinct { primaries, step } => distinct_across_a_restart(site.probe, primaries, &step),
        }
    }

    fn review(&mut self, call: &str, review: &Review) {
        let (runs_before, answer) =
            (self.host.runs(self.id).len(), review::send(self.host, self.site, self.id, call, review));
        match &review.failure {
            Some(failure) => return expect(&json!({"failure": failure}), &answer, &Value::Null),
            None => expect(&review.response, &answer, &Value::Null),
        }
        let run = self.wait("the webhook's report", || {
            self.host
                .runs(self.id)
                .into_iter()
                .nth(runs_before)
                .filter(|run| run.ended.is_some())
                .ok_or_else(String::new)
        });
        assert_eq!(run.header["call"], call);
        expect_results(&review.script, run);
    }

    fn api(&self, target: &Target) -> Api {
        self.site.ns.within(target.namespace.as_deref().unwrap_or(self.site.ns.name()))
    }

    fn get(&self, target: &Target) -> Value {
        self.api(target).get(&target.kind, &target.name).into()
    }

    /// Gives the primary a script, once the host's cache has all that the case has set up.
    fn install(&mut self, call: &str, script: &[Value]) -> Value {
        self.await_cache();
        self.primary["metadata"]["annotations"][format!("probe/{call}")] = bare(script).into();
        self.site.ns.apply(self.primary.clone())
    }

    /// Has another primary read what was changed, from both caches, until it sees what the API server has.
    fn await_cache(&mut self) {
        let (mut script, mut expected) = (Vec::new(), Vec::new());
        for target in std::mem::take(&mut self.changed) {
            // A Pod is never at rest here, and a ServiceAccount is not read.
            if !matches!(target.kind.as_str(), "ConfigMap" | "Widget" | "ClusterWidget") {
                continue;
            }
            for metadata_only in [false, true] {
                script.push(json!({
                    "op": "get", "apiVersion": api_version(&target.kind), "kind": target.kind, "name": target.name,
                    "namespace": target.namespace, "options": {"metadataOnly": metadata_only},
                }));
                expected.push(target.clone());
            }
        }
        if script.is_empty() {
            return;
        }
        self.with_bystander(script.into(), |runs| {
            let version = |object: &Value| object["metadata"]["resourceVersion"].clone();
            let mut seen = runs.last().into_iter().flat_map(|run| &run.results).zip(&expected);
            !runs.is_empty() && seen.all(|(result, target)| version(&result["ok"]) == version(&self.get(target)))
        });
    }

    /// The barrier for runs that must not happen: the cache is current, and a timer has fired thrice since.
    fn let_time_pass(&mut self) {
        self.await_cache();
        self.with_bystander(json!([{"op": "requeue-after", "ms": 100}]), |runs| runs.len() > 3);
    }

    fn with_bystander(&self, script: Value, is_done: impl Fn(&[Run]) -> bool) {
        let name = self.site.new_name();
        self.site.ns.create(self.site.primary(&name, script));
        self.wait("another primary's runs", || {
            let runs = self.ended_runs(&name);
            if is_done(&runs) { Ok(()) } else { Err(format!("{:?}", runs.last())) }
        });
        self.site.ns.delete("Widget", &name);
    }

    /// Checks the first run that passes `is_wanted` against what the script's steps expect.
    fn check_run(&mut self, script: &[Value], is_wanted: impl Fn(&Run) -> bool) {
        let (index, run) = self.wait("the run to end", || {
            let crashed = self.lines().iter().any(|line| line["reason"] == "Panic");
            assert!(!crashed, "the probe of {} crashed", self.id);
            let found = self.ended_runs(self.id).into_iter().enumerate().find(|(_, run)| is_wanted(run));
            found.ok_or_else(String::new)
        });
        self.runs_seen = index + 1;
        expect_results(script, run);
    }

    fn await_another_run(&mut self, steps: &[Value]) {
        let expected = steps.iter().map(pattern::of_step).collect();
        self.runs_seen = self.wait("another run", || {
            let mut why = "none".to_owned();
            for (index, run) in self.ended_runs(self.id).into_iter().enumerate().skip(self.runs_seen) {
                let results = run.results.into();
                match pattern::check(&expected, &results, &results) {
                    Ok(()) => return Ok(index + 1),
                    Err(mismatch) => why = mismatch,
                }
            }
            Err(why)
        });
    }

    /// A timer is never early, so the lower bound holds under any load.
    fn await_repeats(&self, times: usize, apart: i64) {
        let runs = self.wait("the run to be repeated", || {
            let runs = self.ended_runs(self.id).split_off(self.runs_seen.saturating_sub(1));
            if runs.len() > times { Ok(runs) } else { Err(format!("{} runs", runs.len())) }
        });
        for pair in runs.windows(2) {
            let gap = pair[1].began.as_millisecond() - pair[0].began.as_millisecond();
            assert!(gap >= apart, "a run came {gap} ms after the one before");
        }
    }

    fn await_match(&self, expected: &Value, look: impl Fn() -> Value) {
        self.wait("a match", || pattern::check(expected, &look(), &Value::Null));
    }

    fn wait<T>(&self, what: &str, mut check: impl FnMut() -> Result<T, String>) -> T {
        let seconds = std::env::var("CONFORMANCE_PATIENCE").map_or(90, |seconds| seconds.parse().unwrap());
        eventually_within(Duration::from_secs(seconds), what, || {
            self.host.assert_running();
            check()
        })
    }

    fn ended_runs(&self, name: &str) -> Vec<Run> {
        self.host.runs(name).into_iter().filter(|run| run.ended.is_some()).collect()
    }

    /// The host's log lines about the primary, without the probe's reports and with `fields` parsed.
    fn lines(&self) -> Vec<Value> {
        let mut lines = self.host.logs_where(|line| {
            text(&line["object"]).ends_with(self.id) && !text(&line["message"]).starts_with("probe:")
        });
        for line in &mut lines {
            line["fields"] = serde_json::from_str(text(&line["fields"])).unwrap_or_default();
        }
        lines
    }

    fn last_lines(&self) -> String {
        let lines = self.lines();
        let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
        last.iter().flat_map(|line| ["\n    log: ".into(), format!("{:.1500}", line.to_string())]).collect()
    }
}

#[track_caller]
fn expect(expected: &Value, seen: &Value, results: &Value) {
    if let Err(mismatch) = pattern::check(expected, seen, results) {
        panic!("at {mismatch}");
    }
}

#[track_caller]
fn expect_results(script: &[Value], run: Run) {
    let is_ending = |step: &&Value| matches!(text(&step["op"]), "return" | "pending" | "fail");
    let expected = script.iter().take_while(|step| !is_ending(step)).map(pattern::of_step).collect();
    let results = run.results.into();
    expect(&expected, &results, &results);
}

/// A script as the probe takes it: without what the case expects of each step.
pub fn bare(script: &[Value]) -> String {
    let mut script = script.to_vec();
    for step in script.iter_mut().filter_map(Value::as_object_mut) {
        step.retain(|key, _| key != "ok" && key != "error");
    }
    json!(script).to_string()
}

pub fn merge(object: &mut Value, fields: Value) {
    match fields {
        Value::Object(fields) => fields.into_iter().for_each(|(key, field)| merge(&mut object[key], field)),
        other => *object = other,
    }
}

/// Runs `step` once for each of so many primaries, and again in a second process.
fn distinct_across_a_restart(probe: &'static str, primaries: usize, step: &Value) {
    let site = Site::new(probe);
    for _ in 0..primaries {
        site.ns.create(site.primary(&site.new_name(), json!([step])));
    }
    let mut values = BTreeSet::new();
    for process in 1..=2 {
        let host = site.launch(&[]).start();
        let runs = host.wait("a run of each primary", || {
            let runs = host.all_runs();
            (runs.iter().filter(|run| run.ended.is_some()).count() == primaries).then_some(runs)
        });
        values.extend(runs.iter().map(|run| run.ok(0).to_string()));
        assert_eq!(values.len(), process * primaries, "distinct values after process {process}");
        host.stop();
    }
}
