use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use base64::prelude::*;
use parking_lot::Mutex;
use trimtab_tests::Launch;
use trimtab_tests::prelude::*;

use super::support::{Installed, read, wait_for_reason};

const KIND: &str = "ExternalSecret";
const TOKEN: &str = "dev-only-token";

/// The sample, and a store on loopback that holds its entry.
struct Scene {
    ns: Namespace,
    operator: Installed,
    port: u16,
    store: Arc<Mutex<Store>>,
}

struct Store {
    /// `None` is an outage.
    password: Option<&'static str>,
    requests: usize,
}

impl Store {
    fn answer(&mut self, head: &[String]) -> (u16, Value) {
        self.requests += 1;
        match self.password {
            None => (503, json!({})),
            Some(_) if !head.contains(&format!("x-vault-token: {TOKEN}")) => (403, json!({})),
            Some(_) if !head[0].starts_with("GET /v1/secret/data/shop/database ") => (404, json!({})),
            Some(password) => (200, json!({"data": {"data": {"password": password}, "metadata": {"version": 1}}})),
        }
    }
}

impl Scene {
    fn new(interval: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let store = Arc::new(Mutex::new(Store { password: Some("first-password"), requests: 0 }));
        let served = store.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let (code, body) = served.lock().answer(&lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>());
                // The host may have been stopped by now.
                let _ = write!(stream, "HTTP/1.1 {code} -\r\nconnection: close\r\n\r\n{body}");
            }
        });

        let ns = Namespace::fresh();
        let config = read("external-secret", "config.yaml").replace("8200", &port.to_string());
        let operator = Installed::with_config(&ns, "external-secret", serde_saphyr::from_str(&config).unwrap());
        ns.apply_yaml(&read("external-secret", "sample.yaml"));
        ns.patch(KIND, "database", json!({"spec": {"refreshInterval": interval}}));
        Self { ns, operator, port, store }
    }

    fn launch(&self) -> Launch {
        self.operator.launch().args(["--log-level", "debug"])
    }

    fn start(&self) -> Host {
        let endpoint = format!("127.0.0.1:{}", self.port);
        self.launch().args(["--allow-egress", &endpoint, "--allow-egress-network", "127.0.0.0/8"]).start()
    }

    fn wait_for_reason(&self, reason: &str) -> Value {
        wait_for_reason(&self.ns, KIND, "database", reason)
    }

    fn wait_for_password(&self, password: &str) -> Value {
        self.ns.wait_for("Secret", "database", |secret| secret["data"]["password"] == BASE64_STANDARD.encode(password))
    }

    fn requests(&self) -> usize {
        self.store.lock().requests
    }

    /// A key's runs do not overlap, so this outlasts at least two whole ones.
    fn wait_for_three_requests(&self) {
        let before = self.requests();
        eventually("the store to be read again", || self.requests() >= before + 3);
    }
}

#[test]
fn the_secret_follows_the_store_and_at_rest_nothing_is_written() {
    let scene = Scene::new("1s");
    let host = scene.start();
    scene.wait_for_password("first-password");
    scene.store.lock().password = Some("second-password");
    scene.wait_for_password("second-password");
    scene.wait_for_three_requests();

    let writes = host.audit(Match::writes()).len();
    scene.wait_for_three_requests();
    assert_eq!(host.audit(Match::writes()).len(), writes);
}

#[test]
fn an_outage_keeps_the_secret_and_no_value_is_ever_reported() {
    let scene = Scene::new("1s");
    let host = scene.start();
    let secret = scene.wait_for_password("first-password");
    scene.store.lock().password = None;
    let failing = scene.wait_for_reason("HttpError");
    assert_eq!(scene.ns.get("Secret", "database"), Some(secret));

    scene.store.lock().password = Some("second-password");
    scene.wait_for_password("second-password");
    let synced = scene.wait_for_reason("Synced");
    let reported = json!([host.logs(), host.metrics().text, scene.ns.events("database"), failing, synced]).to_string();
    for value in [TOKEN, "first-password", "second-password"] {
        assert!(!reported.contains(value) && !reported.contains(&BASE64_STANDARD.encode(value)), "{value} leaked");
    }
}

#[test]
fn a_token_is_sent_only_once_it_is_labelled_and_a_new_one_is_used_at_once() {
    let scene = Scene::new("10h");
    let edit_token = |label: Value, token: &str| {
        let metadata = json!({"labels": {"secrets.example.com/token": label}});
        scene.ns.patch("Secret", "vault-token", json!({"metadata": metadata, "stringData": {"token": token}}));
    };
    edit_token(Value::Null, TOKEN);
    let _host = scene.start();
    scene.wait_for_reason("NoToken");
    assert_eq!(scene.requests(), 0);

    edit_token(json!("true"), &format!("{TOKEN}\r\n"));
    scene.wait_for_reason("Synced");
    edit_token(json!("true"), "revoked");
    scene.wait_for_reason("AccessDenied");
}

#[test]
fn a_secret_that_is_someone_elses_is_not_overwritten() {
    let scene = Scene::new("10h");
    let theirs = scene.ns.create(json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "database"}}));
    let _host = scene.start();

    scene.wait_for_reason("AlreadyOwned");
    assert_eq!(scene.ns.get("Secret", "database"), Some(theirs));
}

#[test]
fn without_the_hosts_word_no_request_leaves() {
    let scene = Scene::new("10h");
    let _host = scene.launch().start();

    assert_contains(&scene.wait_for_reason("Forbidden")["status"].to_string(), &["--allow-egress"]);
    assert_eq!(scene.requests(), 0);
}
