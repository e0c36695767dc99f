//! Handlers that read the same kinds share their watches and caches.

use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;

use crate::report::Figure;
use crate::support::fleet::{handlers_that_ran, platform};
use crate::support::measure::{cpu_at_rest, rss_mib};
use crate::support::side::Side;
use crate::support::{Bench, server};

const HANDLERS: usize = 20;
/// With the primary kind, these make five.
const KINDS: [(&str, &str, &str); 4] = [
    ("myapp.mycompany.com/v1", "MyApp", "myapps"),
    ("acme.io/v1alpha1", "Database", "databases"),
    ("apps/v1", "Deployment", "deployments"),
    ("v1", "Service", "services"),
];

/// Each is a tenant of its own, and lists the converged MyApps and their children in the whole cluster.
pub fn twenty_readers_of_five_kinds(bench: &Bench) {
    let cluster = bench.apps().namespace.cluster();
    let system = platform(cluster);
    system.file("probe.wasm", std::fs::read(module("probe")).unwrap());
    system.create(probe::widget("reader"));
    let watches = || {
        let metrics = server::metrics(cluster);
        let open =
            |resource| metrics.sum("apiserver_longrunning_requests", &[("resource", resource), ("verb", "WATCH")]);
        open("widgets") + KINDS.iter().map(|(_, _, resource)| open(resource)).sum::<f64>()
    };
    let others = watches();
    let host = system.launch("serve").arg("--module-dir").arg(system.dir()).start();
    bench.announce("shared caches", Side::Trimtab, &host);

    let options = json!({"labels": "app.kubernetes.io/instance=app-0", "namespace": "*"});
    let lists = KINDS.map(|(version, kind, _)| json!({"op": "list", "apiVersion": version, "kind": kind, "options": options, "must": true}));
    let reader = KINDS.iter().fold(Probe::widgets(), |reader, (version, _, resource)| {
        reader.rule(version.split_once('/').map_or("", |(group, _)| group), resource, "list watch")
    });
    let reader = reader.set("quiet", json!(true)).reconcile(json!(lists));
    let mut handlers = Vec::new();
    let [one, all] = [1, HANDLERS].map(|count| {
        for n in handlers.len()..count {
            let reader = reader.clone().descriptor("name", json!(format!("reader-{n}")));
            handlers.push(Manifests::probe(&cluster.namespace(), &reader, &["-A", "--file", "probe.wasm"]).start());
        }
        cpu_at_rest(&host, || handlers_that_ran(&host) == count);
        bench.settle([&host]);
        bench.report(Figure::new(format!("RSS with {count} of the handlers"), "MiB", [rss_mib(&host)]))
    });
    assert!(host.metrics().sum("trimtab_cache_objects", &[]) >= 3.0 * bench.apps().count as f64);
    bench.report(Figure::new(format!("RSS with {HANDLERS}, over RSS with 1"), "×", [all / one]).at_most(1.1));
    // A watch that is being renewed is missing for a moment.
    let open =
        Figure::quantile("watches that the API server has open for them", "", (0..3).map(|_| watches() - others), 1.0);
    bench.report(open.at_most(5.0));
}
