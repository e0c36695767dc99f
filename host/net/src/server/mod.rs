//! The host's HTTP servers. It knows nothing of what they serve.

mod tls;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures::future::BoxFuture;
use http::{HeaderValue, StatusCode, header};
use http_body_util::Full;
use hyper_util::rt::{TokioIo, TokioTimer};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use trimtab_core::{Pool, Tenant};

pub use tls::{Certificate, acceptor, read_roots};

const MAX_CONNECTIONS: usize = 2048;
/// For a handshake, and for the head of a connection's first request.
const PATIENCE: Duration = Duration::from_secs(10);
/// Longer than Go's clients keep an idle connection, so that none is closed under a request.
const IDLE: Duration = Duration::from_secs(120);

pub type Request = http::Request<hyper::body::Incoming>;
pub type Response = http::Response<Full<Bytes>>;
pub type Service = Arc<dyn Fn(Request) -> BoxFuture<'static, Response> + Send + Sync>;

pub fn service<F: Future<Output = Response> + Send + 'static>(
    answer: impl Fn(Request) -> F + Send + Sync + 'static,
) -> Service {
    Arc::new(move |request| Box::pin(answer(request)))
}

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub fn text(status: StatusCode, line: impl std::fmt::Display) -> Response {
    respond(status, "text/plain; charset=utf-8", format!("{line}\n"))
}

/// The first value of a parameter of the query, unless it is empty.
pub fn parameter(uri: &http::Uri, name: &str) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(key, value)| key == name && !value.is_empty()).map(|(_, value)| value.into())
}

pub fn bearer_token(headers: &http::HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

/// `address` is `HOST:PORT`, `:PORT`, or `0` for not at all.
pub async fn listen(what: &str, flag: &str, address: &str) -> anyhow::Result<Option<TcpListener>> {
    let listener = match address.strip_prefix(':') {
        _ if matches!(address, "0" | "") => return Ok(None),
        Some(port) => {
            TcpListener::bind(
                &[format!("[::]:{port}"), format!("0.0.0.0:{port}")]
                    .iter()
                    .flat_map(|address| address.parse())
                    .collect::<Vec<std::net::SocketAddr>>()[..],
            )
            .await
        }
        None => TcpListener::bind(address).await,
    };
    listener
        .map(Some)
        .with_context(|| format!("cannot serve {what} on {address}. Give {flag} another address, or 0 to turn it off"))
}

/// Serves until the process ends.
pub fn serve(what: &str, listener: TcpListener, tls: Option<TlsAcceptor>, service: Service) -> anyhow::Result<()> {
    tracing::info!(address = %listener.local_addr()?, "serving {what}");
    tokio::spawn(accept(listener, tls, service));
    Ok(())
}

struct Place(Arc<Mutex<Pool>>, Tenant);

impl Place {
    fn take(room: &Arc<Mutex<Pool>>, peer: Tenant) -> Option<Self> {
        let granted = room.lock().take(&peer, 1);
        granted.then(|| Self(room.clone(), peer))
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.lock().give_back(&self.1, 1);
    }
}

async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, service: Service) {
    // Shared by address as a total is by tenants, so that no one peer can shut the others out.
    let room = Arc::new(Mutex::new(Pool::with_reserve(MAX_CONNECTIONS)));
    loop {
        let Ok((socket, peer)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let Some(place) = Place::take(&room, peer.ip().to_string().into()) else { continue };
        let (tls, service) = (tls.clone(), service.clone());
        tokio::spawn(async move {
            let _ = socket.set_nodelay(true);
            match tls {
                None => converse(socket, service).await,
                Some(tls) => {
                    if let Ok(Ok(socket)) = tokio::time::timeout(PATIENCE, tls.accept(socket)).await {
                        converse(socket, service).await;
                    }
                }
            }
            drop(place);
        });
    }
}

async fn converse(socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static, service: Service) {
    let asked = tokio::sync::Notify::new();
    let answer = hyper::service::service_fn(|request| {
        asked.notify_one();
        let response = service(request);
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut server = hyper::server::conn::http1::Builder::new();
    let server = server.timer(TokioTimer::new()).header_read_timeout(IDLE).max_buf_size(64 << 10);
    // A peer that says nothing, or reads nothing, must not keep its place.
    let stalled = async {
        let mut patience = PATIENCE;
        while tokio::time::timeout(patience, asked.notified()).await.is_ok() {
            patience = IDLE + PATIENCE;
        }
    };
    tokio::select! {
        _ = server.serve_connection(TokioIo::new(socket), answer) => {}
        () = stalled => {}
    }
}
