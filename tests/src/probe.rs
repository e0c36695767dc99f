//! The test's side of the probe. tests/guests/probe/README.md has the protocol.

use serde_json::{Value, json};

use crate::host::is_about;
use crate::{Api, Host, rule, text};

/// The group of `Widget` and `ClusterWidget`, which every test cluster has. They take any `spec`
/// and `status`.
pub const GROUP: &str = "test.trimtab.dev";
pub const API_VERSION: &str = "test.trimtab.dev/v1";

/// The probe's config.
#[derive(Clone)]
#[must_use]
pub struct Probe(Value);

impl Probe {
    /// Module `probe`, with controller `main` for Widgets. It declares all verbs on Widgets, their
    /// status and ConfigMaps.
    pub fn widgets() -> Self {
        let rules = [rule(GROUP, "widgets widgets/status", "*"), rule("", "configmaps", "*")];
        Self::of(API_VERSION, "Widget").descriptor("rules", json!(rules))
    }

    /// Module `probe`, with controller `main` for this kind, and no rules.
    pub fn of(api_version: &str, kind: &str) -> Self {
        let main = json!({"name": "main", "for": {"apiVersion": api_version, "kind": kind}});
        Self(json!({"descriptor": {"name": "probe", "controllers": [main], "rules": []}}))
    }

    /// Sets a field of the descriptor, such as `name`, `clusterRules` or `egress`.
    pub fn descriptor(mut self, field: &str, value: Value) -> Self {
        self.0["descriptor"][field] = value;
        self
    }

    /// Sets a field of the controller `main`, such as `workers` or `finalizer`.
    pub fn controller(mut self, field: &str, value: Value) -> Self {
        self.0["descriptor"]["controllers"][0][field] = value;
        self
    }

    /// Limits the controller `main` to primaries with these labels.
    pub fn labels(mut self, selector: &str) -> Self {
        self.0["descriptor"]["controllers"][0]["for"]["labels"] = selector.into();
        self
    }

    /// Declares one more rule. The arguments are those of [`rule`].
    pub fn rule(mut self, group: &str, resources: &str, verbs: &str) -> Self {
        self.0["descriptor"]["rules"].as_array_mut().unwrap().push(rule(group, resources, verbs));
        self
    }

    /// The script of primaries that have none of their own.
    pub fn reconcile(self, script: Value) -> Self {
        self.set("reconcile", script)
    }

    pub fn finalize(self, script: Value) -> Self {
        self.set("finalize", script)
    }

    /// Sets any key of the config.
    pub fn set(mut self, key: &str, value: Value) -> Self {
        self.0[key] = value;
        self
    }

    pub fn config(&self) -> Value {
        self.0.clone()
    }
}

/// A Widget that follows the config's script.
pub fn widget(name: &str) -> Value {
    json!({"apiVersion": API_VERSION, "kind": "Widget", "metadata": {"name": name}, "spec": {}})
}

/// A Widget with a `reconcile` script of its own. Apply it again to change the script.
pub fn scripted(name: &str, script: Value) -> Value {
    let mut widget = widget(name);
    widget["metadata"]["annotations"] = json!({"probe/reconcile": script.to_string()});
    widget
}

/// A step that gets a ConfigMap.
pub fn get_config_map(name: &str) -> Value {
    json!({"op": "get", "apiVersion": "v1", "kind": "ConfigMap", "name": name})
}

/// A step that applies a ConfigMap as a child.
pub fn apply_config_map(name: &str, data: Value) -> Value {
    json!({"op": "apply", "object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}})
}

/// What a report has in place of a string over 1,024 bytes.
pub fn abridged(text: &str) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(text.as_bytes());
    format!("<{} bytes, crc32 {:08x}>", text.len(), crc.sum())
}

/// A CRD in [`GROUP`] that takes any content. `scope` is `Namespaced` or `Cluster`.
pub fn crd(kind: &str, scope: &str) -> Value {
    let plural = kind.to_lowercase() + "s";
    let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let mut condition = anything.clone();
    condition["required"] = json!(["type"]);
    condition["properties"] = json!({"type": {"type": "string"}});
    let mut status = anything.clone();
    status["properties"] = json!({"conditions": {
        "type": "array", "items": condition, "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"],
    }});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{GROUP}")},
        "spec": {
            "group": GROUP,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": anything, "status": status}}},
            }],
        },
    })
}

pub(crate) fn crds() -> [Value; 2] {
    [crd("Widget", "Namespaced"), crd("ClusterWidget", "Cluster")]
}

