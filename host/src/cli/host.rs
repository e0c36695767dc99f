//! What `run`, `serve` and `dev` share: the servers, the election, and a clean end.

use std::path::Path;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::{ArgAction, Args};
use futures::future::OptionFuture;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use trimtab_core::Name;
use trimtab_core::text::{is_dns_label, is_dns_name};
use trimtab_core::units::{duration, show_duration};

use super::bounds::Bounds;
use super::endpoints::EndpointFlags;
use super::webhooks::{WebhookFlags, WebhookServer};
use trimtab_cluster::Connection;
use trimtab_cluster::lease::{Fence, Timing};
use trimtab_engine::Live;
use trimtab_supervisor::{Contest, Election, Loader};

#[derive(Args)]
#[command(next_help_heading = "Host")]
pub struct HostFlags {
    /// Run handlers only while this replica holds a Lease
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_possible_values = true, value_name = "BOOL")]
    pub leader_elect: bool,
    /// The Lease's name [default: trimtab, followed under run and dev by the modules' names]
    #[arg(long, value_name = "NAME")]
    leader_election_id: Option<String>,
    /// The Lease's namespace [default: the kubeconfig's, or the Pod's]
    #[arg(long, value_name = "NAME")]
    leader_election_namespace: Option<String>,
    /// How long a rival waits before it takes a Lease that is not renewed
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = duration)]
    leader_elect_lease_duration: Duration,
    /// How long after its last renewal the leader may start a write
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = duration)]
    leader_elect_renew_deadline: Duration,
    /// How often the Lease is renewed, or asked for
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    leader_elect_retry_period: Duration,
    /// How long runs under way may go on after SIGTERM
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = duration)]
    drain_timeout: Duration,
    /// Send a trace of each run to this OTLP/HTTP collector, such as http://localhost:4318
    #[arg(long, value_name = "URL", env = "TRIMTAB_OTLP_ENDPOINT")]
    otlp_endpoint: Option<String>,
    #[command(flatten)]
    endpoints: EndpointFlags,
    #[command(flatten)]
    webhooks: WebhookFlags,
    #[command(flatten)]
    pub bounds: Bounds,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    Serve,
    Dev {
        /// The control plane is on this machine.
        is_local: bool,
    },
}

pub struct Signals([Signal; 2]);

impl Signals {
    pub fn listen() -> Result<Self> {
        Ok(Self([signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?]))
    }

    pub async fn next(&mut self) {
        let [terminate, interrupt] = &mut self.0;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    }

    /// Gives `None` if a signal comes first.
    pub async fn unless_stopped<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<Option<T>> {
        tokio::select! {
            biased;
            () = self.next() => Ok(None),
            result = work => result.map(Some),
        }
    }
}

pub struct Host<'a> {
    pub loader: Arc<Loader>,
    /// What /readyz says.
    pub ready: Arc<AtomicBool>,
    pub webhooks: Option<Arc<WebhookServer>>,
    flags: &'a HostFlags,
    connection: &'a Connection,
    fence: Option<Arc<Fence>>,
}

