//! Whose password a registry gets: the user's from Docker, or a Handler's from its pull secret.

use std::path::PathBuf;

use base64::Engine;
use docker_credential::{CredentialRetrievalError, DockerCredential, get_credential_from_reader};
use serde_json::{Map, Value, json};
use trimtab_core::access::{Request, Verb};
use trimtab_core::text;
use trimtab_core::{Error, Name, Result};

use super::{Image, Prefix};
use crate::blocking;
use crate::reason::{PULL_SECRET_UNUSABLE, REGISTRY_UNAUTHORIZED};
use trimtab_cluster::{Api, builtin};

/// What `docker login` calls Docker Hub.
const HUB: &str = "https://index.docker.io/v1/";

#[derive(Clone, PartialEq, Eq)]
pub struct Credentials(Origin);

#[derive(Clone, PartialEq, Eq)]
enum Origin {
    Docker,
    Nobody,
    /// A Secret's name, and its entry for the image.
    Secret(String, Map<String, Value>),
}

impl Credentials {
    /// The user's own, with their credential helpers.
    pub(super) const DOCKER: Self = Self(Origin::Docker);

    /// `api` acts as the Handler's account. With no Secret there are no credentials.
    pub async fn of_handler(api: &Api, namespace: &str, secret: Option<&str>, image: &Image) -> Result<Self> {
        let Some(name) = secret else { return Ok(Self(Origin::Nobody)) };
        let unusable = |why: String| Error::new(PULL_SECRET_UNUSABLE, format!("Secret {name} {why}"));
        let request = Request::object(Verb::Get, builtin::known("v1", "Secret"), &Name::new(namespace, name));
        request.validate()?;
        let remedy =
            format!("Make it with `kubectl create secret docker-registry --docker-server {}`", image.registry());
        let secret: Value = match api.send(&request).await {
            Ok(reply) => serde_json::from_str(&reply.body).unwrap_or_default(),
            Err(failure) if failure.is_absent() => {
                return Err(unusable(format!("does not exist in namespace {namespace}. {remedy}")));
            }
            Err(failure) => return Err(failure.into()),
        };
        let document = |key: &str| -> Option<Value> {
            let bytes = base64::engine::general_purpose::STANDARD.decode(secret["data"][key].as_str()?).ok()?;
            serde_json::from_str(&text::decode(&bytes)).ok()
        };
        let auths =
            document(".dockerconfigjson").map(|config| config["auths"].clone()).or_else(|| document(".dockercfg"));
        let entry = auths.as_ref().and_then(|auths| entry_for(auths, image)).filter(|entry| decode(entry).is_some());
        let entry =
            entry.ok_or_else(|| unusable(format!("holds no credentials for {}. {remedy}", image.registry())))?;
        Ok(Self(Origin::Secret(name.into(), entry)))
    }

    /// Asked only once a registry wants a login, since a helper may prompt.
    pub(super) async fn find(&self, image: &Image) -> Result<Option<DockerCredential>> {
        match &self.0 {
            Origin::Nobody => Ok(None),
            Origin::Secret(_, entry) => Ok(decode(entry)),
            Origin::Docker => {
                let server = if image.is_on_docker_hub() { HUB } else { image.registry() }.to_owned();
                blocking(move || from_docker(&server)).await?
            }
        }
    }

    pub(super) fn remedy(&self, image: &Image) -> String {
        match &self.0 {
            Origin::Docker => format!("Check the repository's name, and log in: docker login {}", image.registry()),
            Origin::Nobody => "Check the repository's name, and name a Secret in spec.module.pullSecret".into(),
            Origin::Secret(name, _) => format!("Check the repository's name, and the credentials in Secret {name}"),
        }
    }
}

/// As the kubelet picks: a key may be a URL, and may hold a wildcard or a path.
fn entry_for(auths: &Value, image: &Image) -> Option<Map<String, Value>> {
    let prefix = |key: &str| -> Option<Prefix> {
        let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
        key.strip_suffix("/v1").or(key.strip_suffix("/v2")).unwrap_or(key).parse().ok()
    };
    let entries = auths.as_object()?.iter().filter_map(|(key, entry)| Some((prefix(key)?, entry.as_object()?)));
    let (_, entry) =
        entries.filter(|(prefix, _)| prefix.covers(image)).max_by_key(|(prefix, _)| prefix.narrowness())?;
    Some(entry.clone().into_iter().filter(|(_, value)| value != "").collect())
}

/// The library sees this entry alone: the rest of a tenant's file could name a helper for the host to run.
fn decode(entry: &Map<String, Value>) -> Option<DockerCredential> {
    get_credential_from_reader(json!({"auths": {"registry": entry}}).to_string().as_bytes(), "registry").ok()
}

fn from_docker(server: &str) -> Result<Option<DockerCredential>> {
    let dir = std::env::var_os("DOCKER_CONFIG").map(PathBuf::from);
    let Some(dir) = dir.or_else(|| Some(std::env::home_dir()?.join(".docker"))) else { return Ok(None) };
    let path = dir.join("config.json");
    let unusable = |why: &dyn std::fmt::Display| {
        Error::new(REGISTRY_UNAUTHORIZED, format!("cannot use {}: {why}. Mend it, or log in again", path.display()))
    };
    let config = match std::fs::read(&path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
        config => config.map_err(|error| unusable(&error))?,
    };
    // A public repository needs no helper, so a broken one is only told.
    match get_credential_from_reader(text::decode(&config).as_bytes(), server) {
        Ok(credential) => return Ok(Some(credential)),
        Err(CredentialRetrievalError::NoCredentialConfigured) => {}
        Err(CredentialRetrievalError::HelperFailure { stdout, .. }) if stdout.contains("not found") => {}
        Err(CredentialRetrievalError::HelperFailure { helper, stdout, stderr }) => {
            tracing::warn!("{helper} failed: {}", format!("{stdout} {stderr}").trim());
        }
        Err(CredentialRetrievalError::HelperCommunicationError) => {
            tracing::warn!("cannot run the credential helper that {} names. Put it on PATH", path.display());
        }
        Err(error) => return Err(unusable(&error)),
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_narrowest_entry_of_a_pull_secret_is_taken() {
        let keys = ["*.example", "https://a.example/v2/", "a.example/team", HUB];
        let auths: Value = keys.into_iter().map(|key| (key, json!({"username": key}))).collect();
        let picked = |image: &str| entry_for(&auths, &image.parse().unwrap()).map(|entry| entry["username"].clone());
        for (image, key) in ["b.example/app", "a.example/app", "a.example/team/app", "team/app"].into_iter().zip(keys) {
            assert_eq!(picked(image), Some(key.into()));
        }
        assert_eq!(picked("a.example.org/app"), None);
    }
}
