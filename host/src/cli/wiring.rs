//! The flags of `trimtab manifests` that say how the API server calls webhooks.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use aws_lc_rs::hmac;
use trimtab_core::descriptor::Admitted;
use trimtab_core::text::{decode, is_dns_label, is_dns_name};
use trimtab_core::{Name, token};

use crate::manifests::{CaSource, Installation, Wiring};

const MIN_KEY_BYTES: usize = 16;

fn https_url(text: &str) -> Result<String, &'static str> {
    let is_sound = |url: http::Uri| url.scheme_str() == Some("https") && url.query().is_none() && url.path() == "/";
    text.parse().is_ok_and(is_sound).then(|| text.into()).ok_or("write it like https://hooks.example.com:9443")
}

fn certificate(text: &str) -> Result<String, &'static str> {
    let is_sound = |(namespace, name)| is_dns_label(namespace) && is_dns_name(name);
    text.split_once('/').is_some_and(is_sound).then(|| text.into()).ok_or("write it as NAMESPACE/NAME")
}

#[derive(clap::Args)]
#[command(next_help_heading = "Webhooks", group = clap::ArgGroup::new("ca").conflicts_with("no_webhooks"))]
pub struct WiringFlags {
    /// Print no webhook configuration
    #[arg(long)]
    no_webhooks: bool,
    /// Add a converter of the module's CRDs, in the host's namespace. Else only their stored versions are served
    #[arg(long, conflicts_with_all = ["no_webhooks", "no_crds"])]
    conversion: bool,
    /// Have the host keep caBundle current. It gets the right to patch these configurations and CRDs, in any field
    #[arg(long, group = "ca")]
    inject_ca: bool,
    /// Set caBundle to the certificates in this PEM file
    #[arg(long, value_name = "FILE", group = "ca")]
    webhook_ca: Option<PathBuf>,
    /// Have cert-manager set caBundle from this Certificate
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = certificate, group = "ca")]
    cert_manager: Option<String>,
    /// Where the API server reaches the host [default: the host's Service]
    #[arg(long, value_name = "URL", value_parser = https_url, conflicts_with = "no_webhooks")]
    webhook_url: Option<String>,
    /// A secret file, from which the token in the webhooks' paths is derived [default: one made in --cache-dir]
    #[arg(long, value_name = "FILE", conflicts_with = "no_webhooks")]
    webhook_key: Option<PathBuf>,
}

impl WiringFlags {
    pub fn wiring<'a>(&'a self, host_namespace: &'a str) -> Result<Wiring<'a>> {
        let ca = match (&self.webhook_ca, &self.cert_manager) {
            (Some(path), _) => {
                trimtab_net::server::read_roots("--webhook-ca", path)?;
                let pem = decode(&std::fs::read(path)?).into_owned();
                if pem.contains("PRIVATE KEY") {
                    bail!(
                        "--webhook-ca {} holds a private key, which caBundle would publish. Pass ca.crt alone",
                        path.display()
                    );
                }
                CaSource::Pem(pem.replace("\r\n", "\n"))
            }
            (_, Some(certificate)) => CaSource::CertManager(certificate.clone()),
            _ if self.inject_ca => CaSource::Host,
            _ => CaSource::Unset,
        };
        let (url, admission, conversion) = (self.webhook_url.as_deref(), !self.no_webhooks, self.conversion);
        Ok(Wiring { host_namespace, url, ca, admission, conversion, token: None })
    }

    /// The same for the same key and Handler, so that printing the manifests again changes nothing.
    pub fn token(&self, handler: &Name, cache_dir: &Path) -> Result<String> {
        let path = self.webhook_key.clone().unwrap_or_else(|| cache_dir.join("webhook-key"));
        let unusable = || format!("cannot use {} as the webhooks' key. Name a file with --webhook-key", path.display());
        if self.webhook_key.is_none() && !path.exists() {
            std::fs::create_dir_all(cache_dir).with_context(unusable)?;
            // Only its owner can read it. If another command has just made one, that one stands.
            let mut draft = tempfile::NamedTempFile::new_in(cache_dir).with_context(unusable)?;
            draft.write_all(trimtab_net::tls::random_secret()?.as_bytes()).with_context(unusable)?;
            let _ = draft.persist_noclobber(&path);
        }
        let file = std::fs::read(&path).with_context(unusable)?;
        let text = decode(&file);
        let key = text.trim().as_bytes();
        if key.len() < MIN_KEY_BYTES {
            bail!("{} holds under {MIN_KEY_BYTES} bytes. Make a key with: openssl rand -hex 32", path.display());
        }
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), handler.to_string().as_bytes());
        Ok(token::from_secret(tag.as_ref()))
    }
}

/// Refuses wiring that could not work, and warns of that which is not whole.
pub fn check_wiring(installation: &Installation<'_>, wiring: &Wiring<'_>, has_crds: bool) -> Result<()> {
    let (descriptor, module) = (installation.descriptor, &installation.descriptor.name);
    let converts = installation.crds.iter().any(|crd| descriptor.converts(crd));
    if wiring.conversion && !converts {
        bail!("{module} converts none of the CRDs that it defines. Leave out --conversion");
    }
    let admits = wiring.admission && !descriptor.webhooks.is_empty();
    if admits && installation.account.name.len() > 100 {
        bail!("the names of its webhooks would be too long. Give --name at most 100 characters");
    }
    if converts && !wiring.conversion && wiring.admission && has_crds {
        tracing::warn!("without --conversion, the CRDs of {module} serve only their stored versions");
    }
    if (admits || wiring.conversion) && matches!(wiring.ca, CaSource::Unset) {
        bail!(
            "the API server would not trust the host, so every write that calls a webhook of {module} would fail. Add \
             --inject-ca, --webhook-ca or --cert-manager, or leave the webhooks out with --no-webhooks"
        );
    }
    let is_cluster_scoped =
        |admits: &&Admitted| installation.is_known_cluster_scoped(&admits.api_version, &admits.kind) == Some(true);
    let unreached = descriptor.webhooks.iter().map(|webhook| &webhook.admits).find(is_cluster_scoped);
    if let Some(admits) = unreached.filter(|_| admits && !installation.scope.contains(None)) {
        tracing::warn!("{} is in no namespace, so its webhooks are called only for a Handler with -A", admits.kind);
    }
    Ok(())
}
