//! The proxy's server. An error closes the host's connection or, over HTTP/2, resets its stream.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Response, header};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use parking_lot::Mutex;
use rcgen::{CertifiedKey, KeyPair};
use rustls::ServerConfig;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::fault::rewrite;
use super::parse::parse;
use super::relay::{Body, Relay};
use super::{Exchange, Fault, Flow, Shared};

pub async fn accept(listener: TcpListener, identity: CertifiedKey<KeyPair>, shared: Arc<Shared>) {
    let provider = rustls::crypto::aws_lc_rs::default_provider().into();
    let tls = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let tls = tls.with_no_client_auth().with_single_cert(vec![identity.cert.into()], identity.signing_key.into());
    let (mut tls, mut connections) = (tls.unwrap(), JoinSet::new());
    while let Ok((stream, _)) = listener.accept().await {
        let http2 = shared.offers_http2.load(Ordering::Relaxed).then(|| b"h2".into());
        tls.alpn_protocols = http2.into_iter().chain([b"http/1.1".into()]).collect();
        connections.spawn(serve(TlsAcceptor::from(Arc::new(tls.clone())), stream, shared.clone()));
    }
}

async fn serve(tls: TlsAcceptor, stream: TcpStream, shared: Arc<Shared>) -> Result<()> {
    stream.set_nodelay(true)?;
    let (stream, served) = (tls.accept(stream).await?, shared.clone());
    let service = service_fn(move |request| receive(served.clone(), request));
    if stream.get_ref().1.alpn_protocol() != Some(b"h2") {
        return Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await?);
    }
    tokio::select! {
        ended = http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), service) => Ok(ended?),
        () = shared.hang_up.notified() => Ok(()),
    }
}

async fn receive(shared: Arc<Shared>, request: http::Request<Incoming>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    // A task of its own, so that it goes on when the host hangs up.
    tokio::spawn(forward(shared, head, body)).await?
}

async fn forward(shared: Arc<Shared>, mut head: http::request::Parts, mut body: Bytes) -> Result<Response<Body>> {
    head.uri = head.uri.path_and_query().unwrap().clone().into();
    let request = parse(&head, &body);
    head.version = http::Version::HTTP_11;
    let is_watch = request.verb == "watch";
    let rule = match shared.faults.lock().iter().find(|(trap, _)| trap.catches(&request)).cloned() {
        Some((trap, Fault::Storm(storm))) => storm.strike(&request).map(|fault| (trap, fault)),
        rule => rule,
    };
    let exchange = Arc::new(Exchange { request: Mutex::new(request), flow: watch::Sender::new(Flow::Open) });
    shared.exchanges.lock().push(exchange.clone());

    for name in [header::HOST, header::CONTENT_LENGTH, header::ACCEPT_ENCODING] {
        head.headers.remove(name);
    }
    match rule.clone() {
        Some((trap, Fault::HoldRequest)) => trap.released.cancelled().await,
        Some((_, Fault::DropRequest)) => bail!("dropped"),
        Some((trap, Fault::Straggle(time))) => {
            tokio::spawn(async move {
                trap.delay(time).await;
                send(&shared, &exchange, head, body).await
            });
            bail!("dropped")
        }
        Some((_, Fault::Refuse(code, reason))) => return answer(code, &status(code, reason)),
        Some((_, Fault::Throttle(seconds))) => {
            let mut refusal = answer(429, &status(429, "TooManyRequests"))?;
            refusal.headers_mut().insert(header::RETRY_AFTER, seconds.into());
            return Ok(refusal);
        }
        Some((_, Fault::Answer(body))) => return answer(200, &body),
        Some((_, Fault::Expire)) => return answer(200, &json!({"type": "ERROR", "object": status(410, "Expired")})),
        Some((_, Fault::RewriteRequest(change))) => body = rewrite(&body, &change)?,
        _ => {}
    }
    let near_end = head.extensions.remove::<OnUpgrade>();
    let (mut head, upstream) = send(&shared, &exchange, head, body).await?.into_parts();

    match &rule {
        Some((trap, Fault::HoldReply)) => trap.released.cancelled().await,
        Some((_, Fault::DelayReply(time))) => tokio::time::sleep(*time).await,
        Some((_, Fault::DropReply)) => bail!("dropped"),
        Some((_, Fault::FailReply(code, reason))) => return answer(*code, &status(*code, reason)),
        _ => {}
    }
    if let Some((near, far)) = near_end.zip(head.extensions.remove::<OnUpgrade>()) {
        tokio::spawn(join(near, far));
    }
    for name in [header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    if is_watch && head.status.is_success() {
        return Ok(Response::from_parts(head, Relay::new(shared, exchange, upstream, rule).into_body()));
    }
    let mut body = upstream.collect().await?.to_bytes();
    match &rule {
        Some((_, Fault::RewriteReply(change))) => body = rewrite(&body, change)?,
        Some((_, Fault::CutReply)) => return Ok(Response::from_parts(head, broken(body.slice(..body.len() / 2)))),
        _ => {}
    }
    Ok(Response::from_parts(head, whole(body)))
}

/// Carries an exec or a port-forward.
async fn join(near: OnUpgrade, far: OnUpgrade) -> Result<()> {
    tokio::io::copy_bidirectional(&mut TokioIo::new(near.await?), &mut TokioIo::new(far.await?)).await?;
    Ok(())
}

async fn send(
    shared: &Shared,
    exchange: &Exchange,
    head: http::request::Parts,
    body: Bytes,
) -> Result<Response<kube::client::Body>> {
    let reply = shared.client.send(http::Request::from_parts(head, body.into())).await?;
    exchange.request.lock().code = Some(reply.status().as_u16());
    Ok(reply)
}

fn status(code: u16, reason: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Status", "status": "Failure",
        "code": code, "reason": reason, "message": format!("the test's proxy says {reason}"),
    })
}

fn answer(code: u16, body: &Value) -> Result<Response<Body>> {
    let head = Response::builder().status(code).header(header::CONTENT_TYPE, "application/json");
    Ok(head.body(whole(format!("{body}\n").into()))?)
}

fn whole(body: Bytes) -> Body {
    Full::new(body).map_err(|never| match never {}).boxed_unsync()
}

fn broken(start: Bytes) -> Body {
    let cut = async {
        // Lets the start go out first.
        tokio::task::yield_now().await;
        bail!("cut")
    };
    StreamBody::new(stream::iter([Ok(Frame::data(start))]).chain(stream::once(cut))).boxed_unsync()
}
