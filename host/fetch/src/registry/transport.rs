//! One HTTP exchange with a registry, its token service or its storage.
//!
//! Invariant: no reply is waited for or read without bound. `oci-client` cannot promise that, check addresses or show
//! `Retry-After`, so only its types are used.

use std::fmt::Display;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::USER_AGENT;
use http::{HeaderValue, Request, Response};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::time::{Instant, timeout, timeout_at};
use trimtab_core::access::{Endpoint, Network, is_public};
use trimtab_core::units::{show_bytes, show_duration};
use trimtab_core::{Error, Result};
use trimtab_net::client::{Dialer, HttpClient, HttpError, Proxy, endpoint_of};

use super::{Caller, Registries};
use crate::reason::{REGISTRY_NOT_ALLOWED, REGISTRY_TIMEOUT, REGISTRY_UNAVAILABLE};

const PROGRESS_EVERY: Duration = Duration::from_secs(1);

/// A response whose body is yet to be read.
pub(super) struct Reply {
    pub response: Response<Incoming>,
    pub endpoint: Endpoint,
    patience: Patience,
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

impl Registries {
    /// A name with no port stands for its default one, whichever the scheme.
    pub(super) fn is_plain(&self, authority: &str) -> bool {
        authority.parse().is_ok_and(|wanted: Endpoint| self.plain_http.iter().any(|plain| plain.covers(&wanted)))
    }

    pub(super) async fn exchange(&self, client: &HttpClient, mut request: Request<Bytes>) -> Result<Reply> {
        let uri = request.uri().clone();
        let (Some(endpoint), Some(authority)) = (endpoint_of(&uri), uri.authority()) else {
            return Err(Error::new(REGISTRY_UNAVAILABLE, "the registry points to a URL that is not HTTP or HTTPS"));
        };
        if uri.scheme_str() == Some("http")
            && !self.is_plain(authority.as_str())
            && !self.is_plain(&endpoint.to_string())
        {
            let message = format!(
                "the registry points to {authority} without TLS. If that is meant, pass --plain-http-registry {authority}"
            );
            return Err(Error::new(REGISTRY_NOT_ALLOWED, message));
        }
        request
            .headers_mut()
            .insert(USER_AGENT, HeaderValue::from_static(concat!("trimtab/", env!("CARGO_PKG_VERSION"))));
        // A download holds one of its tenant's turns to load. A user at a desk holds up nobody.
        let bytes_a_second = if matches!(self.caller, Caller::User) { 8 << 10 } else { 256 << 10 };
        let patience = Patience { silence: self.timeout, bytes_a_second };
        let allowed = patience.for_bytes(request.body().len());
        let sent = timeout(allowed, client.send(request)).await.map_err(|_| patience.ran_out(&endpoint))?;
        let response = sent.map_err(|error| match error {
            HttpError::Refused(refusal) => refusal,
            HttpError::UnknownIssuer(why) => {
                failed(&endpoint, format_args!("{why}. Name its CA with --registry-ca-bundle"))
            }
            HttpError::NotTls(why) => {
                failed(&endpoint, format_args!("{why}. If it has no TLS, pass --plain-http-registry {authority}"))
            }
            HttpError::BadCertificate(why) | HttpError::Failed(why) => failed(&endpoint, why),
        })?;
        Ok(Reply { response, endpoint, patience })
    }

    /// For one session.
    pub(super) fn client(&self) -> HttpClient {
        let dialer = match &self.caller {
            Caller::User => Dialer { proxy: Proxy::Environment, ..Dialer::default() },
            Caller::Host { networks, .. } => {
                let networks = networks.clone();
                let check = move |endpoint: &Endpoint, address: IpAddr| {
                    check_address(&networks, endpoint, address.to_canonical())
                };
                Dialer { check: Some(Arc::new(check)), ..Dialer::default() }
            }
        };
        HttpClient::new(dialer, self.tls.get_or_init(|| self.tls_config()), None)
    }

    fn tls_config(&self) -> Arc<rustls::ClientConfig> {
        let mut roots = trimtab_net::tls::system_roots();
        roots.add_parsable_certificates(self.certificates.iter().cloned());
        trimtab_net::tls::client(roots)
    }
}

fn check_address(networks: &[Network], endpoint: &Endpoint, address: IpAddr) -> Result<()> {
    if is_public(address) || networks.iter().any(|range| range.contains(&address)) {
        return Ok(());
    }
    let message = format!(
        "the host may not connect to {endpoint}: its address is not public. If that is meant, start the host with \
         --allow-registry-network {}",
        Network::from(address)
    );
    Err(Error::new(REGISTRY_NOT_ALLOWED, message))
}

impl Reply {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    pub fn header(&self, name: http::HeaderName) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    /// A header that holds a list, and may come in several lines.
    pub fn list(&self, name: http::HeaderName) -> String {
        let lines = self.response.headers().get_all(name).iter().filter_map(|line| line.to_str().ok());
        lines.collect::<Vec<_>>().join(", ")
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
