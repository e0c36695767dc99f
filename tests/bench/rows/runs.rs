//! What a run costs, and what the host holds when there is none.

use std::time::Duration;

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

/// A host that resyncs these converged MyApps each second, and writes nothing.
fn resyncing(ns: &Namespace, apps: usize, module: &str, flags: &[&str]) -> Host {
    let host = ns.run(&[module]).handler(json!({"controllers": {"myapp": {"resync": "1s"}}})).args(flags).start();
    let writes = || host.metrics().sum("rest_client_requests_total", &[("method", "PATCH")]);
    eventually_within(patience(), "the host to come to rest", || {
        let before = (writes(), skipped_writes(&host));
        host.wait_for_metric("controller_runtime_reconcile_total", &[], runs(&host) + apps as f64);
        writes() == before.0 && skipped_writes(&host) - before.1 >= 3.0 * apps as f64 && is_converged(ns)
    });
    host
}

/// The CPU of a run in each of the hosts, over the same time.
pub fn cpu_of_a_run<const N: usize>(hosts: [&Host; N], time: Duration) -> [f64; N] {
    let before = hosts.map(|host| (runs(host), cpu_ms(host)));
    // Scrapes cost CPU too, so there are none while it is being counted.
    std::thread::sleep(time);
    let after = hosts.map(|host| (cpu_ms(host), runs(host)));
    assert!(hosts.iter().all(|host| host.metrics().sum("controller_runtime_reconcile_errors_total", &[]) == 0.0));
    std::array::from_fn(|at| (after[at].0 - before[at].1) / (after[at].1 - before[at].0))
}

fn cluster_of_apps() -> Cluster {
    let cluster = Cluster::bare(&[]);
    ["database", "myapp"].iter().for_each(|module| cluster.install_crds(module));
    cluster
}

/// Resyncs converged MyApps. All the process's CPU counts: timers, queue, instance, guest and four host calls.
pub fn a_run_that_changes_nothing(bench: &Bench) {
    let (cluster, apps) = (cluster_of_apps(), bench.scaled(200));
    let ns = with_apps(&cluster, apps);
    for (module, language, goal) in LANGUAGES {
        let host = resyncing(&ns, apps, module, &[]);
        let written = Requests::so_far(&cluster).writes;
        bench.announce(&format!("{language} runs"), Side::Trimtab, &host);
        let samples: Vec<f64> = (0..bench.rounds(9)).map(|_| cpu_of_a_run([&host], bench.seconds(3))[0]).collect();
        assert_eq!(Requests::so_far(&cluster).writes, written, "the runs were not at rest");
        bench.report(Figure::new(format!("CPU of a {language} run that changes nothing"), "ms", samples).at_most(goal));
    }
}

/// The cheapest run shows it most. Two processes differ by more than history costs, so each sample has a new pair.
pub fn what_history_adds(bench: &Bench) {
    let (cluster, apps) = (cluster_of_apps(), bench.scaled(200));
    let ns = with_apps(&cluster, apps);
    let sample = |_| {
        // Small, so that the ring is full and each run pushes one out.
        let [with, without] = ["128Ki", "0"].map(|size| resyncing(&ns, apps, "myapp", &["--max-history-bytes", size]));
        let [with, without] = cpu_of_a_run([&with, &without], bench.seconds(5));
        (with / without - 1.0) * 100.0
    };
    bench
        .report(Figure::new("CPU that history adds to a Rust run", "%", (0..bench.rounds(9)).map(sample)).at_most(5.0));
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
