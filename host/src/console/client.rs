//! Asks a console, for `trimtab why` and for another replica.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use http::{Response, Uri, header};
use http_body_util::{BodyExt, Limited};
use rustls::ClientConfig;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use trimtab_net::client::{Dialer, HttpClient};

use super::access::is_loopback;

const PATIENCE: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 64 << 20;

pub struct Client {
    http: HttpClient,
    /// `HOST:PORT`.
    address: String,
    /// With no slash at its end.
    url: String,
    pub(super) token: Option<String>,
    patience: Duration,
}

impl Client {
    /// `tls` is used if the URL is https.
    pub fn new(url: &str, tls: impl FnOnce() -> Result<Arc<ClientConfig>>, token: Option<String>) -> Result<Self> {
        let parsed = url.parse::<Uri>().ok().filter(|url| matches!(url.scheme_str(), Some("http" | "https")));
        let uri =
            parsed.with_context(|| format!("{url:?} is not a console's URL. Write it like https://localhost:8082"))?;
        let (host, is_secure) = (uri.host().unwrap_or_default(), uri.scheme_str() == Some("https"));
        if token.is_some() && !is_secure && !is_loopback(host) {
            bail!("{url} would carry the token in the clear. Use https");
        }
        let tls = if is_secure { tls()? } else { trimtab_net::tls::client(rustls::RootCertStore::empty()) };
        let address = format!("{host}:{}", uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 }));
        let url = format!("{}://{address}{}", uri.scheme_str().unwrap_or_default(), uri.path().trim_end_matches('/'));
        Ok(Self { http: HttpClient::new(Dialer::default(), &tls, None), address, url, token, patience: PATIENCE })
    }

    /// Another replica, whose certificate has `name`.
    pub(super) fn of_peer(address: String, tls: &ClientConfig, name: &'static str) -> Self {
        let http = HttpClient::new(Dialer::default(), tls, ServerName::try_from(name).ok());
        Self { http, url: format!("https://{address}"), address, token: None, patience: PATIENCE / 2 }
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub fn is_secure(&self) -> bool {
        self.url.starts_with("https:")
    }

    pub async fn get(&self, path: &str) -> Result<Response<Bytes>> {
        let mut request = http::Request::get(format!("{}{path}", self.url));
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let request = request.body(Bytes::new()).context("the token cannot be sent in a header")?;
        let whole = async {
            let (head, body) = self.http.send(request).await?.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
            Ok(Response::from_parts(head, body.to_bytes()))
        };
        tokio::time::timeout(self.patience, whole)
            .await
            .map_err(|_| anyhow!("it did not answer within {:?}", self.patience))?
    }
}

/// Takes any certificate, as is right through a tunnel that is already authenticated.
pub fn trusting_anyone() -> Arc<ClientConfig> {
    let verifier = Arc::new(Anyone(rustls::crypto::aws_lc_rs::default_provider().signature_verification_algorithms));
    Arc::new(
        trimtab_net::tls::client_builder().dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth(),
    )
}

#[derive(Debug)]
struct Anyone(WebPkiSupportedAlgorithms);

type Checked = Result<HandshakeSignatureValid, rustls::Error>;

impl ServerCertVerifier for Anyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked {
        verify_tls12_signature(message, by, signed, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        by: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Checked {
        verify_tls13_signature(message, by, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
