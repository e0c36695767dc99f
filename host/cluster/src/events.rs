//! Kubernetes Events. Equal ones merge into one series.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::json::fingerprint;
use trimtab_core::text::{clip, is_dns_name};
use trimtab_core::{Name, Object, Resource};

use super::{Api, ApiError, builtin, hostname, micro_timestamp};

/// A repeat within this time is only counted, and shows in the next write.
const QUIET: Duration = Duration::from_secs(5);
const MAX_SERIES: usize = 4096;

pub struct Event<'a> {
    pub resource: &'a Resource,
    pub about: &'a Object,
    pub reporter: &'a str,
    pub warning: bool,
    pub reason: &'a str,
    pub message: &'a str,
}

struct Series {
    name: Name,
    count: u32,
    written: Instant,
}

#[derive(Default)]
pub struct Recorder(Mutex<HashMap<u64, Series>>);

/// The requests that record one Event.
pub struct Recording {
    /// If the Event should be there already.
    update: Option<Request>,
    create: Request,
}

impl Recorder {
    pub fn prepare(&self, event: &Event<'_>) -> Option<Recording> {
        let reason = clip(if event.reason.is_empty() { "Unknown" } else { event.reason }, 128);
        let (note, about, now) = (clip(event.message, 1024), event.about.name(), Instant::now());
        let key = fingerprint((event.about.uid(), event.reporter, event.warning, &reason, &note));
        let mut all = self.0.lock();
        if all.len() >= MAX_SERIES {
            let middle = all.values().next().map_or(now, |series| series.written);
            all.retain(|_, series| series.written > middle);
        }
        let series = all.entry(key).or_insert_with(|| {
            let prefix = if about.name().len() <= 230 && is_dns_name(about.name()) { about.name() } else { "event" };
            let name =
                Name::new(about.namespace().unwrap_or("default"), &format!("{prefix}.{:016x}", fastrand::u64(..)));
            Series { name, count: 0, written: now }
        });
        series.count = series.count.saturating_add(1);
        if series.count > 1 && now < series.written + QUIET {
            return None;
        }
        series.written = now;

        let (events, time) = (builtin::known("events.k8s.io/v1", "Event"), micro_timestamp());
        let repeats =
            (series.count > 1).then(|| json!({"count": series.count.min(i32::MAX as u32), "lastObservedTime": time}));
        let body = json!({
            "apiVersion": events.api_version, "kind": events.kind, "metadata": {"name": series.name.name()},
            "eventTime": time, "series": repeats, "action": "Reconcile", "reason": reason, "note": note,
            "type": if event.warning { "Warning" } else { "Normal" },
            "reportingController": format!("trimtab.dev/{}", event.reporter), "reportingInstance": hostname(),
            "regarding": {
                "apiVersion": event.resource.api_version, "kind": event.resource.kind,
                "namespace": about.namespace(), "name": about.name(), "uid": event.about.uid(),
            },
        });
        let update = |repeats| {
            Request::object(Verb::Patch(PatchType::Merge), events, &series.name).body(json!({"series": repeats}))
        };
        Some(Recording {
            update: repeats.map(update),
            create: Request::collection(Verb::Create, events, series.name.namespace()).body(body),
        })
    }
}

impl Recording {
    pub async fn send(self, api: &Api) -> Result<(), ApiError> {
        if let Some(update) = &self.update {
            match api.send(update).await {
                // Events expire.
                Err(failure) if failure.is_absent() => {}
                updated => return updated.map(drop),
            }
        }
        api.send(&self.create).await.map(drop)
    }
}
