//! `trimtab render` runs a real module with no cluster.

use std::fs;
use std::net::TcpListener;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, repository};

use crate::lifecycle::steps::*;

/// Renders `input`, given on standard input.
pub fn render(module_name: &str, flags: &[&str], input: impl AsRef<[u8]>) -> Output {
    Output::with_input(command().args(["render", &module(module_name), "-f", "-"]).args(flags), input)
}

pub fn render_probe(probe: &Probe, flags: &[&str], input: impl AsRef<[u8]>) -> Output {
    let config = tempfile::NamedTempFile::new().unwrap();
    fs::write(&config, probe.config().to_string()).unwrap();
    render("probe", &[&["--config", config.path().to_str().unwrap()], flags].concat(), input)
}

/// These objects, after the CRD of Widgets.
fn with_crd(objects: &[Value]) -> String {
    json!([&[probe::crd("Widget", "Namespaced")], objects].concat()).to_string()
}

fn kinds(objects: &[Value]) -> Vec<&str> {
    objects.iter().map(|object| text(&object["kind"])).collect()
}

#[test]
fn a_module_runs_on_files_and_folders_with_its_own_crd_and_those_given() {
    let dir = tempfile::tempdir().unwrap();
    let sample = repository().join("examples/myapp/sample.yaml");
    let run =
        || Output::of(command().args(["render", &module("myapp"), "-n", "shop", "-f"]).args([&sample, dir.path()]));
    assert_contains(&run().failure(), &["Database is not a known kind", "-f <(trimtab manifests MODULE --crds)"]);
    fs::write(dir.path().join("crd.yml"), trimtab(["manifests", &module("database"), "--crds"]).success()).unwrap();
    fs::write(dir.path().join("README.md"), "Not: an: object").unwrap();
    let waiting = run().documents();
    assert_eq!(kinds(&waiting), ["MyApp"]);
    assert_eq!(condition(&waiting[0], "Ready")["reason"], "WaitingForDatabase");

    let ready = json!({"status": {"conditions": [{
        "type": "Ready", "status": "True", "reason": "Up", "message": "", "lastTransitionTime": "2001-01-01T00:00:00Z",
    }]}});
    fs::write(dir.path().join("orders.json"), with(crate::database::database("orders", json!({})), ready).to_string())
        .unwrap();
    let objects = run().documents();
    assert_eq!(kinds(&objects), ["MyApp", "Database", "Deployment", "Service"]);
    assert_eq!(objects[2]["metadata"]["ownerReferences"][0]["uid"], uid(&objects[0]));
    assert!(objects.iter().all(|object| object["metadata"]["namespace"] == "shop"));
    assert_eq!(run().documents()[1..], objects[1..], "the same input gave other children");
}

#[test]
fn its_output_in_either_form_is_a_settled_input() {
    let probe = finalizing().reconcile(json!([probe::apply_config_map("child", json!({"k": "v"})), set_ready()]));
    let yaml = render_probe(&probe, &[], with_crd(&[probe::widget("w")])).success();
    let again = format!("{}\n---\n{yaml}", probe::crd("Widget", "Namespaced"));
    assert_eq!(render_probe(&probe, &[], &again).success(), yaml);

    let list: Value = serde_json::from_str(&render_probe(&probe, &["-o", "json"], &again).success()).unwrap();
    assert_eq!((text(&list["kind"]), kinds(items(&list["items"]))), ("List", vec!["Widget", "ConfigMap"]));
    assert_eq!(list["items"][0]["metadata"]["finalizers"], json!([FINALIZER]));
    assert_eq!(render_probe(&probe, &[], with_crd(&[list])).success(), yaml);
}

