//! Watches share HTTP/2 connections, and outlive one that dies in silence.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::{fs, thread};

use parking_lot::Mutex;
use trimtab_tests::prelude::*;

/// For each open connection that offered HTTP/2, whether it has gone deaf.
type Connections = Arc<Mutex<Vec<Arc<AtomicBool>>>>;

fn pass_on(mut from: TcpStream, mut to: TcpStream, is_deaf: &AtomicBool) {
    let mut bytes = [0; 16 << 10];
    while let Ok(count @ 1..) = from.read(&mut bytes) {
        if !is_deaf.load(SeqCst) && to.write_all(&bytes[..count]).is_err() {
            break;
        }
    }
    if !is_deaf.load(SeqCst) {
        let _ = to.shutdown(Shutdown::Both);
    }
}

fn relay(mut client: TcpStream, server: &str, connections: &Connections) -> io::Result<()> {
    let (mut server, mut header, is_deaf) = (TcpStream::connect(server)?, [0; 5], Arc::<AtomicBool>::default());
    client.read_exact(&mut header)?;
    let mut hello = vec![0; u16::from_be_bytes([header[3], header[4]]).into()];
    client.read_exact(&mut hello)?;
    if hello.windows(12).any(|protocols| protocols == b"\x02h2\x08http/1.1") {
        connections.lock().push(is_deaf.clone());
    }
    server.write_all(&[&header[..], &hello].concat())?;
    let replies = (server.try_clone()?, client.try_clone()?, is_deaf.clone());
    thread::spawn(move || pass_on(replies.0, replies.1, &replies.2));
    pass_on(client, server, &is_deaf);
    connections.lock().retain(|other| !Arc::ptr_eq(other, &is_deaf));
    Ok(())
}

/// A kubeconfig that leads through a relay of TCP, which leaves TLS as it is.
fn relayed(ns: &Namespace) -> (String, Connections) {
    let (listener, connections) = (TcpListener::bind("127.0.0.1:0").unwrap(), Connections::default());
    let mut file: Value = serde_json::from_slice(&fs::read(ns.admin_account().kubeconfig(None)).unwrap()).unwrap();
    let url = json!(format!("https://{}", listener.local_addr().unwrap()));
    let server = std::mem::replace(&mut file["clusters"][0]["cluster"]["server"], url);
    let open = connections.clone();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (server, open) = (text(&server).replace("https://", ""), open.clone());
            thread::spawn(move || relay(client, &server, &open));
        }
    });
    (ns.file("relayed.json", file.to_string()), connections)
}

#[test]
fn many_watches_take_few_connections_and_a_dead_one_is_replaced() {
    let ns = Namespace::fresh();
    let (kubeconfig, connections) = relayed(&ns);
    let empty = (1..150).map(|n| format!("--namespace=empty-{n}"));
    let host = ns.probe(&Probe::widgets()).args(empty).args(["-n", ns.name(), "--kubeconfig", &kubeconfig]).start();
    host.run_of(&ns.create(probe::widget("w")));
    host.wait_for_metric("trimtab_watches", &[], 150.0);
    eventually("three connections to carry the watches", || {
        let open = connections.lock().len();
        if open == 3 { Ok(()) } else { Err(open) }
    });

    connections.lock().iter().for_each(|is_deaf| is_deaf.store(true, SeqCst));
    // Only a ping can tell: a renewal of the watch would go down the same connection.
    host.rerun(&ns, "w");
}
