//! Prometheus metrics, under controller-runtime's names where it has one, so that its dashboards work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use prometheus::core::Collector;
use prometheus::proto::{self, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, IntCounterVec, IntGaugeVec, Opts};

const CONTROLLER: &[&str] = &["controller", "handler"];
const QUEUE: &[&str] = &["controller", "handler", "name"];
const RESULTS: [&str; 4] = ["success", "error", "requeue_after", "requeue"];

fn register<C: Collector + Clone + 'static>(collector: prometheus::Result<C>) -> C {
    let collector = collector.expect("metric names are constants");
    prometheus::register(Box::new(collector.clone())).expect("each metric is registered once");
    collector
}

fn counter(name: &str, help: &str, labels: &[&str]) -> IntCounterVec {
    register(IntCounterVec::new(Opts::new(name, help), labels))
}

fn seconds(name: &str, help: &str, labels: &[&str]) -> HistogramVec {
    let buckets =
        vec![0.0001, 0.0005, 0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0];
    register(HistogramVec::new(HistogramOpts::new(name, help).buckets(buckets), labels))
}

type Counters = LazyLock<IntCounterVec>;
type Histograms = LazyLock<HistogramVec>;

pub static REST_REQUESTS: Counters =
    LazyLock::new(|| counter("rest_client_requests_total", "Requests to the API server.", &["code", "host", "method"]));
pub static WATCH_STALLS: Counters = LazyLock::new(|| {
    counter("trimtab_watch_stalls_total", "Watches that fell silent and were reconnected.", &["resource"])
});
pub static LISTS: Counters =
    LazyLock::new(|| counter("trimtab_watch_lists_total", "Full lists made to fill a cache.", &["resource"]));
pub static LEADER: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register(IntGaugeVec::new(
        Opts::new("leader_election_master_status", "1 while this replica holds the lease."),
        &["name"],
    ))
});
static CONDITIONS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    let options = Opts::new("trimtab_handler_condition", "1 for each condition of a Handler that this replica runs.");
    register(IntGaugeVec::new(options, &["handler", "type", "status", "reason"]))
});
static RUNS: Counters = LazyLock::new(|| {
    counter("controller_runtime_reconcile_total", "Runs, by result.", &["controller", "handler", "result"])
});
static ERRORS: Counters =
    LazyLock::new(|| counter("controller_runtime_reconcile_errors_total", "Runs that failed.", CONTROLLER));
static TERMINAL_ERRORS: Counters = LazyLock::new(|| {
    counter("controller_runtime_terminal_reconcile_errors_total", "Failures that wait for a change.", CONTROLLER)
});
static PANICS: Counters = LazyLock::new(|| {
    counter("controller_runtime_reconcile_panics_total", "Runs that panicked or passed a limit.", CONTROLLER)
});
static TIMEOUTS: Counters = LazyLock::new(|| {
    counter("controller_runtime_reconcile_timeouts_total", "Runs that passed their timeout.", CONTROLLER)
});
static SKIPPED_WRITES: Counters = LazyLock::new(|| {
    counter("trimtab_writes_skipped_total", "Writes not sent, as they would change nothing.", CONTROLLER)
});
static CHURN: Counters = LazyLock::new(|| {
    counter("trimtab_churn_reports_total", "Keys slowed for waking themselves or fighting.", CONTROLLER)
});
static RUN_TIME: Histograms =
    LazyLock::new(|| seconds("controller_runtime_reconcile_time_seconds", "How long a run takes.", CONTROLLER));
static QUEUE_TIME: Histograms =
    LazyLock::new(|| seconds("workqueue_queue_duration_seconds", "How long a key is ready before it runs.", QUEUE));
static WORK_TIME: Histograms =
    LazyLock::new(|| seconds("workqueue_work_duration_seconds", "How long a key is busy.", QUEUE));
static WEBHOOK_REQUESTS: Counters = LazyLock::new(|| {
    counter(
        "controller_runtime_webhook_requests_total",
        "Webhook requests, by HTTP status.",
        &["handler", "webhook", "code"],
    )
});
static WEBHOOK_TIME: Histograms = LazyLock::new(|| {
    seconds("controller_runtime_webhook_latency_seconds", "How long a webhook takes.", &["handler", "webhook"])
});

/// One controller's series, looked up once.
pub struct ControllerMetrics {
    labels: [String; 2],
    pub successes: IntCounter,
    pub failures: IntCounter,
    pub requeues: IntCounter,
    pub errors: IntCounter,
    pub terminal_errors: IntCounter,
    pub panics: IntCounter,
    pub timeouts: IntCounter,
    pub skipped_writes: IntCounter,
    pub churn_reports: IntCounter,
    pub run_time: Histogram,
    pub queue_time: Histogram,
    pub work_time: Histogram,
}

