//! A scripted registry on loopback, for what the real one cannot be made to do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use trimtab_tests::prelude::*;

#[derive(Clone, Debug)]
pub struct Asked {
    pub method: String,
    pub target: String,
    pub authorization: Option<String>,
    pub body: String,
    pub at: Instant,
}

pub enum Answer {
    /// A status, header lines and a body.
    Reply(u16, String, Vec<u8>),
    /// Sends these bytes, and then nothing until the client leaves.
    Hang(&'static str),
}

pub struct Mock {
    /// `127.0.0.1:PORT`.
    pub address: String,
    asked: Arc<Mutex<Vec<Asked>>>,
}

pub fn ok(body: impl Into<Vec<u8>>) -> Answer {
    Answer::Reply(200, String::new(), body.into())
}

pub fn status(code: u16, header: &str) -> Answer {
    Answer::Reply(code, if header.is_empty() { String::new() } else { format!("{header}\r\n") }, Vec::new())
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("sha256:{:x}", Sha256::digest(bytes))
}

pub fn probe_wasm() -> Vec<u8> {
    std::fs::read(module("probe")).unwrap()
}

pub fn manifest_of(digest: &str, size: usize) -> String {
    let config = json!({"mediaType": "application/vnd.wasm.config.v0+json", "digest": sha256("{}"), "size": 2});
    let layer = json!({"mediaType": "application/wasm", "digest": digest, "size": size});
    json!({"schemaVersion": 2, "config": config, "layers": [layer]}).to_string()
}

pub fn probe_manifest() -> String {
    let wasm = probe_wasm();
    manifest_of(&sha256(&wasm), wasm.len())
}

/// Answers as a registry that holds the probe under every name.
pub fn serve_probe(asked: &Asked) -> Answer {
    if asked.target.contains("/manifests/") { ok(probe_manifest()) } else { ok(probe_wasm()) }
}

fn read_request(socket: &TcpStream) -> Option<Asked> {
    let mut reader = BufReader::new(socket);
    let head: Vec<String> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)).map(str::to_owned);
    let mut body = String::new();
    reader
        .take(header("content-length: ").map_or(0, |length| length.parse().unwrap()))
        .read_to_string(&mut body)
        .ok()?;
    let mut words = head.first()?.split(' ').map(String::from);
    Some(Asked {
        method: words.next()?,
        target: words.next()?,
        authorization: header("authorization: "),
        body,
        at: Instant::now(),
    })
}

impl Mock {
    pub fn start(script: impl Fn(&Asked) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mock = Self { address: listener.local_addr().unwrap().to_string(), asked: Arc::default() };
        let (record, script) = (mock.asked.clone(), Arc::new(script));
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let (record, script) = (record.clone(), script.clone());
                std::thread::spawn(move || {
                    let asked = read_request(&socket)?;
                    record.lock().push(asked.clone());
                    match script(&asked) {
                        Answer::Reply(code, headers, body) => {
                            let head = format!(
                                "HTTP/1.1 {code} \r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n",
                                body.len()
                            );
                            socket.write_all(&[head.as_bytes(), &body].concat()).ok()
                        }
                        Answer::Hang(start) => {
                            socket.write_all(start.as_bytes()).ok()?;
                            socket.read_to_end(&mut Vec::new()).ok().map(drop)
                        }
                    }
                });
            }
        });
        mock
    }

    pub fn image(&self, name: &str) -> String {
        format!("{}/{name}", self.address)
    }

    /// The requests so far with this in their target.
    pub fn asked(&self, part: &str) -> Vec<Asked> {
        self.asked.lock().iter().filter(|asked| asked.target.contains(part)).cloned().collect()
    }
}
