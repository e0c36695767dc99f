//! Makes a webhook's answer of its script's last result.

use serde_json::{Value, json};
use trimtab_sdk::raw::{Mutation, Verdict, Violation};

use crate::step::json_text;
use crate::{parse, run};

pub fn validate(webhook: &str, request: &str, config: &str) -> Result<Verdict, String> {
    let answer = answer("validate", &mut admission(webhook, request, config))?;
    let violation = |item: &Value| Violation { field: text(&item["field"]), message: text(&item["message"]) };
    Ok(Verdict { violations: each(&answer["violations"], violation), warnings: each(&answer["warnings"], text) })
}

pub fn mutate(webhook: &str, request: &str, config: &str) -> Result<Mutation, String> {
    let mut scope = admission(webhook, request, config);
    let answer = answer("mutate", &mut scope)?;
    Ok(Mutation {
        before: json_text(&answer["before"]),
        after: json_text(&answer["after"]).unwrap_or_else(|| scope["object"].to_string()),
        warnings: each(&answer["warnings"], text),
    })
}

pub fn convert(object: &str, api_version: &str, config: &str) -> Result<String, String> {
    let mut scope = json!({"apiVersion": api_version, "object": parse(object), "config": parse(config)});
    let answer = answer("convert", &mut scope)?;
    Ok(json_text(&answer["converted"]).unwrap_or_else(|| object.into()))
}

fn admission(webhook: &str, request: &str, config: &str) -> Value {
    let request = parse(request);
    let object = &request[if request["object"].is_null() { "oldObject" } else { "object" }];
    json!({"webhook": webhook, "request": request, "object": object, "config": parse(config)})
}

fn answer(call: &str, scope: &mut Value) -> Result<Value, String> {
    run(call, scope).map_err(|failure| failure.message)?;
    let last = scope["results"].as_array().and_then(|results| results.last());
    Ok(last.map_or(Value::Null, |result| result["ok"].clone()))
}

fn each<T>(list: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
    list.as_array().into_iter().flatten().map(read).collect()
}

fn text(value: &Value) -> String {
    json_text(value).unwrap_or_default()
}
