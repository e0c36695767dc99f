//! The HTTP client of egress, registries and the console. It follows no redirect.
//!
//! Invariant: connections are reused only within one [`HttpClient`], so each Handler and purpose gets its own.

use std::collections::HashSet;
use std::error::Error as StdError;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http::header::CONNECTION;
use http::uri::Authority;
use http::{HeaderValue, Method, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceExt};
use trimtab_core::Error;

pub use crate::dialer::{AddressCheck, Dialer, Proxy, Socket, endpoint_of};

const MAX_HEAD_BYTES: usize = 64 << 10;
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
const IDLE_FOR_A_HOST: usize = 4;
/// A guest chooses how many hosts it calls, so connections are kept only to the first few.
const HOSTS_KEPT: usize = 8;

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
    client: Client<HttpsConnector<BoxCloneSyncService<Uri, Socket, BoxError>>, Full<Bytes>>,
    dials: Arc<AtomicUsize>,
    kept_hosts: Mutex<HashSet<Option<Authority>>>,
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
        let counted = dials.clone();
        let dialer = dialer.map_request(move |uri| {
            counted.fetch_add(1, Relaxed);
            uri
        });
        let connector = connector.enable_http1().wrap_connector(BoxCloneSyncService::new(dialer));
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

#[cfg(test)]
mod tests {
    use http_body_util::BodyExt;
    use hyper_util::rt::TokioIo;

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
