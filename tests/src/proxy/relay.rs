//! Passes a watch on, an event at a time.

use std::sync::Arc;

use anyhow::{Result, bail};
use bytes::Bytes;
use futures::stream;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, StreamBody};
use hyper::body::Frame;

use super::fault::rewrite;
use super::{Exchange, Fault, Flow, Shared, Trap};

pub type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

pub struct Relay {
    shared: Arc<Shared>,
    exchange: Arc<Exchange>,
    upstream: kube::client::Body,
    unsent: Vec<u8>,
    rule: Option<(Arc<Trap>, Fault)>,
}

impl Relay {
    pub fn new(
        shared: Arc<Shared>,
        exchange: Arc<Exchange>,
        upstream: kube::client::Body,
        rule: Option<(Arc<Trap>, Fault)>,
    ) -> Self {
        Self { shared, exchange, upstream, unsent: Vec::new(), rule }
    }

    pub fn into_body(self) -> Body {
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
        let Some(mut line) = self.next_line().await? else { return Ok(None) };
        let holds = self.shared.holds.lock().clone();
        for hold in holds {
            if hold.catches(&self.exchange.request.lock()) {
                hold.released.cancelled().await;
            }
        }
        let passed = self.exchange.request.lock().events.len();
        match &self.rule {
            Some((_, Fault::RewriteReply(change))) => line = rewrite(&line, change)?,
            Some((trap, _)) if trap.released.is_cancelled() => {}
            Some((trap, Fault::LagEvents(time))) => trap.delay(*time).await,
            Some((_, Fault::CutAfter(count))) if passed == *count => bail!("cut"),
            Some((_, Fault::SilenceAfter(count))) if passed == *count => std::future::pending().await,
            _ => {}
        }
        let event = serde_json::from_slice(&line)?;
        self.exchange.request.lock().events.push(event);
        Ok(Some(line))
    }

    async fn next_line(&mut self) -> Result<Option<Bytes>> {
        loop {
            if let Some(end) = self.unsent.iter().position(|byte| *byte == b'\n') {
                let rest = self.unsent.split_off(end + 1);
                return Ok(Some(std::mem::replace(&mut self.unsent, rest).into()));
            }
            match self.upstream.frame().await.transpose()? {
                Some(frame) => self.unsent.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None => return Ok(None),
            }
        }
    }
}