impl HostFlags {
    pub async fn start<'a>(
        &'a self,
        connection: &'a Connection,
        purpose: Purpose,
        cache_dir: &Path,
    ) -> Result<Host<'a>> {
        if self.leader_elect_retry_period >= self.leader_elect_renew_deadline
            || self.leader_elect_renew_deadline >= self.leader_elect_lease_duration
        {
            bail!(
                "--leader-elect-retry-period must be less than --leader-elect-renew-deadline, and that less than --leader-elect-lease-duration"
            );
        }
        // Each watch and each loaded module holds a file descriptor.
        let files = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: files.maximum.map(|most| most.min(1 << 20)), ..files });

        // Under `serve` each shard has its own.
        let fence = (self.leader_elect && purpose != Purpose::Serve).then(Arc::<Fence>::default);
        let loader = self.bounds.loader(
            connection.api.fenced(fence.clone()),
            Arc::new(Live),
            cache_dir,
            purpose == Purpose::Serve,
        )?;
        let ready = Arc::new(AtomicBool::new(false));
        self.otlp_endpoint
            .as_deref()
            .filter(|url| !url.is_empty())
            .map(trimtab_telemetry::traces::start)
            .transpose()?;
        let webhooks =
            self.webhooks.serve(&loader.engine, connection, purpose == Purpose::Dev { is_local: true }).await?;
        let (is_listed, server) = (ready.clone(), webhooks.clone());
        let is_ready =
            move || is_listed.load(Relaxed) && server.as_ref().is_none_or(|server| server.certificate.is_set());
        self.endpoints.serve(&loader.engine, is_ready, matches!(purpose, Purpose::Dev { .. })).await?;
        Ok(Host { loader, ready, webhooks, flags: self, connection, fence })
    }
}

impl Host<'_> {
    /// `modules` name the Lease, unless a flag does.
    pub fn election<'m>(&self, modules: impl Iterator<Item = &'m str>) -> Result<Election> {
        let mut modules: Vec<&str> = modules.collect();
        modules.sort_unstable();
        self.elect(
            [&["trimtab"], &modules[..]].concat().join("."),
            Contest::ForProcess(self.fence.clone().unwrap_or_default()),
        )
    }

    pub fn election_of_shards(&self, count: usize, annotations: serde_json::Value) -> Result<Election> {
        self.elect("trimtab".into(), Contest::ForShards { count, drain_timeout: self.flags.drain_timeout, annotations })
    }

    fn elect(&self, default_name: String, contest: Contest) -> Result<Election> {
        let flags = self.flags;
        if !flags.leader_elect {
            return Ok(Election::uncontested());
        }
        let name = flags.leader_election_id.clone().unwrap_or(default_name);
        let namespace = flags.leader_election_namespace.as_ref().unwrap_or(&self.connection.namespace);
        if !is_dns_name(&name) || !is_dns_label(namespace) {
            bail!("{namespace}/{name} cannot name a Lease. Set --leader-election-id and --leader-election-namespace");
        }
        let timing = Timing {
            duration: flags.leader_elect_lease_duration,
            renew_deadline: flags.leader_elect_renew_deadline,
            retry_period: flags.leader_elect_retry_period,
        };
        Ok(Election::on_leases(&self.connection.api, &Name::new(namespace, &name), timing, contest))
    }

    /// Does `work` until it fails, the Lease is lost or a signal comes. After a signal, runs under way may finish,
    /// and `after_resigning` is done.
    pub async fn supervise(
        &self,
        election: Election,
        signals: &mut Signals,
        work: impl Future<Output = Result<()>>,
        after_resigning: impl Future<Output = ()>,
    ) -> Result<()> {
        let (engine, mut stopped) = (&self.loader.engine, None);
        let stop = async {
            signals.next().await;
            stopped = Some(Instant::now());
            engine.stop();
            tracing::info!("stopping; waiting for runs under way");
            tokio::select! {
                () = engine.drain() => {}
                () = signals.next() => {
                    tracing::warn!("stopping at once");
                    stopped = None;
                }
                () = tokio::time::sleep(self.flags.drain_timeout) => {
                    tracing::warn!("runs are still under way after {}; stopping all the same", show_duration(self.flags.drain_timeout));
                }
            }
        };
        let mut work = pin!(work);
        let ended = tokio::select! {
            () = stop => Ok(()),
            lost = election.contest() => Err(lost),
            failed = &mut work => failed,
        };
        engine.stop();
        election.resign().await;
        if let Some(stopped) = stopped {
            let linger = OptionFuture::from(self.webhooks.as_ref().map(|webhooks| webhooks.linger(stopped)));
            tokio::select! {
                _ = futures::future::join(linger, after_resigning) => {}
                () = signals.next() => {}
            }
        }
        ended
    }
}
