//! OpenTelemetry traces, as a collector gets them.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::any_value::Value::StringValue;
use opentelemetry_proto::tonic::trace::v1::Span;
use parking_lot::Mutex;
use prost::Message;
use trimtab_tests::prelude::*;

fn collect(socket: TcpStream, spans: &Mutex<Vec<Span>>) -> Option<()> {
    let mut reader = BufReader::new(&socket);
    loop {
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        assert!(head.first()?.starts_with("POST /v1/traces "));
        let mut body = vec![0; head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok())?];
        reader.read_exact(&mut body).ok()?;
        let scopes = ExportTraceServiceRequest::decode(&body[..])
            .unwrap()
            .resource_spans
            .into_iter()
            .flat_map(|it| it.scope_spans);
        spans.lock().extend(scopes.flat_map(|scope| scope.spans));
        (&socket).write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n").ok()?;
    }
}

fn attribute<'a>(span: &'a Span, key: &str) -> &'a str {
    match span.attributes.iter().find(|it| it.key == key).and_then(|it| it.value.as_ref()?.value.as_ref()) {
        Some(StringValue(text)) => text,
        _ => "",
    }
}

#[test]
fn each_run_is_a_span_with_one_for_each_call_and_the_last_are_sent_at_the_end() {
    let (ns, listener, spans) =
        (Namespace::fresh(), TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::default()));
    let (endpoint, collected) = (format!("http://{}", listener.local_addr().unwrap()), spans.clone());
    std::thread::spawn(move || listener.incoming().flatten().for_each(|socket| _ = collect(socket, &collected)));
    let script = json!([
        probe::apply_config_map("kid", json!({"key": "private-value"})),
        {"op": "get", "apiVersion": "v1", "kind": "Pod", "name": "undeclared"},
        {"op": "requeue-after", "ms": 600_000},
        {"op": "fail", "reason": "Odd", "message": "private-value", "retry": "on-change"},
    ]);
    let launch =
        ns.probe(&Probe::widgets().reconcile(script).set("quiet", true.into())).args(["--otlp-endpoint", &endpoint]);
    let host = launch.env("OTEL_BSP_SCHEDULE_DELAY", "3600000").env("NO_PROXY", "127.0.0.1").start();
    ns.create(probe::widget("w"));
    host.wait_for_failure("w");
    host.stop();

    let spans = spans.lock();
    let run = spans.iter().find(|span| span.name == "reconcile Widget").unwrap();
    let about = ["trimtab.handler", "trimtab.controller", "k8s.namespace.name", "trimtab.object.name", "error.type"];
    assert_eq!(about.map(|key| attribute(run, key)), ["probe", "main", ns.name(), "w", "Odd"]);
    let calls = spans.iter().filter(|span| span.parent_span_id == run.span_id && span.trace_id == run.trace_id);
    let calls: Vec<_> =
        calls.map(|span| [&span.name, attribute(span, "trimtab.effect"), attribute(span, "error.type")]).collect();
    assert_eq!(calls, [["apply", "created", ""], ["get", "failed", "NotDeclared"], ["requeue-after", "", ""]]);
    assert!(!format!("{spans:?}").contains("private-value"));
}

#[test]
fn a_collector_that_fails_is_reported_and_stops_nothing() {
    let (ns, listener) = (Namespace::fresh(), TcpListener::bind("127.0.0.1:0").unwrap());
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || listener.incoming().for_each(drop));
    let launch = ns.probe(&Probe::widgets()).args(["--otlp-endpoint", &endpoint]);
    let host = launch.env("OTEL_BSP_SCHEDULE_DELAY", "50").env("NO_PROXY", "127.0.0.1").start();
    ns.create(probe::widget("w"));
    host.wait_for_log("traces are being dropped");
    host.rerun(&ns, "w");
    assert_contains(
        &ns.probe(&Probe::widgets()).arg("--otlp-endpoint=localhost:4317").output().failure(),
        &["OTLP/HTTP collector"],
    );
}
