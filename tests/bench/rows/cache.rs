//! What a read from a large cache costs.

use trimtab_tests::prelude::*;
use trimtab_tests::{Cluster, items};

use crate::measure::{cpu_ms, create_all, report};

const OBJECTS: usize = 50_000;
const MATCHES: usize = 10;
const CALLS: usize = 2000;

/// The figure is the whole process's CPU, so it also holds the guest's parsing of the ten objects.
pub fn a_selective_list() {
    let ns = Cluster::private().namespace();
    create_all(&ns, OBJECTS, |n| {
        let group = format!("g{}", n / MATCHES);
        let metadata = json!({"name": format!("item-{n}"), "labels": {"group": group}});
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"group": group}})
    });
    let host = ns.probe(&Probe::widgets()).handler(json!({"limits": {"cpuTime": "20s"}})).start();
    for (by, options) in [("label", json!({"labels": "group=g7"})), ("field", json!({"fields": "data.group=g7"}))] {
        let list = json!({"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "options": options, "repeat": CALLS});
        // The first run fills the cache and builds the index.
        ns.create(probe::scripted(by, json!([list])));
        host.wait_for_run(by, |run| run.result(0)["ok"].is_array());
        assert!(host.metrics().sum("trimtab_cache_objects", &[("resource", "configmaps")]) >= OBJECTS as f64);
        let sample = |_| {
            let before = cpu_ms(&host);
            assert_eq!(items(host.rerun(&ns, by).ok(0)).len(), MATCHES);
            (cpu_ms(&host) - before) / CALLS as f64
        };
        report(
            &format!("CPU of a list by {by} that matches 10 of 50,000"),
            (0..5).map(sample).collect(),
            0.5,
            0.1,
            "ms",
        );
    }
}
