//! `trimtab serve`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::console::ConsoleFlags;
use super::flags::ClusterFlags;
use super::host::{HostFlags, Purpose, Signals};
use super::registry::PolicyFlags;
use crate::supervisor;

#[derive(clap::Args)]
pub struct Serve {
    /// The folder that holds the files that Handlers name in module.file. Every tenant may run any of them
    #[arg(long, value_name = "DIR")]
    module_dir: Option<PathBuf>,
    /// The Handlers that one namespace may run
    #[arg(long, value_name = "N", default_value = "100")]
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

pub fn selector(text: &str) -> trimtab_core::Result<String> {
    trimtab_core::Selector::parse(text, "").map(|_| text.trim().into())
}

impl Serve {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let registries = self.registry.registries()?;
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
        console.map(|console| console.serve(&host.loader.engine, election.directory())).transpose()?;
        let serve = supervisor::Serve {
            loader: host.loader.clone(),
            leadership: election.leadership(),
            registries,
            module_dir: self.module_dir,
            handlers_per_tenant: self.max_handlers_per_tenant,
            selector: self.handler_selector.unwrap_or_default(),
            watch_timeout: self.host.bounds.watch_timeout,
            webhook_ca: host.webhooks.as_ref().map(|server| server.ca.clone()),
        };
        let work = async {
            serve.run(host.ready.clone()).await;
            Ok(())
        };
        host.supervise(election, &mut signals, work).await
    }
}
