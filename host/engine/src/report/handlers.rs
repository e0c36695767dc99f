//! A handler's health, queues and use of its limits.

use std::time::Instant;

use serde_json::{Value, json};
use trimtab_core::Error;
use trimtab_core::failing::Summary;

use super::Look;
use crate::past::RECORDING_BYTES;
use crate::{Engine, Health};

impl Look {
    /// With why it is so.
    pub(super) fn state(&self) -> (&'static str, Option<Error>) {
        let state = &self.entry.state;
        match (self.installation.as_ref().map(|installation| installation.health.lock().clone()), &state.trouble) {
            (Some(Health::Blocked(error)), _) => ("Blocked", Some(error)),
            (Some(Health::Starting), _) => ("Loading", None),
            (Some(Health::Ready), _) => match self.problems().into_iter().next() {
                Some(problem) => ("Degraded", Some(problem)),
                None if self.failing().objects > 0 => ("Failing", None),
                None => ("Running", None),
            },
            (None, Some(trouble)) if trouble.is("Suspended") => ("Suspended", Some(trouble.clone())),
            (None, Some(trouble)) => ("Stopped", Some(trouble.clone())),
            (None, None) if state.is_loading => ("Loading", None),
            (None, None) => ("Standby", None),
        }
    }

    fn problems(&self) -> Vec<Error> {
        let (state, handler) = (&self.entry.state, self.installation.as_ref().map(|it| &it.handler));
        let met = handler.map(|handler| handler.problems.lock().active()).unwrap_or_default();
        let of_webhooks = self.entry.failures.current().filter(|_| state.failing_webhooks.is_none()).map(|it| it.error);
        state.trouble.iter().chain(&state.problems).cloned().chain(of_webhooks).chain(met).collect()
    }

    pub(super) fn failing(&self) -> Summary {
        let keys = self.installation.as_ref().map(|it| it.handler.failing.lock().summary());
        let webhooks =
            self.entry.state.failing_webhooks.clone().or_else(|| Some(self.entry.failures.current()?.summary));
        keys.unwrap_or_default().and(webhooks.unwrap_or_default())
    }
}

impl Engine {
    /// With a `filter`, also its controllers, webhooks and problems, and the objects whose names hold that text.
    pub fn report(&self, name: &str, filter: Option<&str>) -> Option<Value> {
        let (look, now) = (self.look(name)?, Instant::now());
        let ((state, cause), failing) = (look.state(), look.failing());
        let program = look.entry.state.program.as_ref();
        let queues: Vec<_> =
            look.controllers.iter().map(|it| (it, self.locked.lock().state.queue_stats(it.id, now))).collect();
        let totals = look.handler.as_ref().map(|handler| {
            let history = handler.past.history.lock();
            (history.total, history.failures)
        });
        let mut report = json!({
            "name": name,
            "module": program.map(|program| &program.descriptor.name),
            "version": program.map(|program| &program.descriptor.version),
            "state": state,
            "reason": cause.as_ref().map(|cause| &cause.reason),
            "message": cause.as_ref().map(ToString::to_string),
            "queued": queues.iter().map(|(_, queue)| queue.depth).sum::<usize>(),
            "running": queues.iter().map(|(_, queue)| queue.running).sum::<usize>(),
            "runs": totals.unwrap_or_default().0,
            "failures": totals.unwrap_or_default().1,
            "failing": {"objects": failing.objects, "reason": Some(failing.reason).filter(|it| !it.is_empty())},
            "lacks": look.entry.state.lacks,
            "usage": self.usage(&look),
        });
        let Some(filter) = filter else { return Some(report) };
        let controllers = program.iter().flat_map(|program| &program.controllers).map(|plan| {
            let queue =
                queues.iter().find(|(it, _)| it.plan.name == plan.name).map(|(_, queue)| *queue).unwrap_or_default();
            json!({
                "name": plan.name, "apiVersion": plan.api_version, "kind": plan.kind,
                "selector": plan.primaries.selector.to_string(),
                "workers": plan.workers, "queued": queue.depth, "running": queue.running,
            })
        });
        let problems =
            look.problems().into_iter().map(|error| json!({"reason": error.reason, "message": error.to_string()}));
        report["digest"] = json!(program.map(|program| &program.digest));
        report["controllers"] = controllers.collect();
        report["webhooks"] = json!(program.map_or(&[][..], |program| &program.descriptor.webhooks));
        report["converters"] = json!(program.map_or(&[][..], |program| &program.descriptor.converters));
        report["problems"] = problems.collect();
        self.list_objects(&look, filter, &mut report);
        Some(report)
    }

    fn usage(&self, look: &Look) -> Vec<Value> {
        let Some(installation) = &look.installation else { return Vec::new() };
        let (handler, limits, settings) = (&installation.handler, installation.plan.program.limits, &self.settings);
        let (held, peak) = (self.locked.lock().state.usage(handler.id), handler.past.history.lock().peak);
        let seconds = |name, used: std::time::Duration, limit: std::time::Duration| json!({"name": name, "unit": "seconds", "used": used.as_secs_f64(), "limit": limit.as_secs_f64()});
        let amount =
            |name, unit, used: usize, limit: usize| json!({"name": name, "unit": unit, "used": used, "limit": limit});
        let mut usage = vec![
            amount("memory", "bytes", peak.memory, limits.memory),
            seconds("cpuTime", peak.cpu_time, limits.cpu_time),
            seconds("time", peak.time, limits.timeout),
            amount("cache", "bytes", held.cache_bytes, settings.capacity.cache_bytes),
            amount("watches", "count", held.watches, settings.capacity.watches),
            amount("subscriptions", "count", held.subscriptions, settings.capacity.subscriptions),
            amount("series", "count", handler.series.lock().len(), settings.series),
        ];
        let is_recording = installation.plan.access.record.is_some();
        usage.extend(
            is_recording.then(|| amount("recordings", "bytes", handler.past.recording_bytes(), RECORDING_BYTES)),
        );
        usage
    }
}
