//! A handler's primaries as they stand now, whether or not history still holds a run of them.

use std::cmp::Reverse;
use std::time::Instant;

use serde_json::{Value, json};
use trimtab_core::Key;
use trimtab_core::text::clip;
use trimtab_core::write::conditions;

use super::{Look, words};
use crate::Engine;
use crate::handler::Controller;

const MAX_OBJECTS: usize = 500;

impl Engine {
    /// Adds those that match `filter`, the failing ones first and then the latest, with how many there are and match.
    pub(super) fn list_objects(&self, look: &Look, filter: &str, report: &mut Value) {
        report["filter"] = filter.into();
        let (filter, mut count, mut matches) = (filter.trim().to_lowercase(), 0, Vec::new());
        for controller in &look.controllers {
            let (handler, kind) = (&controller.installation.handler, &controller.resource.kind);
            let names = self.locked.lock().state.keys_of(controller.id);
            count += names.len();
            for name in names.into_iter().filter(|name| format!("{kind} {name}").to_lowercase().contains(&filter)) {
                let last = handler.past.history.lock().last_run(&controller.name, &name).map(|(number, ..)| number);
                let key = Key { controller: controller.id, name };
                let is_failing = handler.failing.lock().get(&key).is_some();
                matches.push((Reverse((is_failing, last)), key, controller));
            }
        }
        matches.sort_unstable_by(|a, b| (a.0, &a.1.name).cmp(&(b.0, &b.1.name)));
        report["objects"] =
            matches.iter().take(MAX_OBJECTS).map(|(_, key, controller)| self.row(controller, key)).collect();
        (report["objectCount"], report["matchCount"]) = (count.into(), matches.len().into());
    }

    fn row(&self, controller: &Controller, key: &Key) -> Value {
        let mut row =
            json!({"object": words::object(&controller.resource, &key.name), "controller": &*controller.name});
        self.add_standing(controller, key, &mut row);
        let history = controller.installation.handler.past.history.lock();
        let last = history.last_run(&controller.name, &key.name);
        row["runs"] = last.map_or(0, |(.., kept)| kept).into();
        // History may have kept an older run, for the change that it made.
        if let Some((_, run, _)) = last.filter(|(_, run, _)| run.result.failure().is_none() == row["failure"].is_null())
        {
            (row["began"], row["end"]) = (words::time(run.began).into(), words::end(&run.result));
        }
        row
    }

    /// Adds `failure` if the key's last run failed, and `ready` if its primary has that condition.
    pub(super) fn add_standing(&self, controller: &Controller, key: &Key, entry: &mut Value) {
        if let Some((reason, message)) = controller.installation.handler.failing.lock().get(key) {
            entry["failure"] = json!({"reason": reason, "message": message});
        }
        let primary = self.locked.lock().state.primary(key, Instant::now());
        let mut all = primary.into_iter().flat_map(|primary| conditions::of(primary.status()));
        if let Some(ready) = all.find(|condition| condition["type"] == "Ready") {
            let [status, reason] = ["status", "reason"].map(|it| clip(ready[it].as_str().unwrap_or_default(), 128));
            entry["ready"] = json!({"status": status, "reason": reason});
        }
    }
}
