//! `trimtab manifests`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use trimtab_core::Name;

use super::flags::ScopeFlags;
use super::inspect::ModuleArgument;
use super::stdout::print;
use super::values::{label, name};
use super::wiring::{WiringFlags, check_wiring};
use crate::manifests::{self, Delivery, HOST_NAMESPACE, Installation, Module};
use crate::yaml;
use trimtab_cluster::Account;
use trimtab_fetch as fetch;
use trimtab_fetch::{Image, Registries};
use trimtab_supervisor::LocalModule;

#[derive(clap::Args)]
#[command(
    after_help = "The Handler lives in the first -n, or in `default`. It works in each -n, or with -A in the whole cluster."
)]
pub struct Manifests {
    #[command(flatten)]
    module: ModuleArgument,
    /// Print only what all tenants share: the module's CRDs and, with --conversion, their converter
    #[arg(long)]
    crds: bool,
    /// Leave the CRDs out, for a cluster that has them
    #[arg(long, conflicts_with = "crds")]
    no_crds: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    /// The name of the Handler and its ServiceAccount [default: the module's]
    #[arg(long, value_parser = name)]
    name: Option<String>,
    /// The image that holds MODULE, for the Handler to name. A tag is pinned to its digest
    #[arg(long, conflicts_with_all = ["file", "config_map"])]
    image: Option<Image>,
    /// A Secret with the credentials for that image. The Handler's account is allowed to get it
    #[arg(long, value_name = "NAME", value_parser = name, conflicts_with_all = ["file", "config_map"])]
    pull_secret: Option<String>,
    /// The module's name in the host's --module-dir [default: MODULE's file name]
    #[arg(long, value_name = "NAME")]
    file: Option<String>,
    /// Put the module in a ConfigMap of this name and its digest. Needs `kubectl apply --server-side`
    #[arg(long, value_name = "NAME", value_parser = name, conflicts_with = "file")]
    config_map: Option<String>,
    /// A ConfigMap whose ca.crt the module's HTTPS requests trust
    #[arg(long, value_name = "NAME", value_parser = name)]
    ca_config_map: Option<String>,
    /// The namespace that the host is installed in
    #[arg(long, value_name = "NAME", default_value = HOST_NAMESPACE, value_parser = label)]
    host_namespace: String,
    #[command(flatten)]
    webhooks: WiringFlags,
}

impl Manifests {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let scope = self.scope.scope("default")?;
        let (mut local, registries) = (self.module.local(cache_dir)?, self.module.registry.registries()?);
        let is_pulled = self.module.path.to_string_lossy().starts_with(fetch::SCHEME);
        if is_pulled && (self.file.is_some() || self.config_map.is_some()) {
            bail!(
                "--file and --config-map are for a module in a file. Leave them out, and the Handler names the image"
            );
        }
        // With --image, the signatures that count are that image's.
        if is_pulled || self.image.is_none() {
            local = local.pulling_from(self.module.registry.registries()?);
        }
        let module = local.load(&self.module.path).await?;
        let name = self.name.clone().unwrap_or_else(|| module.name().into());
        let account = Account { namespace: self.scope.home("default").into(), name };
        let installation = Installation { descriptor: &module.program.descriptor, crds: &module.crds, account, scope };
        let mut wiring = self.webhooks.wiring(&self.host_namespace)?;
        wiring.admission &= !self.crds;
        check_wiring(&installation, &wiring, !self.no_crds)?;
        if wiring.admission && !installation.descriptor.webhooks.is_empty() {
            wiring.token = Some(self.webhooks.token(&installation.handler_name(), cache_dir)?);
        }
        // CRDs alone name no module.
        let needs_source = !self.crds || wiring.conversion;
        let delivery =
            if needs_source { self.delivery(&module, &registries).await? } else { Delivery::File(String::new()) };
        let runs = Module { delivery, digest: &module.program.digest, config: &local.config.unwrap_or_default() };
        let mut objects = if self.no_crds { Vec::new() } else { installation.platform(&runs, &wiring)? };
        if let Some(secret) = self.pull_secret.as_ref().filter(|_| wiring.conversion) {
            tracing::warn!("the converter needs a copy of the Secret {secret} in namespace {}", self.host_namespace);
        }
        if self.crds {
            if module.crds.is_empty() {
                tracing::warn!("{} defines no CRD", module.name());
            }
            return print(&yaml::write_all(&objects)?);
        }
        if installation.handler_name() == Name::new(&self.host_namespace, manifests::HOST_ACCOUNT) {
            bail!("that would be the host's own account. Give the Handler another --name or namespace");
        }
        objects.extend(installation.tenant(&runs, self.ca_config_map.as_deref(), &wiring)?);
        for risk in manifests::risks(installation.descriptor, installation.crds) {
            tracing::warn!("with these manifests, {} {risk}", module.name());
        }
        print(&yaml::write_all(&objects)?)
    }

    async fn delivery(&self, module: &LocalModule, registries: &Registries) -> Result<Delivery> {
        let image = match &self.image {
            Some(image) => {
                Some(pin(image, module, registries).await.with_context(|| format!("cannot use --image {image}"))?)
            }
            None => module.image.clone(),
        };
        if let Some(image) = image {
            let keys = registries.trust.keys().cloned().collect();
            return Ok(Delivery::Image { image, pull_secret: self.pull_secret.clone(), keys });
        }
        if self.pull_secret.is_some() {
            bail!("--pull-secret needs an image. Pass an oci:// name, or --image");
        }
        if let Some(name) = self.config_map.clone() {
            return Ok(Delivery::ConfigMap { name, wasm: fetch::read_file(&self.module.path)? });
        }
        let own_name = || self.module.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let file = self.file.clone().unwrap_or_else(own_name);
        if !fetch::is_bare_name(&file) {
            bail!(
                "a Handler cannot name the file {file:?}. Give --file a bare name of letters, digits, '.', '_' and '-'"
            );
        }
        Ok(Delivery::File(file))
    }
}

/// A digest with no signature to check is taken at its word, so that manifests can be made offline.
async fn pin(image: &Image, module: &LocalModule, registries: &Registries) -> Result<Image> {
    if image.digest().is_some() && registries.trust.keys().next().is_none() {
        return Ok(image.clone());
    }
    let mut session = registries.user_session(image.clone());
    let artifact = session.resolve().await?;
    if artifact.module_digest != module.program.digest {
        bail!("it holds another module, which these rules may not fit. Push this one, or pass oci://{image} as MODULE");
    }
    session.verify(&artifact, &registries.trust).await?;
    Ok(image.pinned(&artifact.digest))
}
