//! What a run costs, and what the host holds when there is none.

use trimtab_tests::prelude::*;
use trimtab_tests::{Cluster, Host, Match, eventually, is_ready, repository};

use crate::measure::{cpu_ms, create_all, report, rss_mib, runs};

const APPS: usize = 500;
const SAMPLES: usize = 5;
const LANGUAGES: [(&str, &str, f64); 4] =
    [("myapp", "Rust", 0.3), ("myapp-go", "Go", 3.0), ("myapp-python", "Python", 3.0), ("myapp-ts", "TypeScript", 1.5)];

fn skipped_writes(host: &Host) -> f64 {
    host.metrics().sum("trimtab_writes_skipped_total", &[])
}

/// Resyncs converged MyApps. All the process's CPU counts: timers, queue, instance, guest and three host calls.
pub fn a_run_that_changes_nothing() {
    let ns = Cluster::private().namespace();
    ns.cluster().install_crds("myapp");
    let spec = json!({"message": "Hello from trimtab", "replicas": 0});
    create_all(
        &ns,
        APPS,
        |n| json!({"apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp", "metadata": {"name": format!("app-{n}")}, "spec": spec}),
    );
    for (module, language, goal) in LANGUAGES {
        let host = ns.run(&[module]).handler(json!({"controllers": {"myapp": {"resync": "1s"}}})).start();
        let writes = || host.metrics().sum("rest_client_requests_total", &[("method", "PATCH")]);
        let run_more =
            |count: usize| host.wait_for_metric("controller_runtime_reconcile_total", &[], runs(&host) + count as f64);
        trimtab_tests::eventually_within(std::time::Duration::from_secs(600), "the host to come to rest", || {
            let before = (writes(), skipped_writes(&host));
            run_more(APPS);
            writes() == before.0
                && skipped_writes(&host) - before.1 >= 3.0 * APPS as f64
                && ns.list("MyApp").iter().all(is_ready)
        });
        let written = host.audit(Match::writes()).len();
        let sample = |_| {
            let before = (runs(&host), cpu_ms(&host));
            // Scrapes cost CPU too, so there are none while it is being counted.
            std::thread::sleep(std::time::Duration::from_secs(4));
            (cpu_ms(&host) - before.1) / (runs(&host) - before.0)
        };
        let samples = (0..SAMPLES).map(sample).collect();
        assert_eq!(host.audit(Match::writes()).len(), written, "the runs were not at rest");
        assert_eq!(host.metrics().sum("controller_runtime_reconcile_errors_total", &[]), 0.0);
        report(&format!("CPU of a {language} run that changes nothing"), samples, 0.5, goal, "ms");
    }
}

/// Both examples of the demo, with their samples converged and their code already compiled.
pub fn the_idle_host() {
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
        rss_mib(&host)
    };
    report("RSS of the idle host with database and myapp", (0..SAMPLES).map(sample).collect(), 0.5, 40.0, "MiB");
}
