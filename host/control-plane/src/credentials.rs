//! Keys, certificates and tokens, all new at each start.

use anyhow::{Result, anyhow};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair};

use crate::state::State;

pub const CLUSTER_NAME: &str = "trimtab-local";
pub const SERVING_CERTIFICATE: &str = "serving.crt";
pub const SERVING_KEY: &str = "serving.key";
pub const SIGNING_KEY: &str = "service-accounts.key";
pub const VERIFYING_KEY: &str = "service-accounts.pub";
pub const TOKENS: &str = "tokens.csv";

/// The user's own identity.
pub const ADMIN: &str = "admin";
/// The controller manager and the Pod marker, apart so that the audit log can leave them out.
pub const SYSTEM: &str = "trimtab:control-plane";

pub struct Credentials {
    authority: String,
    admin_token: String,
    system_token: String,
}

impl Credentials {
    /// Also writes the files that the API server reads.
    pub fn generate(state: &State) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, CLUSTER_NAME);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;

        let mut params = CertificateParams::new(["127.0.0.1".into(), "localhost".into()])?;
        params.distinguished_name.push(DnType::CommonName, "kube-apiserver");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        state.write(SERVING_CERTIFICATE, &params.signed_by(&key, &authority)?.pem())?;
        state.write(SERVING_KEY, &key.serialize_pem())?;

        let key = KeyPair::generate()?;
        state.write(SIGNING_KEY, &key.serialize_pem())?;
        state.write(VERIFYING_KEY, &key.public_key_pem())?;

        let (admin_token, system_token) = (token()?, token()?);
        let row = |token, user| format!("{token},{user},{user},system:masters\n");
        state.write(TOKENS, &(row(&admin_token, ADMIN) + &row(&system_token, SYSTEM)))?;
        Ok(Self { authority: BASE64_STANDARD.encode(authority.pem()), admin_token, system_token })
    }

    pub fn admin_kubeconfig(&self, port: u16) -> String {
        self.kubeconfig(port, &self.admin_token)
    }

    pub fn system_kubeconfig(&self, port: u16) -> String {
        self.kubeconfig(port, &self.system_token)
    }

    fn kubeconfig(&self, port: u16, token: &str) -> String {
        let authority = &self.authority;
        format!(
            r#"apiVersion: v1
kind: Config
current-context: {CLUSTER_NAME}
contexts:
- name: {CLUSTER_NAME}
  context:
    cluster: {CLUSTER_NAME}
    user: {CLUSTER_NAME}
    namespace: default
clusters:
- name: {CLUSTER_NAME}
  cluster:
    server: https://127.0.0.1:{port}
    certificate-authority-data: {authority}
users:
- name: {CLUSTER_NAME}
  user:
    token: "{token}"
"#
        )
    }
}

fn token() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| anyhow!("the system gives no randomness: {error}"))?;
    Ok(hex::encode(bytes))
}
