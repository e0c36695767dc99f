//! The metrics that are read off the engine's state when they are asked for.

use std::collections::BTreeMap;
use std::time::Instant;

use super::Engine;
use trimtab_telemetry::metrics::Snapshot;

impl Engine {
    pub fn snapshot(&self) -> Snapshot {
        let (mut caches, now) = (BTreeMap::<String, [usize; 3]>::new(), Instant::now());
        let locked = self.locked.lock();
        let queues: BTreeMap<_, _> =
            locked.controllers.iter().map(|(id, c)| (*id, (c.clone(), locked.state.queue_stats(*id, now)))).collect();
        let handlers: Vec<_> =
            locked.installations.iter().map(|(id, i)| (i.handler.clone(), locked.state.subscriptions(*id))).collect();
        let streams: Vec<_> = locked.state.stream_stats().collect();
        drop(locked);

        let mut snapshot = Snapshot::default();
        for (controller, queue) in queues.values() {
            let name = controller.plan.name.as_str();
            let labels = [("controller", name), ("handler", controller.installation.handler.name.as_str())];
            snapshot.add("controller_runtime_active_workers", "Runs under way.", labels, queue.running as f64);
            snapshot.add(
                "controller_runtime_max_concurrent_reconciles",
                "The cap on runs at once.",
                labels,
                controller.plan.workers as f64,
            );
            for (metric, help, value) in [
                ("workqueue_depth", "Keys that are ready to run.", queue.depth as f64),
                ("workqueue_adds_total", "Times that a key became ready.", queue.adds as f64),
                ("workqueue_retries_total", "Retries and requeues that were set.", queue.retries as f64),
                (
                    "workqueue_unfinished_work_seconds",
                    "The summed age of runs under way.",
                    queue.unfinished.as_secs_f64(),
                ),
                (
                    "workqueue_longest_running_processor_seconds",
                    "The age of the oldest run.",
                    queue.longest_running.as_secs_f64(),
                ),
            ] {
                snapshot.add(metric, help, labels.into_iter().chain([("name", name)]), value);
            }
        }
        let tasks =
            [&self.io, &self.guests.short, &self.guests.long].map(|runtime| runtime.metrics().num_alive_tasks());
        snapshot.add("trimtab_tasks", "Tasks of the host's runtimes.", [], tasks.iter().sum::<usize>() as f64);
        let loaded = self.sandbox.modules_in_memory() as f64;
        snapshot.add("trimtab_modules_in_memory", "Modules whose code is mapped now.", [], loaded);
        for stream in streams {
            let [watches, objects, bytes] = caches.entry(stream.resource.qualified()).or_default();
            (*watches, *objects, *bytes) = (*watches + 1, *objects + stream.objects, *bytes + stream.bytes);
        }
        for (resource, [watches, objects, bytes]) in &caches {
            let labels = [("resource", resource.as_str())];
            snapshot.add("trimtab_watches", "Watches in use.", labels, *watches as f64);
            snapshot.add("trimtab_cache_objects", "Objects in the cache.", labels, *objects as f64);
            snapshot.add(
                "trimtab_cache_bytes",
                "Bytes in the cache, as counted against its bounds.",
                labels,
                *bytes as f64,
            );
        }
        for (handler, subscriptions) in &handlers {
            let own = ("handler", handler.name.as_str());
            snapshot.add("trimtab_subscriptions", "Reads that would wake a key.", [own], *subscriptions as f64);
            let failing = self.failing(&handler.name);
            let others = Some(("Other", failing.objects - failing.with_reason)).filter(|(_, count)| *count > 0);
            let commonest = if failing.reason == "Other" { failing.objects } else { failing.with_reason };
            for (reason, count) in
                [(&*failing.reason, commonest)].into_iter().chain(others.filter(|_| failing.reason != "Other"))
            {
                let help =
                    "Objects whose last run or webhook call failed: those with the commonest reason, and the others.";
                snapshot.add("trimtab_failing_objects", help, [own, ("reason", reason)], count as f64);
            }
            for (id, value) in handler.series.lock().iter() {
                let Some((controller, _)) = queues.get(&id.controller) else { continue };
                let labels = id.labels.iter().map(|(name, value)| (name.as_str(), value.as_str()));
                snapshot.add(
                    &id.name,
                    "Set by a module.",
                    [("controller", controller.plan.name.as_str()), own].into_iter().chain(labels),
                    value,
                );
            }
        }
        snapshot
    }
}
