//! `trimtab install`.

use anyhow::Result;

use super::manifests::label;
use super::print;
use super::serve::selector;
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
            shards: self.shards,
            handler_selector: self.handler_selector.as_deref(),
        });
        print(&format!("{}---\n{}", manifests::handler_crd(), yaml::write_all(&objects)?))
    }
}