#[test]
fn it_finalizes_and_prunes_and_refuses_what_a_cluster_would() {
    let apply_own = probe::apply_config_map("${/object/spec/child}", json!({}));
    let probe = finalizing().reconcile(json!([with(apply_own, json!({"must": true})), prune_config_maps()]));
    let widget = with(probe::widget("w"), json!({"spec": {"child": "old"}}));
    let mut objects = render_probe(&probe, &[], with_crd(&[widget])).documents();
    objects[0]["spec"]["child"] = "new".into();
    let deleted = json!({"finalizers": [FINALIZER], "deletionTimestamp": "2001-01-01T00:00:00Z"});
    objects.push(with_metadata(probe::widget("dying"), deleted));
    assert_eq!(names(&render_probe(&probe, &[], with_crd(&objects)).documents().into()), ["w", "new"]);

    objects.push(config_map("new", json!({})));
    let taken = render_probe(&probe, &[], with_crd(&objects));
    assert_contains(&taken.stdout, &["name: old"]);
    assert_contains(&taken.failure(), &["AlreadyOwned", "1 of 2 keys failed", "default/w"]);

    let read = with(step_on("get", &object("v1", "Secret", "s")), json!({"must": true}));
    let undeclared = render_probe(&Probe::widgets().reconcile(json!([read])), &[], with_crd(&[probe::widget("w")]));
    assert_contains(&undeclared.failure(), &["secrets", "does not declare"]);
}

#[test]
fn a_key_runs_until_it_settles_and_one_that_never_does_is_a_failure() {
    let step = |unless_at: usize| {
        json!([
            {"op": "length", "value": "${/object/status/trail}"},
            {"op": "return", "if": "/results/0/ok", "equals": unless_at},
            set_status(json!({"trail": "${/object/status/trail}x"})),
        ])
    };
    let input = with_crd(&[with(probe::widget("w"), json!({"status": {"trail": "x"}}))]);
    let settled = render_probe(&Probe::widgets().reconcile(step(40)), &[], &input).documents();
    assert_eq!(settled[0]["status"]["trail"], "x".repeat(40));
    let restless = render_probe(&Probe::widgets().reconcile(step(0)), &[], &input);
    assert_contains(&restless.failure(), &["not settled after 100 runs", "default/w"]);
}

#[test]
fn timers_and_events_are_logged_and_no_request_that_changes_things_leaves() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let address = server.local_addr().unwrap();
    let script = json!([
        {"op": "requeue-after", "ms": 60_000},
        {"op": "event", "type": "normal", "reason": "Noted", "message": "well"},
        {"op": "http", "method": "POST", "url": format!("http://{address}/")},
    ]);
    let probe = Probe::widgets().descriptor("egress", json!([{"host": "127.0.0.1", "port": address.port()}]));
    let flags = ["--allow-egress", &address.to_string(), "--allow-egress-network", "127.0.0.1/32"];
    let output = render_probe(&probe.reconcile(script), &flags, with_crd(&[probe::widget("w")]));
    assert_contains(&output.stderr, &["asks to run again in 1m", "Event Noted: well", "only GET and HEAD"]);
    assert_eq!(kinds(&output.documents()), ["Widget"]);
    assert!(server.accept().is_err());
}

#[test]
fn a_mistake_in_the_input_is_named_with_its_place() {
    let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    let app = "apiVersion: myapp.mycompany.com/v1\nkind: MyApp\nmetadata: {name: a}\n";
    for (input, parts) in [
        ("a:\n\tc: d".into(), &["standard input", "not valid YAML", "line 2"][..]),
        (format!("{map}kind: Secret"), &["duplicate", "kind", "line 4"]),
        (format!("{map}---\njust: text"), &["object 2 of standard input", "apiVersion and a kind"]),
        (map.replace("name: a", "name: 7"), &["object 1", "metadata.name"]),
        (map.replace("name: a", "name: a, namespace: Team A"), &["\"Team A\" is not a namespace"]),
        (map.replace("ConfigMap", "Gadget"), &["v1 Gadget is not a known kind", "CRD"]),
        (format!("{map}---\n{map}"), &["object 2", "default/a is given twice"]),
        (format!("{app}spec: {{message: hi, replicas: two}}"), &["spec.replicas", "1 of 1 keys failed"]),
    ] {
        assert_contains(&render("myapp", &[], input).failure(), parts);
    }
    assert_contains(&render("myapp", &[], b"a: b\nc: \xe9").failure(), &["line 2", "UTF-8"]);
    assert_contains(&render("myapp", &["-f", "absent.yaml"], "").failure(), &["cannot read absent.yaml"]);
    assert_contains(&render_probe(&Probe::widgets(), &[], map).failure(), &["Widget", "pass a CRD with -f"]);
    assert_contains(&render("myapp", &[], map).stderr, &["nothing ran", "no MyApp"]);
}
