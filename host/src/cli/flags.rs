//! Flags that several commands share.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::builder::RangedU64ValueParser;
use clap::{Args, Parser};
use serde_json::Value;
use trimtab_core::access::{Endpoint, Network, Scope};
use trimtab_core::state::Capacity;
use trimtab_core::units::{bytes, duration};
use trimtab_sandbox::Limits;

use crate::cluster::{self, Api, Connection};
use crate::engine::{Engine, Mode, Settings};
use crate::fetch::{CompileLimits, Compiler};
use crate::recording::{Policy, Runs};
use crate::supervisor::{Ceilings, HandlerSpec, Loader, Local};
use crate::yaml;

#[derive(Args)]
pub struct ClusterFlags {
    /// The kubeconfig of the cluster to use
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl ClusterFlags {
    pub async fn connect(&self) -> Result<Connection> {
        cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }
}

#[derive(Args)]
pub struct ScopeFlags {
    /// A namespace to work in. May be repeated
    #[arg(short = 'n', long = "namespace", value_name = "NAME", value_delimiter = ',')]
    pub namespaces: Vec<String>,
    /// Work in all namespaces
    #[arg(short = 'A', long)]
    pub all_namespaces: bool,
}

impl ScopeFlags {
    /// `default` is a namespace, or `*`.
    pub fn scope(&self, default: &str) -> Result<Scope> {
        let named = Scope::of(
            if self.namespaces.is_empty() { vec![default.into()] } else { self.namespaces.clone() }.as_slice(),
        )?;
        Ok(if self.all_namespaces { Scope::Cluster } else { named })
    }

