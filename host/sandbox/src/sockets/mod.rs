//! The TCP client of `wasi:sockets`, turned into [`Call`](crate::Call)s. No socket of the machine is made here.
//!
//! The table holds this module's types under the handles that wasmtime-wasi's bindings name, as only their numbers cross.

mod names;
mod streams;
mod tcp;

use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::p2::SocketError;
use wasmtime_wasi::p2::bindings::sockets::network::{self, ErrorCode};
use wasmtime_wasi::p2::bindings::sockets::{ip_name_lookup, tcp_create_socket};
use wasmtime_wasi::sockets::WasiSocketsView;

pub(crate) use names::Names;

use crate::instance::Guest;

pub(crate) fn add_to_linker(linker: &mut Linker<Guest>) -> Result<()> {
    ip_name_lookup::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    tcp_create_socket::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    wasmtime_wasi::p2::bindings::sockets::tcp::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)
}

fn cast<From: 'static, To: 'static>(handle: &Resource<From>) -> Resource<To> {
    if handle.owned() { Resource::new_own(handle.rep()) } else { Resource::new_borrow(handle.rep()) }
}

impl network::Host for Guest {
    fn convert_error_code(&mut self, error: SocketError) -> Result<ErrorCode> {
        error.downcast()
    }

    fn network_error_code(&mut self, _: Resource<wasmtime::Error>) -> Result<Option<ErrorCode>> {
        Ok(None)
    }
}

impl network::HostNetwork for Guest {
    fn drop(&mut self, handle: Resource<network::Network>) -> Result<()> {
        network::HostNetwork::drop(&mut self.sockets(), handle)
    }
}
