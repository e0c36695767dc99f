//! A module's outbound HTTP.
//!
//! Invariant: the address that was checked is the one connected to. No proxy is used and no redirect followed.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use http::{Method, Uri};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper_util::rt::TokioIo;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::Endpoint;
use trimtab_core::{Error, Result};
use trimtab_sandbox::{HttpRequest, HttpResponse};

use super::handler::Installation;
use trimtab_net::tls;

const MAX_RESPONSE_BYTES: usize = 8 << 20;
const MAX_HEAD_BYTES: usize = 64 << 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where `request` goes, if the names allow it.
pub(super) fn admit(installation: &Installation, request: &HttpRequest) -> Result<Endpoint> {
    let uri = request.uri();
    let authority = uri.authority().filter(|authority| !authority.as_str().contains('@'));
    let authority =
        authority.ok_or_else(|| Error::invalid("a URL needs a host, and no credentials: put those in a header"))?;
    if request.method() == Method::CONNECT {
        return Err(Error::invalid("CONNECT is not supported"));
    }
    let default_port = if uri.scheme_str() == Some("http") { 80 } else { 443 };
    let port = if authority.as_str() == authority.host() { default_port } else { authority.port_u16().unwrap_or(0) };
    let endpoint = Endpoint { host: authority.host().trim_matches(['[', ']']).to_ascii_lowercase(), port };
    installation.egress.check_name(&endpoint).map(|()| endpoint)
}

/// Errors name the endpoint alone, as a path or a query may hold a secret.
pub(super) async fn send(
    installation: Arc<Installation>,
    endpoint: Endpoint,
    request: HttpRequest,
) -> Result<HttpResponse> {
    let failed = |why: &dyn std::fmt::Display| Error::unavailable(format!("the request to {endpoint} failed: {why}"));
    let whole = async {
        let resolved =
            tokio::net::lookup_host((endpoint.host.as_str(), endpoint.port)).await.map_err(|error| failed(&error))?;
        let check = |address: SocketAddr| installation.egress.check_address(&endpoint, address.ip()).map(|()| address);
        let checked: Vec<Result<SocketAddr>> = resolved.map(check).collect();
        let allowed: Vec<SocketAddr> = checked.iter().flatten().copied().collect();
        if let Some(Err(refusal)) = checked.into_iter().next().filter(|_| allowed.is_empty()) {
            return Err(refusal);
        }
        let socket = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&allowed[..])).await;
        let socket = socket.map_err(|_| failed(&"connecting timed out"))?.map_err(|error| failed(&error))?;
        if request.uri().scheme_str() == Some("http") {
            return exchange(socket, request, &failed).await;
        }
        let config = installation.tls.get_or_init(|| tls_config(&installation.plan.access.ca_bundle)).clone()?;
        let name = ServerName::try_from(endpoint.host.clone()).map_err(|error| failed(&error))?;
        let socket = tokio_rustls::TlsConnector::from(config).connect(name, socket).await.map_err(|error| {
            let hint = if error.to_string().contains("UnknownIssuer") {
                ". Name its CA in the Handler's spec.caBundle"
            } else {
                ""
            };
            failed(&format_args!("{error}{hint}"))
        })?;
        exchange(socket, request, &failed).await
    };
    tokio::time::timeout(TIMEOUT, whole).await.map_err(|_| failed(&format_args!("it took more than {TIMEOUT:?}")))?
}

async fn exchange(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    mut request: HttpRequest,
    failed: &(impl Fn(&dyn std::fmt::Display) -> Error + Sync),
) -> Result<HttpResponse> {
    let handshake =
        hyper::client::conn::http1::Builder::new().max_buf_size(MAX_HEAD_BYTES).handshake(TokioIo::new(socket));
    let (mut sender, connection) = handshake.await.map_err(|error| failed(&error))?;
    let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
    *request.uri_mut() = request.uri().path_and_query().cloned().map(Uri::from).unwrap_or_default();
    // The guest's word for the length could smuggle a second request behind the first.
    request.headers_mut().remove(http::header::CONTENT_LENGTH);
    let (head, body) = sender.send_request(request.map(Full::new)).await.map_err(|error| failed(&error))?.into_parts();
    match Limited::new(body, MAX_RESPONSE_BYTES).collect().await {
        Ok(body) => Ok(HttpResponse::from_parts(head, body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => Err(Error::limit(format!(
            "an HTTP response may hold {} MiB. Ask for less at once",
            MAX_RESPONSE_BYTES >> 20
        ))),
        Err(error) => Err(failed(&error)),
    }
}

fn tls_config(ca_bundle: &str) -> Result<Arc<rustls::ClientConfig>> {
    let mut roots = tls::system_roots();
    let (added, _) = roots.add_parsable_certificates(tls::certificates(ca_bundle.as_bytes()));
    if added == 0 && !ca_bundle.is_empty() {
        return Err(Error::refusal(trimtab_core::reason::INVALID, "the Handler's caBundle holds no PEM certificate"));
    }
    Ok(tls::client(roots))
}