    /// The namespace in which a handler's own objects live.
    pub fn home<'a>(&'a self, default: &'a str) -> &'a str {
        self.namespaces.iter().find(|namespace| *namespace != "*").map_or(default, String::as_str)
    }
}

#[derive(Args, Default)]
pub struct ModuleFlags {
    /// A YAML or JSON file that holds the module's config
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A file that holds a Handler, from which to take config, limits, egress and overrides
    #[arg(long, value_name = "FILE")]
    pub handler: Option<PathBuf>,
    /// PEM certificates that a module's HTTPS requests trust, beside the system's
    #[arg(long, value_name = "FILE")]
    pub ca_bundle: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Recording")]
pub struct RecordFlags {
    /// Keep recordings of these runs, for `trimtab why --save` and `trimtab replay`
    #[arg(long, value_name = "RUNS")]
    record: Option<Runs>,
    /// Keep the data of Secrets, and tokens, in recordings
    #[arg(long, requires = "record")]
    record_secrets: bool,
    /// Keep the headers, queries and bodies of HTTP in recordings
    #[arg(long, requires = "record")]
    record_http: bool,
}

impl RecordFlags {
    pub fn policy(&self) -> Option<Policy> {
        self.record.map(|runs| Policy { runs, secrets: self.record_secrets, http: self.record_http })
    }
}

fn read_config(path: &Path) -> Result<Value> {
    let mut documents = yaml::read_documents(path)?;
    if documents.len() > 1 {
        bail!("{} holds {} YAML documents, and a config is one", yaml::shown(path), documents.len());
    }
    Ok(documents.pop().unwrap_or_default())
}

/// Other objects are passed over, so that the output of `trimtab manifests` will do.
fn read_handler(path: &Path) -> Result<HandlerSpec> {
    let handlers: Vec<Value> =
        yaml::read_objects(path)?.into_iter().filter(|object| object["kind"] == "Handler").collect();
    let [handler] = &handlers[..] else {
        bail!("{} holds {} objects of kind Handler, and --handler needs one", yaml::shown(path), handlers.len());
    };
    let spec = handler.get("spec").filter(|spec| !spec.is_null()).map_or_else(|| "{}".into(), Value::to_string);
    HandlerSpec::parse(&spec).with_context(|| format!("the Handler in {} is not valid", yaml::shown(path)))
}

impl ModuleFlags {
    pub fn local(&self, loader: Arc<Loader>) -> Result<Local> {
        let read_pem =
            |path: &Path| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        Ok(Local {
            loader,
            registries: None,
            record: None,
            handler: self.handler.as_deref().map(read_handler).transpose()?,
            config: self.config.as_deref().map(read_config).transpose()?,
            ca_bundle: self.ca_bundle.as_deref().map(read_pem).transpose()?.unwrap_or_default(),
        })
    }
}

fn count(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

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

pub fn network(text: &str) -> Result<Network, String> {
    let address = || text.parse::<std::net::IpAddr>().map(Network::from);
    text.parse().or_else(|_| address()).map_err(|_| "write it like 10.0.0.0/8".into())
}

// Of each total, a tenant may hold no more than stays free: half, if it is alone.
#[derive(Parser)]
#[command(next_help_heading = "Bounds")]
pub struct Bounds {
    /// Where modules may send HTTP requests: HOST, HOST:PORT or HOST:*, and HOST may be *.suffix or *. May be repeated
    #[arg(long, value_name = "ENDPOINT", value_delimiter = ',')]
    allow_egress: Vec<Endpoint>,
    /// A loopback, link-local or private range that those names may resolve to. May be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network)]
    allow_egress_network: Vec<Network>,
    /// The most that a Handler's limits.memory may be
    #[arg(long, value_name = "SIZE", default_value = "1Gi", value_parser = bytes)]
    max_memory: usize,
    /// The most that a Handler's limits.cpuTime may be
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    max_cpu_time: Duration,
    /// The most that a Handler's limits.timeout may be
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    max_timeout: Duration,
    /// The most that a Handler's limits.apiRate may be
    #[arg(long, value_name = "N", default_value = "1000", value_parser = rate())]
    max_api_rate: u32,
    /// The most workers that a controller may have
    #[arg(long, value_name = "N", default_value = "64", value_parser = rate())]
    max_workers: u32,
    /// The cached bytes that one handler may need
    #[arg(long, value_name = "SIZE", default_value = "512Mi", value_parser = bytes)]
    max_cache_bytes: usize,
    /// The watches that one handler may use
    #[arg(long, value_name = "N", default_value = "1024", value_parser = count(1 << 20))]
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
    /// The memory of runs under way, in all
    #[arg(long, value_name = "SIZE", default_value = "4Gi", value_parser = bytes)]
    max_total_memory: usize,
    /// The memory of webhook requests under way, in all
    #[arg(long, value_name = "SIZE", default_value = "2Gi", value_parser = bytes)]
    max_total_webhook_memory: usize,
    /// History, in all
    #[arg(long, value_name = "SIZE", default_value = "64Mi", value_parser = bytes)]
    max_total_history_bytes: usize,
    /// Recordings, in all
    #[arg(long, value_name = "SIZE", default_value = "256Mi", value_parser = bytes)]
    max_total_recording_bytes: usize,
    /// Cached bytes, in all
    #[arg(long, value_name = "SIZE", default_value = "4Gi", value_parser = bytes)]
    max_total_cache_bytes: usize,
    /// Handlers' uses of watches, in all
    #[arg(long, value_name = "N", default_value = "10000", value_parser = count(1 << 32))]
    max_total_watches: usize,
    /// Subscriptions, in all
    #[arg(long, value_name = "N", default_value = "4000000", value_parser = count(1 << 32))]
    max_total_subscriptions: usize,
    /// Runs' requests each second, in all
    #[arg(long, value_name = "N", default_value = "5000", value_parser = rate())]
    max_total_api_rate: u32,
    /// Modules' log lines each second, in all
    #[arg(long, value_name = "N", default_value = "5000", value_parser = rate())]
    max_total_log_rate: u32,
    /// Modules' metric series, in all
    #[arg(long, value_name = "N", default_value = "200000", value_parser = count(1 << 32))]
    max_total_metric_series: usize,
    /// The memory that compiling one module may take
    #[arg(long, value_name = "SIZE", default_value = "2Gi", value_parser = bytes)]
    compile_memory: usize,
    /// The time that compiling one module may take
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    compile_timeout: Duration,
    /// How long a watch lasts. One that is silent for a fifth longer is reconnected
    #[arg(long, value_name = "TIME", default_value = "50s", value_parser = watch_timeout)]
    pub watch_timeout: Duration,
    /// How often what cannot be watched is asked again: some reads, pending finalizers, access reviews, modules' sources
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    poll_interval: Duration,
}

impl Default for Bounds {
    fn default() -> Self {
        Self::parse_from(["trimtab"])
    }
}

impl Bounds {
    /// Starts an engine within these bounds.
    pub fn loader(&self, api: Api, mode: Mode, cache_dir: &Path, limits_api_rate: bool) -> Result<Arc<Loader>> {
        let capacity = Capacity {
            // One at a time, so that keys that write to one object do so in the same order each time.
            runs: if matches!(mode, Mode::Offline(_)) { 1 } else { self.max_total_runs },
            cache_bytes: self.max_cache_bytes,
            total_cache_bytes: self.max_total_cache_bytes,
            subscriptions: self.max_subscriptions,
            total_subscriptions: self.max_total_subscriptions,
            watches: self.max_watches,
            total_watches: self.max_total_watches,
        };
        let settings = Settings {
            capacity,
            total_memory: self.max_total_memory,
            total_api_rate: self.max_total_api_rate,
            log_rate: self.max_log_rate,
            total_log_rate: self.max_total_log_rate,
            series: self.max_metric_series,
            total_series: self.max_total_metric_series,
            total_webhook_memory: self.max_total_webhook_memory,
            history_bytes: self.max_history_bytes,
            total_history_bytes: self.max_total_history_bytes,
            total_recording_bytes: self.max_total_recording_bytes,
            watch_timeout: self.watch_timeout,
            poll_interval: self.poll_interval,
            mode,
        };
        let ceilings = Ceilings {
            limits: Limits { memory: self.max_memory, cpu_time: self.max_cpu_time, timeout: self.max_timeout },
            api_rate: self.max_api_rate,
            workers: self.max_workers,
            egress: self.allow_egress.clone(),
            egress_networks: self.allow_egress_network.clone(),
        };
        let engine = Engine::start(api, settings)?;
        let limits = CompileLimits { memory: self.compile_memory, time: self.compile_timeout };
        let compiler = Compiler::new(engine.sandbox(), cache_dir, limits)?;
        Ok(Arc::new(Loader { engine, compiler, ceilings, limits_api_rate }))
    }
}
