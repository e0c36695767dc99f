//! Puts a request on the wire, with the cluster, the credentials and the proxy that kubectl would use.

mod clients;
mod credentials;
mod encode;
mod exec_plugin;
mod kubeconfig;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::{Response, StatusCode};
use http_body_util::Full;
use http_body_util::combinators::UnsyncBoxBody;
use parking_lot::Mutex;
use tower::{BoxError, ServiceExt};
use trimtab_core::access::{Request, Verb};
use trimtab_telemetry::metrics;

use super::lease::Fence;
use super::{Account, Api};
use clients::Clients;
use credentials::Credentials;
use encode::{FencedBody, encode};
use kubeconfig::Settings;

/// So that credentials which are refused, or cannot be had, are not asked for in a tight loop.
const RENEWAL_PAUSE: Duration = Duration::from_secs(2);

pub(super) type Body = UnsyncBoxBody<Bytes, BoxError>;

#[derive(Clone, Copy)]
pub(super) enum Query<'a> {
    Resource(&'a Request),
    /// A discovery document, by its path.
    Discovery(&'a str),
}

/// A real API server, or the one in memory that `render` uses. The error says why no reply came.
pub(super) trait Transport: Send + Sync {
    fn send<'a>(
        &'a self,
        query: Query<'a>,
        account: Option<&'a Account>,
        fence: Option<&'a Arc<Fence>>,
    ) -> BoxFuture<'a, Result<Response<Body>, String>>;

    /// What to say of a kind that it does not serve.
    fn unknown_kind(&self, what: &str) -> trimtab_core::Error {
        super::errors::unknown_kind(what)
    }
}

pub struct Connection {
    pub api: Api,
    /// The kubeconfig's namespace, or the Pod's.
    pub namespace: String,
    /// Whether the kubeconfig itself impersonates someone.
    pub impersonates: bool,
}

/// Reads the given kubeconfig, else `$KUBECONFIG` or `~/.kube/config`, else the Pod's account.
pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<Connection> {
    let settings = kubeconfig::load(kubeconfig, context).await?;
    let config = &settings.config;
    let (namespace, impersonates) = (config.default_namespace.clone(), config.auth_info.impersonate.is_some());
    let host = config.cluster_url.authority().map(ToString::to_string).unwrap_or_default();
    let session = Session::open(&settings, None).await.context("cannot use the kubeconfig's credentials")?;
    let https = Https { settings, host, session: Mutex::new(session), last_renewal: Default::default() };
    Ok(Connection { api: Api::new(Arc::new(Arc::new(https))), namespace, impersonates })
}

/// Credentials, and the connections that were made with them.
struct Session {
    credentials: Credentials,
    clients: Arc<Clients>,
}

impl Session {
    async fn open(settings: &Settings, last: Option<&Self>) -> anyhow::Result<Arc<Self>> {
        let credentials = Credentials::load(&settings.config.auth_info).await?;
        let clients = match last.filter(|last| last.credentials.secrets == credentials.secrets) {
            Some(last) => last.clients.clone(),
            None => Arc::new(Clients::new(settings, &credentials.secrets)?),
        };
        Ok(Arc::new(Self { credentials, clients }))
    }
}

struct Https {
    settings: Settings,
    host: String,
    session: Mutex<Arc<Session>>,
    /// When it ended, and whether it failed. It is locked during a renewal.
    last_renewal: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

impl Https {
    /// The session after `stale`. If there is none, the old credentials may still be taken.
    async fn renew(self: &Arc<Self>, stale: Arc<Session>) -> Arc<Session> {
        let https = self.clone();
        // In a task, as a login may take longer than the request that asks for it will wait.
        let renewal = tokio::spawn(async move {
            let mut last = https.last_renewal.lock().await;
            if !Arc::ptr_eq(&https.session.lock(), &stale) || last.is_some_and(|(at, _)| at.elapsed() < RENEWAL_PAUSE) {
                return;
            }
            let renewed = Session::open(&https.settings, Some(&stale)).await;
            let had_failed = last.replace((Instant::now(), renewed.is_err())).is_some_and(|(_, failed)| failed);
            match renewed {
                Ok(session) => *https.session.lock() = session,
                Err(error) if !had_failed => tracing::warn!("cannot renew the kubeconfig's credentials: {error:#}"),
                Err(_) => {}
            }
        });
        let _ = renewal.await;
        self.session.lock().clone()
    }

    async fn send_in(
        &self,
        session: &Session,
        query: Query<'_>,
        account: Option<&Account>,
        fence: Option<&Arc<Fence>>,
    ) -> Result<Response<Body>, String> {
        let request = encode(query, account).map_err(|error| error.to_string())?;
        let method = request.method().clone();
        let is_watch = matches!(query, Query::Resource(request) if request.verb == Verb::Watch);
        let client = if is_watch { &session.clients.watches } else { &session.clients.requests };
        let response = client.clone().oneshot(request.map(|body| FencedBody(Full::new(body), fence.cloned()))).await;
        let status = response.as_ref().ok().map(Response::status);
        let code = status.as_ref().map_or("<error>", StatusCode::as_str);
        metrics::REST_REQUESTS.with_label_values(&[code, &self.host, method.as_str()]).inc();
        response.map_err(|error| format!("{} ({})", anyhow::Error::from_boxed(error).root_cause(), self.host))
    }
}

impl Transport for Arc<Https> {
    fn send<'a>(
        &'a self,
        query: Query<'a>,
        account: Option<&'a Account>,
        fence: Option<&'a Arc<Fence>>,
    ) -> BoxFuture<'a, Result<Response<Body>, String>> {
        Box::pin(async move {
            let mut session = self.session.lock().clone();
            if session.credentials.are_due() {
                session = self.renew(session).await;
            }
            let response = self.send_in(&session, query, account, fence).await?;
            if response.status() != StatusCode::UNAUTHORIZED {
                return Ok(response);
            }
            let renewed = self.renew(session.clone()).await;
            match Arc::ptr_eq(&renewed.clients, &session.clients) {
                true => Ok(response),
                false => self.send_in(&renewed, query, account, fence).await,
            }
        })
    }
}
