//! Health probes, metrics and logs.

use trimtab_tests::prelude::*;

#[test]
fn metrics_have_controller_runtimes_names_and_count_what_happened() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets().controller("workers", json!(3))).start();
    ns.create(probe::widget("fine"));
    ns.create(probe::scripted("failing", json!([{"op": "fail", "reason": "Broken", "retry": 3_600_000}])));
    ns.create(probe::scripted("waiting", json!([{"op": "requeue-after", "ms": 3_600_000}])));
    let ours = [("controller", "main"), ("handler", "probe")];
    for result in ["success", "error", "requeue_after"] {
        host.wait_for_metric("controller_runtime_reconcile_total", &[ours[0], ours[1], ("result", result)], 1.0);
    }

    let expected = [
        ("controller_runtime_reconcile_errors_total", 1.0),
        ("controller_runtime_reconcile_time_seconds_count", 3.0),
        ("controller_runtime_max_concurrent_reconciles", 3.0),
        ("controller_runtime_active_workers", 0.0),
        ("workqueue_depth", 0.0),
        ("workqueue_adds_total", 3.0),
        ("workqueue_retries_total", 2.0),
        ("workqueue_queue_duration_seconds_count", 3.0),
        ("workqueue_work_duration_seconds_count", 3.0),
        ("workqueue_unfinished_work_seconds", 0.0),
        ("workqueue_longest_running_processor_seconds", 0.0),
    ];
    for (name, value) in expected {
        eventually(&format!("{name} to be {value}"), || {
            let values = host.metrics().values(name, &ours);
            if values == [value] { Ok(()) } else { Err(values) }
        });
    }
    let metrics = host.metrics();
    assert_eq!(metrics.values("workqueue_depth", &[("name", "main")]).len(), 1);
    eventually("CPU time to show a fraction", || host.metrics().sum("process_cpu_seconds_total", &[]).fract() > 0.0);
    assert!(metrics.sum("rest_client_requests_total", &[("code", "200"), ("method", "GET")]) >= 2.0);
}

#[test]
fn a_host_is_live_at_once_and_ready_when_it_has_reached_the_cluster() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let outage = proxy.always(Match::any(), Fault::HoldRequest);
    let host = ns.probe(&Probe::widgets()).via(&proxy).spawn();
    outage.wait_for_hit();
    assert_eq!([host.health("/healthz"), host.health("/readyz"), host.health("/other")], [200, 503, 404]);
    outage.release();
    eventually("the host to be ready", || host.health("/readyz") == 200);
}

#[test]
fn a_guests_log_and_output_carry_the_handler_the_controller_and_the_object() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).start();
    let script = json!([
        {"op": "log", "level": "debug", "message": "below the level"},
        {"op": "log", "level": "warn", "message": "logged", "fields": {"colour": "red"}},
        {"op": "print", "text": "to stdout\n"},
        {"op": "print", "text": "to stderr, unfinished", "stream": "stderr"},
    ]);
    ns.create(probe::scripted("w", script));
    for message in ["logged", "to stdout", "to stderr, unfinished"] {
        let line = host.wait_for_line(message, |line| line["message"] == message);
        let place = ["handler", "controller", "object"].map(|field| text(&line[field]));
        assert_eq!(place, ["probe", "main", &format!("{}/w", ns.name())]);
    }
    let line = host.wait_for_log("logged");
    assert_eq!((&line["level"], &line["fields"]), (&json!("WARN"), &json!(r#"{"colour":"red"}"#)));
    assert_eq!(host.logged("below the level").len(), 0);
    assert_eq!(host.logs_where(|line| line["timestamp"].is_null()), [] as [Value; 0]);
}

#[test]
fn text_logs_keep_a_guests_message_on_one_plain_line() {
    let ns = Namespace::fresh();
    let host = ns.probe(&Probe::widgets()).args(["--log-format", "text"]).spawn();
    ns.create(probe::scripted("w", json!([{"op": "log", "message": "one\ntwo \u{1b}[31mthree"}])));
    let line = host.wait_for_log("three");
    assert_contains(text(&line["message"]), &["INFO", "one", "two", &format!("{}/w", ns.name())]);
    assert_eq!(host.logged("\u{1b}").len(), 0);
}

#[test]
fn a_port_in_use_is_refused_by_its_flag() {
    let ns = Namespace::fresh();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let refusal = ns.probe(&Probe::widgets()).args(["--metrics-bind-address", &address]).output().failure();
    assert_contains(&refusal, &[&address, "--metrics-bind-address"]);
}
