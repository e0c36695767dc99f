//! Exec and port-forward, over the API server's WebSockets. The first byte of each message names its channel.

mod exec;
mod forward;

use hyper::upgrade::Upgraded;
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Role, WebSocketConfig};
use trimtab_core::access::Request;
use trimtab_core::{Error, Result};

pub use exec::{Output, exec};
pub use forward::forward;

use crate::Api;
use crate::api::within_request_timeout;
use crate::transport::Query;

/// The kubelet sends 32 KiB at a time.
const MAX_MESSAGE_BYTES: usize = 128 << 10;
const CHUNK_BYTES: usize = 32 << 10;

type Socket = WebSocketStream<TokioIo<Upgraded>>;

pub(crate) fn websocket_headers(request: &Request) -> [(&'static str, String); 5] {
    // Only v5 can end stdin, and port-forward has only v4.
    let version = if request.subresource.as_deref() == Some("exec") { 5 } else { 4 };
    [
        ("connection", "Upgrade".into()),
        ("upgrade", "websocket".into()),
        ("sec-websocket-version", "13".into()),
        ("sec-websocket-key", generate_key()),
        ("sec-websocket-protocol", format!("v{version}.channel.k8s.io")),
    ]
}

async fn open(api: &Api, request: &Request) -> Result<Socket> {
    let response = within_request_timeout(api.open(Query::Resource(request))).await?;
    let upgraded = hyper::upgrade::on(response).await.map_err(|error| {
        Error::unavailable(format!(
            "no WebSocket to {request} was opened ({error}). A proxy in between must allow them"
        ))
    })?;
    let config = WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .write_buffer_size(0)
        .max_message_size(Some(MAX_MESSAGE_BYTES))
        .max_frame_size(Some(MAX_MESSAGE_BYTES));
    Ok(Socket::from_raw_socket(TokioIo::new(upgraded), Role::Client, Some(config)).await)
}

fn message(channel: u8, data: &[u8]) -> Message {
    Message::binary([&[channel], data].concat())
}
