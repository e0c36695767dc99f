//! A server on loopback for a probe's HTTP requests. It speaks HTTP and HTTPS on one port.

use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use tokio_rustls::TlsAcceptor;
use tokio_util::either::Either;

/// The first byte that a TLS client sends.
const HANDSHAKE: u8 = 0x16;

pub struct Web {
    pub port: u16,
    /// Self-signed, in PEM.
    pub certificate: String,
    _runtime: Runtime,
}

impl Web {
    pub fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth();
        let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
        let tls = TlsAcceptor::from(Arc::new(config));

        let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let port = listener.local_addr().unwrap().port();
        runtime.spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(serve(socket, tls.clone()));
            }
        });
        Self { port, certificate: identity.cert.pem(), _runtime: runtime }
    }
}

async fn serve(socket: TcpStream, tls: TlsAcceptor) -> anyhow::Result<()> {
    let mut first = [0];
    socket.peek(&mut first).await?;
    let (scheme, stream) = match first {
        [HANDSHAKE] => ("https", Either::Left(tls.accept(socket).await?)),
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
    if let Some(token) = head.headers.get("x-token") {
        reply = reply.header("x-token", token);
    }
    match head.uri.path()[1..].split_once('/') {
        Some(("status", code)) => reply = reply.status(code).header("location", "/elsewhere"),
        Some(("bytes", count)) => body = vec![b'x'; count.parse()?].into(),
        _ => anyhow::ensure!(head.uri.path() != "/hang-up"),
    }
    Ok(reply.body(body.into())?)
}
