//! Stands in for Pods and servers outside Wasm.

use std::collections::{HashMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use super::imports::{Session, answer, error, parse, session};
use super::{Call, Harness};
use crate::raw::{Error, Output};

type Program = Arc<dyn Fn(&str, &[String], &[u8]) -> Output + Send + Sync>;
type Server = Arc<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Peers {
    program: Option<Program>,
    logs: HashMap<String, String>,
    servers: HashMap<(String, u16), Server>,
}

impl fmt::Debug for Peers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Peers").field("logs", &self.logs).field("servers", &self.servers.keys()).finish_non_exhaustive()
    }
}

pub(super) struct Open {
    server: Server,
    unread: VecDeque<u8>,
}

impl Harness {
    /// Answers every exec, given its Pod, its command and its input.
    pub fn exec(mut self, program: impl Fn(&str, &[String], &[u8]) -> Output + Send + Sync + 'static) -> Self {
        self.peers.program = Some(Arc::new(program));
        self
    }

    /// Sets a Pod's log.
    pub fn logs(mut self, pod: &str, text: &str) -> Self {
        self.peers.logs.insert(pod.into(), text.into());
        self
    }

    /// Answers each [`Connection`](crate::net::Connection) to this host and port. `server` is given no bytes as the
    /// connection opens, and then each write. A read past what it has returned finds the connection closed.
    pub fn server(mut self, host: &str, port: u16, server: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static) -> Self {
        self.peers.servers.insert((host.into(), port), Arc::new(server));
        self
    }
}

fn slot(session: &mut Session, connection: u32) -> Option<&mut Option<Open>> {
    session.connections.get_mut((connection as usize).checked_sub(1)?)
}

fn open(session: &mut Session, connection: u32) -> Result<&mut Open, Error> {
    let found = slot(session, connection).and_then(Option::as_mut);
    found.ok_or_else(|| error("Invalid", format!("this run has no open connection {connection}")))
}

/// Runs a program in a container. Options: `namespace`, `container`, `timeoutMs`.
pub fn exec(pod: &str, command: &[String], stdin: &[u8], options: Option<&str>) -> Result<Output, Error> {
    let call = Call::Exec { pod: pod.into(), command: command.into(), stdin: stdin.into(), options: parse(options)? };
    let program = answer(call, |session| session.harness.peers.program.clone())?;
    Ok(program.expect("no answer to an exec: add one with `Harness::exec`")(pod, command, stdin))
}

/// Reads a log. Options: `namespace`, `container`, `tailLines`, `sinceSeconds`, `previous`, `timestamps`.
pub fn logs(pod: &str, options: Option<&str>) -> Result<String, Error> {
    let call = Call::Logs { pod: pod.into(), options: parse(options)? };
    let log = answer(call, |session| session.harness.peers.logs.get(pod).cloned())?;
    Ok(log.unwrap_or_else(|| panic!("no log of {pod}: add one with `Harness::logs`")))
}

/// Opens a connection. Option: `timeoutMs`.
pub fn connect(host: &str, port: u16, _options: Option<&str>) -> Result<u32, Error> {
    let number = answer(Call::Connect { host: host.into(), port }, |session| {
        let server = session.harness.peers.servers.get(&(host.into(), port))?.clone();
        session.connections.push(Some(Open { unread: server(&[]).into(), server }));
        Some(session.connections.len() as u32)
    })?;
    Ok(number.unwrap_or_else(|| panic!("no server at {host}:{port}: add one with `Harness::server`")))
}

/// Has the host encrypt a connection. Options: `serverName`, `ca`, `clientCertificate`.
pub fn start_tls(connection: u32, options: Option<&str>) -> Result<Vec<u8>, Error> {
    let call = Call::StartTls { connection, options: parse(options)? };
    answer(call, |session| open(session, connection).map(|_| Vec::new()))?
}

/// Sends all of the bytes.
pub fn send(connection: u32, data: &[u8]) -> Result<(), Error> {
    answer(Call::Send { connection, data: data.into() }, |session| {
        open(session, connection).map(|open| open.unread.extend((open.server)(data)))
    })?
}

/// Waits for up to so many bytes. None means that the peer has closed.
pub fn receive(connection: u32, most: u32, _timeout: Option<u32>) -> Result<Vec<u8>, Error> {
    session(|session| {
        let unread = &mut open(session, connection)?.unread;
        Ok(unread.drain(..unread.len().min(most as usize)).collect())
    })
}

/// Closes a connection.
pub fn close(connection: u32) {
    // A test's panic must not become a second one.
    if !std::thread::panicking() {
        session(|session| slot(session, connection).map(Option::take));
    }
}
