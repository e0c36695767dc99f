//! TCP connections, which end with the run.
//!
//! | The host | Is | And needs |
//! | --- | --- | --- |
//! | `NAME.NAMESPACE.pod` | a Pod | [`Controller::connects_to_pods`](crate::Controller::connects_to_pods) |
//! | `NAME.NAMESPACE.svc` | a ready Pod of a Service | [`connects_to_services`](crate::Controller::connects_to_services) |
//! | any other | outside the cluster | [`Module::egress_tcp`](crate::Module::egress_tcp) |
//!
//! `std::net::TcpStream` reaches the same hosts, so a blocking library needs no change. A [`Connection`] has the
//! host's own errors, and a [`Harness`](crate::testing::Harness) can answer it.
//!
//! ```
//! use std::io::{BufRead, BufReader, Write};
//! use std::time::Duration;
//! use trimtab_sdk::{Context, Result, net};
//!
//! fn ping(cx: &Context) -> Result<String> {
//!     let mut redis = net::Connection::open(cx, "redis.shop.svc", 6379, Duration::from_secs(5))?;
//!     redis.write_all(b"PING\r\n")?;
//!     let mut reply = String::new();
//!     BufReader::new(redis).read_line(&mut reply)?;
//!     Ok(reply)
//! }
//! ```

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use serde::Serialize;
use serde_json::json;

use crate::{Context, Result, error, json, raw};

/// Well below the most that one call may pass.
const WRITE_SIZE: usize = 1 << 20;

pub(crate) fn milliseconds(time: Duration) -> u32 {
    error::milliseconds(time).try_into().unwrap_or(u32::MAX)
}

/// How the host is to secure a connection. It always verifies the server.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Tls {
    server_name: Option<String>,
    ca: Option<String>,
    client_certificate: Option<String>,
}

impl Tls {
    /// What the server's certificate must name, if not the host.
    pub fn server_name(self, name: &str) -> Self {
        Self { server_name: Some(name.into()), ..self }
    }

    /// Trusts these PEM certificates, in place of the system's and the Handler's.
    pub fn ca(self, pem: &str) -> Self {
        Self { ca: Some(pem.into()), ..self }
    }

    /// Shows the `tls.crt` of this Secret, which the module must be allowed to get.
    pub fn client_certificate(self, secret: &str) -> Self {
        Self { client_certificate: Some(secret.into()), ..self }
    }

    /// From here on the host encrypts what passes through `stream`. Returns the server's certificate, in DER.
    pub fn start(&self, stream: &TcpStream) -> Result<Vec<u8>> {
        // The host gives a socket its connection's number as its port.
        self.start_on(stream.local_addr()?.port().into())
    }

    fn start_on(&self, connection: u32) -> Result<Vec<u8>> {
        Ok(raw::start_tls(connection, Some(&json::text(self)?))?)
    }
}

/// An open connection. `?` keeps the host's reason of an error that reading or writing gives.
#[derive(Debug)]
pub struct Connection {
    number: u32,
    timeout: u32,
}

impl Connection {
    /// `timeout` bounds connecting, and then each read. Through a port-forward, a closed port shows at the first read.
    pub fn open(_cx: &Context, host: &str, port: u16, timeout: Duration) -> Result<Self> {
        let timeout = milliseconds(timeout);
        let number = raw::connect(host, port, Some(&json!({ "timeoutMs": timeout }).to_string()))?;
        Ok(Self { number, timeout })
    }

    /// From here on the host encrypts the connection. Returns the server's certificate, in DER.
    pub fn start_tls(&mut self, tls: &Tls) -> Result<Vec<u8>> {
        tls.start_on(self.number)
    }
}

fn io_error(error: raw::Error) -> io::Error {
    io::Error::new(if error.reason == "Timeout" { ErrorKind::TimedOut } else { ErrorKind::Other }, error)
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.is_empty() {
            return Ok(0);
        }
        let most = buffer.len().try_into().unwrap_or(u32::MAX);
        raw::receive(self.number, most, Some(self.timeout)).map_err(io_error)?.as_slice().read(buffer)
    }
}

impl Write for Connection {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        let part = &data[..data.len().min(WRITE_SIZE)];
        raw::send(self.number, part).map(|()| part.len()).map_err(io_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        raw::close(self.number);
    }
}