impl ControllerMetrics {
    pub fn new(controller: &str, handler: &str) -> Self {
        let (labels, queue) = ([controller, handler], [controller, handler, controller]);
        let [successes, failures, requeues, _] =
            RESULTS.map(|result| RUNS.with_label_values(&[controller, handler, result]));
        Self {
            labels: labels.map(Into::into),
            successes,
            failures,
            requeues,
            errors: ERRORS.with_label_values(&labels),
            terminal_errors: TERMINAL_ERRORS.with_label_values(&labels),
            panics: PANICS.with_label_values(&labels),
            timeouts: TIMEOUTS.with_label_values(&labels),
            skipped_writes: SKIPPED_WRITES.with_label_values(&labels),
            churn_reports: CHURN.with_label_values(&labels),
            run_time: RUN_TIME.with_label_values(&labels),
            queue_time: QUEUE_TIME.with_label_values(&queue),
            work_time: WORK_TIME.with_label_values(&queue),
        }
    }

    /// The controller is gone, and its series go with it.
    pub fn remove(&self) {
        let [controller, handler] = &self.labels;
        for result in RESULTS {
            let _ = RUNS.remove_label_values(&[controller, handler, result]);
        }
        for counters in [&ERRORS, &TERMINAL_ERRORS, &PANICS, &TIMEOUTS, &SKIPPED_WRITES, &CHURN] {
            let _ = counters.remove_label_values(&self.labels);
        }
        let _ = RUN_TIME.remove_label_values(&self.labels);
        for histograms in [&QUEUE_TIME, &WORK_TIME] {
            let _ = histograms.remove_label_values(&[controller, handler, controller]);
        }
    }
}

/// The series of one condition of a Handler, for as long as this lives.
pub struct ConditionSeries([String; 4]);

impl ConditionSeries {
    pub fn new(handler: &str, kind: &str, status: &str, reason: &str) -> Self {
        let labels = [handler, kind, status, reason];
        CONDITIONS.with_label_values(&labels).set(1);
        Self(labels.map(Into::into))
    }
}

impl Drop for ConditionSeries {
    fn drop(&mut self) {
        let _ = CONDITIONS.remove_label_values(&self.0);
    }
}

/// The series of one handler's webhooks, for as long as this lives.
#[derive(Default)]
pub struct WebhookSeries(parking_lot::Mutex<BTreeSet<[String; 3]>>);

impl WebhookSeries {
    pub fn observe(&self, handler: &str, path: &str, code: &str, took: std::time::Duration) {
        WEBHOOK_REQUESTS.with_label_values(&[handler, path, code]).inc();
        WEBHOOK_TIME.with_label_values(&[handler, path]).observe(took.as_secs_f64());
        self.0.lock().insert([handler, path, code].map(Into::into));
    }
}

impl Drop for WebhookSeries {
    fn drop(&mut self) {
        for labels in self.0.get_mut().iter() {
            let _ = (WEBHOOK_REQUESTS.remove_label_values(labels), WEBHOOK_TIME.remove_label_values(&labels[..2]));
        }
    }
}

/// Values that are read at the moment of a scrape.
#[derive(Default)]
pub struct Snapshot(BTreeMap<String, MetricFamily>);

impl Snapshot {
    /// A name that ends in `_total` is a counter's, and any other a gauge's.
    pub fn add<'a>(
        &mut self,
        name: &str,
        help: &str,
        labels: impl IntoIterator<Item = (&'a str, &'a str)>,
        value: f64,
    ) {
        let pair = |(name, value): (&str, &str)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        };
        let (mut metric, is_counter) =
            (Metric::from_label(labels.into_iter().map(pair).collect()), name.ends_with("_total"));
        if is_counter {
            let mut counter = proto::Counter::default();
            counter.set_value(value);
            metric.set_counter(counter);
        } else {
            let mut gauge = proto::Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
        }
        let family = self.0.entry(name.into()).or_insert_with(|| {
            let mut family = MetricFamily::default();
            family.set_name(name.into());
            family.set_help(help.into());
            family.set_field_type(if is_counter { MetricType::COUNTER } else { MetricType::GAUGE });
            family
        });
        family.mut_metric().push(metric);
    }

    /// These and all other metrics, in Prometheus' text format.
    pub fn render(self) -> String {
        let mut families: Vec<MetricFamily> = prometheus::gather().into_iter().chain(self.0.into_values()).collect();
        // The library counts whole seconds, which makes the rate of a quiet host read 0.
        let cpu = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
        let of_cpu = families.iter_mut().filter(|family| family.name() == "process_cpu_seconds_total");
        for metric in of_cpu.flat_map(|family| family.mut_metric()) {
            let mut counter = proto::Counter::default();
            counter.set_value(cpu.tv_sec as f64 + cpu.tv_nsec as f64 / 1e9);
            metric.set_counter(counter);
        }
        prometheus::TextEncoder::new().encode_to_string(&families).unwrap_or_default()
    }
}
