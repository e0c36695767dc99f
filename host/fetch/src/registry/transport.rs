//! One HTTP exchange with a registry, its token service or its storage.
//!
//! Invariant: the address that was checked is the one connected to, and no reply is waited for or read without bound.
//! `oci-client` can promise neither, nor does it show `Retry-After`, so only its types are used.

use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{HOST, PROXY_AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Request, Response, Uri};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::{Endpoint, Network, is_public};
use trimtab_core::units::{show_bytes, show_duration};
use trimtab_core::{Error, Result};

use super::{Caller, Registries};
use crate::reason::{REGISTRY_NOT_ALLOWED, REGISTRY_TIMEOUT, REGISTRY_UNAVAILABLE};

const MAX_HEAD_BYTES: usize = 64 << 10;
const PROGRESS_EVERY: Duration = Duration::from_secs(1);

trait Socket: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Socket for T {}

/// A response whose body is yet to be read. Dropping it closes the connection.
pub(super) struct Reply {
    pub response: Response<Incoming>,
    pub endpoint: Endpoint,
    patience: Patience,
    _connection: AbortOnDropHandle<()>,
}

#[derive(Clone, Copy)]
struct Patience {
    silence: Duration,
    bytes_a_second: u32,
}

impl Patience {
    fn for_bytes(self, bytes: usize) -> Duration {
        self.silence + Duration::from_secs(bytes as u64) / self.bytes_a_second
    }

    fn ran_out(self, endpoint: &Endpoint) -> Error {
        let limit = show_duration(self.silence);
        let message = format!("{endpoint} was silent for {limit}, or too slow. Check it, or raise --registry-timeout");
        Error::new(REGISTRY_TIMEOUT, message)
    }
}

/// Errors name the endpoint alone, as a storage URL's query is a secret.
fn failed(endpoint: &Endpoint, why: impl Display) -> Error {
    Error::new(REGISTRY_UNAVAILABLE, format!("the request to {endpoint} failed: {why}"))
}

pub(super) fn endpoint_of(uri: &Uri) -> Option<Endpoint> {
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
    let default_port = match uri.scheme_str()? {
        "https" => 443,
        "http" => 80,
        _ => return None,
    };
    let port = if authority.as_str() == authority.host() { default_port } else { authority.port_u16()? };
    Some(Endpoint { host: authority.host().trim_matches(['[', ']']).to_ascii_lowercase(), port })
}

impl Registries {
    /// A name with no port stands for its default one, whichever the scheme.
    pub(super) fn is_plain(&self, authority: &str) -> bool {
        authority.parse().is_ok_and(|wanted: Endpoint| self.plain_http.iter().any(|plain| plain.covers(&wanted)))
    }

    pub(super) async fn exchange(&self, mut request: Request<Bytes>) -> Result<Reply> {
        let uri = request.uri().clone();
        let (Some(endpoint), Some(authority)) = (endpoint_of(&uri), uri.authority()) else {
            return Err(Error::new(REGISTRY_UNAVAILABLE, "the registry points to a URL that is not HTTP or HTTPS"));
        };
        if uri.scheme_str() == Some("http") && !self.is_plain(authority.as_str()) {
            let message = format!(
                "the registry points to {authority} without TLS. If that is meant, pass --plain-http-registry {authority}"
            );
            return Err(Error::new(REGISTRY_NOT_ALLOWED, message));
        }
        *request.uri_mut() = uri.path_and_query().cloned().map(Uri::from).unwrap_or_default();
        let headers = request.headers_mut();
        headers.insert(HOST, authority.as_str().parse().map_err(|error| failed(&endpoint, error))?);
        headers.insert(USER_AGENT, HeaderValue::from_static(concat!("trimtab/", env!("CARGO_PKG_VERSION"))));
        // A download holds one of its tenant's turns to load. A user at a desk holds up nobody.
        let bytes_a_second = if matches!(self.caller, Caller::User) { 8 << 10 } else { 256 << 10 };
        let patience = Patience { silence: self.timeout, bytes_a_second };
        let allowed = patience.for_bytes(request.body().len());
        let whole = async { send(self.connect(&uri, &endpoint).await?, request, &endpoint).await };
        let (response, connection) = timeout(allowed, whole).await.map_err(|_| patience.ran_out(&endpoint))??;
        Ok(Reply { response, endpoint, patience, _connection: connection })
    }

