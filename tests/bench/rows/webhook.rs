//! How long the host takes to answer a webhook.

use std::time::{Duration, Instant};

use trimtab_tests::prelude::*;
use trimtab_tests::webhooks::{Certificates, creation};

use crate::report::Figure;
use crate::support::Bench;
use crate::support::side::Side;

const RATE: u32 = 500;
const CONNECTIONS: u32 = 4;

/// The `database` example validates an update, as a real API server stored it. Requests leave on a fixed schedule, and
/// one that is held up by the last on its connection counts from when it was due.
pub fn a_typed_validation(bench: &Bench) {
    let cluster = Cluster::bare(&[]);
    cluster.install_crds("database");
    let (ns, sample) = (cluster.namespace(), include_str!("../../../examples/database/sample.yaml"));
    let (certificates, stored) = (Certificates::new(&ns), ns.apply_yaml(sample).remove(0));
    let host = ns.run(&["database"]).args(certificates.flags()).start();
    let mut review = creation(&stored, ns.name());
    (review["request"]["operation"], review["request"]["oldObject"]) = (json!("UPDATE"), stored);
    let path = "/validate/any/database/changes";
    review["request"]["object"]["spec"]["storageGB"] = 1.into();
    assert_eq!(certificates.connect(&host).post(path, &review).json()["response"]["allowed"], false);
    review["request"]["object"]["spec"]["storageGB"] = 20.into();

    bench.announce("validations", Side::Trimtab, &host);
    let (body, interval, start) =
        (review.to_string(), Duration::from_secs(1) / RATE, Instant::now() + Duration::from_millis(500));
    let seconds = bench.seconds(20).as_secs() as u32;
    let send_share = |first: u32| {
        let (mut server, mut times) = (certificates.connect(&host), Vec::new());
        for number in (first..RATE * seconds).step_by(CONNECTIONS as usize) {
            let (due, now) = (start + interval * number, Instant::now());
            std::thread::sleep(due.saturating_duration_since(now));
            let began = if now > due { due } else { Instant::now() };
            let reply = server.send("POST", path, &[], &body).unwrap();
            times.push(began.elapsed().as_secs_f64() * 1000.0);
            assert!(reply.body.contains(r#""allowed":true"#), "{reply:?}");
        }
        times
    };
    let times: Vec<f64> = std::thread::scope(|scope| {
        let senders: Vec<_> = (0..CONNECTIONS).map(|first| scope.spawn(move || send_share(first))).collect();
        senders.into_iter().flat_map(|sender| sender.join().unwrap()).collect()
    });
    for (name, quantile, goal) in [("p50", 0.5, 1.0), ("p99", 0.99, 5.0)] {
        let name = format!("a typed Rust validation at {RATE} a second, {name}");
        bench.report(Figure::quantile(name, "ms", times.iter().copied(), quantile).at_most(goal));
    }
}
