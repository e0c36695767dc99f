//! `trimtab install`.

use anyhow::Result;
use trimtab_core::units::show_bytes;

use super::stdout::print;
use super::values::at_least;
use super::values::label;
use super::values::selector;
use crate::manifests::{self, HOST_NAMESPACE, HostOptions};
use crate::yaml;

#[derive(clap::Args)]
pub struct Install {
    /// Print the Handler CRD alone
    #[arg(long)]
    crds: bool,
    /// A namespace of the host's own. It gets the restricted Pod Security level
    #[arg(short, long, value_name = "NAME", default_value = HOST_NAMESPACE, value_parser = label)]
    namespace: String,
    /// A container image whose entry point is the trimtab binary
    #[arg(long, default_value = concat!("localhost/trimtab:", env!("CARGO_PKG_VERSION")))]
    image: String,
    /// The memory limit of each replica. The host keeps within it
    #[arg(long, value_name = "SIZE", default_value = "4Gi", value_parser = at_least(512 << 20))]
    memory_limit: usize,
    /// Spread Handlers over this many Leases, which the replicas share evenly
    #[arg(long, value_name = "N", default_value = "1", value_parser = clap::value_parser!(u16).range(1..=256))]
    shards: u16,
    /// Run only the Handlers that match this label selector, and leave the rest to a host in another namespace
    #[arg(long, value_name = "SELECTOR", value_parser = selector)]
    handler_selector: Option<String>,
}

impl Install {
    pub fn execute(self) -> Result<()> {
        if self.crds {
            return print(manifests::handler_crd());
        }
        let objects = manifests::host(&HostOptions {
            namespace: &self.namespace,
            image: &self.image,
            memory: &show_bytes(self.memory_limit),
            shards: self.shards,
            handler_selector: self.handler_selector.as_deref(),
        });
        // The policies come last, so that they still guard the CRD when `kubectl delete -f` reaches it.
        let parts = [manifests::handler_crd().into(), yaml::write_all(&objects)?, manifests::policies(&self.namespace)];
        print(&parts.join("---\n"))
    }
}