    async fn connect(&self, uri: &Uri, endpoint: &Endpoint) -> Result<Box<dyn Socket>> {
        let is_local = endpoint.host == "localhost" || endpoint.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let proxy = (matches!(self.caller, Caller::User) && !is_local).then(|| Matcher::from_env().intercept(uri));
        let socket = match proxy.flatten() {
            Some(proxy) => self.tunnel(&proxy, endpoint).await?,
            None => self.dial(endpoint).await?,
        };
        if uri.scheme_str() == Some("http") {
            return Ok(socket);
        }
        let name = ServerName::try_from(endpoint.host.clone()).map_err(|error| failed(endpoint, error))?;
        let tls = self.tls.get_or_init(|| self.tls_config()).clone();
        match tokio_rustls::TlsConnector::from(tls).connect(name, socket).await {
            Ok(socket) => Ok(Box::new(socket)),
            Err(error) => {
                let hint = match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(rustls::Error::InvalidCertificate(rustls::CertificateError::UnknownIssuer)) => {
                        ". Name its CA with --registry-ca-bundle".into()
                    }
                    Some(rustls::Error::InvalidMessage(_)) => {
                        let authority = uri.authority().map_or("", |authority| authority.as_str());
                        format!(". If it has no TLS, pass --plain-http-registry {authority}")
                    }
                    _ => String::new(),
                };
                Err(failed(endpoint, format_args!("{error}{hint}")))
            }
        }
    }

    async fn dial(&self, endpoint: &Endpoint) -> Result<Box<dyn Socket>> {
        let resolved = tokio::net::lookup_host((endpoint.host.as_str(), endpoint.port)).await;
        let (allowed, refused): (Vec<SocketAddr>, Vec<SocketAddr>) = resolved
            .map_err(|error| failed(endpoint, error))?
            .partition(|address| self.caller.may_reach(address.ip().to_canonical()));
        if let (None, Some(address)) = (allowed.first(), refused.first()) {
            let message = format!(
                "the host may not connect to {endpoint}: its address is not public. If that is meant, start the host \
                 with --allow-registry-network {}",
                Network::from(address.ip().to_canonical())
            );
            return Err(Error::new(REGISTRY_NOT_ALLOWED, message));
        }
        Ok(Box::new(TcpStream::connect(&allowed[..]).await.map_err(|error| failed(endpoint, error))?))
    }

    async fn tunnel(&self, proxy: &Intercept, to: &Endpoint) -> Result<Box<dyn Socket>> {
        let through = endpoint_of(proxy.uri()).filter(|_| proxy.uri().scheme_str() == Some("http"));
        let through = through.ok_or_else(|| failed(to, "the proxy in the environment must be an http:// URL"))?;
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request = request.body(Bytes::new()).map_err(|error| failed(to, error))?;
        let (response, _connection) = send(self.dial(&through).await?, request, &through).await?;
        if !response.status().is_success() {
            return Err(failed(to, format_args!("the proxy {through} answered {}", response.status())));
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(|error| failed(&through, error))?)))
    }

    fn tls_config(&self) -> Arc<rustls::ClientConfig> {
        let mut roots = trimtab_net::tls::system_roots();
        roots.add_parsable_certificates(self.certificates.iter().cloned());
        trimtab_net::tls::client(roots)
    }
}

impl Caller {
    fn may_reach(&self, address: IpAddr) -> bool {
        match self {
            Self::User => true,
            Self::Host { networks, .. } => is_public(address) || networks.iter().any(|range| range.contains(&address)),
        }
    }
}

async fn send(
    socket: Box<dyn Socket>,
    request: Request<Bytes>,
    endpoint: &Endpoint,
) -> Result<(Response<Incoming>, AbortOnDropHandle<()>)> {
    let handshake =
        hyper::client::conn::http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).handshake(TokioIo::new(socket));
    let (mut sender, connection) = handshake.await.map_err(|error| failed(endpoint, error))?;
    // Its failure reaches the response too.
    let connection = AbortOnDropHandle::new(tokio::spawn(async move { drop(connection.with_upgrades().await) }));
    let response = sender.send_request(request.map(Full::new)).await.map_err(|error| failed(endpoint, error))?;
    Ok((response, connection))
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: http::HeaderName) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// Reads at most `limit` bytes of `what`, and logs its progress if that takes a while.
    pub async fn read(mut self, what: &str, limit: usize) -> Result<Vec<u8>> {
        let (began, mut bytes) = (Instant::now(), Vec::new());
        let mut told = began;
        loop {
            let deadline = (began + self.patience.for_bytes(bytes.len())).min(Instant::now() + self.patience.silence);
            let frame = timeout_at(deadline, self.response.body_mut().frame()).await;
            let Some(frame) = frame.map_err(|_| self.patience.ran_out(&self.endpoint))? else { return Ok(bytes) };
            let data = frame.map_err(|error| failed(&self.endpoint, error))?.into_data().unwrap_or_default();
            if bytes.len() + data.len() > limit {
                return Err(failed(&self.endpoint, format_args!("{what} is larger than {} bytes", show_bytes(limit))));
            }
            bytes.extend_from_slice(&data);
            if told.elapsed() >= PROGRESS_EVERY {
                told = Instant::now();
                tracing::info!("received {} KiB of {what} from {}", bytes.len() >> 10, self.endpoint);
            }
        }
    }
}
