//! What the proxy can do to a request.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;

use super::Storm;

type Rewrite = Arc<dyn Fn(&mut Value) + Send + Sync>;

/// "Hold" lasts until the [`Rule`](super::Rule) is released or dropped.
#[derive(Clone)]
pub enum Fault {
    /// The API server gets it on release, even if the host has given up or died by then.
    HoldRequest,
    /// The API server acts at once.
    HoldReply,
    DelayReply(Duration),
    /// Closes the connection. The API server never gets it.
    DropRequest,
    /// Closes the connection once the API server has acted.
    DropReply,
    /// Closes the connection halfway through the reply's body. Not for watches.
    CutReply,
    /// Closes the connection at once. The API server gets it after this time, or on release.
    Straggle(Duration),
    /// Answers with a Status of this code and reason, in the API server's place.
    Refuse(u16, &'static str),
    /// Answers as `Refuse` does, but once the API server has acted.
    FailReply(u16, &'static str),
    /// Answers 429, with a `Retry-After` of so many seconds.
    Throttle(u16),
    /// Answers 200 with this body, in the API server's place.
    Answer(Value),
    /// Answers a watch as the API server does when the version is too old: 200, then an event with 410.
    Expire,
    /// Delays each event of a watch.
    LagEvents(Duration),
    /// Passes so many events of a watch, and breaks the connection in place of the next.
    CutAfter(usize),
    /// Passes so many events of a watch, and from the next on nothing, though it stays open.
    SilenceAfter(usize),
    /// One of the faults above, or none, as the storm's seed decides.
    Storm(Storm),
    /// See [`Fault::rewrite_request`].
    RewriteRequest(Rewrite),
    /// See [`Fault::rewrite_reply`].
    RewriteReply(Rewrite),
}

impl Fault {
    /// Changes a request's JSON body.
    pub fn rewrite_request(change: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self::RewriteRequest(Arc::new(change))
    }

    /// Changes a reply's JSON body, or each event of a watch.
    pub fn rewrite_reply(change: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self::RewriteReply(Arc::new(change))
    }
}

pub(super) fn rewrite(body: &[u8], change: &Rewrite) -> anyhow::Result<Bytes> {
    let mut value = serde_json::from_slice(body)?;
    change(&mut value);
    Ok(format!("{value}\n").into())
}
