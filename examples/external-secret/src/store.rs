//! A store that speaks version 2 of Vault's key-value API.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::ByteString;
use serde_json::Value;
use trimtab_sdk::http::{Request, encode};
use trimtab_sdk::prelude::*;

/// The module's config. Only whoever installs the module says where tokens go: no object can.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Store {
    url: String,
    /// Where the key-value engine is mounted.
    mount: String,
    /// Allows an `http://` URL, on which tokens and secrets travel in the clear.
    #[serde(default)]
    allow_plain_http: bool,
}

#[derive(Deserialize)]
struct Envelope<T> {
    data: T,
}

impl Store {
    /// The host and port to ask egress for.
    pub fn endpoint(&self) -> Result<(String, u16)> {
        let url: http::Uri = self.url.parse().map_err(|error| format!("url: {error}"))?;
        let default_port = match url.scheme_str() {
            Some("https") => 443,
            Some("http") if self.allow_plain_http => 80,
            _ => return Err("url must start with https://, or with http:// if allowPlainHttp is set".into()),
        };
        if self.url.contains(['@', '?', '#']) {
            return Err("url must hold no credentials, query or fragment".into());
        }
        Ok((url.host().unwrap_or_default().into(), url.port_u16().unwrap_or(default_port)))
    }

    pub fn read(&self, cx: &Context, path: &str, token: &str) -> Result<BTreeMap<String, ByteString>> {
        let base = self.url.trim_end_matches('/');
        let url = format!("{base}/v1/{}/data/{}", url_path(&self.mount)?, url_path(path)?);
        let reply = Request::get(url).header("X-Vault-Token", token).timeout(Duration::from_secs(10)).send(cx)?;
        let entry: Envelope<Envelope<BTreeMap<String, Value>>> = match reply.status() {
            401 | 403 => return Err(Error::new("AccessDenied", format!("the token may not read {path:?}"))),
            404 => return Err(Error::new("NotInStore", format!("the store has nothing at {path:?}"))),
            _ => reply.error_for_status()?.json()?,
        };
        let bytes = |value| match value {
            Value::String(text) => ByteString(text.into()),
            other => ByteString(other.to_string().into()),
        };
        Ok(entry.data.data.into_iter().map(|(key, value)| (key, bytes(value))).collect())
    }
}

/// A path must not lead the token out of the mount, to the rest of the store's API.
fn url_path(path: &str) -> Result<String> {
    let segments: Vec<String> = path.trim_matches('/').split('/').map(encode).collect();
    if segments.iter().any(|segment| ["", ".", ".."].contains(&segment.as_str())) {
        return Err(Error::new("InvalidPath", format!("{path:?} must be like team/database, with no . or .. in it")));
    }
    Ok(segments.join("/"))
}
