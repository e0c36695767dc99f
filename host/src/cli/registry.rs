//! The flags that say how registries are reached, and whose signatures are required.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use trimtab_core::access::{Endpoint, Network};
use trimtab_core::units::duration;

use super::values::network;
use trimtab_fetch::{Caller, Prefix, PublicKey, Registries, Trust};

const HEADING: &str = "Registries";

#[derive(Args)]
pub struct ConnectionFlags {
    /// PEM certificates that registries are trusted by, beside the system's
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    registry_ca_bundle: Option<PathBuf>,
    /// A registry to reach without TLS: HOST or HOST:PORT. May be repeated
    #[arg(long, value_name = "HOST", value_delimiter = ',', help_heading = HEADING)]
    plain_http_registry: Vec<Endpoint>,
    /// How long a registry may be silent
    #[arg(long, value_name = "TIME", default_value = "15s", value_parser = duration, help_heading = HEADING)]
    registry_timeout: Duration,
}

#[derive(Args)]
pub struct PullFlags {
    /// A cosign public key. Only modules in registries that one such key has signed are loaded. May be repeated
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    signature_key: Vec<PathBuf>,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(Args)]
pub struct PolicyFlags {
    /// What Handlers may pull: HOST[:PORT][/PATH], and HOST may be *.suffix. May be repeated [default: any registry]
    #[arg(long, value_name = "PREFIX", value_delimiter = ',', help_heading = HEADING)]
    allow_registry: Vec<Prefix>,
    /// A loopback, link-local or private range that registries may be in. May be repeated
    #[arg(long, value_name = "CIDR", value_delimiter = ',', value_parser = network, help_heading = HEADING)]
    allow_registry_network: Vec<Network>,
    /// Refuse an image that is named by a tag alone
    #[arg(long, help_heading = HEADING)]
    require_digest: bool,
    #[command(flatten)]
    pull: PullFlags,
}

fn read_pem(flag: &str, path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {flag} {}", path.display()))?;
    Ok(trimtab_core::text::decode(&bytes).into())
}

impl ConnectionFlags {
    pub fn registries(&self) -> Result<Registries> {
        let mut certificates = Vec::new();
        if let Some(path) = &self.registry_ca_bundle {
            certificates
                .extend(CertificateDer::pem_slice_iter(read_pem("--registry-ca-bundle", path)?.as_bytes()).flatten());
            if certificates.is_empty() {
                bail!("--registry-ca-bundle {} holds no PEM certificate", path.display());
            }
        }
        Ok(Registries {
            caller: Caller::User,
            trust: Trust::default(),
            plain_http: self.plain_http_registry.clone(),
            certificates,
            timeout: self.registry_timeout,
            tls: OnceLock::new(),
        })
    }
}

impl PullFlags {
    pub fn registries(&self) -> Result<Registries> {
        const FLAG: &str = "--signature-key";
        let mut keys = Vec::new();
        for path in &self.signature_key {
            let parsed = PublicKey::parse_all(&read_pem(FLAG, path)?);
            keys.extend(parsed.map_err(|why| anyhow!("cannot use {FLAG} {}: {why}", path.display()))?);
        }
        Ok(Registries { trust: Trust::default().and(FLAG, keys), ..self.connection.registries()? })
    }
}

impl PolicyFlags {
    pub fn registries(&self) -> Result<Registries> {
        let (allowed, networks) = (self.allow_registry.clone(), self.allow_registry_network.clone());
        let caller = Caller::Host { allowed, networks, require_digest: self.require_digest };
        Ok(Registries { caller, ..self.pull.registries()? })
    }
}
