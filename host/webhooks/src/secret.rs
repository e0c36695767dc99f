//! Keeps the host's own certificate in a Secret, which all replicas share and any of them renews.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tokio::sync::watch;
use trimtab_core::Name;
use trimtab_core::access::{Request, Verb};

use super::{Authority, Terms};
use trimtab_cluster::watch::pause_after;
use trimtab_cluster::{Api, builtin};
use trimtab_net::server::Certificate;

const KEYS: [&str; 4] = ["ca.crt", "ca.key", "tls.crt", "tls.key"];
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

/// Runs for ever. `bundle` gets the CAs.
pub async fn keep_in_secret(
    api: Api,
    secret: Name,
    terms: Terms,
    certificate: Arc<Certificate>,
    bundle: watch::Sender<String>,
) {
    let (api, mut served, mut told, mut failures) = (api.fenced(None).urgent(true), String::new(), String::new(), 0);
    loop {
        let kept = sync(&api, &secret, &terms).await.and_then(|authority| {
            let Some(authority) = authority.filter(|it| it.certificate != served || it.bundle != *bundle.borrow())
            else {
                return Ok(());
            };
            certificate.set(authority.certificate.as_bytes(), authority.key.as_bytes())?;
            tracing::info!("serving webhooks with the certificate in Secret {secret}");
            served = authority.certificate;
            bundle.send_if_modified(|held| std::mem::replace(held, authority.bundle.clone()) != authority.bundle);
            Ok(())
        });
        let trouble = kept.err().map(|error| match error.downcast::<trimtab_core::ApiError>() {
            Ok(failure) => failure.error.granted_by("trimtab install").to_string(),
            Err(error) => format!("{error:#}"),
        });
        if let Some(why) = trouble.as_ref().filter(|why| **why != told) {
            tracing::warn!("cannot keep the webhooks' certificate in Secret {secret}: {why}");
        }
        failures = if trouble.is_some() || served.is_empty() { failures + 1 } else { 0 };
        told = trouble.unwrap_or_default();
        let period = (terms.lifetime / 20).min(LONGEST_PAUSE);
        tokio::time::sleep(if failures > 0 {
            pause_after(failures, period.min(Duration::from_secs(5)))
        } else {
            period
        })
        .await;
    }
}

/// Absent if another replica has just renewed it.
async fn sync(api: &Api, name: &Name, terms: &Terms) -> Result<Option<Authority>> {
    let request = |verb| Request::object(verb, builtin::known("v1", "Secret"), name);
    let mut secret: Value = match api.send(&request(Verb::Get)).await {
        Err(failure) if failure.is_absent() => bail!("it does not exist. Apply `trimtab install`, or create it empty"),
        reply => serde_json::from_str(&reply?.body)?,
    };
    let read = |key| String::from_utf8(STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
    let [bundle, ca_keys, certificate, key] = KEYS.map(|key| read(key).unwrap_or_default());
    if ca_keys.is_empty() && !certificate.is_empty() {
        bail!("it holds a certificate that the host did not make. Mount it and pass --webhook-cert-path, or empty it");
    }
    let held = Authority { bundle, ca_keys, certificate, key };
    let renewed = held.renewed(terms, SystemTime::now())?;
    if renewed != held {
        for (key, pem) in KEYS.into_iter().zip([&renewed.bundle, &renewed.ca_keys, &renewed.certificate, &renewed.key])
        {
            secret["data"][key] = STANDARD.encode(pem).into();
        }
        match api.send(&request(Verb::Update).with("fieldManager", "trimtab").body(secret)).await {
            Err(failure) if failure.is_conflict() => return Ok(None),
            written => drop(written?),
        }
    }
    Ok(Some(renewed))
}
