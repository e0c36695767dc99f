//! `trimtab manifests`.

use std::path::Path;

use anyhow::{Result, bail};
use trimtab_core::text::{is_dns_label, is_dns_name};

use super::flags::ScopeFlags;
use super::inspect::ModuleArgument;
use super::print;
use crate::cluster::Account;
use crate::manifests::{self, Delivery, HOST_NAMESPACE, Installation};
use crate::{fetch, yaml};

pub fn label(text: &str) -> Result<String, &'static str> {
    if is_dns_label(text) { Ok(text.into()) } else { Err("use at most 63 lower-case letters, digits and '-'") }
}

fn name(text: &str) -> Result<String, &'static str> {
    if is_dns_name(text) { Ok(text.into()) } else { Err("use lower-case letters, digits, '-' and '.'") }
}

#[derive(clap::Args)]
#[command(
    after_help = "The Handler lives in the first -n, or in `default`. It works in each -n, or with -A in the whole cluster."
)]
pub struct Manifests {
    #[command(flatten)]
    module: ModuleArgument,
    /// Print the module's CRDs alone
    #[arg(long)]
    crds: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    /// The name of the Handler and its ServiceAccount [default: the module's]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// The module's name in the host's --module-dir [default: MODULE's file name]
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// Put the module in a ConfigMap of this name. Needs `kubectl apply --server-side`
    #[arg(long, value_name = "NAME", value_parser = name, conflicts_with = "file")]
    config_map: Option<String>,
    /// A ConfigMap whose ca.crt the module's HTTPS requests trust
    #[arg(long, value_name = "NAME", value_parser = name)]
    ca_config_map: Option<String>,
    /// The namespace that the host is installed in
    #[arg(long, value_name = "NAME", default_value = HOST_NAMESPACE, value_parser = label)]
    host_namespace: String,
}

impl Manifests {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let scope = self.scope.scope("default")?;
        let (local, module) = self.module.load(cache_dir).await?;
        if self.crds {
            if module.crds.is_empty() {
                tracing::warn!("{} defines no CRD", module.name());
            }
            return print(&yaml::write_all(&module.crds)?);
        }
        let delivery = match self.config_map {
            Some(name) => Delivery::ConfigMap { name, wasm: fetch::read_file(&self.module.path)? },
            None => {
                let file = self
                    .file
                    .unwrap_or_else(|| self.module.path.file_name().unwrap_or_default().to_string_lossy().into_owned());
                if !fetch::is_bare_name(&file) {
                    bail!(
                        "a Handler cannot name the file {file:?}. Give --file a bare name of letters, digits, '.', '_' and '-'"
                    );
                }
                Delivery::File(file)
            }
        };
        let account = Account {
            namespace: self.scope.home("default").into(),
            name: self.name.unwrap_or_else(|| module.name().into()),
        };
        if (&*account.namespace, &*account.name) == (&self.host_namespace, manifests::HOST_ACCOUNT) {
            bail!("that would be the host's own account. Give the Handler another --name or namespace");
        }
        let installation = Installation { descriptor: &module.program.descriptor, crds: &module.crds, account, scope };
        let objects = installation.all(
            delivery,
            &local.config.unwrap_or_default(),
            self.ca_config_map.as_deref(),
            &self.host_namespace,
        )?;
        for risk in manifests::risks(installation.descriptor, installation.crds) {
            tracing::warn!("with these manifests, {} {risk}", module.name());
        }
        print(&yaml::write_all(&objects)?)
    }
}
