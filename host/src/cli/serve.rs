//! `trimtab serve`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use trimtab_core::Selector;

use super::console::ConsoleFlags;
use super::flags::ClusterFlags;
use super::host::{HostFlags, Purpose, Signals};
use super::registry::PolicyFlags;
use super::values::{count, selector};
use trimtab_supervisor as supervisor;

/// How long the last replica may take to say that nothing runs the Handlers.
const LAST_WORDS: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Serve {
    /// The folder that holds the files that Handlers name in module.file. Every tenant may run any of them
    #[arg(long, value_name = "DIR")]
    module_dir: Option<PathBuf>,
    /// The Handlers that one namespace may run
    #[arg(long, value_name = "N", default_value = "100", value_parser = count(1 << 20))]
    max_handlers_per_tenant: usize,
    /// Run only the Handlers whose labels match, such as trimtab.dev/host=finance
    #[arg(long, value_name = "SELECTOR", value_parser = selector)]
    handler_selector: Option<String>,
    /// Share the Handlers out among the replicas, by so many Leases. Needs --leader-elect
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=256))]
    shards: u16,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    registry: PolicyFlags,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    console: ConsoleFlags,
}

impl Serve {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let registries = self.registry.registries()?;
        if let Some(dir) = &self.module_dir {
            let unreadable =
                || format!("cannot read --module-dir {}. Mount the folder, or leave the flag out", dir.display());
            std::fs::read_dir(dir).with_context(unreadable)?;
        }
        if self.shards > 1 && !self.host.leader_elect {
            bail!("--shards shares Handlers out by Leases, so it needs --leader-elect too");
        }
        let connection = self.cluster.connect().await?;
        if connection.impersonates {
            bail!(
                "the kubeconfig impersonates someone (`as`), and serve must impersonate each Handler's account. Remove that field"
            );
        }
        let mut signals = Signals::listen()?;
        let host = self.host.start(&connection, Purpose::Serve, cache_dir).await?;
        let console = self.console.bind().await?;
        let annotations = console.as_ref().map(|console| console.annotations.clone()).unwrap_or_default();
        let election = host.election_of_shards(self.shards.into(), annotations)?;
        let shared = host.webhooks.as_ref().map(|server| server.certificate.clone());
        console
            .map(|console| console.serve(&host.loader, election.directory(), shared, host.ready.clone()))
            .transpose()?;
        let selector = self.handler_selector.unwrap_or_default();
        let serve = supervisor::Serve {
            loader: host.loader.clone(),
            namespace: connection.namespace.clone(),
            leadership: election.leadership(),
            directory: election.directory(),
            registries,
            module_dir: self.module_dir,
            handlers_per_tenant: self.max_handlers_per_tenant,
            selector: Selector::parse(&selector, "")?,
            watch_timeout: self.host.bounds.watch_timeout,
            webhook_ca: host.webhooks.as_ref().map(|server| server.ca.clone()),
        };
        let work = async {
            serve.run(host.ready.clone()).await;
            Ok(())
        };
        let (directory, engine) = (election.directory(), &host.loader.engine);
        let say_if_last = async {
            if let Some(directory) = &directory
                && !(directory.refresh().await && directory.other_replicas().is_empty())
            {
                return;
            }
            let _ = tokio::time::timeout(LAST_WORDS, supervisor::mark_all_unattended(engine.api(), &selector)).await;
        };
        host.supervise(election, &mut signals, work, say_if_last).await
    }
}
