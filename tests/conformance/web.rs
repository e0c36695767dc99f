//! A server on loopback for a probe's requests. It speaks HTTP and HTTPS on one port.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::PrivatePkcs8KeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

/// The first byte that a TLS client sends.
const HANDSHAKE: u8 = 0x16;
/// A client that begins with this gets it back, and may then begin TLS.
const START_TLS: u8 = b'?';

pub struct Web {
    pub port: u16,
    /// Self-signed, in PEM. It names 127.0.0.1 and web.test.
    pub certificate: String,
    /// The Secret `client`, with the one client certificate that it knows.
    pub client_secret: Value,
    /// Each connection holds a copy.
    open: Arc<()>,
    _runtime: Runtime,
}

impl Web {
    pub fn start() -> Self {
        Self::start_on("127.0.0.1")
    }

    pub fn start_on(address: &str) -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".into(), "web.test".into()]).unwrap();
        let client = rcgen::generate_simple_self_signed(["client".into()]).unwrap();
        let (provider, mut roots) = (Arc::new(rustls::crypto::aws_lc_rs::default_provider()), RootCertStore::empty());
        roots.add(client.cert.der().clone()).unwrap();
        let clients =
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).allow_unauthenticated();
        let config = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let config = config.with_client_cert_verifier(clients.build().unwrap());
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
        let (tls, open) = (TlsAcceptor::from(Arc::new(config)), Arc::new(()));

        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind((address, 0))).unwrap();
        let (port, count) = (listener.local_addr().unwrap().port(), Arc::downgrade(&open));
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, tls.clone(), count.upgrade()));
            }
        });
        let [crt, key] = [client.cert.pem(), client.signing_key.serialize_pem()].map(|pem| BASE64_STANDARD.encode(pem));
        let client_secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "client"}, "data": {"tls.crt": crt, "tls.key": key},
        });
        Self { port, certificate: identity.cert.pem(), client_secret, open, _runtime: runtime }
    }

    pub fn open_connections(&self) -> usize {
        Arc::strong_count(&self.open) - 1
    }
}

async fn serve(mut socket: TcpStream, tls: TlsAcceptor, _open: Option<Arc<()>>) -> anyhow::Result<()> {
    let mut first = [0];
    socket.peek(&mut first).await?;
    if first == [START_TLS] {
        socket.read_exact(&mut first).await?;
        socket.write_all(&first).await?;
        socket.peek(&mut first).await?;
    }
    let (scheme, stream) = match first {
        [HANDSHAKE] => {
            let stream = tls.accept(socket).await?;
            (if stream.get_ref().1.peer_certificates().is_some() { "mutual" } else { "https" }, Either::Left(stream))
        }
        _ => ("http", Either::Right(socket)),
    };
    let service = service_fn(|request| answer(scheme, request));
    Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).await?)
}

/// Sends the body back, and the rest of the request in headers.
async fn answer(scheme: &str, request: Request<Incoming>) -> anyhow::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let mut body = body.collect().await?.to_bytes();
    let mut reply = Response::builder().header("x-request", format!("{} {scheme} {}", head.method, head.uri));
    for name in ["x-token", "trimtab-client-certificate"] {
        if let Some(value) = head.headers.get(name) {
            reply = reply.header(name, value);
        }
    }
    match head.uri.path()[1..].split_once('/') {
        Some(("status", code)) => reply = reply.status(code).header("location", "/elsewhere"),
        Some(("bytes", count)) => body = vec![b'x'; count.parse()?].into(),
        _ => anyhow::ensure!(head.uri.path() != "/hang-up"),
    }
    Ok(reply.body(body.into())?)
}
