//! What the host's TLS clients share.

use std::sync::{Arc, LazyLock};

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};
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
