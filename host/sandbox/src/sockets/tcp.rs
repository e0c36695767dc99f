//! A TCP socket that can connect, and do nothing else. Its local port is its connection's number, by which a guest
//! starts TLS on it.

use std::future::poll_fn;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddressFamily, IpSocketAddress, Network};
use wasmtime_wasi::p2::bindings::sockets::tcp::{self, HostTcpSocket, ShutdownType, TcpSocket};
use wasmtime_wasi::p2::bindings::sockets::tcp_create_socket;
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, DynPollable, Pollable, SocketResult, subscribe};

use super::cast;
use super::streams::{Connection, Pending, Reader, Writer, at_once, begin};
use crate::instance::Guest;
use crate::{Call, Host, Reply};

type Handle = Resource<TcpSocket>;
type Streams = (Resource<DynInputStream>, Resource<DynOutputStream>);

struct Socket {
    host: std::sync::Arc<dyn Host>,
    family: IpAddressFamily,
    peer: Option<IpSocketAddress>,
    phase: Phase,
}

enum Phase {
    New,
    Connecting(Pending),
    /// The guest has yet to ask how it went.
    Answered(Result<Connection, ErrorCode>),
    Open(Connection),
    Failed,
}

impl Socket {
    fn poll_answer(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let Phase::Connecting(pending) = &mut self.phase {
            // WASI has no room for the message, which the host logs and `why` shows.
            self.phase = Phase::Answered(match ready!(pending.poll_unpin(cx)) {
                Reply::Connection(number) => Ok(Connection::new(self.host.clone(), number)),
                Reply::Error(error) => Err(match &*error.reason {
                    "NotDeclared" | "Forbidden" | "OutOfScope" => ErrorCode::AccessDenied,
                    "LimitExceeded" => ErrorCode::NewSocketLimit,
                    "Timeout" => ErrorCode::Timeout,
                    "Invalid" => ErrorCode::InvalidArgument,
                    "NotFound" => ErrorCode::RemoteUnreachable,
                    _ => ErrorCode::ConnectionRefused,
                }),
                _ => Err(ErrorCode::Unknown),
            });
        }
        Poll::Ready(())
    }

