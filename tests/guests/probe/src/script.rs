//! Runs a script's steps in order.

use serde_json::{Value, json};
use trimtab_sdk::raw::{Cleanup, Error, Failure, Retry};

use crate::step::{Step, lookup};
use crate::{calls, local, parse, report};

/// Returns the results as they are to be reported, and how the run ends. `scope` keeps them whole.
pub fn run(steps: &Value, scope: &mut Value) -> (Vec<Value>, Result<Cleanup, Failure>) {
    let mut reported = Vec::new();
    scope["results"] = json!([]);
    for template in steps.as_array().into_iter().flatten() {
        let mut outcome = None;
        if is_due(template, scope) {
            for turn in 0..template["repeat"].as_u64().unwrap_or(1) {
                scope["i"] = turn.into();
                let step = Step::fill(template, scope);
                if let Some(ending) = ending(&step) {
                    return (reported, ending);
                }
                let result = local::perform(&step).map_or_else(|| calls::perform(&step), Ok);
                if outcome.insert(result).is_err() {
                    break;
                }
            }
        }
        let result = match &outcome {
            None => Value::Null,
            Some(Ok(value)) => json!({"ok": value}),
            Some(Err(error)) => json!({"error": describe(error)}),
        };
        reported.push(match outcome {
            Some(Ok(_)) if template["quiet"] == true => json!({"ok": null}),
            _ => report::abridge(&result),
        });
        if let Some(results) = scope["results"].as_array_mut() {
            results.push(result);
        }
        if let Some(Err(Error { reason, message, .. })) = outcome
            && template["must"] == true
        {
            return (reported, Err(Failure { reason, message, retry: Retry::Backoff }));
        }
    }
    (reported, Ok(Cleanup::Done))
}

fn is_due(template: &Value, scope: &Value) -> bool {
    let holds = |pointer: &str| {
        let value = lookup(scope, pointer);
        match template.get("equals") {
            Some(expected) => value == expected,
            None => ![json!(null), json!(false), json!(0), json!(""), json!([]), json!({})].contains(value),
        }
    };
    template["if"].as_str().is_none_or(holds) && !template["unless"].as_str().is_some_and(holds)
}

fn ending(step: &Step) -> Option<Result<Cleanup, Failure>> {
    match step.text("op") {
        "return" => Some(Ok(Cleanup::Done)),
        "pending" => Some(Ok(Cleanup::Pending)),
        "fail" => Some(Err(Failure {
            reason: step.text("reason").into(),
            message: step.text("message").into(),
            retry: match step.number("retry") {
                Some(milliseconds) => Retry::After(milliseconds),
                None if step.text("retry") == "on-change" => Retry::OnChange,
                None => Retry::Backoff,
            },
        })),
        _ => None,
    }
}

fn describe(error: &Error) -> Value {
    json!({"reason": error.reason, "message": error.message, "status": error.status.as_deref().map(parse)})
}
