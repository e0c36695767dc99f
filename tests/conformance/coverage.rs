//! Holds the table to the contract, so that the WIT cannot grow without a case.

use std::collections::BTreeSet;

use serde_json::Value;
use trimtab_tests::{repository, text};
use wit_parser::{Docs, Resolve, TypeDefKind};

use super::pattern;
use super::table::{self, Action};

fn contract() -> Resolve {
    let mut resolve = Resolve::new();
    resolve.push_file(repository().join("wit/controller.wit")).unwrap();
    resolve
}

/// What a comment has between backticks.
fn quoted(docs: &Docs) -> impl Iterator<Item = &str> {
    docs.contents.iter().flat_map(|comment| comment.split('`').skip(1).step_by(2))
}

/// The steps of every script, each with the export that runs it.
fn steps() -> Vec<(&'static str, Value)> {
    let scripts = table::load().into_iter().flat_map(|case| case.actions(&[])).filter_map(|action| match action {
        Action::Reconcile(script) | Action::Start(script) => Some(("reconcile", script)),
        Action::Finalize(script) => Some(("finalize", script)),
        Action::Validate(review) => Some(("validate", review.script)),
        Action::Mutate(review) => Some(("mutate", review.script)),
        Action::Convert(review) => Some(("convert", review.script)),
        Action::Describe { config, .. } => Some(("describe", config["describe"].as_array()?.clone())),
        _ => None,
    });
    scripts.flat_map(|(export, script)| script.into_iter().map(move |step| (export, step))).collect()
}

/// Every key and string in `value`.
fn gather(value: &Value, words: &mut BTreeSet<String>) {
    match value {
        Value::String(word) => drop(words.insert(word.clone())),
        Value::Array(items) => items.iter().for_each(|item| gather(item, words)),
        Value::Object(fields) => {
            words.extend(fields.keys().cloned());
            fields.values().for_each(|field| gather(field, words));
        }
        _ => {}
    }
}

#[track_caller]
fn assert_covered<'a>(wanted: impl Iterator<Item = &'a str>, used: &BTreeSet<String>) {
    let wanted: BTreeSet<&str> = wanted.collect();
    assert!(!wanted.is_empty(), "nothing was found in the WIT");
    let missing: Vec<_> = wanted.into_iter().filter(|name| !used.contains(*name)).collect();
    assert!(missing.is_empty(), "no case uses {missing:?}: add one to tests/conformance/cases");
}

#[test]
fn every_function_has_a_case() {
    let used = steps().iter().flat_map(|(export, step)| [export, text(&step["op"])]).map(String::from).collect();
    let contract = contract();
    let functions = contract.interfaces.iter().flat_map(|(_, interface)| interface.functions.keys());
    assert_covered(functions.map(String::as_str), &used);
}

#[test]
fn every_error_reason_has_a_case() {
    let used = steps().iter().map(|(_, step)| text(&pattern::of_step(step)["error"]["reason"]).into()).collect();
    let contract = contract();
    let error = contract.types.iter().find_map(|(_, definition)| match &definition.kind {
        TypeDefKind::Record(record) if definition.name.as_deref() == Some("error") => Some(record),
        _ => None,
    });
    assert_covered(error.unwrap().fields.iter().flat_map(|field| quoted(&field.docs)), &used);
}

/// Options are JSON, so only the comments name them.
#[test]
fn every_option_and_enumerated_value_has_a_case() {
    let mut used = BTreeSet::new();
    table::load().iter().for_each(|case| gather(case.written(), &mut used));
    // The probe spells these as a number of milliseconds and as `return`.
    used.extend(["after", "done"].map(String::from));
    // An interface, and a field of the descriptor that only the API server acts on.
    used.extend(["reader", "failurePolicy"].map(String::from));

    let (contract, mut wanted) = (contract(), Vec::new());
    for (_, interface) in &contract.interfaces {
        wanted.extend(quoted(&interface.docs));
        wanted.extend(interface.functions.values().flat_map(|function| quoted(&function.docs)));
    }
    wanted.retain(|word| !word.contains('.'));
    for (_, definition) in &contract.types {
        match &definition.kind {
            TypeDefKind::Enum(values) => wanted.extend(values.cases.iter().map(|case| case.name.as_str())),
            TypeDefKind::Variant(values) => wanted.extend(values.cases.iter().map(|case| case.name.as_str())),
            _ => {}
        }
    }
    assert_covered(wanted.into_iter(), &used);
}
