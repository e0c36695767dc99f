//! What is measured after each round, and how much it may grow.

use std::fs;
use std::time::Duration;

use trimtab_tests::trend::Trend;
use trimtab_tests::{Host, Metrics};

struct Gauge {
    name: &'static str,
    read: fn(&Host, &Metrics) -> f64,
    /// What noise can explain: pooled connections come and go, and the allocator keeps some pages.
    slack: f64,
}

const GAUGES: [Gauge; 7] = [
    Gauge { name: "heap MiB", read: |host, _| status(host, "RssAnon:") / 1024.0, slack: 4.0 },
    Gauge { name: "resident MiB", read: |host, _| status(host, "VmRSS:") / 1024.0, slack: 6.0 },
    Gauge { name: "descriptors", read: |_, metrics| total(metrics, "process_open_fds"), slack: 6.0 },
    Gauge { name: "tasks", read: |_, metrics| total(metrics, "trimtab_tasks"), slack: 8.0 },
    Gauge { name: "threads", read: |host, _| status(host, "Threads:"), slack: 4.0 },
    Gauge { name: "subscriptions", read: |_, metrics| total(metrics, "trimtab_subscriptions"), slack: 8.0 },
    Gauge { name: "metric lines", read: |_, metrics| metrics.text.lines().count() as f64, slack: 16.0 },
];

fn status(host: &Host, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{}/status", host.pid())).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
    value.trim().trim_end_matches(" kB").parse().unwrap()
}

/// A metric that is missing would look flat.
fn total(metrics: &Metrics, name: &str) -> f64 {
    let total = metrics.sum(name, &[]);
    assert!(total > 0.0, "the host reports no {name}");
    total
}

/// A series for each gauge.
pub struct Readings([Vec<f64>; GAUGES.len()]);

impl Readings {
    pub fn new() -> Self {
        println!("{:>7}{}", "seconds", GAUGES.map(|gauge| format!("{:>15}", gauge.name)).concat());
        Self(Default::default())
    }

    pub fn take(&mut self, host: &Host, elapsed: Duration) {
        let metrics = host.metrics();
        let values = GAUGES.map(|gauge| (gauge.read)(host, &metrics));
        println!("{:>7}{}", elapsed.as_secs(), values.map(|value| format!("{value:>15.0}")).concat());
        self.0.iter_mut().zip(values).for_each(|(series, value)| series.push(value));
    }

    /// Prints a verdict for each gauge.
    pub fn are_flat(&self) -> bool {
        println!("\n{:<15}{:>15}{:>15}{:>15}", "median", "second quarter", "last quarter", "may grow by");
        let mut all_flat = true;
        for (Gauge { name, slack, .. }, series) in GAUGES.into_iter().zip(&self.0) {
            let trend = Trend::of(series).expect("a minute has enough rounds");
            let grew = trend.grew_by_more_than(slack);
            println!(
                "{name:<15}{:>15.1}{:>15.1}{slack:>15}  {}",
                trend.early,
                trend.late,
                if grew { "GROWS" } else { "flat" }
            );
            all_flat &= !grew;
        }
        all_flat
    }
}
