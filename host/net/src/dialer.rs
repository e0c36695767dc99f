//! Opens the connection under an HTTP client: directly, or through an HTTP, HTTPS or SOCKS5 proxy.
//!
//! Invariant: the address that was checked is the one connected to, whether the URL has a name or a literal.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http::{Request, Uri};
use http_body_util::Full;
use hyper_rustls::{HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::SocksV5;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use tower::{BoxError, Service, service_fn};
use trimtab_core::Error;
use trimtab_core::access::{Endpoint, Protocol};

use crate::tls;

const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// Encrypted if it goes to an HTTPS proxy.
pub type Socket = MaybeHttpsStream<TokioIo<TcpStream>>;

/// Refuses an address that an endpoint has resolved to.
pub type AddressCheck = Arc<dyn Fn(&Endpoint, IpAddr) -> Result<(), Error> + Send + Sync>;

#[derive(Clone, Default)]
pub enum Proxy {
    #[default]
    None,
    /// `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, as kubectl and docker read them.
    Environment,
    Url(String),
}

#[derive(Clone, Default)]
pub struct Dialer {
    /// Absent: any address. Behind a proxy it sees only the proxy's.
    pub check: Option<AddressCheck>,
    pub connect_timeout: Option<Duration>,
    pub proxy: Proxy,
}

/// Absent unless it is an HTTP or HTTPS URL with a host, and no credentials.
pub fn endpoint_of(uri: &Uri) -> Option<Endpoint> {
    match uri.scheme_str()? {
        "https" => endpoint_or(uri, 443),
        "http" => endpoint_or(uri, 80),
        _ => None,
    }
}

fn endpoint_or(uri: &Uri, default_port: u16) -> Option<Endpoint> {
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'))?;
    let port = if authority.as_str() == authority.host() { default_port } else { authority.port_u16()? };
    Some(Endpoint {
        host: authority.host().trim_matches(['[', ']']).to_ascii_lowercase(),
        port,
        protocol: Protocol::Http,
    })
}

impl Proxy {
    fn intercept(&self, uri: &Uri, to: &Endpoint) -> Result<Option<Intercept>, BoxError> {
        let is_local = to.host == "localhost" || to.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        let variable = |name: &str| {
            let set = [name.to_owned(), name.to_lowercase()].into_iter().flat_map(std::env::var);
            set.into_iter().find(|value| !value.is_empty()).unwrap_or_default()
        };
        match self {
            Self::Url(url) => match Matcher::builder().all(url).build().intercept(uri) {
                None => Err("the proxy's URL must be like http://proxy:3128 or socks5://proxy:1080".into()),
                proxy => Ok(proxy),
            },
            Self::Environment if !is_local => {
                let matcher = Matcher::builder().https(variable("HTTPS_PROXY")).http(variable("HTTP_PROXY"));
                Ok(matcher.no(exemptions(&variable("NO_PROXY"), to.port)).build().intercept(uri))
            }
            _ => Ok(None),
        }
    }
}

/// `NO_PROXY` without the two forms that Go takes and hyper-util does not: `host:port` and `*.domain`.
fn exemptions(list: &str, port: u16) -> String {
    let port = format!(":{port}");
    let hosts = list.split(',').map(str::trim).map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    hosts.map(|host| host.replace("*.", ".")).collect::<Vec<_>>().join(",")
}

impl Dialer {
    async fn connect(self, uri: Uri) -> Result<Socket, BoxError> {
        let to = endpoint_of(&uri).ok_or("the URL has no valid host and port")?;
        let connected = async {
            let Some(proxy) = self.proxy.intercept(&uri, &to)? else { return Ok(Socket::Http(self.dial(&to).await?)) };
            let is_socks = matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h"));
            let through = if is_socks { endpoint_or(proxy.uri(), 1080) } else { endpoint_of(proxy.uri()) };
            let through = through.ok_or("a proxy must be an http://, https:// or socks5:// URL")?;
            let passed = match is_socks {
                true => self.socks(&proxy, &through, &to).await,
                false => self.tunnel(&proxy, &through, &to).await,
            };
            passed.map_err(|error| format!("the proxy {through} {error}").into())
        };
        let connected = tokio::time::timeout(self.connect_timeout.unwrap_or(Duration::MAX), connected);
        connected.await.map_err(|_| "connecting timed out")?
    }

    /// Its callers need not wait for it to be ready: it always is.
    fn towards(&self, proxy: &Endpoint) -> tower::util::BoxCloneService<Uri, TokioIo<TcpStream>, BoxError> {
        let ends = Arc::new((self.clone(), proxy.clone()));
        tower::util::BoxCloneService::new(service_fn(move |_| {
            let ends = ends.clone();
            async move { ends.0.dial(&ends.1).await }.boxed()
        }))
    }

    async fn socks(&self, proxy: &Intercept, through: &Endpoint, to: &Endpoint) -> Result<Socket, BoxError> {
        let mut socks = SocksV5::new(proxy.uri().clone(), self.towards(through));
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        let socket = socks.call(format!("https://{to}").parse()?);
        let socket = socket.await;
        Ok(Socket::Http(socket.map_err(|error| format!("failed: {error}"))?))
    }

    /// hyper-util's own tunnel does not say what the proxy answered.
    async fn tunnel(&self, proxy: &Intercept, through: &Endpoint, to: &Endpoint) -> Result<Socket, BoxError> {
        let mut request = Request::connect(to.to_string()).header(HOST, to.to_string());
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let tls = HttpsConnectorBuilder::new().with_tls_config((*tls::client(tls::system_roots())).clone());
        let socket = tls.https_or_http().enable_http1().wrap_connector(self.towards(through)).call(proxy.uri().clone());
        let socket = socket.await.map_err(|error| format!("cannot be reached: {error}"))?;
        let (mut sender, connection) = hyper::client::conn::http1::handshake(socket).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection.with_upgrades()));
        let response = sender.send_request(request.body(Full::<Bytes>::default())?).await;
        let response = response.map_err(|error| format!("did not answer: {error}"))?;
        if !response.status().is_success() {
            return Err(format!("answered {}", response.status()).into());
        }
        Ok(hyper::upgrade::on(response).await?.downcast().map_err(|_| "gave no tunnel")?.io)
    }

    /// A connection for any protocol, with no proxy.
    pub async fn tcp(&self, to: &Endpoint) -> Result<TcpStream, Error> {
        self.dial(to).await.map(TokioIo::into_inner).map_err(|error| match error.downcast::<Error>() {
            Ok(refusal) => *refusal,
            Err(error) => {
                Error::unavailable(format!("cannot connect to {to}: {}", anyhow::Error::from_boxed(error).root_cause()))
            }
        })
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
        // It races IPv6 and IPv4. The name is no literal, so it is given these addresses and no others.
        let addresses = service_fn(move |_| std::future::ready(Ok::<_, std::io::Error>(allowed.clone().into_iter())));
        let mut tcp = HttpConnector::new_with_resolver(addresses);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(KEEP_ALIVE));
        let socket = tcp.call(format!("http://checked:{}", endpoint.port).parse()?);
        Ok(socket.await?)
    }
}

impl Service<Uri> for Dialer {
    type Response = Socket;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Socket, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, uri: Uri) -> Self::Future {
        Box::pin(self.clone().connect(uri))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_exemption_may_have_a_port_or_a_wildcard() {
        assert_eq!(super::exemptions("a.io:6443, b.io:80,*.c.io,*", 6443), "a.io,b.io:80,.c.io,*");
    }
}
