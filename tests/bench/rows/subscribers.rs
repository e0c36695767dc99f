//! Many keys that read one list.

use trimtab_tests::prelude::*;

use crate::report::Figure;
use crate::support::Bench;
use crate::support::measure::{cpu_at_rest, cpu_ms, in_parallel, rss_mib, successes};
use crate::support::side::Side;

/// Every Widget lists the same ConfigMaps, so a change to one of those runs them all.
pub fn ten_times_as_many(bench: &Bench) {
    let cluster = Cluster::bare(&[]);
    let list = json!({"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "must": true});
    let reader = Probe::widgets().set("quiet", json!(true)).reconcile(json!([list]));
    let few = bench.scaled(500);
    let [one, few, many] = [1, few, few * 10].map(|count| {
        let ns = cluster.namespace();
        ns.config_map("read", json!({}));
        in_parallel(count, |n| _ = ns.create(probe::widget(&format!("reader-{n}"))));
        let host = ns.probe(&reader).start();
        cpu_at_rest(&host, || successes(&host) >= count as f64);
        (ns, host, count)
    });
    bench.announce("wake-ups", Side::Trimtab, &many.1);
    let wake = |(ns, host, count): &(Namespace, Host, usize)| {
        let (runs, cpu) = (successes(host), cpu_ms(host));
        ns.touch("ConfigMap", "read");
        cpu_at_rest(host, || successes(host) >= runs + *count as f64) - cpu
    };
    let samples: Vec<_> = (0..bench.rounds(5)).map(|_| [wake(&few), wake(&many)]).collect();
    let [cpu_of_few, cpu_of_many] = [(0, few.2), (1, many.2)].map(|(column, count)| {
        bench.report(Figure::new(
            format!("CPU to run {count} subscribers"),
            "ms",
            samples.iter().map(|pair| pair[column]),
        ))
    });
    bench.report(Figure::growth("CPU", "subscribers", cpu_of_many, cpu_of_few));

    bench.settle([&one.1, &few.1, &many.1]);
    let [memory_of_few, memory_of_many] = [&few, &many].map(|(_, host, count)| {
        bench.report(Figure::new(format!("more RSS for {count} subscribers"), "MiB", [rss_mib(host) - rss_mib(&one.1)]))
    });
    bench.report(Figure::growth("memory", "subscribers", memory_of_many, memory_of_few));
}
