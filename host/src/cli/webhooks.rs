//! The webhooks' server, and where its certificate comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};
use tokio::sync::watch;
use trimtab_core::Name;
use trimtab_core::units::duration;

use super::values::name;
use crate::manifests::WEBHOOK_SERVICE;
use trimtab_cluster::Connection;
use trimtab_engine::Engine;
use trimtab_net::server::{self, Certificate};
use trimtab_webhooks::{Authority, Terms, Webhooks, keep_in_secret};

const CA_RELOAD_INTERVAL: Duration = Duration::from_secs(2);

fn duration_or_none(text: &str) -> Result<Duration, String> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { duration(text) }
}

#[derive(Args)]
#[command(next_help_heading = "Webhooks", group = ArgGroup::new("webhook_certificate"))]
pub struct WebhookFlags {
    /// Serve webhooks with the tls.crt and tls.key in this folder, as cert-manager writes them
    #[arg(long, value_name = "DIR", group = "webhook_certificate")]
    webhook_cert_path: Option<PathBuf>,
    /// Serve webhooks with a certificate that the host makes and renews in this Secret of its namespace
    #[arg(long, value_name = "NAME", value_parser = name, group = "webhook_certificate")]
    webhook_cert_secret: Option<String>,
    /// A name or address for that certificate. May be repeated [default: trimtab-webhooks.NAMESPACE.svc]
    #[arg(long, value_name = "NAME", value_delimiter = ',', requires = "webhook_cert_secret")]
    webhook_dns_name: Vec<String>,
    /// How long that certificate lasts. Its CA lasts forty times as long
    #[arg(long, value_name = "TIME", default_value = "2160h", value_parser = duration)]
    webhook_cert_lifetime: Duration,
    /// Where to serve webhooks, or 0 for nowhere [default: :9443]
    #[arg(long, value_name = "ADDRESS")]
    webhook_bind_address: Option<String>,
    /// Answer only a client with a certificate that a CA in this PEM file has signed
    #[arg(long, value_name = "FILE")]
    webhook_client_ca: Option<PathBuf>,
    /// The longest that one validation or mutation may take
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    webhook_timeout: Duration,
    /// How long webhooks are still answered after SIGTERM, while the Service drops this replica
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration_or_none)]
    webhook_shutdown_delay: Duration,
}

pub struct WebhookServer {
    engine: Arc<Engine>,
    pub certificate: Arc<Certificate>,
    shutdown_delay: Duration,
    pub url: String,
    pub ca: watch::Receiver<String>,
}

impl WebhookFlags {
    /// `on_desk` is for a control plane on this machine, which needs no flag.
    pub async fn serve(
        &self,
        engine: &Arc<Engine>,
        connection: &Connection,
        on_desk: bool,
    ) -> Result<Option<Arc<WebhookServer>>> {
        let address = self.webhook_bind_address.as_deref().unwrap_or(if on_desk { "127.0.0.1:0" } else { ":9443" });
        if self.webhook_cert_path.is_none() && self.webhook_cert_secret.is_none() && !on_desk {
            if self.webhook_client_ca.is_some()
                || self.webhook_bind_address.as_ref().is_some_and(|address| address != "0")
            {
                bail!("webhooks need a certificate. Add --webhook-cert-path or --webhook-cert-secret");
            }
            return Ok(None);
        }
        let Some(listener) = server::listen("webhooks", "--webhook-bind-address", address).await? else {
            return Ok(None);
        };
        let (bundle, ca) = watch::channel(String::new());
        let certificate = self.certificate(connection, bundle)?;
        let clients = self
            .webhook_client_ca
            .as_deref()
            .map(|path| server::read_roots("--webhook-client-ca", path))
            .transpose()?;
        let (url, tls) = (
            format!("https://127.0.0.1:{}", listener.local_addr()?.port()),
            server::acceptor(certificate.clone(), clients)?,
        );

        let webhooks = Arc::new(Webhooks::new(engine, self.webhook_timeout, self.webhook_client_ca.is_some()));
        let service = server::service(move |request| {
            let webhooks = webhooks.clone();
            async move { webhooks.answer(request).await }
        });
        // A socket belongs to the runtime in which it was made.
        let (listener, runtime) = (listener.into_std()?, engine.webhook_runtime()?);
        let _inside = runtime.enter();
        server::serve("webhooks", tokio::net::TcpListener::from_std(listener)?, Some(tls), service)?;
        let shutdown_delay = if on_desk { Duration::ZERO } else { self.webhook_shutdown_delay };
        Ok(Some(Arc::new(WebhookServer { engine: engine.clone(), certificate, shutdown_delay, url, ca })))
    }

    fn certificate(&self, connection: &Connection, bundle: watch::Sender<String>) -> Result<Arc<Certificate>> {
        if let Some(dir) = &self.webhook_cert_path {
            let read_ca = |dir: &Path| std::fs::read_to_string(dir.join("ca.crt")).unwrap_or_default();
            bundle.send_replace(read_ca(dir));
            let watched = dir.clone();
            tokio::spawn(async move {
                loop {
                    tokio::time::sleep(CA_RELOAD_INTERVAL).await;
                    let pem = read_ca(&watched);
                    bundle.send_if_modified(|held| !pem.is_empty() && std::mem::replace(held, pem.clone()) != pem);
                }
            });
            return Certificate::mounted(dir, "--webhook-cert-path");
        }
        let (certificate, lifetime) = (Arc::<Certificate>::default(), self.webhook_cert_lifetime);
        let Some(secret) = &self.webhook_cert_secret else {
            let made = Authority::default()
                .renewed(&Terms { names: vec!["127.0.0.1".into()], lifetime }, SystemTime::now())?;
            certificate.set(made.certificate.as_bytes(), made.key.as_bytes())?;
            bundle.send_replace(made.bundle);
            return Ok(certificate);
        };
        let service = || vec![format!("{WEBHOOK_SERVICE}.{}.svc", connection.namespace)];
        let names = if self.webhook_dns_name.is_empty() { service() } else { self.webhook_dns_name.clone() };
        let secret = Name::new(&connection.namespace, secret);
        tokio::spawn(keep_in_secret(
            connection.api.clone(),
            secret,
            Terms { names, lifetime },
            certificate.clone(),
            bundle,
        ));
        Ok(certificate)
    }
}

impl WebhookServer {
    /// Returns once the API server should have turned to other replicas, and has had its answers.
    pub async fn linger(&self, stopped: Instant) {
        if self.engine.serves_webhooks() {
            tokio::time::sleep_until((stopped + self.shutdown_delay).into()).await;
            self.engine.drain_webhooks().await;
        }
    }
}
