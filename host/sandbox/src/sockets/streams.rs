//! An open connection, as WASI's two streams.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use wasmtime::format_err;
use wasmtime_wasi::p2::{InputStream, OutputStream, Pollable, StreamError, StreamResult};

use crate::{Call, Host, Reply};

const CHUNK_BYTES: u32 = 64 << 10;

pub(super) type Pending = BoxFuture<'static, Reply>;

pub(super) fn begin(host: &Arc<dyn Host>, call: Call) -> Pending {
    let host = host.clone();
    Box::pin(async move { host.call(call).await })
}

/// A stream's functions may not wait, so they look at what is under way with this.
pub(super) fn at_once() -> Context<'static> {
    Context::from_waker(Waker::noop())
}

/// The socket and both streams share it, and the last of them closes it.
#[derive(Clone)]
pub(super) struct Connection(Arc<Mutex<State>>);

struct State {
    host: Arc<dyn Host>,
    number: u32,
    sending: Option<Pending>,
    receiving: Option<Pending>,
    unread: Bytes,
    /// Why nothing more can be read, and written.
    ends: [Option<StreamError>; 2],
}

impl Connection {
    pub fn new(host: Arc<dyn Host>, number: u32) -> Self {
        let state = State { host, number, sending: None, receiving: None, unread: Bytes::new(), ends: [None, None] };
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn number(&self) -> u32 {
        self.0.lock().number
    }

    pub fn close(&self) {
        self.0.lock().close();
    }
}

fn failure(reply: Reply) -> StreamError {
    match reply {
        Reply::Error(error) => StreamError::LastOperationFailed(format_err!("{}: {}", error.reason, error.message)),
        _ => StreamError::Closed,
    }
}

/// A failure is told once, and then the stream is closed.
fn check(end: &mut Option<StreamError>) -> StreamResult<()> {
    end.as_mut().map_or(Ok(()), |end| Err(std::mem::replace(end, StreamError::Closed)))
}

impl State {
    fn poll_sent(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(sending) = &mut self.sending else { return Poll::Ready(()) };
        let reply = ready!(sending.poll_unpin(cx));
        self.sending = None;
        self.ends[1] = (!matches!(reply, Reply::Done)).then(|| failure(reply));
        Poll::Ready(())
    }

    fn poll_received(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        // The peer may be waiting for the rest of what was written.
        let _ = self.poll_sent(cx);
        if self.unread.is_empty() && self.ends[0].is_none() {
            let call = Call::Receive { connection: self.number, most: CHUNK_BYTES, timeout_ms: None };
            match ready!(self.receiving.get_or_insert_with(|| begin(&self.host, call)).poll_unpin(cx)) {
                Reply::Bytes(bytes) if !bytes.is_empty() => self.unread = bytes.into(),
                other => self.ends[0] = Some(failure(other)),
            }
            self.receiving = None;
        }
        Poll::Ready(())
    }

    fn close(&mut self) {
        (self.sending, self.receiving) = (None, None);
        self.ends = [Some(StreamError::Closed), Some(StreamError::Closed)];
        self.host.call(Call::Close { connection: self.number }).now_or_never();
    }
}

impl Drop for State {
    fn drop(&mut self) {
        self.close();
    }
}

pub(super) struct Reader(pub Connection);

#[wasmtime_wasi::async_trait]
impl Pollable for Reader {
    async fn ready(&mut self) {
        poll_fn(|cx| self.0.0.lock().poll_received(cx)).await;
    }
}

impl InputStream for Reader {
    fn read(&mut self, most: usize) -> StreamResult<Bytes> {
        let state = &mut *self.0.0.lock();
        if most > 0 && state.poll_received(&mut at_once()).is_ready() && state.unread.is_empty() {
            check(&mut state.ends[0])?;
        }
        Ok(state.unread.split_to(most.min(state.unread.len())))
    }
}

pub(super) struct Writer(pub Connection);

#[wasmtime_wasi::async_trait]
impl Pollable for Writer {
    async fn ready(&mut self) {
        poll_fn(|cx| self.0.0.lock().poll_sent(cx)).await;
    }
}

impl OutputStream for Writer {
    fn check_write(&mut self) -> StreamResult<usize> {
        let state = &mut *self.0.0.lock();
        let is_free = state.poll_sent(&mut at_once()).is_ready();
        check(&mut state.ends[1]).map(|()| if is_free { CHUNK_BYTES as usize } else { 0 })
    }

    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > self.check_write()? {
            return Err(StreamError::trap("it wrote more to a socket than check-write allowed"));
        }
        if !bytes.is_empty() {
            let state = &mut *self.0.0.lock();
            state.sending = Some(begin(&state.host, Call::Send { connection: state.number, data: bytes.into() }));
        }
        self.flush()
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.check_write().map(drop)
    }
}