/// One run, as the probe reported it.
#[derive(Clone, Debug)]
pub struct Run {
    pub handler: String,
    pub controller: String,
    /// `NAMESPACE/NAME`, or `NAME`.
    pub object: String,
    /// `call`, and the primary's `uid`, `resourceVersion` and `generation`.
    pub header: Value,
    pub began: jiff::Timestamp,
    /// `None` while it runs, and if it was killed.
    pub ended: Option<jiff::Timestamp>,
    /// One for each step that was reached, once it has ended.
    pub results: Vec<Value>,
}

impl Run {
    /// The value of a step, which must have succeeded.
    #[track_caller]
    pub fn ok(&self, step: usize) -> &Value {
        self.part(step, "ok")
    }

    /// The `reason`, `message` and `status` of a step, which must have failed.
    #[track_caller]
    pub fn error(&self, step: usize) -> &Value {
        self.part(step, "error")
    }

    /// The result of a step, or `null`.
    pub fn result(&self, step: usize) -> &Value {
        self.results.get(step).unwrap_or(&Value::Null)
    }

    /// Whether its primary was this version of the object, or a later one.
    pub fn saw(&self, object: &Value) -> bool {
        let version = |metadata: &Value| text(&metadata["resourceVersion"]).parse::<u64>().unwrap();
        self.header["uid"] == object["metadata"]["uid"] && version(&self.header) >= version(&object["metadata"])
    }

    #[track_caller]
    fn part(&self, step: usize, part: &str) -> &Value {
        match self.result(step).get(part) {
            Some(value) => value,
            None => panic!("step {step} of {} gave no {part:?}: {}", self.object, self.result(step)),
        }
    }
}

impl Host {
    /// The probe's runs so far for the primary of this name, oldest first, ended or not.
    pub fn runs(&self, name: &str) -> Vec<Run> {
        assemble(self.logs_where(|line| is_report(line) && is_about(line, name)))
    }

    /// The probe's runs so far, in the order in which they began.
    pub fn all_runs(&self) -> Vec<Run> {
        assemble(self.logs_where(is_report))
    }

    /// The first run for this primary that has ended.
    #[track_caller]
    pub fn first_run(&self, name: &str) -> Run {
        self.wait_for_run(name, |_| true)
    }

    /// Touches a Widget, and returns the run that follows.
    #[track_caller]
    pub fn rerun(&self, api: &Api, name: &str) -> Run {
        self.run_of(&api.touch("Widget", name))
    }

    /// The first run that has ended and [saw](Run::saw) this object, as a write returned it.
    #[track_caller]
    pub fn run_of(&self, object: &Value) -> Run {
        self.wait_for_run(text(&object["metadata"]["name"]), |run| run.saw(object))
    }

    /// The first run for this primary that has ended and passes `test`.
    #[track_caller]
    pub fn wait_for_run(&self, name: &str, test: impl Fn(&Run) -> bool) -> Run {
        self.wait(&format!("a certain run of {name}"), || {
            self.runs(name).into_iter().find(|run| run.ended.is_some() && test(run))
        })
    }

    /// Waits until so many runs for this primary have ended, and returns all that have.
    #[track_caller]
    pub fn wait_for_runs(&self, name: &str, count: usize) -> Vec<Run> {
        self.wait(&format!("{count} runs of {name}"), || {
            let mut runs = self.runs(name);
            runs.retain(|run| run.ended.is_some());
            (runs.len() >= count).then_some(runs)
        })
    }
}

fn is_report(line: &Value) -> bool {
    text(&line["message"]).starts_with("probe:")
}

fn assemble(lines: Vec<Value>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    let mut open = std::collections::HashMap::new();
    for line in &lines {
        let key = ["handler", "controller", "object"].map(|field| text(&line[field]));
        let time = text(&line["timestamp"]).parse().expect("a log line has no timestamp");
        let (marker, part) = text(&line["message"]).split_once(' ').expect("a report has no text");
        if marker == "probe:begin" {
            open.insert(key, (runs.len(), String::new()));
            let [handler, controller, object] = key.map(String::from);
            let header = serde_json::from_str(part).expect("a run's header is not JSON");
            runs.push(Run { handler, controller, object, header, began: time, ended: None, results: Vec::new() });
        } else if let Some((index, report)) = open.get_mut(&key) {
            *report += part;
            if marker == "probe:end" {
                runs[*index].results = serde_json::from_str(report).expect("the host dropped a part of a report");
                runs[*index].ended = Some(time);
                // The API server may convert one object twice at once. The earlier run then shows no end.
                open.remove(&key);
            }
        }
    }
    runs
}
