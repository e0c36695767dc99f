//! The host's metrics and probes.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use clap::{ArgAction, Args};
use http::StatusCode;
use serde_json::json;
use tokio::net::TcpListener;

use trimtab_cluster::callers::{Callers, Rejection};
use trimtab_engine::Engine;
use trimtab_net::server::{self, Certificate, Request, Response};

#[derive(Args)]
#[command(next_help_heading = "Host")]
pub struct EndpointFlags {
    /// Where to serve /metrics, or 0 for nowhere [default: :8080]
    #[arg(long, value_name = "ADDRESS")]
    metrics_bind_address: Option<String>,
    /// Serve metrics over TLS, and only to a Kubernetes token that may get /metrics
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", hide_possible_values = true, value_name = "BOOL")]
    metrics_secure: bool,
    /// The folder of tls.crt and tls.key for secure metrics [default: a self-signed certificate]
    #[arg(long, value_name = "DIR")]
    metrics_cert_path: Option<PathBuf>,
    /// Where to serve /healthz and /readyz, or 0 for nowhere [default: :8081]
    #[arg(long, value_name = "ADDRESS")]
    health_probe_bind_address: Option<String>,
}

/// Listens on the given address, or on `port`. On a desk that is often taken, and nobody else should reach it.
pub async fn listen(
    what: &str,
    flag: &str,
    given: Option<&str>,
    port: u16,
    on_desk: bool,
) -> Result<Option<TcpListener>> {
    match given {
        Some(address) => server::listen(what, flag, address).await,
        None if on_desk => match server::listen(what, flag, &format!("127.0.0.1:{port}")).await {
            Err(_) => server::listen(what, flag, "127.0.0.1:0").await,
            listener => listener,
        },
        None => server::listen(what, flag, &format!(":{port}")).await,
    }
}

impl EndpointFlags {
    pub async fn serve(
        &self,
        engine: &Arc<Engine>,
        is_ready: impl Fn() -> bool + Send + Sync + 'static,
        on_desk: bool,
    ) -> Result<()> {
        let certificate = match (self.metrics_secure, &self.metrics_cert_path) {
            (true, Some(dir)) => Some(Certificate::mounted(dir, "--metrics-cert-path")?),
            (true, None) => Some(Certificate::self_signed()?),
            (false, Some(_)) => bail!("--metrics-cert-path has no effect without --metrics-secure. Add that flag"),
            (false, None) => None,
        };
        let address = self.metrics_bind_address.as_deref();
        if let Some(listener) = listen("metrics", "--metrics-bind-address", address, 8080, on_desk).await? {
            let (engine, callers) = (engine.clone(), self.metrics_secure.then(|| Arc::new(Callers::new(engine.api()))));
            let service = server::service(move |request| metrics(engine.clone(), callers.clone(), request));
            server::serve("metrics", listener, certificate.map(|it| server::acceptor(it, None)).transpose()?, service)?;
        }
        let address = self.health_probe_bind_address.as_deref();
        if let Some(listener) = listen("health probes", "--health-probe-bind-address", address, 8081, on_desk).await? {
            let engine = engine.clone();
            let service = server::service(move |request| {
                std::future::ready(probe(request.uri().path(), is_ready() && !engine.is_stopping()))
            });
            server::serve("health probes", listener, None, service)?;
        }
        Ok(())
    }
}

fn probe(path: &str, is_ready: bool) -> Response {
    match path {
        "/readyz" if !is_ready => server::text(StatusCode::SERVICE_UNAVAILABLE, "not ready; the log says why"),
        "/readyz" | "/healthz" => server::text(StatusCode::OK, "ok"),
        _ => server::text(StatusCode::NOT_FOUND, "not found"),
    }
}

async fn metrics(engine: Arc<Engine>, callers: Option<Arc<Callers>>, request: Request) -> Response {
    /// A scrape of many handlers takes memory and time, so there are few at once.
    static SCRAPES: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(4);
    if request.uri().path() != "/metrics" {
        return server::text(StatusCode::NOT_FOUND, "not found");
    }
    if let Some(callers) = callers
        && let Err((status, why)) = admit(&callers, server::bearer_token(request.headers())).await
    {
        return server::text(status, why);
    }
    let _turn = SCRAPES.acquire().await;
    match tokio::task::spawn_blocking(move || engine.snapshot().render()).await {
        Ok(text) => server::respond(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text),
        Err(error) => server::text(StatusCode::INTERNAL_SERVER_ERROR, error),
    }
}

async fn admit(callers: &Callers, token: Option<&str>) -> Result<(), Rejection> {
    let caller = callers.authenticate(token).await?;
    if callers.may(&caller, json!({"nonResourceAttributes": {"path": "/metrics", "verb": "get"}})).await? {
        return Ok(());
    }
    let rule = r#"{nonResourceURLs: ["/metrics"], verbs: ["get"]}"#;
    Err((
        StatusCode::FORBIDDEN,
        format!("{} may not get /metrics. Bind it a ClusterRole with this rule: {rule}", caller.name()),
    ))
}
