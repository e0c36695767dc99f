//! Asks a console, for `trimtab why` and for another replica.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use bytes::Bytes;
use http::{Response, Uri, header};
use http_body_util::{BodyExt, Empty, Limited};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{DigitallySignedStruct, SignatureScheme};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::task::AbortOnDropHandle;

use super::access::is_loopback;

pub(super) const PATIENCE: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 64 << 20;

pub struct Client {
    /// `HOST:PORT`.
    pub(super) address: String,
    pub(super) base_path: String,
    /// With the name that the server must have.
    pub(super) tls: Option<(Arc<ClientConfig>, String)>,
    pub(super) token: Option<String>,
    pub(super) patience: Duration,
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
        Ok(Self {
            address: format!("{host}:{}", uri.port_u16().unwrap_or(if is_secure { 443 } else { 80 })),
            base_path: uri.path().trim_end_matches('/').into(),
            tls: if is_secure { Some((tls()?, host.trim_matches(['[', ']']).into())) } else { None },
            token,
            patience: PATIENCE,
        })
    }

    pub fn address(&self) -> &str {
        &self.address
    }

    pub async fn get(&self, path: &str) -> Result<Response<Bytes>> {
        let whole = async {
            let socket = tokio::net::TcpStream::connect(&self.address).await?;
            let Some((config, name)) = &self.tls else { return self.exchange(socket, path).await };
            let connector = tokio_rustls::TlsConnector::from(config.clone());
            self.exchange(connector.connect(ServerName::try_from(name.clone())?, socket).await?, path).await
        };
        tokio::time::timeout(self.patience, whole)
            .await
            .map_err(|_| anyhow!("it did not answer within {:?}", self.patience))?
    }

    async fn exchange(
        &self,
        socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        path: &str,
    ) -> Result<Response<Bytes>> {
        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(socket)).await?;
        let _connection = AbortOnDropHandle::new(tokio::spawn(connection));
        let mut request = http::Request::get(format!("{}{path}", self.base_path)).header(header::HOST, &self.address);
        if let Some(token) = &self.token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.trim()));
        }
        let request = request.body(Empty::<Bytes>::new()).context("the token cannot be sent in a header")?;
        let (head, body) = sender.send_request(request).await?.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| anyhow!(error))?;
        Ok(Response::from_parts(head, body.to_bytes()))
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
