//! Exec, logs and TCP. tests/conformance has what each call does; here is what surrounds them.

mod gate;
mod libraries;
mod sockets;
mod witness;

use trimtab_tests::prelude::*;

fn probe() -> Probe {
    Probe::widgets().rule("", "pods/exec pods/portforward", "get create").rule("", "pods/log", "get")
}

fn exec(script: &str) -> Value {
    json!({"op": "exec", "pod": "web", "command": ["bash", "-c", script]})
}

fn logs() -> Value {
    json!({"op": "logs", "pod": "web"})
}

fn connect(host: &str, port: u16) -> Value {
    json!({"op": "connect", "host": host, "port": port})
}

fn pod_host(ns: &Namespace) -> String {
    format!("web.{}.pod", ns.name())
}

fn reasons(run: &Run) -> Vec<&str> {
    run.results.iter().map(|result| result["error"]["reason"].as_str().unwrap_or("ok")).collect()
}
