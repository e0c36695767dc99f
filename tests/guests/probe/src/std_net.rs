//! The `std-net` step, which only this probe has.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, UdpSocket};
use std::time::Duration;

use trimtab_sdk::net::Tls;
use trimtab_sdk::raw::Error;

use crate::step::Step;

/// Sends `data` to `address`, and reads `length` bytes, or all.
pub fn talk(step: &Step) -> Result<String, Error> {
    let talk = || {
        match step.text("as") {
            "listener" => return TcpListener::bind(step.text("address")).map(|_| String::new()),
            "udp" => return UdpSocket::bind(step.text("address")).map(|_| String::new()),
            _ => {}
        }
        let mut stream = TcpStream::connect(step.text("address"))?;
        stream.set_read_timeout(step.number("timeout").map(Duration::from_millis))?;
        if step.text("as") == "tls" {
            Tls::default().start(&stream).map_err(|error| io::Error::other(error.to_string()))?;
        }
        stream.write_all(step.text("data").as_bytes())?;
        io::read_to_string(stream.take(step.number("length").unwrap_or(u64::MAX)))
    };
    talk().map_err(|error| Error { reason: format!("{:?}", error.kind()), message: error.to_string(), status: None })
}
