//! Reading one Secret must not cost the memory of all.

use trimtab_tests::prelude::*;

use crate::report::Figure;
use crate::support::Bench;
use crate::support::measure::{cpu_at_rest, in_parallel, peak_mib, rss_mib};
use crate::support::side::Side;

const SECRETS: usize = 2000;
const BYTES: usize = 100_000;

/// Pairs of cluster-wide hosts of the same age, of which one gets the Secret.
pub fn one_among_many(bench: &Bench) {
    let cluster = Cluster::bare(&[]);
    let namespaces = [cluster.namespace(), cluster.namespace()];
    let secret = |name: &str, value: String| json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": {"value": value}});
    let count = bench.scaled(SECRETS);
    // Each Secret is a window on random base64, so that none is like another and none compresses.
    let noise: String = std::iter::repeat_with(fastrand::alphanumeric).take(BYTES * 100).collect();
    in_parallel(count, |n| {
        let start = fastrand::usize(..noise.len() - 2 * BYTES);
        namespaces[n % 2].create(secret(&format!("other-{n}"), noise[start..start + BYTES / 3 * 4].into()));
    });
    let ns = &namespaces[0];
    ns.create(secret("wanted", "eWVz".into()));
    ns.create(probe::widget("reader"));

    let start = |script: Value| {
        let reader = Probe::widgets().rule("", "secrets", "get list watch").reconcile(script);
        ns.probe(&reader).arg("-A").start()
    };
    let pair = |_| {
        let (control, reader) =
            (start(json!([])), start(json!([{"op": "get", "apiVersion": "v1", "kind": "Secret", "name": "wanted"}])));
        bench.announce("a get", Side::Trimtab, &reader);
        control.first_run("reader");
        reader.wait_for_run("reader", |run| run.result(0)["ok"]["data"]["value"] == "eWVz");
        cpu_at_rest(&reader, || true);
        [control, reader]
    };
    let pairs: Vec<_> = (0..bench.rounds(3)).map(pair).collect();
    bench.settle(pairs.iter().flatten());
    let more =
        |measure: fn(&Host) -> f64| pairs.iter().map(move |[control, reader]| measure(reader) - measure(control));
    let beside = format!("one get beside {} MB of Secrets", count * BYTES / 1_000_000);
    bench.report(Figure::new(format!("more RSS for {beside}"), "MiB", more(rss_mib)).at_most(10.0));
    bench.report(Figure::new("more RSS at the peak", "MiB", more(peak_mib)));
}
