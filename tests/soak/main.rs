//! `make soak`: churns objects and Handlers under `trimtab serve`, and fails if the host keeps growing.

mod churn;
mod gauges;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use trimtab_tests::serve::Platform;

use churn::{Churn, ROUND};
use gauges::Readings;

fn main() -> ExitCode {
    let minutes = std::env::args().nth(1).and_then(|minutes| minutes.parse::<u32>().ok());
    let Some(minutes) = minutes.filter(|minutes| *minutes > 0) else {
        eprintln!("give the length in whole minutes, as in: make soak SOAK_MINUTES=20");
        return ExitCode::FAILURE;
    };
    let platform = Platform::install();
    let host = platform.serve().args(["--leader-elect", "--shards", "2"]).start();
    let mut churn = Churn::start(&platform);

    let (began, mut readings) = (Instant::now(), Readings::new());
    for round in 0..(Duration::from_secs(60) * minutes).as_secs() / ROUND.as_secs() {
        churn.round(round);
        host.assert_running();
        readings.take(&host, began.elapsed());
    }
    let metrics = host.metrics();
    println!(
        "\n{} runs, {} requests and {} Handlers in {:.0?}; the host used {:.0} s of CPU",
        metrics.sum("controller_runtime_reconcile_total", &[]),
        metrics.sum("rest_client_requests_total", &[]),
        churn.handlers,
        began.elapsed(),
        metrics.sum("process_cpu_seconds_total", &[]),
    );
    host.stop();
    if readings.are_flat() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
