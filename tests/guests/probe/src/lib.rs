//! Does what a test's script says, and reports what happened. README.md has the protocol.

mod calls;
mod http;
mod local;
mod report;
mod script;
mod step;

use serde_json::{Value, json};
use trimtab_sdk::raw::{Cleanup, Failure, Guest};

struct Probe;

trimtab_sdk::export_raw!(Probe);

impl Guest for Probe {
    fn describe(config: &str) -> Result<String, String> {
        let config = parse(config);
        let (_, ending) = script::run(&config["describe"], json!({"config": config}));
        ending.map_err(|failure| failure.message)?;
        step::json_text(&config["descriptor"]).ok_or("the probe needs `descriptor` in its config".into())
    }

    fn reconcile(controller: &str, object: &str, config: &str) -> Result<(), Failure> {
        run("reconcile", controller, object, config).map(drop)
    }

    fn finalize(controller: &str, object: &str, config: &str) -> Result<Cleanup, Failure> {
        run("finalize", controller, object, config)
    }
}

fn run(call: &str, controller: &str, object: &str, config: &str) -> Result<Cleanup, Failure> {
    let (object, config) = (parse(object), parse(config));
    let reports = config["quiet"] != true;
    if reports {
        report::begin(call, &object["metadata"]);
    }
    let annotation = object["metadata"]["annotations"][format!("probe/{call}")].as_str();
    let steps = annotation.map_or_else(|| config[call].clone(), parse);
    let scope = json!({"controller": controller, "object": object, "config": config});
    let (results, ending) = script::run(&steps, scope);
    if reports {
        report::end(results);
    }
    ending
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("the probe was given malformed JSON")
}
