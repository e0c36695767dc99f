use kube::CustomResourceExt;
use kube::core::DynamicObject;
use serde_json::{Value, json};
use trimtab_sdk::Declaration;
use trimtab_sdk::prelude::*;
use trimtab_sdk::raw::Guest;
use trimtab_sdk::testing::convert;
use trimtab_sdk::webhook::Conversion;

use crate::{Factory, FactorySpec, Widget, WidgetSpec};

#[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
#[kube(group = "example.com", version = "v2", kind = "Widget", root = "WidgetV2", namespaced)]
pub struct WidgetV2Spec {
    width: i32,
    colour: Option<String>,
}

fn to_hub(new: WidgetV2) -> Result<Widget> {
    Ok(Widget { metadata: new.metadata, spec: WidgetSpec { size: new.spec.width }, status: None })
}

fn from_hub(old: Widget) -> Result<WidgetV2> {
    Ok(WidgetV2 { metadata: old.metadata, spec: WidgetV2Spec { width: old.spec.size, colour: None } })
}

fn rename(from: &'static str, to: &'static str) -> impl Fn(DynamicObject) -> Result<DynamicObject> {
    move |mut widget| {
        widget.data["spec"] = json!({ to: widget.data["spec"][from] });
        Ok(widget)
    }
}

fn two() -> Conversion<Widget> {
    Conversion::hub().spoke(to_hub, from_hub)
}

fn three() -> Conversion<Widget> {
    two().spoke_with("v3", rename("span", "size"), rename("size", "span"))
}

struct Versioned;

impl Declaration for Versioned {
    const VERSION: &str = "1.2.3";

    fn module(_config: &str) -> Result<Module> {
        Ok(Module::new("versioned").conversion(Conversion::<Factory>::hub()).conversion(three()))
    }
}

fn widget(version: &str, spec: Value) -> Value {
    let metadata = json!({ "name": "knob", "labels": { "a": "b" } });
    json!({ "apiVersion": format!("example.com/{version}"), "kind": "Widget", "metadata": metadata, "spec": spec })
}

fn converted(object: &Value, version: &str) -> Result<Value, String> {
    let text = Versioned::convert(&object.to_string(), &format!("example.com/{version}"), "{}")?;
    Ok(serde_json::from_str(&text).unwrap())
}

fn versions(descriptor: &Value) -> Value {
    assert_eq!(descriptor["crds"].as_array().unwrap().len(), 1);
    let versions = descriptor["crds"][0]["spec"]["versions"].as_array().unwrap();
    versions.iter().map(|version| json!([version["name"], version["storage"]])).collect()
}

fn crd_of(version: &str) -> Result<Value> {
    let mut crd = json!(Widget::crd());
    crd["spec"]["versions"][0]["name"] = json!(version);
    crd["spec"]["names"]["shortNames"] = json!(["wg"]);
    Ok(crd)
}

#[test]
fn every_version_reaches_every_other() {
    let forms = [("v1", "size"), ("v2", "width"), ("v3", "span")];
    for (from, old) in forms {
        for (to, new) in forms {
            assert_eq!(converted(&widget(from, json!({ old: 5 })), to), Ok(widget(to, json!({ new: 5 }))));
        }
    }
}

#[test]
fn what_cannot_be_converted_is_named() {
    let good = widget("v1", json!({ "size": 1 }));
    assert_eq!(converted(&good, "v9").unwrap_err(), "Widget has no version example.com/v9");
    assert!(converted(&widget("v2", json!({ "width": "x" })), "v1").unwrap_err().contains("spec.width"));
    let foreign = json!({ "apiVersion": "other.com/v1", "kind": "Widget" });
    assert!(converted(&foreign, "v2").unwrap_err().contains("has no conversion"));
}

#[test]
fn an_object_with_no_spec_changes_only_its_version() {
    let bare = |version| json!({ "apiVersion": version, "kind": "Widget", "metadata": {}, "status": { "note": "n" } });
    assert_eq!(converted(&bare("example.com/v1"), "v2"), Ok(bare("example.com/v2")));
}

#[test]
fn the_versions_become_one_crd_that_stores_the_hub() {
    let module = Module::new("test").controller(Controller::new(|_, _: &WidgetV2| Ok(()))).conversion(two());
    let descriptor = module.descriptor().unwrap();
    assert_eq!(descriptor["converters"], json!([{ "group": "example.com", "kind": "Widget" }]));
    assert_eq!(versions(&descriptor), json!([["v1", true], ["v2", false]]));
    assert_eq!(descriptor["crds"][0]["spec"].get("conversion"), None);
}

#[test]
fn the_modules_own_crd_is_completed() {
    let descriptor = Module::new("test").conversion(three()).defines_with(|| crd_of("v3")).descriptor().unwrap();
    assert_eq!(versions(&descriptor), json!([["v1", true], ["v2", false], ["v3", false]]));
    assert_eq!(descriptor["crds"][0]["spec"]["names"]["shortNames"], json!(["wg"]));
}

#[test]
fn versions_that_make_no_crd_are_refused() {
    let module = || Module::new("test");
    let stranger = two().spoke(|_: Factory| Err("unused".into()), |_| Ok(Factory::new("f", FactorySpec {})));
    let other_kind = Conversion::<Factory>::hub().spoke(|_: WidgetV2| Err("unused".into()), |_| Err("unused".into()));
    for (module, problem) in [
        (module().conversion(three()), "no CRD for v3"),
        (module().conversion(Conversion::hub_with(&Widget::api_resource())), "no CRD for v1"),
        (module().conversion(two()).defines_with(|| crd_of("v4")), r#"no spoke for the CRD's version "v4""#),
        (module().conversion(two()).conversion(two()), "declared twice"),
        (module().conversion(stranger), "version v1 twice"),
        (module().conversion(other_kind), "differ in the CRD's spec.names.kind"),
    ] {
        let error = module.descriptor().unwrap_err();
        assert!(error.message().contains(problem), "{error}");
    }
}

#[test]
fn a_test_converts_typed_objects() {
    let new: WidgetV2 = convert(&two(), &Widget::new("knob", WidgetSpec { size: 4 }), "example.com/v2").unwrap();
    assert_eq!((new.name_any(), new.spec.width), ("knob".into(), 4));
}
