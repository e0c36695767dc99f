//! Modules from before there were webhooks.

use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::on_widgets;

/// A component of the world `module`, which describes itself so, and whose every run succeeds.
fn without_webhook_exports(descriptor: &Value) -> Vec<u8> {
    let mut resolve = wit_parser::Resolve::new();
    let package = resolve.push_str("controller.wit", include_str!("../../../wit/controller.wit")).unwrap();
    let world = resolve.select_world(&[package], Some("module")).unwrap();
    let (text, six) = (descriptor.to_string(), "i32 ".repeat(6));
    let module = format!(
        r#"(module (memory (export "memory") 2)
          (data (i32.const 1024) {text:?})
          (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 65536))
          (func (export "trimtab:controller/descriptor@1.0.0#describe") (param i32 i32) (result i32)
            (i32.store (i32.const 12) (i32.const 1024)) (i32.store (i32.const 16) (i32.const {})) (i32.const 8))
          (func (export "trimtab:controller/reconciler@1.0.0#reconcile") (param {six}) (result i32) (i32.const 64))
          (func (export "trimtab:controller/reconciler@1.0.0#finalize") (param {six}) (result i32) (i32.const 64)))"#,
        text.len()
    );
    let mut module = wat::parse_str(module).unwrap();
    wit_component::embed_component_metadata(&mut module, &resolve, world, wit_component::StringEncoding::UTF8).unwrap();
    wit_component::ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
}

#[test]
fn a_module_without_the_new_exports_runs_unless_it_announces_a_webhook() {
    let ns = Namespace::fresh();
    let old = ns.file("old.wasm", without_webhook_exports(&Probe::widgets().config()["descriptor"]));
    ns.create(probe::widget("w"));
    let host = ns.launch("run").arg(old).start();
    host.wait_for_metric("controller_runtime_reconcile_total", &[("result", "success")], 1.0);

    let boastful = Probe::widgets().descriptor("webhooks", json!([on_widgets("main", "mutating")]));
    let file = ns.file("boastful.wasm", without_webhook_exports(&boastful.config()["descriptor"]));
    assert_contains(&trimtab(["inspect", &file]).failure(), &["trimtab:controller/mutator", "module-with-webhooks"]);
}
