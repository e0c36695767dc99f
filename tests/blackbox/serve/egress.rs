//! A module's HTTP requests. Every one is aimed at the test's own server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::pki_types::PrivateKeyDer;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use trimtab_tests::prelude::*;
use trimtab_tests::serve::Manifests;

use super::support::{Tenant, refused, vacant};

struct Server {
    port: u16,
    /// The request line and headers of each request.
    heads: Arc<Mutex<Vec<String>>>,
}

impl Server {
    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), heads: Arc::default() };
        let heads = server.heads.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                // The host hangs up on what it refuses.
                let _ = match &tls {
                    Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls.clone()).unwrap(), stream), &heads),
                    None => answer(stream, &heads),
                };
            }
        });
        server
    }

    fn endpoint(&self, host: &str) -> Value {
        json!({"host": host, "port": self.port})
    }

    /// A probe that declares this server by name.
    fn probe(&self) -> Probe {
        Probe::widgets().descriptor("egress", json!([self.endpoint("localhost")]))
    }

    fn request(&self, origin: &str, path: &str) -> Value {
        json!({"op": "http", "url": format!("{origin}:{}{path}", self.port)})
    }
}

fn answer(stream: impl Read + Write, heads: &Mutex<Vec<String>>) -> std::io::Result<()> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head)? > 2 {}
    heads.lock().push(head.clone());
    let (status, body) = match head.split(' ').nth(1) {
        Some("/moved") => ("302 Found\r\nlocation: /hello", String::new()),
        Some("/huge") => ("200 OK", "x".repeat(9 << 20)),
        Some("/silent") => return stream.read_line(&mut head).map(drop),
        _ => ("200 OK", "hello".into()),
    };
    write!(stream.get_mut(), "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.get_mut().flush()
}

#[test]
fn module_handler_and_host_must_all_agree() {
    let (tenant, server) = (Tenant::new(), Server::start(None));
    let (name, address) = (server.endpoint("localhost"), server.endpoint("127.0.0.1"));
    let handler = tenant.start(&Probe::widgets());
    let attempt = |origin: &str, declared: &[&Value], granted: &[&Value]| {
        handler.change(json!({"config": {"descriptor": {"egress": declared}}, "egress": granted})).wait_for("Running");
        tenant.run("w", json!([server.request(origin, "/hello")]))
    };
    for (origin, declared, granted, reason, remedy) in [
        ("http://localhost", &address, &name, "NotDeclared", "its egress"),
        ("http://localhost", &name, &address, "Forbidden", "spec.egress"),
        ("http://127.0.0.1", &address, &address, "Forbidden", "--allow-egress 127.0.0.1"),
    ] {
        assert!(refused(&attempt(origin, &[declared], &[granted]), 0, reason), "{remedy}");
        handler.wait_for_problem(remedy);
    }
    assert_eq!(server.heads.lock().len(), 0);
    assert_eq!(attempt("http://localhost", &[&name], &[&name]).ok(0)["body"], "hello");
    let head = server.heads.lock()[0].to_lowercase();
    assert!(!head.contains("authorization") && !head.contains("impersonate"), "{head}");
}

#[test]
fn a_host_allows_no_egress_by_default_and_no_loopback_without_its_word() {
    let (platform, server) = (vacant(), Server::start(None));
    for (flags, remedy) in
        [(&[][..], "--allow-egress localhost"), (&["--allow-egress", "*:*"], "--allow-egress-network")]
    {
        let host = platform.serve().args(flags).start();
        let tenant = Tenant::of(&platform, &host);
        let _handler = tenant.start(&server.probe());
        let run = tenant.run("w", json!([server.request("http://localhost", "/hello")]));
        assert!(refused(&run, 0, "Forbidden"));
        assert_contains(text(&run.error(0)["message"]), &[remedy]);
    }
    assert_eq!(server.heads.lock().len(), 0);
}

#[test]
fn redirects_are_not_followed_and_sizes_and_times_are_bounded() {
    let (tenant, server) = (Tenant::new(), Server::start(None));
    let handler = tenant.manifests(&server.probe()).spec(json!({"limits": {"cpuTime": "20s"}})).start();
    let request = |path: &str| server.request("http://localhost", path);
    let mut upload = request("/upload");
    (upload["method"], upload["body"]) = ("POST".into(), "${/results/2/ok}".into());
    let five_mebibytes = json!({"op": "text", "value": "x", "times": 5 << 20, "quiet": true});
    let run = tenant.run("w", json!([request("/moved"), request("/huge"), five_mebibytes, upload]));
    assert_eq!((&run.ok(0)["status"], &run.ok(0)["headers"]["location"]), (&json!(302), &json!("/hello")));
    for (step, bound) in [(1, "8 MiB"), (3, "4 MiB")] {
        assert!(refused(&run, step, "LimitExceeded"), "{run:?}");
        assert_contains(text(&run.error(step)["message"]), &[bound]);
    }
    assert!(server.heads.lock().iter().map(|head| head.split(' ').nth(1).unwrap()).eq(["/moved", "/huge"]));

    tenant.delete("Widget", "w");
    handler.change(json!({"limits": {"timeout": "1s"}})).wait_for("Running");
    tenant.create(probe::scripted("waits", json!([request("/silent")])));
    assert_eq!(tenant.host.wait_for_failure(&tenant.key("waits"))["reason"], "Timeout");
}

#[test]
fn a_private_ca_is_trusted_only_by_the_handler_that_names_it() {
    let identity = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
    let key = PrivateKeyDer::Pkcs8(identity.signing_key.serialize_der().into());
    let tls = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = Server::start(Some(tls.with_single_cert(vec![identity.cert.der().clone()], key).unwrap().into()));
    let script = json!([server.request("https://localhost", "/hello")]);

    let (tenant, other) = (Tenant::new(), Tenant::new());
    let handler = Manifests::probe(&tenant, &server.probe(), &["--ca-config-map", "ca"]).start();
    assert_eq!(handler.wait_for_problem("ConfigMap ca does not exist")["reason"], "CABundleUnreadable");
    let as_saved = format!("\u{feff}# Our CA\r\n{}", identity.cert.pem().replace('\n', "\r\n"));
    tenant.config_map("ca", json!({"ca.crt": as_saved}));
    handler.wait_for_no_problem();
    assert_eq!(tenant.run("w", script.clone()).ok(0)["body"], "hello");

    let _other = other.start(&server.probe());
    assert_contains(text(&other.run("w", script).error(0)["message"]), &["spec.caBundle"]);
}
