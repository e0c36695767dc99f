//! What `export!` sets up, through the trait that it implements.

use serde_json::{Value, json};
use trimtab_sdk::prelude::*;
use trimtab_sdk::raw::Guest;
use trimtab_sdk::{Declaration, IntoModule, Retry};

use crate::{Factory, Widget};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    name: String,
}

struct Configured;

impl Declaration for Configured {
    const VERSION: &str = "1.2.3";

    fn module(config: &str) -> Result<Module> {
        module.into_module(config)
    }
}

fn module(config: Config) -> Result<Module> {
    let widgets = Controller::new(|_, widget: &Widget| Err(Error::new("Widget", widget.name_any())))
        .finalizer("example.com/cleanup", |_, _| Ok(Cleanup::Pending));
    let factories = Controller::new(|cx, _: &Factory| Err(Error::new("Factory", cx.config::<Config>()?.name)));
    Ok(Module::new(config.name).controller(widgets).controller(factories))
}

struct Checked;

impl Declaration for Checked {
    const VERSION: &str = "1.2.3";

    fn module(_config: &str) -> Result<Module> {
        let widgets = Controller::new(|_, _: &Widget| Ok(()));
        let module = Module::new("checked").controller(widgets).config::<Config>();
        Ok(module.defines_with(|| Err::<Value, _>("built a CRD".into())))
    }
}

const CONFIG: &str = r#"{"name":"mine"}"#;

fn widget(size: Value) -> String {
    let metadata = json!({ "name": "knob", "namespace": "shop" });
    json!({ "apiVersion": "example.com/v1", "kind": "Widget", "metadata": metadata, "spec": { "size": size } })
        .to_string()
}

#[test]
fn the_descriptor_follows_the_config_and_has_the_crates_version() {
    let descriptor: Value = serde_json::from_str(&Configured::describe(CONFIG).unwrap()).unwrap();
    assert_eq!((&descriptor["name"], &descriptor["version"]), (&json!("mine"), &json!("1.2.3")));
}

#[test]
fn a_bad_config_is_refused_at_load_naming_the_field() {
    for describe in [Configured::describe, Checked::describe] {
        let refusal = describe(r#"{"name":5}"#).unwrap_err();
        assert!(refusal.contains("name: invalid type: integer `5`"), "{refusal}");
    }
}

#[test]
fn each_run_reaches_the_controller_that_it_names() {
    let object = widget(json!(1));
    let outcome = |controller| {
        let failure = Configured::reconcile(controller, &object, CONFIG).unwrap_err();
        format!("{} {}", failure.reason, failure.message)
    };
    assert_eq!(outcome("widget"), "Widget knob");
    assert_eq!(outcome("factory"), "Factory mine");
    assert_eq!(outcome("other"), r#"UnknownController module mine has no controller "other""#);
    assert_eq!(Configured::finalize("widget", &object, CONFIG), Ok(Cleanup::Pending));
}

#[test]
fn a_run_builds_no_crd() {
    assert_eq!(Checked::describe(CONFIG).unwrap_err(), "built a CRD");
    assert_eq!(Checked::reconcile("widget", &widget(json!(1)), CONFIG), Ok(()));
}

#[test]
fn a_primary_that_does_not_fit_names_the_field_and_waits_for_a_change() {
    let failure = Checked::reconcile("widget", &widget(json!("big")), CONFIG).unwrap_err();
    assert_eq!(
        failure.message,
        "Widget shop/knob does not fit this module's type: \
         spec.size: invalid type: string \"big\", expected i32"
    );
    assert_eq!((&*failure.reason, failure.retry), ("InvalidObject", Retry::OnChange));
}
