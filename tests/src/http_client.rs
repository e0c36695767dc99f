//! One blocking HTTP connection to a server of the host's, with or without TLS.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::Value;

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub struct Connection {
    stream: BufReader<Box<dyn Stream>>,
    address: String,
    /// What the server showed, in DER.
    pub certificate: Vec<u8>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    /// In lower case.
    pub head: String,
    pub body: String,
}

impl Reply {
    /// Asserts success.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.body);
        serde_json::from_str(&self.body).unwrap()
    }
}

fn connect(address: &str) -> io::Result<TcpStream> {
    let socket = TcpStream::connect(address)?;
    socket.set_nodelay(true).map(|()| socket)
}

impl Connection {
    pub fn plain(address: &str) -> Self {
        Self {
            stream: BufReader::new(Box::new(connect(address).unwrap())),
            address: address.into(),
            certificate: Vec::new(),
        }
    }

    /// All in PEM. `identity` is a client's certificate and its key.
    pub fn tls(address: &str, ca: &str, identity: Option<(&str, &str)>) -> io::Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(CertificateDer::pem_slice_iter(ca.as_bytes()).flatten());
        let config = ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
        let config = match identity {
            None => config.with_no_client_auth(),
            Some((certificate, key)) => {
                let chain = vec![CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap()];
                config.with_client_auth_cert(chain, PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap()).unwrap()
            }
        };
        let (mut tls, mut socket) =
            (ClientConnection::new(Arc::new(config), "127.0.0.1".try_into().unwrap()).unwrap(), connect(address)?);
        while tls.is_handshaking() {
            tls.complete_io(&mut socket)?;
        }
        let certificate = tls.peer_certificates().unwrap()[0].to_vec();
        Ok(Self {
            stream: BufReader::new(Box::new(StreamOwned::new(tls, socket))),
            address: address.into(),
            certificate,
        })
    }

    #[track_caller]
    pub fn get(&mut self, path: &str, headers: &[(&str, &str)]) -> Reply {
        self.send("GET", path, headers, "").unwrap()
    }

    #[track_caller]
    pub fn post(&mut self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, &[], &body.to_string()).unwrap()
    }

    /// `headers` take the place of the usual `host` and `content-length`.
    pub fn send(&mut self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> io::Result<Reply> {
        let length = body.len().to_string();
        let usual = [("host", self.address.as_str()), ("content-length", &length)];
        let usual = usual.iter().filter(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let lines: String = usual.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.stream.get_mut().write_all(format!("{method} {path} HTTP/1.1\r\n{lines}\r\n{body}").as_bytes())?;
        self.stream.get_mut().flush()?;
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if self.stream.read_line(&mut head)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        head.make_ascii_lowercase();
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        self.stream.read_exact(&mut body)?;
        Ok(Reply { status: head[9..12].parse().unwrap(), body: String::from_utf8_lossy(&body).into(), head })
    }
}
