//! What a run costs, and what the host holds when there is none.

use trimtab_tests::prelude::*;
use trimtab_tests::{eventually_within, repository};

use crate::report::Figure;
use crate::support::Bench;
use crate::support::apps::{is_converged, with_apps};
use crate::support::measure::{cpu_ms, patience, rss_mib, runs};
use crate::support::server::Requests;
use crate::support::side::Side;

const LANGUAGES: [(&str, &str, f64); 4] =
    [("myapp", "Rust", 0.3), ("myapp-go", "Go", 3.0), ("myapp-python", "Python", 3.0), ("myapp-ts", "TypeScript", 1.5)];

fn skipped_writes(host: &Host) -> f64 {
    host.metrics().sum("trimtab_writes_skipped_total", &[])
}

/// Resyncs converged MyApps. All the process's CPU counts: timers, queue, instance, guest and four host calls.
pub fn a_run_that_changes_nothing(bench: &Bench) {
    let (cluster, apps) = (Cluster::bare(&[]), bench.scaled(200));
    ["database", "myapp"].iter().for_each(|module| cluster.install_crds(module));
    let ns = with_apps(&cluster, apps);
    for (module, language, goal) in LANGUAGES {
        let host = ns.run(&[module]).handler(json!({"controllers": {"myapp": {"resync": "1s"}}})).start();
        let writes = || host.metrics().sum("rest_client_requests_total", &[("method", "PATCH")]);
        let run_more =
            |count: usize| host.wait_for_metric("controller_runtime_reconcile_total", &[], runs(&host) + count as f64);
        eventually_within(patience(), "the host to come to rest", || {
            let before = (writes(), skipped_writes(&host));
            run_more(apps);
            writes() == before.0 && skipped_writes(&host) - before.1 >= 3.0 * apps as f64 && is_converged(&ns)
        });
        let written = Requests::so_far(&cluster).writes;
        bench.announce(&format!("{language} runs"), Side::Trimtab, &host);
        let sample = |_| {
            let before = (runs(&host), cpu_ms(&host));
            // Scrapes cost CPU too, so there are none while it is being counted.
            std::thread::sleep(bench.seconds(2));
            (cpu_ms(&host) - before.1) / (runs(&host) - before.0)
        };
        let samples: Vec<f64> = (0..bench.rounds(3)).map(sample).collect();
        assert_eq!(Requests::so_far(&cluster).writes, written, "the runs were not at rest");
        assert_eq!(host.metrics().sum("controller_runtime_reconcile_errors_total", &[]), 0.0);
        bench.report(Figure::new(format!("CPU of a {language} run that changes nothing"), "ms", samples).at_most(goal));
    }
}

/// Both examples of the demo, with their samples converged and their code already compiled.
pub fn the_idle_host(bench: &Bench) {
    let cluster = Cluster::private();
    ["database", "myapp"].iter().for_each(|module| cluster.install_crds(module));
    let sample = |_| {
        let ns = cluster.namespace();
        let host = ns.run(&["database", "myapp"]).start();
        for example in ["database", "myapp"] {
            ns.apply_yaml(
                &std::fs::read_to_string(repository().join(format!("examples/{example}/sample.yaml"))).unwrap(),
            );
        }
        ns.wait_for("MyApp", "shop", is_ready);
        eventually("the last run to end", || host.metrics().sum("controller_runtime_active_workers", &[]) == 0.0);
        host
    };
    let hosts: Vec<Host> = (0..bench.rounds(3)).map(sample).collect();
    bench.settle_fully(&hosts);
    bench.report(
        Figure::new("RSS of the idle host with database and myapp", "MiB", hosts.iter().map(rss_mib)).at_most(40.0),
    );
}
