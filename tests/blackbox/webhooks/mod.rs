//! Admission and conversion webhooks.

mod contract;
mod database;
mod offline;
mod requests;
pub mod serve;

use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::on_widgets;

/// The probe with no controller, and the webhook `main` on Widgets.
fn validator(script: Value) -> Probe {
    let probe = Probe::widgets().descriptor("controllers", json!([])).descriptor("rules", json!([]));
    probe.descriptor("webhooks", json!([on_widgets("main", "validating")])).set("validate", script)
}

fn warning(text: &str) -> Value {
    json!({"op": "echo", "value": {"warnings": [text]}})
}
