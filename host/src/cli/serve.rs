//! `trimtab serve`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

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
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    registry: PolicyFlags,
    #[command(flatten)]
    host: HostFlags,
}

impl Serve {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let registries = self.registry.registries()?;
        let connection = self.cluster.connect().await?;
        if connection.impersonates {
            bail!(
                "the kubeconfig impersonates someone (`as`), and serve must impersonate each Handler's account. Remove that field"
            );
        }
        let mut signals = Signals::listen()?;
        let host = self.host.start(&connection, Purpose::Serve, cache_dir).await?;
        let election = host.election(std::iter::empty())?;
        let serve = supervisor::Serve {
            loader: host.loader.clone(),
            leadership: election.leadership(),
            registries,
            module_dir: self.module_dir,
            handlers_per_tenant: self.max_handlers_per_tenant,
            watch_timeout: self.host.bounds.watch_timeout,
        };
        let work = async {
            serve.run(host.ready.clone()).await;
            Ok(())
        };
        host.supervise(election, &mut signals, work).await
    }
}