    fn connection(&self) -> Result<&Connection, ErrorCode> {
        if let Phase::Open(connection) = &self.phase { Ok(connection) } else { Err(ErrorCode::InvalidState) }
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Socket {
    async fn ready(&mut self) {
        poll_fn(|cx| self.poll_answer(cx)).await;
    }
}

impl Guest {
    fn socket(&mut self, handle: &Handle) -> SocketResult<&mut Socket> {
        Ok(self.table.get_mut(&cast(handle))?)
    }
}

impl tcp_create_socket::Host for Guest {
    fn create_tcp_socket(&mut self, family: IpAddressFamily) -> SocketResult<Handle> {
        Ok(cast(&self.table.push(Socket { host: self.host.clone(), family, peer: None, phase: Phase::New })?))
    }
}

impl tcp::Host for Guest {}

/// The host sets its own connections up, so a guest's settings are taken and change nothing.
macro_rules! settings {
    ($($get:ident, $set:ident: $type:ty = $value:expr;)*) => {$(
        fn $get(&mut self, _: Handle) -> SocketResult<$type> {
            Ok($value)
        }

        fn $set(&mut self, _: Handle, _: $type) -> SocketResult<()> {
            Ok(())
        }
    )*};
}

impl HostTcpSocket for Guest {
    fn start_connect(&mut self, handle: Handle, _: Resource<Network>, peer: IpSocketAddress) -> SocketResult<()> {
        let address = SocketAddr::from(peer);
        let call = Call::Connect { host: self.names.host_at(address.ip()), port: address.port(), options: None };
        let socket = self.socket(&handle)?;
        if !matches!(socket.phase, Phase::New) {
            return Err(ErrorCode::InvalidState.into());
        }
        (socket.peer, socket.phase) = (Some(peer), Phase::Connecting(begin(&socket.host, call)));
        Ok(())
    }

    fn finish_connect(&mut self, handle: Handle) -> SocketResult<Streams> {
        let socket = self.socket(&handle)?;
        if socket.poll_answer(&mut at_once()).is_pending() {
            return Err(ErrorCode::WouldBlock.into());
        }
        let Phase::Answered(answer) = &socket.phase else { return Err(ErrorCode::NotInProgress.into()) };
        let answer = answer.clone();
        socket.phase = answer.clone().map_or(Phase::Failed, Phase::Open);
        let reader: DynInputStream = Box::new(Reader(answer.clone()?));
        let writer: DynOutputStream = Box::new(Writer(answer?));
        Ok((self.table.push(reader)?, self.table.push(writer)?))
    }

    fn local_address(&mut self, handle: Handle) -> SocketResult<IpSocketAddress> {
        let socket = self.socket(&handle)?;
        let address: IpAddr = match socket.family {
            IpAddressFamily::Ipv4 => Ipv4Addr::LOCALHOST.into(),
            IpAddressFamily::Ipv6 => Ipv6Addr::LOCALHOST.into(),
        };
        Ok(SocketAddr::new(address, socket.connection()?.number() as u16).into())
    }

    fn remote_address(&mut self, handle: Handle) -> SocketResult<IpSocketAddress> {
        let socket = self.socket(&handle)?;
        Ok(socket.connection().ok().and(socket.peer).ok_or(ErrorCode::InvalidState)?)
    }

    fn address_family(&mut self, handle: Handle) -> Result<IpAddressFamily> {
        Ok(self.table.get::<Socket>(&cast(&handle))?.family)
    }

    fn subscribe(&mut self, handle: Handle) -> Result<Resource<DynPollable>> {
        subscribe::<Socket>(&mut self.table, cast(&handle))
    }

    /// A port-forward cannot close one direction alone.
    fn shutdown(&mut self, handle: Handle, how: ShutdownType) -> SocketResult<()> {
        let connection = self.socket(&handle)?.connection()?;
        matches!(how, ShutdownType::Both).then(|| connection.close()).ok_or(ErrorCode::NotSupported.into())
    }

    fn drop(&mut self, handle: Handle) -> Result<()> {
        Ok(self.table.delete::<Socket>(cast(&handle)).map(drop)?)
    }

    async fn start_bind(&mut self, _: Handle, _: Resource<Network>, _: IpSocketAddress) -> SocketResult<()> {
        Err(ErrorCode::AccessDenied.into())
    }

    fn finish_bind(&mut self, _: Handle) -> SocketResult<()> {
        Err(ErrorCode::NotInProgress.into())
    }

    async fn start_listen(&mut self, _: Handle) -> SocketResult<()> {
        Err(ErrorCode::AccessDenied.into())
    }

    fn finish_listen(&mut self, _: Handle) -> SocketResult<()> {
        Err(ErrorCode::NotInProgress.into())
    }

    fn accept(&mut self, _: Handle) -> SocketResult<(Handle, Resource<DynInputStream>, Resource<DynOutputStream>)> {
        Err(ErrorCode::InvalidState.into())
    }

    fn is_listening(&mut self, _: Handle) -> Result<bool> {
        Ok(false)
    }

    fn set_listen_backlog_size(&mut self, _: Handle, _: u64) -> SocketResult<()> {
        Ok(())
    }

    settings! {
        keep_alive_enabled, set_keep_alive_enabled: bool = true;
        keep_alive_idle_time, set_keep_alive_idle_time: u64 = 30_000_000_000;
        keep_alive_interval, set_keep_alive_interval: u64 = 75_000_000_000;
        keep_alive_count, set_keep_alive_count: u32 = 9;
        hop_limit, set_hop_limit: u8 = 64;
        receive_buffer_size, set_receive_buffer_size: u64 = 64 << 10;
        send_buffer_size, set_send_buffer_size: u64 = 64 << 10;
    }
}
