//! WASI as a guest sees it: clocks, randomness and output through the host, and no files or environment.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::io::AsyncWrite;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Result, bail};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::{monotonic_clock, wall_clock};
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use crate::instance::Guest;
use crate::{Call, Host, Reply};

const LONGEST_LINE: usize = 8 << 10;
/// This much of standard error is held back, to go with the fault if the run ends in one.
const LAST_WORDS: usize = 16 << 10;

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_async(linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(linker)?;
    linker.allow_shadowing(true);
    wall_clock::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    crate::sockets::add_to_linker(linker)?;
    linker.allow_shadowing(false);
    Ok(())
}

pub(crate) fn context(host: &dyn Host, stdout: &Output, stderr: &Output) -> Result<WasiCtx> {
    let Some(Reply::Seed(seed)) = host.call(Call::Seed).now_or_never() else { bail!("the host gave no randomness") };
    let mut secure = StdRng::from_seed(seed);
    Ok(WasiCtx::builder()
        // Go's flag package reads it as it starts.
        .arg("module")
        .stdout(stdout.clone())
        .stderr(stderr.clone())
        .insecure_random_seed(u128::from(secure.next_u64()) << 64 | u128::from(secure.next_u64()))
        .insecure_random(StdRng::from_rng(&mut secure))
        .secure_random(secure)
        .max_random_size(1 << 20)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build())
}

impl WasiView for Guest {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl Guest {
    fn time(&self, clock: Call) -> Result<Duration> {
        let Some(Reply::Time(time)) = self.host.call(clock).now_or_never() else { bail!("the host gave no time") };
        Ok(time)
    }
}

impl wall_clock::Host for Guest {
    fn now(&mut self) -> Result<wall_clock::Datetime> {
        let now = self.time(Call::WallClock)?;
        Ok(wall_clock::Datetime { seconds: now.as_secs(), nanoseconds: now.subsec_nanos() })
    }

    fn resolution(&mut self) -> Result<wall_clock::Datetime> {
        Ok(wall_clock::Datetime { seconds: 0, nanoseconds: 1 })
    }
}

impl monotonic_clock::Host for Guest {
    fn now(&mut self) -> Result<u64> {
        Ok(self.time(Call::MonotonicClock)?.as_nanos() as u64)
    }

    fn resolution(&mut self) -> Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = monotonic_clock::Host::now(self)?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    /// No epoch interrupts a sleep, so none lasts past the run's deadline.
    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let left = self.deadline.left().as_nanos() as u64;
        self.clocks().subscribe_duration(nanoseconds.min(left))
    }
}

/// Standard output or standard error, handed to the host a line at a time.
#[derive(Clone)]
pub(crate) struct Output(Arc<Lines>);

struct Lines {
    host: Arc<dyn Host>,
    stream: &'static str,
    held_back: usize,
    pending: Mutex<Vec<u8>>,
}

impl Output {
    pub fn stdout(host: Arc<dyn Host>) -> Self {
        Self(Arc::new(Lines { host, stream: "stdout", held_back: 0, pending: Mutex::default() }))
    }

    pub fn stderr(host: Arc<dyn Host>) -> Self {
        Self(Arc::new(Lines { host, stream: "stderr", held_back: LAST_WORDS, pending: Mutex::default() }))
    }

    pub fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.0.pending.lock())).into_owned()
    }

    pub fn flush_rest(&self) {
        self.take().lines().for_each(|line| self.emit(line.as_bytes()));
    }

    fn append(&self, bytes: &[u8]) {
        let mut pending = self.0.pending.lock();
        pending.extend_from_slice(bytes);
        let mut rest = &pending[..];
        while rest.len() > self.0.held_back {
            let newline = rest.iter().take(LONGEST_LINE).position(|byte| *byte == b'\n').map(|at| at + 1);
            let Some(end) = newline.or((rest.len() >= LONGEST_LINE).then_some(LONGEST_LINE)) else { break };
            self.emit(&rest[..end]);
            rest = &rest[end..];
        }
        let emitted = pending.len() - rest.len();
        pending.drain(..emitted);
    }

    fn emit(&self, line: &[u8]) {
        let line = String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
        if !line.is_empty() {
            self.0.host.call(Call::Output { stream: self.0.stream, line }).now_or_never();
        }
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        // A guest may ignore `check_write`, and no epoch interrupts the host while it splits lines.
        self.append(&bytes[..bytes.len().min(LONGEST_LINE)]);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LONGEST_LINE)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl AsyncWrite for Output {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<std::io::Result<usize>> {
        self.append(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<std::io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
