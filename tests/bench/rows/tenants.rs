//! What `serve` promises a tenant: a fair share, and quick upgrades.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};
use trimtab_tests::{Match, eventually, module, repository, text};

use crate::report::Figure;
use crate::support::Bench;
use crate::support::measure::in_parallel;
use crate::support::side::Side;

const HOGS: usize = 10;
const KEYS_OF_A_HOG: usize = 100;
const CHANGES: usize = 300;
const SWAPS: usize = 10;

/// Both ends are timed at a proxy: when the event passes to the host, and when the write comes from it.
pub fn a_good_tenant_beside_ten_bad_ones(bench: &Bench) {
    let platform = Platform::install();
    let (cluster, proxy) = (platform.cluster(), Proxy::start(platform.cluster()));
    let good = cluster.namespace();
    let (events, delays) = (Arc::new(Mutex::new(HashMap::new())), Arc::new(Mutex::new(HashMap::new())));
    let (seen, measured) = (events.clone(), delays.clone());
    let on_event = Fault::rewrite_reply(move |event| {
        seen.lock().entry(event["object"]["metadata"]["name"].to_string()).or_insert_with(Instant::now);
    });
    let on_write = Fault::rewrite_request(move |object| {
        let name = object["metadata"]["name"].to_string();
        let delay = events.lock()[&name].elapsed().as_secs_f64() * 1e3;
        measured.lock().entry(name).or_insert(delay);
    });
    let _timers = [
        proxy.always(Match::verb("watch").resource("widgets").namespace(good.name()), on_event),
        proxy.always(Match::verb("patch").resource("configmaps").namespace(good.name()), on_write),
    ];
    let host = platform.serve().via(&proxy).start();

    let quiet = |script| Probe::widgets().set("quiet", json!(true)).reconcile(script);
    let child = probe::apply_config_map("${/object/metadata/name}", json!({"made": "yes"}));
    let _good = Manifests::probe(&good, &quiet(json!([child])), &[]).start();
    let change = |name: &str| {
        good.create(probe::widget(name));
        eventually("the good tenant's write", || delays.lock().contains_key(&json!(name).to_string()));
    };
    // Its first run starts the watch on its children.
    change("warm-up");

    let flood = json!({"op": "get", "apiVersion": "v1", "kind": "ConfigMap", "name": "x", "options": {"live": true}, "repeat": 1_000_000});
    let hogs: Vec<_> = (0..HOGS).map(|_| cluster.namespace()).collect();
    for hog in &hogs {
        let key = |n: usize| match n % 2 {
            0 => probe::scripted(&format!("spin-{n}"), json!([{"op": "spin"}])),
            _ => probe::scripted(&format!("flood-{n}"), json!([flood])),
        };
        in_parallel(KEYS_OF_A_HOG, |n| _ = hog.create(key(n)));
    }
    let greedy = quiet(json!([])).controller("workers", json!(64));
    let handlers: Vec<_> = hogs.iter().map(|hog| Manifests::probe(hog, &greedy, &[]).start()).collect();
    let is_busy = |id: String| {
        let metrics = host.metrics();
        ["controller_runtime_active_workers", "workqueue_depth"]
            .iter()
            .all(|name| metrics.sum(name, &[("handler", &id)]) > 0.0)
    };
    eventually("every hog to be running, with a full queue", || handlers.iter().all(|handler| is_busy(handler.id())));

    delays.lock().clear();
    bench.announce("a good tenant", Side::Trimtab, &host);
    (0..bench.scaled(CHANGES)).for_each(|n| change(&format!("change-{n}")));
    assert!(handlers.iter().all(|handler| is_busy(handler.id())), "a hog let up");
    let delays: Vec<f64> = delays.lock().values().copied().collect();
    for (name, quantile) in [("p50", 0.5), ("p99", 0.99)] {
        let name = format!("event to write beside ten bad tenants, {name}");
        bench.report(Figure::quantile(name, "ms", delays.clone(), quantile).at_most(100.0));
    }
}

/// From sending the Handler's change until a run of the new module, which comes from the cache on disk, has logged.
pub fn a_swap_to_a_compiled_module(bench: &Bench) {
    let platform = Platform::install();
    let wasm = std::fs::read(module("pod-logger")).unwrap();
    platform.put_file("pod-logger.wasm", &wasm);
    // A custom section named "x" gives it another digest.
    platform.put_file("other.wasm", &[&wasm[..], &[0, 2, 1, b'x']].concat());
    let (ns, host) = (platform.cluster().namespace(), platform.serve().start());
    ns.wait_until_present("ServiceAccount", "default");
    ns.apply_yaml(&std::fs::read_to_string(repository().join("examples/pod-logger/sample.yaml")).unwrap());
    ns.wait_for("Pod", "hello", |pod| pod["status"]["phase"] == "Running");
    let handler = Manifests::of(&ns, "pod-logger", &[]).start();
    host.wait_for_log("saw a Pod");

    let swap = |n: usize| {
        let (runs, began) = (host.logged("saw a Pod").len(), jiff::Timestamp::now());
        handler.change(json!({"module": {"file": if n.is_multiple_of(2) { "other.wasm" } else { "pod-logger.wasm" }}}));
        let line = host.wait("a run of the new module", || host.logged("saw a Pod").get(runs).cloned());
        handler.wait_for("Running");
        text(&line["timestamp"]).parse::<jiff::Timestamp>().unwrap().duration_since(began).as_secs_f64() * 1e3
    };
    // These compile it.
    (0..2).for_each(|n| _ = swap(n));
    let lists = || host.audit(Match::verb("list")).len();
    let before = lists();
    bench.announce("swaps", Side::Trimtab, &host);
    bench.report(
        Figure::new("swap to a compiled module, until its first run", "ms", (0..SWAPS).map(swap)).at_most(100.0),
    );
    bench.report(Figure::new("lists sent during those swaps", "", [(lists() - before) as f64]).at_most(0.0));
}
