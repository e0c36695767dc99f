//! An operator with no code: its config names a kind, and gives templates for children and status.

mod config;
mod render;

use kube::core::DynamicObject;
use serde_json::{Value, json};
use trimtab_sdk::Scope;
use trimtab_sdk::prelude::*;

use config::{Checked, Child, Config};
use render::Renderer;

trimtab_sdk::export!(module);

/// The rules and the CRD come from the config, so the module asks only for what its templates need.
fn module(config: Config) -> Result<Module> {
    let primary = config.primary.resource()?;
    let mut controller = Controller::new_with(&primary, Scope::Namespaced, reconcile);
    for child in &config.children {
        controller = controller.owns_with(&child.resource()?, Scope::Namespaced);
    }
    if config.status.is_some() {
        controller = controller.failure_condition("Ready");
    }
    let module = Module::new(config.name).config::<Checked>().controller(controller);
    Ok(match config.primary.schema {
        Some(schema) => module.defines_with(move || Ok(config::crd(&primary, &schema))),
        None => module,
    })
}

fn reconcile(cx: &Context, object: &DynamicObject) -> Result<()> {
    let config: Config = cx.config()?;
    let mut renderer = Renderer::new();
    renderer.set("object", object);
    let mut children = json!({});
    for child in &config.children {
        let applied = apply(cx, &mut renderer, child).map_err(|error| error.context(format!("child {}", child.id)))?;
        if let Some(applied) = applied {
            children[&child.id] = applied;
            renderer.set("children", &children);
        }
    }
    // Reached only if every template has rendered, so a mistake in one deletes nothing.
    let mut kinds = Vec::new();
    for child in &config.children {
        let kind = child.resource()?;
        if !kinds.contains(&kind) {
            cx.api_with(&kind).prune()?;
            kinds.push(kind);
        }
    }

    let Some(status) = &config.status else { return Ok(()) };
    let mut status = renderer.render(&json!(status)).map_err(|error| error.context("status"))?;
    let ready = match &config.ready_when {
        Some(test) if !renderer.holds(test)? => Condition::not_ready("Progressing", format!("waiting for {test}")),
        _ => Condition::ready("Applied", "every child is applied"),
    };
    status["conditions"] = json!([ready]);
    status["observedGeneration"] = json!(object.metadata.generation);
    cx.set_status(&status)
}

/// Returns the child as it is in the cluster, or a list of them for `forEach`.
fn apply(cx: &Context, renderer: &mut Renderer, child: &Child) -> Result<Option<Value>> {
    if let Some(test) = &child.when
        && !renderer.holds(test)?
    {
        return Ok(None);
    }
    let Some(list) = &child.for_each else {
        return cx.apply(&renderer.render(&child.template)?).map(Some);
    };
    let applied = renderer.items(list)?.into_iter().map(|item| {
        renderer.set("item", &item);
        cx.apply(&renderer.render(&child.template)?)
    });
    applied.collect::<Result<Value>>().map(Some)
}

#[cfg(test)]
mod tests;
