//! A module's outbound HTTP and TCP. No proxy is used.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use trimtab_core::access::{Egress, Endpoint};
use trimtab_core::{Error, Result, reason};
use trimtab_net::client::{Dialer, HttpClient, HttpError, endpoint_of};
use trimtab_net::tls::{self, ClientConfig, RootCertStore};
use trimtab_sandbox::{HttpRequest, HttpResponse};

const MAX_RESPONSE_BYTES: usize = 8 << 20;
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(30);

/// Where `request` goes, if the names allow it.
pub(super) fn admit(egress: &Egress, request: &HttpRequest) -> Result<Endpoint> {
    let invalid = "a URL needs http or https, a host, a valid port and no credentials: put those in a header";
    let endpoint = endpoint_of(request.uri()).ok_or_else(|| Error::invalid(invalid))?;
    if request.method() == Method::CONNECT {
        return Err(Error::invalid("CONNECT is not supported"));
    }
    egress.check_name(&endpoint).map(|()| endpoint)
}

/// Errors name the endpoint alone, as a path or a query may hold a secret.
pub(super) async fn send(client: Arc<Client>, endpoint: Endpoint, mut request: HttpRequest) -> Result<HttpResponse> {
    let failed = |why: &dyn std::fmt::Display| Error::unavailable(format!("the request to {endpoint} failed: {why}"));
    if request.uri().scheme_str() != Some("http") {
        client.tls()?;
    }
    // The guest's word for the length could smuggle a second request behind the first.
    request.headers_mut().remove(http::header::CONTENT_LENGTH);
    let whole = async {
        let response = client.http.send(request).await;
        let response = response.map_err(|error| match error {
            HttpError::Refused(refusal) => refusal,
            HttpError::UnknownIssuer(why) => failed(&format_args!("{why}. Name its CA in the Handler's spec.caBundle")),
            error => failed(&error),
        })?;
        let (head, body) = response.into_parts();
        match Limited::new(body, MAX_RESPONSE_BYTES).collect().await {
            Ok(body) => Ok(HttpResponse::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Err(Error::limit(format!(
                "an HTTP response may hold {} MiB. Ask for less at once",
                MAX_RESPONSE_BYTES >> 20
            ))),
            Err(error) => Err(failed(&error)),
        }
    };
    tokio::time::timeout(TIMEOUT, whole).await.map_err(|_| failed(&format_args!("it took more than {TIMEOUT:?}")))?
}

/// One plan's, so that no other Handler uses its connections or resumes its TLS sessions.
pub(super) struct Client {
    http: HttpClient,
    pub dialer: Dialer,
    roots: Arc<RootCertStore>,
    tls: Arc<ClientConfig>,
    has_bad_ca_bundle: bool,
}

impl Client {
    pub fn new(egress: Egress, ca_bundle: &str) -> Self {
        let mut roots = tls::system_roots();
        let (added, _) = roots.add_parsable_certificates(tls::certificates(ca_bundle.as_bytes()));
        let dialer = Dialer {
            check: Some(Arc::new(move |endpoint, address| egress.check_address(endpoint, address))),
            connect_timeout: Some(CONNECT_TIMEOUT),
            proxy: trimtab_net::client::Proxy::None,
        };
        let roots = Arc::new(roots);
        let tls = Arc::new(tls::client_builder().with_root_certificates(roots.clone()).with_no_client_auth());
        let http = HttpClient::new(dialer.clone(), &tls, None);
        Self { http, dialer, roots, tls, has_bad_ca_bundle: added == 0 && !ca_bundle.is_empty() }
    }

    /// One that trusts only `ca`, or shows a certificate. It shares no connection or session with this one.
    pub fn with(&self, ca: Option<&str>, identity: Option<&[Vec<u8>; 2]>) -> Result<Self> {
        let mut own = RootCertStore::empty();
        if ca.is_some_and(|ca| own.add_parsable_certificates(tls::certificates(ca.as_bytes())).0 == 0) {
            return Err(Error::invalid("ca holds no PEM certificate"));
        }
        let roots = if ca.is_some() { Arc::new(own) } else { self.roots.clone() };
        let mut config = tls::client_builder().with_root_certificates(roots.clone()).with_no_client_auth();
        if let Some(identity) = identity {
            tls::identify(&mut config, identity).map_err(|why| Error::invalid(format!("in the Secret, {why}")))?;
        }
        let (http, dialer) = (HttpClient::new(self.dialer.clone(), &config, None), self.dialer.clone());
        Ok(Self {
            http,
            dialer,
            roots,
            tls: Arc::new(config),
            has_bad_ca_bundle: self.has_bad_ca_bundle && ca.is_none(),
        })
    }

    pub fn tls(&self) -> Result<Arc<ClientConfig>> {
        match self.has_bad_ca_bundle {
            true => Err(Error::refusal(reason::INVALID, "the Handler's caBundle holds no PEM certificate")),
            false => Ok(self.tls.clone()),
        }
    }
}
