//! A server's certificate, which can change while it serves.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use aws_lc_rs::hmac;
use parking_lot::RwLock;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use rustls::server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier};
use rustls::sign::CertifiedKey;
use rustls::{RootCertStore, ServerConfig};
use tokio_rustls::TlsAcceptor;
use trimtab_core::text::decode;

const RELOAD_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Debug, Default)]
pub struct Certificate(RwLock<Option<(Arc<CertifiedKey>, hmac::Key)>>);

impl ResolvesServerCert for Certificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().as_ref().map(|(pair, _)| pair.clone())
    }
}

fn read_pair(dir: &Path) -> Result<[Vec<u8>; 2]> {
    let read = |path: PathBuf| std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()));
    Ok([read(dir.join("tls.crt"))?, read(dir.join("tls.key"))?])
}

impl Certificate {
    /// From `tls.crt` and `tls.key`, which are read again whenever they change.
    pub fn mounted(dir: &Path, flag: &'static str) -> Result<Arc<Self>> {
        let (certificate, dir) = (Arc::new(Self::default()), dir.to_owned());
        let unusable = move |dir: &Path| format!("cannot use the certificate in {} ({flag})", dir.display());
        let mut seen = read_pair(&dir).with_context(|| unusable(&dir))?;
        certificate.set(&seen[0], &seen[1]).with_context(|| unusable(&dir))?;
        let current = certificate.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(RELOAD_INTERVAL).await;
                let Some(pair) = read_pair(&dir).ok().filter(|pair| *pair != seen) else { continue };
                match current.set(&pair[0], &pair[1]) {
                    Ok(()) => tracing::info!("serving the new certificate in {}", dir.display()),
                    Err(error) => tracing::warn!("{}: {error:#}. The last good one stays", unusable(&dir)),
                }
                seen = pair;
            }
        });
        Ok(certificate)
    }

    pub fn self_signed() -> Result<Arc<Self>> {
        let made = rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])?;
        let certificate = Self::default();
        certificate.set(made.cert.pem().as_bytes(), made.signing_key.serialize_pem().as_bytes())?;
        Ok(Arc::new(certificate))
    }

    /// Both are PEM. Connections that are open keep the old one.
    pub fn set(&self, chain: &[u8], key: &[u8]) -> Result<()> {
        let chain: Vec<_> = crate::tls::certificates(chain).collect();
        ensure!(!chain.is_empty(), "tls.crt holds no PEM certificate");
        let key = PrivateKeyDer::from_pem_slice(decode(key).as_bytes()).context("tls.key holds no PEM private key")?;
        let shared = hmac::Key::new(hmac::HMAC_SHA256, &[b"trimtab replicas\0", key.secret_der()].concat());
        let pair = CertifiedKey::from_der(chain, key, &default_provider());
        *self.0.write() = Some((Arc::new(pair.context("tls.key is not the key of tls.crt")?), shared));
        Ok(())
    }

    /// The same for all who serve with this private key.
    pub fn shared_key(&self) -> Option<hmac::Key> {
        self.0.read().as_ref().map(|(_, shared)| shared.clone())
    }

    pub fn is_set(&self) -> bool {
        self.0.read().is_some()
    }
}

/// With `clients`, only one whose certificate they signed may connect.
pub fn acceptor(certificate: Arc<dyn ResolvesServerCert>, clients: Option<RootCertStore>) -> Result<TlsAcceptor> {
    let provider = Arc::new(default_provider());
    let verifier = match clients {
        Some(roots) => WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?,
        None => WebPkiClientVerifier::no_client_auth(),
    };
    let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(Arc::new(config.with_client_cert_verifier(verifier).with_cert_resolver(certificate)).into())
}

/// The certificates in a PEM file that a flag names.
pub fn read_roots(flag: &str, path: &Path) -> Result<RootCertStore> {
    let pem = std::fs::read(path).with_context(|| format!("cannot read {flag} {}", path.display()))?;
    let mut roots = RootCertStore::empty();
    let (added, _) = roots.add_parsable_certificates(crate::tls::certificates(&pem));
    ensure!(added > 0, "{flag} {} holds no PEM certificate", path.display());
    Ok(roots)
}
