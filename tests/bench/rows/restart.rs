//! What it costs to come back over objects that need nothing.

use crate::report::Figure;
use crate::support::Bench;
use crate::support::measure::{cpu_at_rest, peak_mib};
use crate::support::server::Requests;
use crate::support::side::Side;

const CPU: &str = "CPU of a restart";

/// From the start of the process until it has reconciled every MyApp and is at rest.
pub fn over_converged_apps(bench: &Bench) {
    let apps = bench.apps();
    let (cluster, sides) = (apps.namespace.cluster(), &bench.settings.sides);
    let mut samples = vec![Vec::new(); sides.len()];
    for round in 0..bench.rounds(3) {
        // One restart of kopf takes longer than all the others together.
        for (side, samples) in sides.iter().zip(&mut samples).filter(|(side, _)| round == 0 || **side != Side::Kopf) {
            let before = Requests::so_far(cluster);
            let host = side.start(&[&apps.namespace]);
            bench.announce("a restart", *side, &host);
            let cpu = cpu_at_rest(&host, || side.progress(&host) >= apps.count);
            let requests = Requests::so_far(cluster) - before;
            assert!(*side == Side::Trimtab || requests.writes == 0.0, "{side} wrote to converged objects");
            samples.push([cpu / 1e3, peak_mib(&host), requests.writes, requests.reads]);
        }
    }
    let columns = [(CPU, "s"), ("peak RSS of a restart", "MiB"), ("write requests", ""), ("gets and lists", "")];
    for (column, (name, unit)) in columns.into_iter().enumerate() {
        for (side, samples) in sides.iter().zip(&samples) {
            let figure = Figure::new(name, unit, samples.iter().map(|sample| sample[column])).of(*side);
            bench.report(match column {
                0 => figure.charted("restart-cpu"),
                2 if *side == Side::Trimtab => figure.at_most(0.0),
                _ => figure,
            });
        }
    }
    bench.compare(CPU, Side::ControllerRuntime, 0.5);
}
