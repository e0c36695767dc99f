//! `trimtab install`.

use anyhow::Result;

use super::manifests::label;
use super::print;
use crate::manifests::{self, HOST_NAMESPACE, HostOptions};
use crate::yaml;

#[derive(clap::Args)]
pub struct Install {
    /// Print the Handler CRD alone
    #[arg(long)]
    crds: bool,
    /// The namespace to install the host in
    #[arg(short, long, value_name = "NAME", default_value = HOST_NAMESPACE, value_parser = label)]
    namespace: String,
    /// A container image whose entry point is the trimtab binary
    #[arg(long, default_value = concat!("localhost/trimtab:", env!("CARGO_PKG_VERSION")))]
    image: String,
}

impl Install {
    pub fn execute(self) -> Result<()> {
        if self.crds {
            return print(manifests::handler_crd());
        }
        let objects = manifests::host(&HostOptions { namespace: &self.namespace, image: &self.image });
        print(&format!("{}---\n{}", manifests::handler_crd(), yaml::write_all(&objects)?))
    }
}
