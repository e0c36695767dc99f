//! A connection to a port of a Pod.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use futures::{SinkExt, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_tungstenite::tungstenite::error::ProtocolError;
use tokio_tungstenite::tungstenite::{self, Message};
use trimtab_core::Result;
use trimtab_core::access::Request;
use trimtab_core::text::clip;
use trimtab_net::stream::Stream;

use super::{CHUNK_BYTES, Socket, message, open};
use crate::Api;

const DATA: u8 = 0;
const FAILURE: u8 = 1;

struct Forward {
    socket: Socket,
    unread: Bytes,
    /// Each of the two channels begins with the port's number.
    has_begun: [bool; 2],
}

/// The kubelet does not say that it has connected, so a closed port shows at the first read.
pub async fn forward(api: &Api, request: Request, port: u16) -> Result<Stream> {
    let socket = open(api, &request.with("ports", port)).await?;
    Ok(Box::new(Forward { socket, unread: Bytes::new(), has_begun: [false; 2] }))
}

impl AsyncRead for Forward {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        while self.unread.is_empty() {
            let mut bytes = match ready!(self.socket.poll_next_unpin(cx)) {
                Some(Ok(Message::Binary(bytes))) if matches!(bytes.first(), Some(&(DATA | FAILURE))) => bytes,
                None | Some(Err(tungstenite::Error::Protocol(ProtocolError::ResetWithoutClosingHandshake))) => break,
                Some(Ok(Message::Close(_))) => break,
                Some(Ok(_)) => continue,
                Some(Err(error)) => return Poll::Ready(Err(io::Error::other(error))),
            };
            let channel = bytes.get_u8();
            if !std::mem::replace(&mut self.has_begun[usize::from(channel)], true) {
                bytes.advance(bytes.len().min(2));
            }
            if channel == FAILURE && !bytes.is_empty() {
                return Poll::Ready(Err(io::Error::other(clip(&String::from_utf8_lossy(&bytes), 1000).into_owned())));
            }
            self.unread = bytes;
        }
        let count = self.unread.len().min(buffer.remaining());
        buffer.put_slice(&self.unread.split_to(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Forward {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, data: &[u8]) -> Poll<io::Result<usize>> {
        ready!(self.socket.poll_ready_unpin(cx)).map_err(io::Error::other)?;
        let chunk = &data[..data.len().min(CHUNK_BYTES)];
        Poll::Ready(self.socket.start_send_unpin(message(DATA, chunk)).map(|()| chunk.len()).map_err(io::Error::other))
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.poll_flush_unpin(cx).map_err(io::Error::other)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket.poll_close_unpin(cx).map_err(io::Error::other)
    }
}
