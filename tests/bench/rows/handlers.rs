//! What idle Handlers cost, on one host and spread over three.

use std::slice;
use std::time::Instant;

use trimtab_tests::prelude::*;

use crate::report::Figure;
use crate::support::Bench;
use crate::support::fleet::{Fleet, handlers_that_ran};
use crate::support::measure::{cpu_at_rest, cpu_ms, peak_mib, rss_mib};
use crate::support::side::Side;

const REPLICAS: usize = 3;
const SHARDS: &str = "12";

/// The RSS of a host whose cluster has no Handlers.
fn rss_of_none(fleet: &Fleet) -> f64 {
    let host = fleet.serve().start();
    eventually("the host to be ready", || host.health("/readyz") == 200);
    rss_mib(&host)
}

/// A hundred and a thousand, each in a cluster of its own, come to rest together.
pub fn a_thousand_idle_handlers(bench: &Bench) {
    let sizes = [bench.scaled(1000) / 10, bench.scaled(1000)];
    let [(few_fleet, few, few_cpu, none), (_fleet, many, many_cpu, _)] = sizes.map(|size| {
        let fleet = Fleet::new();
        let none = rss_of_none(&fleet);
        let fleet = fleet.with_tenants(size);
        let host = fleet.serve().start();
        bench.announce(&format!("{size} Handlers"), Side::Trimtab, &host);
        fleet.wait_for(slice::from_ref(&host));
        let cpu = bench.report(Figure::new(format!("CPU to start {size} Handlers"), "s", [cpu_ms(&host) / 1e3]));
        (fleet, host, cpu, none)
    });
    let peers: Vec<_> = bench.settings.sides.iter().filter(|side| **side != Side::Trimtab).collect();
    let peers: Vec<_> = peers.into_iter().map(|side| (*side, side.start(&[&few_fleet.system]))).collect();
    peers.iter().for_each(|(_, host)| _ = cpu_at_rest(host, || true));
    // The rest is longer than the period of reviews and about that of watches, so it holds all that an idle host does.
    let (began, before) = (Instant::now(), [&few, &many].map(cpu_ms));
    bench.settle_fully([&few, &many].into_iter().chain(peers.iter().map(|(_, host)| host)));
    for ((host, before), size) in [&few, &many].into_iter().zip(before).zip(sizes) {
        let share = (cpu_ms(host) - before) / began.elapsed().as_secs_f64() / 10.0;
        let figure = Figure::new(format!("CPU of {size} idle Handlers"), "% of a core", [share]);
        bench.report(if size == sizes[0] { figure.at_most(1.0) } else { figure });
    }

    let [small, size] = sizes;
    bench.report(Figure::new("RSS with no Handlers", "MiB", [none]));
    let few_rss = bench.report(Figure::new(format!("RSS of {small} idle Handlers"), "MiB", [rss_mib(&few)]));
    let rss = bench.report(Figure::new(format!("RSS of {size} idle Handlers"), "MiB", [rss_mib(&many)]).at_most(280.0));
    bench.report(Figure::new(format!("peak RSS while {size} start"), "MiB", [peak_mib(&many)]));
    bench.report(Figure::growth("memory", "Handlers", rss - none, few_rss - none));
    bench.report(Figure::growth("CPU", "Handlers", many_cpu, few_cpu));
    let name = "RSS for each idle operator";
    bench.report(Figure::new(name, "MiB", [rss / size as f64]).charted("operator-memory"));
    for (side, host) in &peers {
        bench.report(Figure::new(name, "MiB", [rss_mib(host)]).of(*side).charted("operator-memory"));
    }
    bench.compare(name, Side::ControllerRuntime, 0.01);
}

/// Each replica's memory for Handlers, against that of a host that runs them all.
pub fn shares_of_three_replicas(bench: &Bench) {
    let fleet = Fleet::new();
    let none = rss_of_none(&fleet);
    // The replicas divide the shards first, so that none has ever held more than its share.
    let replicas = [(); REPLICAS].map(|()| fleet.serve().args(["--leader-elect", "--shards", SHARDS]).start());
    let held = |replica: &Host| replica.metrics().sum("leader_election_master_status", &[]);
    eventually("the shards to be held evenly", || {
        let held = replicas.each_ref().map(held);
        if held.iter().all(|count| (count * REPLICAS as f64).to_string() == SHARDS) { Ok(()) } else { Err(held) }
    });
    let fleet = fleet.with_tenants(bench.scaled(300));
    fleet.wait_for(&replicas);
    // Nothing is left to write, so it does not get in their way.
    let alone = fleet.serve().start();
    fleet.wait_for(slice::from_ref(&alone));
    bench.settle_fully(replicas.iter().chain([&alone]));

    let whole = format!("more RSS for {} Handlers on one host", fleet.size);
    let whole = bench.report(Figure::new(whole, "MiB", [rss_mib(&alone) - none]));
    let handlers = replicas.iter().map(|replica| handlers_that_ran(replica) as f64 * 100.0 / fleet.size as f64);
    bench.report(Figure::new("a replica's share of the Handlers", "%", handlers));
    let memory = replicas.iter().map(|replica| (rss_mib(replica) - none) * 100.0 / whole);
    bench.report(Figure::new("a replica's share of their memory", "%", memory).at_most(40.0));
}
