//! What a change to a MyApp costs each side, and how soon the child is written.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trimtab_tests::prelude::*;

use crate::report::Figure;
use crate::support::Bench;
use crate::support::apps::{FIRST_MESSAGE, is_converged, outcome, set_database, set_message, with_apps};
use crate::support::measure::{cpu_at_rest, cpu_ms, in_parallel, rss_mib};
use crate::support::server::{Requests, Watch};
use crate::support::side::Side;

const CPU: &str = "CPU for each change";
const LATENCIES: [(&str, f64); 2] = [("change to child written, p50", 0.5), ("change to child written, p99", 0.99)];

/// A side that watches the shared MyApps and a namespace of its own, where the changes are made.
struct Contender {
    side: Side,
    host: Host,
    own: Namespace,
    deployments: Watch,
    cpu: Vec<f64>,
    writes: Vec<f64>,
    reads: Vec<f64>,
    latencies: Vec<f64>,
}

impl Contender {
    fn start(bench: &Bench, side: Side, count: usize) -> Self {
        let shared = bench.apps();
        let own = with_apps(shared.namespace.cluster(), count);
        let deployments = Watch::open(own.cluster(), own.name(), "Deployment");
        let host = side.start(&[&own, &shared.namespace]);
        cpu_at_rest(&host, || side.progress(&host) >= shared.count + count && is_converged(&own));
        deployments.wait_for(count, FIRST_MESSAGE);
        Self { side, host, own, deployments, cpu: vec![], writes: vec![], reads: vec![], latencies: vec![] }
    }

    /// The CPU covers all that follows from the changes, the echoes of the side's own writes too.
    fn change_all(&mut self, count: usize, message: &str) {
        let (requests, cpu) = (Requests::so_far(self.own.cluster()), cpu_ms(&self.host));
        in_parallel(count, |n| set_message(&self.own, n, message));
        self.deployments.wait_for(count, message);
        self.cpu.push((cpu_at_rest(&self.host, || true) - cpu) / count as f64);
        let requests = Requests::so_far(self.own.cluster()) - requests;
        self.writes.push(requests.writes / count as f64);
        self.reads.push(requests.reads / count as f64);
    }

    fn change_one(&mut self, n: usize, message: &str) {
        let sent = Instant::now();
        set_message(&self.own, n, message);
        self.latencies.push((self.deployments.wait_for(1, message) - sent).as_secs_f64() * 1e3);
        // Lets the status be written before the next change.
        sleep(Duration::from_millis(12));
    }

    /// A side that left out a watch would be cheaper, and wrong.
    fn assert_it_does_the_whole_job(&self) {
        eventually(&format!("{} to converge", self.side), || is_converged(&self.own));
        for kind in ["Deployment", "Service"] {
            self.own.delete(kind, "app-0");
            self.own.wait_until_present(kind, "app-0");
        }
        set_database(&self.own, "False");
        self.own.wait_for("MyApp", "app-0", |app| condition(app, "Ready")["reason"] == "WaitingForDatabase");
    }
}

pub fn cpu_and_latency(bench: &Bench) {
    let count = bench.scaled(150).max(30);
    let mut all: Vec<_> = bench.settings.sides.iter().map(|side| Contender::start(bench, *side, count)).collect();
    bench.settle(all.iter().map(|each| &each.host));
    for each in &all {
        bench.report(Figure::new("RSS at rest", "MiB", [rss_mib(&each.host)]).of(each.side).charted("apps-memory"));
    }
    all.iter().for_each(|each| bench.announce("changes", each.side, &each.host));
    for round in 0..bench.rounds(5) {
        all.iter_mut().for_each(|each| each.change_all(count, &format!("round {round}.")));
    }
    all.iter().for_each(|each| bench.announce("latency", each.side, &each.host));
    for turn in 0..bench.scaled(200) {
        all.iter_mut().for_each(|each| each.change_one(turn % count, &format!("turn {turn}.")));
    }
    for each in &all {
        eventually(&format!("{} to converge", each.side), || is_converged(&each.own));
        assert_eq!(
            outcome(&each.own),
            outcome(&all[0].own),
            "{} and {} wrote different things",
            each.side,
            all[0].side
        );
    }
    all.iter().for_each(Contender::assert_it_does_the_whole_job);

    let report = |figure: &dyn Fn(&Contender) -> Figure| {
        all.iter().for_each(|each| _ = bench.report(figure(each).of(each.side)))
    };
    report(&|each| Figure::new(CPU, "ms", each.cpu.clone()).charted("change-cpu"));
    report(&|each| Figure::new("write requests for each change", "", each.writes.clone()));
    report(&|each| Figure::new("gets and lists for each change", "", each.reads.clone()));
    bench.compare(CPU, Side::ControllerRuntime, 1.0 / 3.0);
    bench.compare(CPU, Side::KubeRs, 1.0);
    for (name, quantile) in LATENCIES {
        report(&|each| Figure::quantile(name, "ms", each.latencies.clone(), quantile));
        bench.compare(name, Side::ControllerRuntime, 1.0);
    }
}
