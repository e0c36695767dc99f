//! A run's open connections.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use trimtab_core::access::Endpoint;
use trimtab_core::{Error, Result};
use trimtab_net::stream::Stream;

use super::outbound::{milliseconds, within};
use crate::memory::Reservation;

const AT_ONCE: usize = 16;
const IN_A_RUN: u32 = 1024;
const MAX_READ_BYTES: u32 = 64 << 10;
/// What one connection may hold in the host: its reads, and the buffers of TLS and of a WebSocket.
pub(super) const BUFFER_BYTES: usize = 384 << 10;

pub(super) struct Connection {
    pub peer: Endpoint,
    /// Each is absent once a TLS handshake has failed.
    reader: tokio::sync::Mutex<Option<ReadHalf<Stream>>>,
    writer: tokio::sync::Mutex<Option<WriteHalf<Stream>>>,
    _buffers: Reservation,
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.peer.host, self.peer.port)
    }
}

impl Connection {
    pub fn new(peer: Endpoint, stream: Stream, buffers: Reservation) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self { peer, reader: Some(reader).into(), writer: Some(writer).into(), _buffers: buffers }
    }

    fn broken(&self, why: impl fmt::Display) -> Error {
        Error::unavailable(format!("the connection to {self} broke: {why}"))
    }

    pub async fn send(&self, data: &[u8]) -> Result<()> {
        let mut writer = self.writer.lock().await;
        let writer = writer.as_mut().ok_or_else(|| self.broken("TLS failed"))?;
        writer.write_all(data).await.map_err(|why| self.broken(why))?;
        writer.flush().await.map_err(|why| self.broken(why))
    }

    pub async fn receive(&self, most: u32, timeout_ms: Option<u32>) -> Result<Vec<u8>> {
        if most == 0 {
            return Err(Error::invalid("receive needs room for at least one byte"));
        }
        let read = async {
            let (mut reader, most) = (self.reader.lock().await, most.min(MAX_READ_BYTES));
            let (reader, mut bytes) =
                (reader.as_mut().ok_or_else(|| self.broken("TLS failed"))?, Vec::with_capacity(most as usize));
            reader.take(most.into()).read_buf(&mut bytes).await.map(|_| bytes).map_err(|why| self.broken(why))
        };
        within(milliseconds(timeout_ms).unwrap_or(Duration::MAX), &format!("waiting for {self}"), read).await
    }

    /// Puts what `wrap` makes of the stream in its place.
    pub async fn wrap<T, F: Future<Output = Result<(Stream, T)>>>(&self, wrap: impl FnOnce(Stream) -> F) -> Result<T> {
        let (Ok(mut reader), Ok(mut writer)) = (self.reader.try_lock(), self.writer.try_lock()) else {
            return Err(Error::invalid("TLS cannot begin while a read or a write is under way"));
        };
        let (plain_reader, plain_writer) = reader.take().zip(writer.take()).ok_or_else(|| self.broken("TLS failed"))?;
        let (stream, more) = wrap(plain_reader.unsplit(plain_writer)).await?;
        (*reader, *writer) = Some(tokio::io::split(stream)).unzip();
        Ok(more)
    }
}

/// A number, and the right to one of the connections that may be open.
pub(super) struct Place(u32, OwnedSemaphorePermit);

#[derive(Default)]
pub(super) struct Connections(Mutex<Table>);

#[derive(Default)]
struct Table {
    last: u32,
    open: HashMap<u32, (Arc<Connection>, OwnedSemaphorePermit)>,
    /// Made at first use, as few runs connect.
    free: Option<Arc<Semaphore>>,
}

impl Connections {
    pub fn make_room(&self) -> Result<Place> {
        let table = &mut *self.0.lock();
        let free = table.free.get_or_insert_with(|| Arc::new(Semaphore::new(AT_ONCE))).clone();
        let permit = free.try_acquire_owned().ok().filter(|_| table.last < IN_A_RUN).ok_or_else(|| {
            Error::limit(format!(
                "a run may have {AT_ONCE} connections at once, and {IN_A_RUN} in all. Close or reuse some"
            ))
        })?;
        table.last += 1;
        Ok(Place(table.last, permit))
    }

    pub fn add(&self, Place(number, permit): Place, connection: Connection) -> u32 {
        self.0.lock().open.insert(number, (Arc::new(connection), permit));
        number
    }

    pub fn get(&self, number: u32) -> Result<Arc<Connection>> {
        let found = self.0.lock().open.get(&number).map(|(connection, _)| connection.clone());
        found.ok_or_else(|| Error::invalid(format!("this run has no open connection {number}")))
    }

    pub fn close(&self, number: u32) {
        self.0.lock().open.remove(&number);
    }

    pub fn close_all(&self) {
        self.0.lock().open.clear();
    }
}
