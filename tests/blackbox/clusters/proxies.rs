//! Proxies between the host and the API server.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use trimtab_tests::prelude::*;

use super::{kubeconfig, works_with, writer};

#[test]
fn the_environments_proxy_is_not_used_for_loopback() {
    let (ns, deaf) = (Namespace::fresh(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://{}", deaf.local_addr().unwrap());
    let host = ns.probe(&writer()).env("HTTPS_PROXY", url).env("NO_PROXY", "").env("no_proxy", "").start();
    host.run_of(&ns.create(probe::widget("w"))).ok(0);
}

/// Serves one SOCKS5 client that asks, with no login, for a port of 127.0.0.1.
fn socks(mut client: TcpStream) -> io::Result<u64> {
    let (mut greeting, mut request) = ([0; 3], [0; 10]);
    client.read_exact(&mut greeting)?;
    client.write_all(&[5, 0])?;
    client.read_exact(&mut request)?;
    assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
    let mut server = TcpStream::connect(("127.0.0.1", u16::from_be_bytes([request[8], request[9]])))?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    let (mut from, mut to) = (server.try_clone()?, client.try_clone()?);
    thread::spawn(move || io::copy(&mut from, &mut to));
    io::copy(&mut client, &mut server)
}

#[test]
fn a_kubeconfigs_socks_proxy_is_used() {
    let (ns, listener) = (Namespace::fresh(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (url, (tell, clients)) = (format!("socks5://{}", listener.local_addr().unwrap()), mpsc::channel());
    thread::spawn(move || {
        listener.incoming().flatten().try_for_each(|client| tell.send(thread::spawn(|| socks(client))))
    });
    works_with(&ns, &kubeconfig(&ns, None, |cluster, _| cluster["proxy-url"] = url.into()));
    assert!(clients.try_recv().is_ok());
}
