//! The HTTP client of egress, registries and the console. It follows no redirect.
//!
//! Invariant: the address that was checked is the one connected to, whether the URL has a name or a literal.
//! Connections are reused only within one [`HttpClient`], so each Handler and purpose gets its own.

use std::collections::HashSet;
use std::error::Error as StdError;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{CONNECTION, HOST, PROXY_AUTHORIZATION};
use http::uri::Authority;
use http::{HeaderValue, Method, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use tower::BoxError;
use trimtab_core::Error;
use trimtab_core::access::Endpoint;

const MAX_HEAD_BYTES: usize = 64 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const IDLE_FOR_A_HOST: usize = 4;
/// A guest chooses how many hosts it calls, so connections are kept only to the first few.
const HOSTS_KEPT: usize = 8;

/// Refuses an address that an endpoint has resolved to.
pub type AddressCheck = Arc<dyn Fn(&Endpoint, IpAddr) -> Result<(), Error> + Send + Sync>;

#[derive(Clone, Default)]
pub struct Dialer {
    /// Absent: any address.
    pub check: Option<AddressCheck>,
    pub connect_timeout: Option<Duration>,
    /// Whether to go through the environment's proxy. `check` then sees only the proxy's address.
    pub uses_proxy: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    /// By the address check.
    #[error("{0}")]
    Refused(Error),
    #[error("{0}")]
    UnknownIssuer(String),
    #[error("{0}")]
    BadCertificate(String),
    #[error("{0}")]
    NotTls(String),
    #[error("{0}")]
    Failed(String),
}

pub struct HttpClient {
    client: Client<HttpsConnector<Connector>, Full<Bytes>>,
    dials: Arc<AtomicUsize>,
    kept_hosts: Mutex<HashSet<Option<Authority>>>,
}

#[derive(Clone)]
struct Connector {
    dialer: Dialer,
    dials: Arc<AtomicUsize>,
}

impl HttpClient {
    /// With `server_name`, that is what the server's certificate must have, in place of the URL's host.
    pub fn new(dialer: Dialer, tls: &ClientConfig, server_name: Option<ServerName<'static>>) -> Self {
        let mut connector = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
        if let Some(name) = server_name {
            connector = connector.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let mut client = Client::builder(TokioExecutor::new());
        client.pool_timer(TokioTimer::new()).pool_idle_timeout(IDLE_TIMEOUT).pool_max_idle_per_host(IDLE_FOR_A_HOST);
        let dials = Arc::new(AtomicUsize::new(0));
        let connector = connector.enable_http1().wrap_connector(Connector { dialer, dials: dials.clone() });
        Self { client: client.http1_max_buf_size(MAX_HEAD_BYTES).build(connector), dials, kept_hosts: Mutex::default() }
    }

    pub async fn send(&self, mut request: Request<Bytes>) -> Result<Response<Incoming>, HttpError> {
        if !self.keeps_connections_to(request.uri()) {
            request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        // A server may close a kept connection just as a request leaves. A read can then be sent again.
        let again = matches!(*request.method(), Method::GET | Method::HEAD).then(|| request.clone());
        let dials = self.dials.load(Relaxed);
        let sent = match (self.client.request(request.map(Full::new)).await, again) {
            (Err(error), Some(again)) if self.dials.load(Relaxed) == dials && causes(&error).any(is_hang_up) => {
                self.client.request(again.map(Full::new)).await
            }
            (sent, _) => sent,
        };
        sent.map_err(|error| HttpError::of(&error))
    }

    fn keeps_connections_to(&self, uri: &Uri) -> bool {
        let (mut kept, host) = (self.kept_hosts.lock(), uri.authority().cloned());
        kept.contains(&host) || kept.len() < HOSTS_KEPT && kept.insert(host)
    }
}

/// Absent unless it is an HTTP or HTTPS URL with a host, and no credentials.
pub fn endpoint_of(uri: &Uri) -> Option<Endpoint> {
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
    let default_port = match uri.scheme_str()? {
        "https" => 443,
        "http" => 80,
        _ => return None,
    };
    let port = if authority.as_str() == authority.host() { default_port } else { authority.port_u16()? };
    Some(Endpoint { host: authority.host().trim_matches(['[', ']']).to_ascii_lowercase(), port })
}

type Cause<'a> = &'a (dyn StdError + 'static);

fn causes(error: Cause<'_>) -> impl Iterator<Item = Cause<'_>> {
    // An `io::Error`'s `source` skips the error that it wraps.
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(error) => error.get_ref().map(|wrapped| wrapped as Cause<'_>),
        None => error.source(),
    })
}

fn is_hang_up(cause: Cause<'_>) -> bool {
    use std::io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    cause.downcast_ref().is_some_and(hyper::Error::is_incomplete_message)
        || cause
            .downcast_ref()
            .is_some_and(|it: &std::io::Error| matches!(it.kind(), BrokenPipe | ConnectionReset | UnexpectedEof))
}

impl HttpError {
    fn of(error: Cause<'_>) -> Self {
        let cause = causes(error).last().unwrap_or(error);
        if let Some(refusal) = cause.downcast_ref::<Error>() {
            return Self::Refused(refusal.clone());
        }
        match cause.downcast_ref() {
            Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                Self::UnknownIssuer(cause.to_string())
            }
            Some(rustls::Error::InvalidCertificate(_)) => Self::BadCertificate(cause.to_string()),
            Some(rustls::Error::InvalidMessage(_)) => Self::NotTls(cause.to_string()),
            _ => Self::Failed(cause.to_string()),
        }
    }
}

impl Dialer {
    async fn connect(self, uri: Uri) -> Result<TokioIo<TcpStream>, BoxError> {
        let endpoint = endpoint_of(&uri).ok_or("the URL has no valid host and port")?;
        let is_local = endpoint.host == "localhost" || endpoint.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        match (self.uses_proxy && !is_local).then(|| Matcher::from_env().intercept(&uri)).flatten() {
            Some(proxy) => self.tunnel(&proxy, &endpoint).await,
            None => self.dial(&endpoint).await,
        }
    }

    /// hyper-util's own tunnel does not say what the proxy answered.
    async fn tunnel(&self, proxy: &Intercept, to: &Endpoint) -> Result<TokioIo<TcpStream>, BoxError> {
        let through = endpoint_of(proxy.uri()).filter(|_| proxy.uri().scheme_str() == Some("http"));
        let through = through.ok_or("the proxy in the environment must be an http:// URL")?;
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let socket = self.dial(&through).await.map_err(|error| format!("cannot reach the proxy {through}: {error}"))?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
        let response = sender.send_request(request.body(Full::<Bytes>::default())?).await?;
        if !response.status().is_success() {
            return Err(format!("the proxy {through} answered {}", response.status()).into());
        }
        Ok(hyper::upgrade::on(response).await?.downcast().map_err(|_| "the tunnel is no TCP connection")?.io)
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<TokioIo<TcpStream>, BoxError> {
        let resolved = tokio::net::lookup_host((endpoint.host.as_str(), endpoint.port)).await?;
        let check = |address: SocketAddr| {
            self.check.as_ref().map_or(Ok(()), |check| check(endpoint, address.ip())).map(|()| address)
        };
        let checked: Vec<Result<SocketAddr, Error>> = resolved.map(check).collect();
        let allowed: Vec<SocketAddr> = checked.iter().flatten().copied().collect();
        if let Some(Err(refusal)) = checked.into_iter().next().filter(|_| allowed.is_empty()) {
            return Err(refusal.into());
        }
        let connected =
            tokio::time::timeout(self.connect_timeout.unwrap_or(Duration::MAX), TcpStream::connect(&allowed[..]));
        let socket = connected.await.map_err(|_| "connecting timed out")??;
        socket.set_nodelay(true)?;
        Ok(TokioIo::new(socket))
    }
}

impl tower::Service<Uri> for Connector {
    type Response = TokioIo<TcpStream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), BoxError>> {
        std::task::Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        self.dials.fetch_add(1, Relaxed);
        Box::pin(self.dialer.clone().connect(uri))
    }
}

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;

    use super::*;

    #[tokio::test]
    async fn a_literal_is_checked_and_a_connection_serves_only_the_client_that_made_it() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                let answer =
                    hyper::service::service_fn(async |_| Ok::<_, BoxError>(Response::new(Full::new(Bytes::new()))));
                tokio::spawn(hyper::server::conn::http1::Builder::new().serve_connection(TokioIo::new(socket), answer));
            }
        });
        let client = |check: AddressCheck| {
            HttpClient::new(
                Dialer { check: Some(check), ..Dialer::default() },
                &crate::tls::client(rustls::RootCertStore::empty()),
                None,
            )
        };
        let get = || Request::get(&url).body(Bytes::new()).unwrap();
        static CHECKS: AtomicUsize = AtomicUsize::new(0);
        let allowed = client(Arc::new(|_, _| {
            CHECKS.fetch_add(1, Relaxed);
            Ok(())
        }));
        for _ in 0..20 {
            allowed.send(get()).await.unwrap().into_body().collect().await.unwrap();
        }
        assert!((1..20).contains(&CHECKS.load(Relaxed)), "no connection was reused");
        let refused = client(Arc::new(|_, address| Err(Error::invalid(address.to_string())))).send(get()).await;
        assert!(matches!(refused, Err(HttpError::Refused(error)) if error.message == "127.0.0.1"));
    }
}
