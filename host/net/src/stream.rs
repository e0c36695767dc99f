//! A connection of any kind, on which TLS can begin at any point.

use std::io;
use std::sync::Arc;

use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsConnector;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// Also returns the server's certificate.
pub async fn start_tls(stream: Stream, config: Arc<ClientConfig>, server_name: &str) -> io::Result<(Stream, Vec<u8>)> {
    let name = ServerName::try_from(server_name.to_owned()).map_err(io::Error::other)?;
    let secured = TlsConnector::from(config).connect(name, stream).await?;
    let certificate = secured.get_ref().1.peer_certificates().and_then(<[_]>::first).map(|it| it.to_vec());
    Ok((Box::new(secured), certificate.unwrap_or_default()))
}
