//! Reads a host's costs from /proc, and prints figures.

use std::fs;

use serde_json::Value;
use trimtab_tests::{Api, Host};

/// The CPU time of all the host's threads so far.
pub fn cpu_ms(host: &Host) -> f64 {
    let threads = fs::read_dir(format!("/proc/{}/task", host.pid())).unwrap().flatten();
    // Unlike `stat`, which counts ticks, this is exact.
    let nanoseconds = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    threads.filter_map(nanoseconds).sum::<f64>() / 1e6
}

/// Resident memory, mapped code included.
pub fn rss_mib(host: &Host) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1024.0
}

pub fn runs(host: &Host) -> f64 {
    host.metrics().sum("controller_runtime_reconcile_total", &[])
}

pub fn create_all(api: &Api, count: usize, object: impl Fn(usize) -> Value + Sync) {
    const THREADS: usize = 8;
    std::thread::scope(|scope| {
        for first in 0..THREADS {
            let object = &object;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(|n| drop(api.create(object(n)))));
        }
    });
}

/// Prints the given quantile of `samples`, their range, and whether it is under `goal`.
pub fn report(what: &str, mut samples: Vec<f64>, quantile: f64, goal: f64, unit: &str) {
    samples.sort_by(f64::total_cmp);
    let value = samples[((samples.len() as f64 * quantile).ceil() as usize).saturating_sub(1)];
    let digits = if goal < 10.0 { 3 } else { 1 };
    let range = format!("{:.digits$} to {:.digits$}", samples[0], samples[samples.len() - 1]);
    let (measured, verdict) = (format!("{value:.digits$} {unit}"), if value < goal { "met" } else { "MISSED" });
    println!("{what:<64} {measured:>12} {range:>21} {:>12}  {verdict}", format!("< {goal} {unit}"));
}
