//! The SDK as a module's author sees it. One binary, because each links all of k8s-openapi.

mod admission;
mod calls;
mod conversion;
mod declarations;
mod errors;
mod exports;
mod harness;
mod peers;
mod requests;

use serde_json::json;
use trimtab_sdk::prelude::*;
use trimtab_sdk::testing::{Harness, Run, object};

#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "example.com", version = "v1", kind = "Widget")]
#[kube(namespaced, status = "WidgetStatus")]
pub struct WidgetSpec {
    size: i32,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub struct WidgetStatus {
    observed_generation: Option<i64>,
    note: Option<String>,
    #[serde(default)]
    conditions: Vec<Condition>,
}

#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "example.com", version = "v1", kind = "Factory")]
pub struct FactorySpec {}

/// Runs `body` for the Widget shop/knob, at generation 7.
fn run<T>(harness: &Harness, body: impl FnOnce(&Context) -> Result<T>) -> Run<Result<T>> {
    let widget: Widget = object(json!({
        "metadata": { "name": "knob", "namespace": "shop", "generation": 7 },
        "spec": { "size": 1 },
    }));
    harness.try_run(|cx, _| body(cx), &widget)
}
