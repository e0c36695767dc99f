//! One table of cases, run on the probe of each SDK. README.md describes the table.

mod bench;
mod coverage;
mod pattern;
pub mod peers;
mod play;
mod review;
mod table;
pub mod web;

use std::thread;

use parking_lot::Mutex;

use bench::{Bench, Site};

const CASES_AT_ONCE: usize = 4;

macro_rules! suite {
    ($test:ident, $probe:literal) => {
        #[test]
        fn $test() {
            conforms($probe);
        }
    };
}

suite!(rust, "probe");
suite!(go, "probe-go");
suite!(python, "probe-python");
suite!(typescript, "probe-ts");

/// Plays every case, and then reports all that failed.
fn conforms(probe: &'static str) {
    let only = std::env::var("CONFORMANCE_ONLY").unwrap_or_default();
    let mut cases = table::load();
    cases.retain(|case| case.title.contains(&only));
    assert!(!cases.is_empty(), "no case has {only:?} in its title");

    let bench = Bench::start(Site::new(probe).with_peers(), &[]);
    let (waiting, failures) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().next();
    thread::scope(|scope| {
        for _ in 0..CASES_AT_ONCE {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let failure = play::play(&bench, case).err();
                    failures.lock().extend(failure.map(|why| format!("{}\n    {why}", case.title)));
                }
            });
        }
    });
    // Each failure quotes its own log lines, so the host need not print its last ones.
    drop(bench);
    let failures = failures.into_inner();
    assert!(
        failures.is_empty(),
        "{probe} fails {} of {} cases:\n\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n\n")
    );
}
