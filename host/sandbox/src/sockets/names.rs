//! A name resolves to a made-up address, which `connect` turns back into the name. So the host checks the name
//! before anything looks it up, and DNS is no way out.

use std::net::{IpAddr, Ipv4Addr};

use wasmtime::Result;
use wasmtime::component::Resource;
use wasmtime_wasi::p2::bindings::sockets::ip_name_lookup::{Host, HostResolveAddressStream, ResolveAddressStream};
use wasmtime_wasi::p2::bindings::sockets::network::{ErrorCode, IpAddress, Network};
use wasmtime_wasi::p2::{DynPollable, Pollable, SocketResult, subscribe};

use super::cast;
use crate::instance::Guest;

/// In a range that IANA keeps reserved.
const PREFIX: [u8; 3] = [240, 0, 0];
const LONGEST_NAME: usize = 253;

#[derive(Default)]
pub(crate) struct Names(Vec<String>);

impl Names {
    fn address_of(&mut self, name: String) -> Result<IpAddr, ErrorCode> {
        if let Ok(address) = name.trim_matches(['[', ']']).parse() {
            return Ok(address);
        }
        if name.is_empty() || name.len() > LONGEST_NAME {
            return Err(ErrorCode::InvalidArgument);
        }
        let known = self.0.iter().position(|known| *known == name);
        let last = u8::try_from(known.unwrap_or(self.0.len())).map_err(|_| ErrorCode::OutOfMemory)?;
        self.0.extend(known.is_none().then_some(name));
        Ok(Ipv4Addr::new(PREFIX[0], PREFIX[1], PREFIX[2], last).into())
    }

    pub(super) fn host_at(&self, address: IpAddr) -> String {
        let name = match address {
            IpAddr::V4(v4) if v4.octets()[..3] == PREFIX => self.0.get(usize::from(v4.octets()[3])),
            _ => None,
        };
        name.cloned().unwrap_or_else(|| address.to_string())
    }
}

struct Resolved(Option<IpAddr>);

#[wasmtime_wasi::async_trait]
impl Pollable for Resolved {
    async fn ready(&mut self) {}
}

impl Host for Guest {
    fn resolve_addresses(
        &mut self,
        _: Resource<Network>,
        name: String,
    ) -> SocketResult<Resource<ResolveAddressStream>> {
        Ok(cast(&self.table.push(Resolved(Some(self.names.address_of(name)?)))?))
    }
}

impl HostResolveAddressStream for Guest {
    fn resolve_next_address(&mut self, stream: Resource<ResolveAddressStream>) -> SocketResult<Option<IpAddress>> {
        Ok(self.table.get_mut::<Resolved>(&cast(&stream))?.0.take().map(Into::into))
    }

    fn subscribe(&mut self, stream: Resource<ResolveAddressStream>) -> Result<Resource<DynPollable>> {
        subscribe::<Resolved>(&mut self.table, cast(&stream))
    }

    fn drop(&mut self, stream: Resource<ResolveAddressStream>) -> Result<()> {
        Ok(self.table.delete::<Resolved>(cast(&stream)).map(drop)?)
    }
}
