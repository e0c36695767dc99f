//! Does what a test's script says, and reports what happened. README.md has the protocol.

mod calls;
mod http;
mod local;
mod report;
mod script;
mod std_net;
mod step;
mod webhooks;

use serde_json::{Value, json};
use trimtab_sdk::raw::{Cleanup, Failure, Guest, Mutation, Verdict};

struct Probe;

trimtab_sdk::export_raw!(Probe);

impl Guest for Probe {
    fn describe(config: &str) -> Result<String, String> {
        let config = parse(config);
        let (_, ending) = script::run(&config["describe"], &mut json!({"config": config}));
        ending.map_err(|failure| failure.message)?;
        step::json_text(&config["descriptor"]).ok_or("the probe needs `descriptor` in its config".into())
    }

    fn reconcile(controller: &str, object: &str, config: &str) -> Result<(), Failure> {
        control("reconcile", controller, object, config).map(drop)
    }

    fn finalize(controller: &str, object: &str, config: &str) -> Result<Cleanup, Failure> {
        control("finalize", controller, object, config)
    }

    fn validate(webhook: &str, request: &str, config: &str) -> Result<Verdict, String> {
        webhooks::validate(webhook, request, config)
    }

    fn mutate(webhook: &str, request: &str, config: &str) -> Result<Mutation, String> {
        webhooks::mutate(webhook, request, config)
    }

    fn convert(object: &str, api_version: &str, config: &str) -> Result<String, String> {
        webhooks::convert(object, api_version, config)
    }
}

fn control(call: &str, controller: &str, object: &str, config: &str) -> Result<Cleanup, Failure> {
    run(call, &mut json!({"controller": controller, "object": parse(object), "config": parse(config)}))
}

fn run(call: &str, scope: &mut Value) -> Result<Cleanup, Failure> {
    let (metadata, config) = (&scope["object"]["metadata"], &scope["config"]);
    let reports = config["quiet"] != true;
    if reports {
        report::begin(call, metadata);
    }
    let annotation = metadata["annotations"][format!("probe/{call}")].as_str();
    let steps = annotation.map_or_else(|| config[call].clone(), parse);
    let (results, ending) = script::run(&steps, scope);
    if reports {
        report::end(results);
    }
    ending
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("the probe was given malformed JSON")
}
