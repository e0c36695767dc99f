//! The form of the files in `cases/`.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;
use serde_json::Value;
use trimtab_tests::{probe, repository, text};

pub struct Case {
    /// `FILE: NAME`.
    pub title: String,
    /// With its variables still in it.
    written: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Action {
    Host(Vec<String>),
    Apply(Value),
    Patch {
        kind: String,
        name: String,
        body: Value,
    },
    Delete(Target),
    Disconnect(String),
    Primary(Value),
    Reconcile(Vec<Value>),
    Finalize(Vec<Value>),
    Start(Vec<Value>),
    Validate(Review),
    Mutate(Review),
    Convert(Review),
    Again(Vec<Value>),
    Repeats {
        times: usize,
        #[serde(default)]
        apart: i64,
    },
    Runs(usize),
    Object(Value),
    Gone(Target),
    Log(Value),
    Event(Value),
    Metric {
        name: String,
        #[serde(default)]
        labels: BTreeMap<String, String>,
        values: Value,
    },
    Requests {
        verb: String,
        name: String,
        bodies: Value,
    },
    Describe {
        config: Value,
        outcome: Value,
    },
    Distinct {
        primaries: usize,
        step: Value,
    },
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Review {
    pub script: Vec<Value>,
    /// Fields of the Widget.
    pub object: Option<Value>,
    /// Fields of the AdmissionRequest.
    pub request: Option<Value>,
    pub response: Value,
    /// In place of `response`: the text with which the host says that there is no verdict.
    pub failure: Option<Value>,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Target {
    pub kind: String,
    pub name: String,
    pub namespace: Option<String>,
}

impl Target {
    pub fn of(object: &Value) -> Self {
        let metadata = &object["metadata"];
        Self {
            kind: text(&object["kind"]).into(),
            name: text(&metadata["name"]).into(),
            namespace: metadata["namespace"].as_str().map(Into::into),
        }
    }
}

impl Case {
    /// Each variable is a name and a text that needs no escaping in JSON.
    pub fn actions(&self, variables: &[(&str, String)]) -> Vec<Action> {
        let fill = |json: String, (name, value): &(&str, String)| json.replace(name, value);
        let filled = variables.iter().fold(self.written.to_string(), fill);
        let mut actions: Vec<Action> =
            serde_json::from_str(&filled).unwrap_or_else(|error| panic!("{} is malformed: {error}", self.title));
        for action in &mut actions {
            match action {
                Action::Apply(object) | Action::Primary(object) => add_api_version(object),
                Action::Reconcile(script)
                | Action::Finalize(script)
                | Action::Start(script)
                | Action::Validate(Review { script, .. })
                | Action::Mutate(Review { script, .. })
                | Action::Convert(Review { script, .. }) => {
                    for step in script {
                        add_api_version(step);
                        step.get_mut("object").map(add_api_version);
                    }
                }
                _ => {}
            }
        }
        actions
    }

    pub fn written(&self) -> &Value {
        &self.written
    }
}

pub fn load() -> Vec<Case> {
    let mut cases = Vec::new();
    for entry in fs::read_dir(repository().join("tests/conformance/cases")).unwrap() {
        let path = entry.unwrap().path();
        let file: BTreeMap<String, Value> = serde_saphyr::from_str(&fs::read_to_string(&path).unwrap())
            .unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let topic = path.file_stem().unwrap().display();
        cases.extend(file.into_iter().map(|(name, written)| Case { title: format!("{topic}: {name}"), written }));
    }
    cases.sort_by(|a, b| a.title.cmp(&b.title));
    cases
}

pub fn api_version(kind: &str) -> &'static str {
    if kind.ends_with("Widget") { probe::API_VERSION } else { "v1" }
}

fn add_api_version(value: &mut Value) {
    if let Some(kind) = value["kind"].as_str().filter(|_| value["apiVersion"].is_null()) {
        value["apiVersion"] = api_version(kind).into();
    }
}
