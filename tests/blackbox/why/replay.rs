//! `trimtab replay`.

use trimtab_tests::prelude::*;

use super::{save_first, unpacked};
use crate::conformance::web::Web;

fn replays_the_very_same(probe: &str) {
    let (ns, web) = (Namespace::fresh(), Web::start());
    ns.config_map("source", json!({"text": "é☃😀"}));
    let script = json!([
        {"op": "random"},
        {"op": "now"},
        // Else its own writes would wake it for ever, and push the first recording out.
        {"op": "return", "if": "/object/status"},
        probe::get_config_map("source"),
        {"op": "get", "apiVersion": "v1", "kind": "Pod", "name": "undeclared"},
        {"op": "list", "apiVersion": "v1", "kind": "ConfigMap", "options": {"fields": "metadata.name=source"}},
        {"op": "http", "method": "POST", "url": format!("http://127.0.0.1:{}/echo?q=1", web.port), "body": "${/results/0/ok}"},
        {"op": "sleep", "ms": 20},
        {"op": "now"},
        {"op": "random"},
        probe::apply_config_map("made", json!({"of": "${/results/0/ok} ${/results/1/ok} ${/results/6/ok/body} ${/results/8/ok} ${/results/9/ok}"})),
        {"op": "set-status", "status": {"integer": i64::MAX}},
        {"op": "fail", "reason": "Odd", "message": "it drew ${/results/9/ok}", "retry": "on-change"},
    ]);
    let egress = json!([{"host": "127.0.0.1", "port": web.port}]);
    let config = Probe::widgets().descriptor("egress", egress.clone()).reconcile(script).config();
    let handler = json!({"config": config, "egress": egress, "limits": {"cpuTime": "30s"}, "record": {"runs": "Failures", "http": true}});
    let host = ns.run(&[probe]).handler(handler).arg("--allow-egress-network=127.0.0.1").start();
    ns.create(probe::widget("w"));
    let (run, file) = (host.first_run("w"), save_first(&host, &ns, "w"));
    drop((host, web));

    let output = trimtab(["replay", &file, &module(probe), "--log-format=json"]);
    let lines = output.stderr.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let report: String = lines
        .filter_map(|line| {
            ["probe:more ", "probe:end "]
                .iter()
                .find_map(|start| text(&line["message"]).strip_prefix(start))
                .map(String::from)
        })
        .collect();
    assert_contains(
        &output.success(),
        &["http POST", "apply ConfigMap made: same", "As recorded, it failed (Odd)", "are the same"],
    );
    assert_eq!(serde_json::from_str::<Vec<Value>>(&report).unwrap(), run.results);
}

macro_rules! in_language {
    ($test:ident, $probe:literal) => {
        #[test]
        fn $test() {
            replays_the_very_same($probe);
        }
    };
}

in_language!(a_rust_run_is_repeated_with_its_clocks_randomness_and_http, "probe");
in_language!(a_go_run_is_repeated_with_its_clocks_randomness_and_http, "probe-go");
in_language!(a_python_run_is_repeated_with_its_clocks_randomness_and_http, "probe-python");
in_language!(a_typescript_run_is_repeated_with_its_clocks_randomness_and_http, "probe-ts");

/// The probe's behaviour is its config, so a recording with another config stands for a changed module.
fn with_script(ns: &Namespace, file: &str, script: Value) -> String {
    let mut recording: Value = serde_json::from_str(&unpacked(file)).unwrap();
    recording["config"] = Probe::widgets().reconcile(script).config().to_string().into();
    ns.file("changed.json", format!("\u{feff}{recording:#}").replace('\n', "\r\n"))
}

#[test]
fn a_changed_module_is_shown_where_it_diverges_and_a_fix_can_be_tested() {
    let ns = Namespace::fresh();
    let (read, fail) = (probe::get_config_map("source"), json!({"op": "panic", "message": "out of cheese"}));
    let apply = |size: &str| probe::apply_config_map("made", json!({"size": size}));
    let host = ns.probe(&Probe::widgets().reconcile(json!([read, apply("1"), fail]))).arg("--record=failures").start();
    ns.create(probe::widget("w"));
    let file = save_first(&host, &ns, "w");
    drop(host);
    let replay = |file: &str, args: &[&str]| trimtab([&["replay", file, &module("probe")], args].concat());
    assert_contains(&replay(&file, &[]).success(), &["As recorded, it failed (Panic)", "out of cheese", "perform"]);
    assert_contains(&replay(&file, &["--expect=success"]).failure(), &["did not succeed"]);

    let fixed = with_script(&ns, &file, json!([read, apply("2"), {"op": "set-status", "status": {}}]));
    let output = replay(&fixed, &[]);
    assert_contains(
        &output.stdout,
        &[
            "1. get ConfigMap source: same",
            r#"object.data.size: recorded "1", now "2""#,
            "3. set-status: DIFFERS: the recording has no more calls",
            "Now:      it succeeded",
            "The two diverge at call 2.",
        ],
    );
    output.failure();
    replay(&fixed, &["--expect=success"]).success();

    let skipping =
        replay(&with_script(&ns, &file, json!([apply("1"), probe::get_config_map("other")])), &["-o", "json"]);
    let report: Value = serde_json::from_str(&skipping.stdout).unwrap();
    assert_eq!(
        (&report["calls"][0]["recorded"], &report["notMade"]),
        (&json!("get ConfigMap source"), &json!(["get ConfigMap source"]))
    );
    assert_contains(
        &trimtab(["replay", &file, &module("myapp")]).stdout,
        &["another module than was recorded", "diverge"],
    );
}

#[test]
fn a_recording_of_format_version_1_still_replays() {
    let file = trimtab_tests::repository().join("tests/blackbox/why/recording-v1.json");
    let replayed = trimtab(["replay", file.to_str().unwrap(), &module("probe")]).success();
    assert_contains(&replayed, &["http POST", "prune ConfigMap: same", "The calls and the result are the same"]);
}

#[test]
fn a_damaged_recording_is_refused_with_the_cause() {
    let good = include_str!("recording-v1.json");
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    std::io::Write::write_all(&mut packer, good.as_bytes()).unwrap();
    let packed = packer.finish().unwrap();
    let mut flipped = packed.clone();
    flipped[packed.len() / 2] ^= 1;
    let edited = |pointer: &str, value: Value| {
        let mut recording: Value = serde_json::from_str(good).unwrap();
        *recording.pointer_mut(pointer).unwrap() = value;
        recording.to_string().into_bytes()
    };
    let file = tempfile::NamedTempFile::new().unwrap();
    for (content, cause) in [
        (Vec::new(), "it is empty"),
        (packed[..packed.len() / 2].to_vec(), "cut short or damaged"),
        (flipped, "checksum"),
        (good.as_bytes()[..good.len() / 2].to_vec(), "cut short or damaged"),
        (std::fs::read(module("probe")).unwrap(), "not a recording"),
        (b"{}".to_vec(), "not a recording"),
        (edited("/version", json!(2)), "format version 2, and this trimtab reads up to 1"),
        (edited("/seed", json!("beef")), "seed"),
        (edited("/calls/0/call", json!(3)), "calls[0].call"),
        (edited("/calls/0/reply", json!({"object": 3})), "calls[0].reply"),
    ] {
        std::fs::write(&file, content).unwrap();
        assert_contains(
            &trimtab(["replay", file.path().to_str().unwrap(), &module("probe")]).failure(),
            &["cannot replay", cause],
        );
    }
}
