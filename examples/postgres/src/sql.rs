//! As much of a PostgreSQL client as the operator needs.

use std::io::{Read, Write};
use std::time::Duration;

use bytes::BytesMut;
use fallible_iterator::FallibleIterator;
use postgres_protocol::authentication::sasl::{ChannelBinding, SCRAM_SHA_256, ScramSha256};
pub use postgres_protocol::escape::{escape_identifier as identifier, escape_literal as literal};
use postgres_protocol::message::backend::{ErrorResponseBody, Message};
use postgres_protocol::message::frontend;
use trimtab_sdk::net::Connection;
use trimtab_sdk::prelude::*;

use crate::api::PORT;

pub struct Client {
    connection: Connection,
    unread: BytesMut,
}

impl Client {
    /// Logs in as the superuser. `timeout` bounds each wait for the server.
    pub fn connect(cx: &Context, host: &str, password: &str, timeout: Duration) -> Result<Self> {
        let mut client = Self { connection: Connection::open(cx, host, PORT, timeout)?, unread: BytesMut::new() };
        // No other role can then put a function of its own in a query's way.
        let settings = [("user", "postgres"), ("application_name", "operator"), ("search_path", "pg_catalog")];
        client.send(|out| frontend::startup_message(settings, out))?;
        let mut scram = ScramSha256::new(password.as_bytes(), ChannelBinding::unsupported());
        loop {
            match client.receive()? {
                Message::AuthenticationSasl(_) => {
                    client.send(|out| frontend::sasl_initial_response(SCRAM_SHA_256, scram.message(), out))?;
                }
                Message::AuthenticationSaslContinue(body) => {
                    scram.update(body.data())?;
                    client.send(|out| frontend::sasl_response(scram.message(), out))?;
                }
                Message::AuthenticationSaslFinal(body) => scram.finish(body.data())?,
                Message::ErrorResponse(body) => return Err(refusal(&body)),
                Message::ReadyForQuery(_) => return Ok(client),
                _ => {}
            }
        }
    }

    /// Returns the first value of the last row, as text.
    pub fn query(&mut self, sql: &str) -> Result<Option<String>> {
        self.send(|out| frontend::query(sql, out))?;
        let mut outcome = Ok(None);
        loop {
            match self.receive()? {
                Message::DataRow(row) => {
                    let first = row.ranges().next()?.flatten();
                    outcome = Ok(first.map(|range| String::from_utf8_lossy(&row.buffer()[range]).into()));
                }
                Message::ErrorResponse(body) => outcome = Err(refusal(&body)),
                Message::ReadyForQuery(_) => return outcome,
                _ => {}
            }
        }
    }

    fn send(&mut self, write: impl FnOnce(&mut BytesMut) -> std::io::Result<()>) -> Result<()> {
        let mut message = BytesMut::new();
        write(&mut message)?;
        Ok(self.connection.write_all(&message)?)
    }

    fn receive(&mut self) -> Result<Message> {
        let mut buffer = [0; 8192];
        loop {
            if let Some(message) = Message::parse(&mut self.unread)? {
                return Ok(message);
            }
            match self.connection.read(&mut buffer)? {
                0 => return Err(Error::new("Unavailable", "PostgreSQL closed the connection")),
                count => self.unread.extend_from_slice(&buffer[..count]),
            }
        }
    }
}

fn refusal(body: &ErrorResponseBody) -> Error {
    let message = body.fields().find(|field| Ok(field.type_() == b'M')).ok().flatten();
    Error::new("PostgresError", String::from_utf8_lossy(message.as_ref().map_or(b"", |field| field.value_bytes())))
}
