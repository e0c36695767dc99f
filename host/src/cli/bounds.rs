//! The flags that bound what handlers may use.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Parser;
use clap::builder::RangedU64ValueParser;
use trimtab_core::access::{Endpoint, Network};
use trimtab_core::state::Capacity;
use trimtab_core::units::{bytes, duration, show_bytes};
use trimtab_sandbox::Limits;

use super::totals::TotalFlags;
use super::values::{at_least, count, network};
use trimtab_cluster::Api;
use trimtab_engine::{Engine, Policy, Settings};
use trimtab_fetch::{CompileLimits, Compiler};
use trimtab_supervisor::{Ceilings, Loader, run_time};

const DEFAULT_MAX_MEMORY: usize = 1 << 30;

fn rate() -> RangedU64ValueParser<u32> {
    RangedU64ValueParser::new().range(1..=1_000_000)
}

fn bytes_or_none(text: &str) -> Result<usize, String> {
    if text == "0" { Ok(0) } else { bytes(text) }
}

fn watch_timeout(text: &str) -> Result<Duration, String> {
    // How long a write is laid over the cache assumes that a silent watch is replaced within two minutes.
    let allowed = Duration::from_secs(1)..=Duration::from_secs(100);
    duration(text).and_then(|timeout| {
        if allowed.contains(&timeout) { Ok(timeout) } else { Err("it must be from 1s to 100s".into()) }
    })
}

fn poll_interval(text: &str) -> Result<Duration, String> {
    let interval = duration(text)?;
    if interval < Duration::from_millis(100) { Err("it must be at least 100ms".into()) } else { Ok(interval) }
}

#[derive(Parser)]
#[command(next_help_heading = "Bounds")]
pub struct Bounds {
    #[command(flatten)]
    totals: TotalFlags,
    /// Where modules may send HTTP requests: HOST, HOST:PORT or HOST:*, and HOST may be *.suffix or *. With tcp:// before it, where they may open connections. May be repeated
    #[arg(long, value_name = "ENDPOINT", value_delimiter = ',')]
    allow_egress: Vec<Endpoint>,
    /// A loopback, link-local or private range that those names may resolve to. May be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    allow_egress_network: Vec<Network>,
    /// The most that a Handler's limits.memory may be [default: 1Gi, or the memory of all runs if that is less]
    #[arg(long, value_name = "SIZE", value_parser = at_least(16 << 20))]
    max_memory: Option<usize>,
    /// The most that a Handler's limits.cpuTime may be
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = run_time)]
    max_cpu_time: Duration,
    /// The most that a Handler's limits.timeout may be
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = run_time)]
    max_timeout: Duration,
    /// The most that a Handler's limits.apiRate may be
    #[arg(long, value_name = "N", default_value = "1000", value_parser = rate())]
    max_api_rate: u32,
    /// The most workers that a controller may have
    #[arg(long, value_name = "N", default_value = "64", value_parser = rate())]
    max_workers: u32,
    /// The cached bytes that one handler may need
    #[arg(long, value_name = "SIZE", default_value = "512Mi", value_parser = at_least(64 << 10))]
    max_cache_bytes: usize,
    /// The watches that one handler may use
    #[arg(long, value_name = "N", default_value = "4096", value_parser = count(1 << 20))]
    max_watches: usize,
    /// The subscriptions that one handler may hold
    #[arg(long, value_name = "N", default_value = "500000", value_parser = count(1 << 32))]
    max_subscriptions: usize,
    /// The log lines that one handler may write each second; ten times as many in a burst
    #[arg(long, value_name = "N", default_value = "200", value_parser = rate())]
    max_log_rate: u32,
    /// The metric series that one handler may have
    #[arg(long, value_name = "N", default_value = "10000", value_parser = count(1 << 32))]
    max_metric_series: usize,
    /// The history that one handler may keep, or 0 for none
    #[arg(long, value_name = "SIZE", default_value = "2Mi", value_parser = bytes_or_none)]
    max_history_bytes: usize,
    /// Runs under way, in all
    #[arg(long, value_name = "N", default_value = "256", value_parser = count(4096))]
    max_total_runs: usize,
    /// Runs' requests each second, in all
    #[arg(long, value_name = "N", default_value = "5000", value_parser = rate())]
    max_total_api_rate: u32,
    /// Modules' log lines each second, in all
    #[arg(long, value_name = "N", default_value = "5000", value_parser = rate())]
    max_total_log_rate: u32,
    /// The time that compiling one module may take
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = run_time)]
    compile_timeout: Duration,
    /// How long a watch lasts. One that is silent for a fifth longer is reconnected
    #[arg(long, value_name = "TIME", default_value = "50s", value_parser = watch_timeout)]
    pub watch_timeout: Duration,
    /// How often what cannot be watched is asked again: some reads, pending finalizers, access reviews, modules' sources
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = poll_interval)]
    poll_interval: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self::parse_from(["trimtab"])
    }
}

impl Bounds {
    /// Starts an engine within these bounds.
    pub fn loader(
        &self,
        api: Api,
        policy: Arc<dyn Policy>,
        cache_dir: &Path,
        limits_api_rate: bool,
    ) -> Result<Arc<Loader>> {
        let totals = self.totals.settle()?;
        let max_memory = self.max_memory.unwrap_or(DEFAULT_MAX_MEMORY.min(totals.runs));
        ensure!(
            max_memory <= totals.runs,
            "--max-memory is {}, and all runs together have {}. Lower it, or raise --memory-limit or --max-total-memory",
            show_bytes(max_memory),
            show_bytes(totals.runs)
        );
        let capacity = Capacity {
            runs: policy.limit_runs(self.max_total_runs),
            cache_bytes: self.max_cache_bytes,
            total_cache_bytes: totals.cache,
            subscriptions: self.max_subscriptions,
            total_subscriptions: totals.subscriptions,
            watches: self.max_watches,
            total_watches: totals.watches,
        };
        let settings = Settings {
            capacity,
            total_memory: totals.runs,
            total_api_rate: self.max_total_api_rate,
            log_rate: self.max_log_rate,
            total_log_rate: self.max_total_log_rate,
            series: self.max_metric_series,
            total_series: totals.series,
            total_webhook_memory: totals.webhooks,
            history_bytes: self.max_history_bytes,
            total_history_bytes: totals.history,
            total_recording_bytes: totals.recordings,
            watch_timeout: self.watch_timeout,
            poll_interval: self.poll_interval,
            policy,
        };
        let ceilings = Ceilings {
            limits: Limits { memory: max_memory, cpu_time: self.max_cpu_time, timeout: self.max_timeout },
            api_rate: self.max_api_rate,
            workers: self.max_workers,
            egress: self.allow_egress.clone(),
            egress_networks: self.allow_egress_network.clone(),
        };
        let engine = Engine::start(api, settings)?;
        let limits = CompileLimits { memory: totals.compile, time: self.compile_timeout };
        let compiler = Compiler::new(engine.sandbox(), cache_dir, limits)?;
        Ok(Arc::new(Loader { engine, compiler, ceilings, limits_api_rate }))
    }
}
