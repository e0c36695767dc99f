//! `trimtab run --dry-run`: gathers what the API server says that each write would do, and prints it as a diff.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use serde_json::{Value, json};
use trimtab_core::access::Scope;
use trimtab_core::schedule::Ending;
use trimtab_core::{Name, Object, Resource};

use super::once::Results;
use super::run::load_all;
use super::stdout::print;
use crate::yaml;
use trimtab_engine::{DryRunSink, KeyName, Policy};
use trimtab_supervisor::Local;

/// An object as it is, and as it would be. Null stands for absent.
struct Preview {
    live: Value,
    planned: Value,
    is_secret: bool,
}

#[derive(Default)]
struct Previews {
    results: Results,
    objects: Mutex<BTreeMap<String, Preview>>,
}

/// The API server keeps none of the writes, so each reply shows only its own. This adds one to the others.
fn add_changes(planned: &mut Value, live: &Value, reply: &Value) {
    let (Value::Object(planned), Value::Object(fields)) = (&mut *planned, reply) else {
        return planned.clone_from(reply);
    };
    for key in fields.keys().chain(live.as_object().into_iter().flat_map(|live| live.keys())) {
        match fields.get(key) {
            Some(value) if live.get(key) == Some(value) => {}
            Some(value) => add_changes(planned.entry(key).or_insert(Value::Null), &live[key], value),
            None => drop(planned.remove(key)),
        }
    }
}

/// Each key runs once, and the API server keeps none of its writes.
impl Policy for Previews {
    fn may_start(&self, key: KeyName<'_>) -> bool {
        self.results.start(key) == 1
    }

    fn after_run(&self, key: KeyName<'_>, succeeded: bool, ending: &mut Ending) {
        self.results.finish(key, succeeded, ending);
    }

    fn allows_side_effects(&self) -> bool {
        false
    }

    fn dry_run_sink(&self) -> Option<&dyn DryRunSink> {
        Some(self)
    }
}

impl DryRunSink for Previews {
    fn would_write(&self, resource: &Resource, name: &Name, before: Option<&Object>, after: Option<&Object>) {
        let value = |object: Option<&Object>| object.map(Object::value).unwrap_or_default();
        let mut objects = self.objects.lock();
        let first = || Preview { live: value(before), planned: value(before), is_secret: resource.is_secret() };
        let preview = objects.entry(format!("{} {name}", resource.kind)).or_insert_with(first);
        add_changes(&mut preview.planned, &preview.live, &value(after));
    }
}

impl Preview {
    /// Shows which of a Secret's values would change, and none of them.
    fn mask(&mut self) {
        for pointer in ["/data", "/metadata/annotations"] {
            let is_secret = |key: &str| pointer == "/data" || key.ends_with("/last-applied-configuration");
            let [live, planned] =
                [&self.live, &self.planned].map(|side| side.pointer(pointer).cloned().unwrap_or_default());
            for (side, other, changed) in
                [(&mut self.live, planned, "*** (before)"), (&mut self.planned, live, "*** (after)")]
            {
                let values = side.pointer_mut(pointer).and_then(Value::as_object_mut).into_iter().flatten();
                for (key, value) in values.filter(|(key, _)| is_secret(key)) {
                    *value = if other.get(key).is_some_and(|other| other != value) { changed } else { "***" }.into();
                }
            }
        }
    }

    fn diff(mut self, title: &str) -> Result<Option<String>> {
        if self.is_secret {
            self.mask();
        }
        let text = |mut object: Value| {
            if object.is_null() {
                return Ok(String::new());
            }
            let bookkeeping =
                json!({"resourceVersion": null, "generation": null, "creationTimestamp": null, "uid": null});
            json_patch::merge(&mut object["metadata"], &bookkeeping);
            yaml::write(&object)
        };
        let (live, planned) = (text(self.live)?, text(self.planned)?);
        let label = |text: &str, side: &str| {
            format!("{} ({})", trimtab_core::text::one_line(title), if text.is_empty() { "absent" } else { side })
        };
        let diff = similar::TextDiff::from_lines(&live, &planned)
            .unified_diff()
            .header(&label(&live, "live"), &label(&planned, "planned"))
            .to_string();
        Ok((live != planned).then_some(diff))
    }
}

pub async fn execute(
    local: impl FnOnce(Arc<dyn Policy>) -> Result<Local>,
    paths: &[PathBuf],
    scope: &Scope,
) -> Result<()> {
    let previews = Arc::new(Previews::default());
    let local = local(previews.clone())?;
    let mut handlers = Vec::new();
    for module in load_all(&local, paths).await? {
        handlers.push(local.start(local.plan(&module, scope, None).await?));
    }
    let ended = previews.results.await_end(&local.loader.engine, &handlers).await;
    let mut changes = 0;
    let objects = std::mem::take(&mut *previews.objects.lock());
    for (title, preview) in objects {
        if let Some(diff) = preview.diff(&title)? {
            changes += 1;
            print(&diff)?;
        }
    }
    tracing::info!(keys = previews.results.len(), would_change = changes, "dry run done; nothing was changed");
    ended
}
