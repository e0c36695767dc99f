//! The proxy's server. An error closes the host's connection.

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::stream;
use http::{Response, header};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::parse::parse;
use super::{Exchange, Fault, Flow, Rewrite, Shared};

type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

pub async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    while let Ok((stream, _)) = listener.accept().await {
        let _ = stream.set_nodelay(true);
        let shared = shared.clone();
        let service = service_fn(move |request| receive(shared.clone(), request));
        connections.spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service));
    }
}

async fn receive(shared: Arc<Shared>, request: http::Request<Incoming>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await?.to_bytes();
    // A task of its own, so that it goes on when the host hangs up.
    tokio::spawn(forward(shared, head, body)).await?
}

async fn forward(shared: Arc<Shared>, mut head: http::request::Parts, mut body: Bytes) -> Result<Response<Body>> {
    let request = parse(&head, &body);
    let is_watch = request.verb == "watch";
    let rule = shared.faults.lock().iter().find(|(trap, _)| trap.catches(&request)).cloned();
    let exchange = Arc::new(Exchange { request: Mutex::new(request), flow: watch::Sender::new(Flow::Open) });
    shared.exchanges.lock().push(exchange.clone());

    match &rule {
        Some((trap, Fault::HoldRequest)) => trap.released.cancelled().await,
        Some((_, Fault::DropRequest)) => bail!("dropped"),
        Some((_, Fault::Refuse(code, reason))) => return answer(*code, &status(*code, reason)),
        Some((_, Fault::Answer(body))) => return answer(200, body),
        Some((_, Fault::Expire)) => return answer(200, &json!({"type": "ERROR", "object": status(410, "Expired")})),
        Some((_, Fault::RewriteRequest(change))) => body = rewrite(&body, change)?,
        _ => {}
    }
    for name in [header::HOST, header::CONTENT_LENGTH, header::ACCEPT_ENCODING] {
        head.headers.remove(name);
    }
    let reply = shared.client.send(http::Request::from_parts(head, body.into())).await?;
    let (mut head, upstream) = reply.into_parts();
    exchange.request.lock().code = Some(head.status.as_u16());

    let mut change = None;
    match rule {
        Some((trap, Fault::HoldReply)) => trap.released.cancelled().await,
        Some((_, Fault::DelayReply(time))) => tokio::time::sleep(time).await,
        Some((_, Fault::DropReply)) => bail!("dropped"),
        Some((_, Fault::RewriteReply(rewrite))) => change = Some(rewrite),
        _ => {}
    }
    for name in [header::CONTENT_LENGTH, header::TRANSFER_ENCODING] {
        head.headers.remove(name);
    }
    let body = if is_watch && head.status.is_success() {
        Relay { shared, exchange, upstream, unsent: Vec::new(), change }.into_body()
    } else {
        let body = upstream.collect().await?.to_bytes();
        whole(change.map_or(Ok(body.clone()), |change| rewrite(&body, &change))?)
    };
    Ok(Response::from_parts(head, body))
}

/// Passes a watch on, an event at a time.
struct Relay {
    shared: Arc<Shared>,
    exchange: Arc<Exchange>,
    upstream: kube::client::Body,
    unsent: Vec<u8>,
    change: Option<Rewrite>,
}

impl Relay {
    fn into_body(self) -> Body {
        let events = stream::try_unfold(self, |mut relay| async move {
            let event = relay.next_unless_stopped().await?;
            anyhow::Ok(event.map(|event| (Frame::data(event), relay)))
        });
        StreamBody::new(events).boxed_unsync()
    }

    async fn next_unless_stopped(&mut self) -> Result<Option<Bytes>> {
        let mut flow = self.exchange.flow.subscribe();
        tokio::select! {
            biased;
            _ = flow.wait_for(|flow| *flow != Flow::Open) => {}
            event = self.next() => return event,
        }
        flow.wait_for(|flow| *flow == Flow::Cut).await?;
        bail!("cut")
    }

    async fn next(&mut self) -> Result<Option<Bytes>> {
        let mut line: Bytes = loop {
            if let Some(end) = self.unsent.iter().position(|byte| *byte == b'\n') {
                let rest = self.unsent.split_off(end + 1);
                break std::mem::replace(&mut self.unsent, rest).into();
            }
            match self.upstream.frame().await.transpose()? {
                Some(frame) => self.unsent.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None => return Ok(None),
            }
        };
        let holds = self.shared.holds.lock().clone();
        for hold in holds {
            if hold.catches(&self.exchange.request.lock()) {
                hold.released.cancelled().await;
            }
        }
        if let Some(change) = &self.change {
            line = rewrite(&line, change)?;
        }
        let event = serde_json::from_slice(&line)?;
        self.exchange.request.lock().events.push(event);
        Ok(Some(line))
    }
}

fn rewrite(body: &[u8], change: &Rewrite) -> Result<Bytes> {
    let mut value = serde_json::from_slice(body)?;
    change(&mut value);
    Ok(format!("{value}\n").into())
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
