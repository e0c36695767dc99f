//! A kubeconfig's token and client certificate as they are now: inline, in files, or from an exec plugin.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use jiff::Timestamp;
use kube::config::AuthInfo;
use secrecy::ExposeSecret;
use trimtab_core::text::decode;

use super::exec_plugin;

/// The kubelet replaces a Pod's token, and certificates are rotated in place.
const FILES_READ_EVERY: Duration = Duration::from_secs(60);

#[derive(PartialEq, Eq)]
pub(super) struct Secrets {
    pub token: Option<String>,
    /// The certificate and the key, as PEM.
    pub identity: Option<[Vec<u8>; 2]>,
}

pub(super) struct Credentials {
    pub secrets: Secrets,
    due: Option<Timestamp>,
}

impl Credentials {
    pub async fn load(user: &AuthInfo) -> Result<Self> {
        let token = match &user.token_file {
            Some(path) => Some(decode(&read("tokenFile", path)?).trim().to_owned()),
            None => user.token.as_ref().map(|token| token.expose_secret().trim().to_owned()),
        };
        let key = user.client_key_data.as_ref().map(ExposeSecret::expose_secret);
        let identity = identity(
            inline_or_file("client-certificate", user.client_certificate_data.as_deref(), &user.client_certificate)?,
            inline_or_file("client-key", key, &user.client_key)?,
        )?;
        let secrets = Secrets { token: token.filter(|token| !token.is_empty()), identity };
        let has_others = secrets.token.is_some() || secrets.identity.is_some() || user.username.is_some();
        if let Some(plugin) = user.exec.as_ref().filter(|_| !has_others) {
            let status = exec_plugin::run(plugin).await?;
            let due = status.expiration_timestamp.map(|time| time.parse()).transpose();
            let due = due.context("the exec plugin's expirationTimestamp is no time")?;
            let pem = |text: Option<String>| text.filter(|text| !text.is_empty()).map(String::into_bytes);
            let identity = self::identity(pem(status.client_certificate_data), pem(status.client_key_data))?;
            return Ok(Self { secrets: Secrets { token: status.token.filter(|it| !it.is_empty()), identity }, due });
        }
        let has_files = user.token_file.is_some() || user.client_certificate.is_some();
        Ok(Self { secrets, due: has_files.then(|| Timestamp::now() + FILES_READ_EVERY) })
    }

    /// Whether they should be loaded again.
    pub fn are_due(&self) -> bool {
        self.due.is_some_and(|due| due <= Timestamp::now())
    }
}

fn identity(certificate: Option<Vec<u8>>, key: Option<Vec<u8>>) -> Result<Option<[Vec<u8>; 2]>> {
    if certificate.is_some() != key.is_some() {
        bail!("a client certificate and its key must be given together");
    }
    Ok(certificate.zip(key).map(Into::into))
}

fn read(field: &str, path: &str) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read the {field} {path}"))
}

fn inline_or_file(field: &str, data: Option<&str>, path: &Option<String>) -> Result<Option<Vec<u8>>> {
    match data.filter(|data| !data.is_empty()) {
        Some(data) => STANDARD.decode(data.trim()).map(Some).with_context(|| format!("{field}-data is not base64")),
        None => path.as_deref().filter(|path| !path.is_empty()).map(|path| read(field, path)).transpose(),
    }
}
