//! What the host's TLS clients share.

use std::sync::{Arc, LazyLock};

use anyhow::Context;
pub use rustls::ClientConfig;
pub use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ConfigBuilder, WantsVerifier};
use trimtab_core::text::decode;

pub fn system_roots() -> RootCertStore {
    static SYSTEM: LazyLock<RootCertStore> = LazyLock::new(|| {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        roots
    });
    SYSTEM.clone()
}

pub fn certificates(pem: &[u8]) -> impl Iterator<Item = CertificateDer<'static>> {
    CertificateDer::pem_slice_iter(decode(pem).as_bytes()).flatten().collect::<Vec<_>>().into_iter()
}

/// 128 random bits, in hex.
pub fn random_secret() -> anyhow::Result<String> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| anyhow::anyhow!("the system gives no randomness: {error}"))?;
    Ok(hex::encode(bytes))
}

pub fn client_builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    config.with_safe_default_protocol_versions().expect("the default provider has the default versions")
}

pub fn client(roots: RootCertStore) -> Arc<ClientConfig> {
    Arc::new(client_builder().with_root_certificates(roots).with_no_client_auth())
}

/// Has a client show this certificate. rustls' usual way parses it, and refuses one of X.509 version 1, which MicroK8s
/// issues.
pub fn identify(config: &mut ClientConfig, [certificate, key]: &[Vec<u8>; 2]) -> anyhow::Result<()> {
    let chain: Vec<_> = certificates(certificate).collect();
    anyhow::ensure!(!chain.is_empty(), "the client certificate is not PEM");
    let key = PrivateKeyDer::from_pem_slice(decode(key).as_bytes()).ok().context("the client key is not PEM")?;
    let certified = CertifiedKey::new(chain, rustls::crypto::aws_lc_rs::sign::any_supported_type(&key)?);
    config.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(certified));
    Ok(())
}
