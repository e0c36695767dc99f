//! Exec, logs, subresources and connections, and their stand-ins.

use std::io::{Read, Write};
use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use serde_json::{Value, json};
use trimtab_sdk::net::{Connection, Tls};
use trimtab_sdk::pods::{Exec, Logs, Output};
use trimtab_sdk::prelude::*;
use trimtab_sdk::testing::{Call, Harness};

#[test]
fn exec_logs_and_subresources_are_answered_and_recorded() {
    let harness = Harness::new()
        .exec(|_, command, stdin| Output { exit_code: command.len() as i32, stdout: stdin.into(), stderr: Vec::new() })
        .logs("db", "started")
        .with_subresource("db", "resize", &json!({ "size": 1 }));
    let all = |cx: &Context, _: &Pod| {
        let output = Exec::new("db", ["cat", "-"]).container("main").stdin("in").run(cx)?;
        let part: Option<Value> = cx.api::<Pod>().get_subresource("resize", "db")?;
        Ok((output, Logs::of("db").tail(3).read(cx)?, part))
    };
    let run = harness.run(all, &Pod::default());

    let (output, log, part) = run.result;
    assert_eq!((&*output.stdout, &*log, part), (&b"in"[..], "started", Some(json!({ "size": 1 }))));
    assert_eq!(output.error_for_status().unwrap_err().to_string(), "ExecFailed: the command ended with exit code 2");
    assert!(matches!(&run.calls[0], Call::Exec { options, .. } if options["container"] == "main"));
    assert_eq!(run.calls[2], Call::Logs { pod: "db".into(), options: json!({ "tailLines": 3 }) });
}

#[test]
fn a_connection_reads_what_the_server_returns_and_keeps_the_hosts_reason() {
    let talk = |cx: &Context, _: &Pod| {
        let mut connection = Connection::open(cx, "db.shop.svc", 1, Duration::from_secs(1))?;
        connection.start_tls(&Tls::default().client_certificate("mine"))?;
        connection.write_all(b"ping")?;
        let mut reply = String::new();
        connection.read_to_string(&mut reply)?;
        Ok(reply)
    };
    let harness = Harness::new().server("db.shop.svc", 1, |sent| [b">", sent].concat());
    assert_eq!(harness.run(talk, &Pod::default()).result, ">>ping");

    let broken = harness.fail("Unavailable", |call| matches!(call, Call::Send { .. }));
    assert_eq!(broken.try_run(talk, &Pod::default()).result.unwrap_err().reason(), "Unavailable");
}

#[test]
fn each_reach_is_declared() {
    let controller = Controller::new(|_, _: &Pod| Ok(())).execs().reads_logs().connects_to_services();
    let descriptor = Module::new("m").controller(controller).egress_tcp("db.example.com", 5432).descriptor().unwrap();
    assert_eq!(descriptor["egress"], json!([{ "host": "db.example.com", "port": 5432, "protocol": "tcp" }]));
    for resource in ["pods/exec", "pods/log", "pods/portforward", "services"] {
        assert!(descriptor["rules"].to_string().contains(resource), "{resource}");
    }
}
