//! `render` reads files as people and kubectl save them, and agrees with kubectl and the API server.

use std::fs;

use trimtab_tests::prelude::*;
use trimtab_tests::repository;

use super::render::{render, render_probe};
use crate::lifecycle::steps::*;

const CLEAN: &str = "apiVersion: v1
kind: ConfigMap
metadata:
  name: notes
data:
  text: |
    héllo
    ☃
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
";

#[test]
fn files_as_people_save_them_render_like_clean_ones() {
    let clean = render("myapp", &[], CLEAN).documents();
    assert_eq!((&clean[0]["data"]["text"], &clean[1]["spec"]["replicas"]), (&json!("héllo\n☃\n"), &json!(2)));
    let windows = format!("\u{feff}{}", CLEAN.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": clean});
    let variants: [(&str, Vec<u8>); 9] = [
        ("a mark and CRLF", windows.clone().into()),
        ("UTF-16LE", utf16(u16::to_le_bytes)),
        ("UTF-16BE", utf16(u16::to_be_bytes)),
        ("marked files, joined", CLEAN.replace("---\n", "\u{feff}---\n").into()),
        ("comments", format!("# top\n{}# end", CLEAN.replace("web", "web # why")).into()),
        ("empty documents", format!("---\n---\n{}---\n", CLEAN.replace("---", "---\n# none\n---")).into()),
        ("a whole number with a point", CLEAN.replace("2\n", "2.0").into()),
        ("JSON with tabs", format!("{list:#}").replace("  ", "\t").into()),
        ("JSON lines", format!("{}\n{}\n", clean[0], clean[1]).into()),
    ];
    for (what, saved) in variants {
        assert_eq!(render("myapp", &[], saved).documents(), clean, "{what}");
    }
}

#[test]
fn what_kubectl_and_the_api_server_print_is_taken() {
    let ns = Namespace::fresh();
    let given = [ns.config_map("a", json!({"k": "yes"})), ns.config_map("b", json!({"k": "0644\n"}))];
    let path = ns.path("ConfigMap", "");
    let probe = Probe::of("v1", "ConfigMap").rule("", "configmaps secrets", "*");
    let copy = with(object("v1", "Secret", "${/object/metadata/name}"), json!({"stringData": "${/object/data}"}));
    let probe = probe.reconcile(json!([apply(copy, json!({}))]));
    for arguments in [
        &["configmaps", "-n", ns.name(), "-o", "yaml", "--show-managed-fields"][..],
        &["configmaps", "-n", ns.name(), "-o", "json"],
        &["--raw", &path],
    ] {
        let printed = ns.cluster().kubectl(&[&["get"], arguments].concat(), "").success();
        let objects = render_probe(&probe, &[], printed).documents();
        assert_eq!(objects.len(), 4);
        for (at, given) in given.iter().enumerate() {
            assert_eq!(objects[at]["data"], given["data"]);
            assert_eq!(objects[at + 2]["metadata"]["ownerReferences"][0]["uid"], uid(given));
        }
    }
}

fn as_kubectl_reads(yaml: &str) -> Value {
    let read = Cluster::shared().kubectl(&["label", "--local", "-f", "-", "read=yes", "-o", "json"], yaml);
    serde_json::from_str(&read.success()).unwrap()
}

#[test]
fn printed_yaml_means_the_same_to_kubectl() {
    let words = "yes No y N on OFF true null ~ 1 -1 +1 1. .5 1e3 1E3 0644 08 0o17 0x1f 0X1F 0b11 -0b1 1_000 1_0.5 _1 0_ \
                 1:30 .inf -.Inf .NaN 2026-01-01 2026-01-01T00:00:00Z << = * &a !a | > % @ ` ' \" # - ? --- ... [ {a} a, a: \
                 é 😀 \\ \u{7f} \u{85} \u{a0} \u{2028} \u{feff} \u{fffe} \u{1b}[0m \0";
    let spaced =
        ["", " ", " a", "a ", "a: b", "a #b", "- a", "\t", "a\tb", "\n", "a\n", "a\n\n", "\na", " a\nb", "a \nb"];
    let lines = ["a\n---\nb", "a\r\nb", "\ta\nb", "\n\ta", "a\n\u{85}b", "a\n\u{2028}b", "a\n\u{1b}", "a\n ", "\n a\n"];
    let long = "word ".repeat(300);
    let texts: Vec<&str> = words.split(' ').chain(spaced).chain(lines).chain([&*long, long.trim()]).collect();
    let keyed: Vec<Value> = texts.iter().map(|text| json!({*text: text})).collect();
    let spec =
        json!({"texts": texts, "keyed": keyed, "others": [i64::MAX, i64::MIN, 0.1, 1e-7, 1e30, null, [], {}, [[]]]});
    let input = with(object("v1", "ConfigMap", "a"), json!({"spec": spec}));

    let read = as_kubectl_reads(&render("myapp", &[], input.to_string()).success());
    for part in ["texts", "keyed", "others"] {
        assert_eq!(items(&read["spec"][part]).len(), items(&spec[part]).len());
        let pairs = items(&read["spec"][part]).iter().zip(items(&spec[part]));
        assert_eq!(pairs.filter(|(read, given)| read != given).collect::<Vec<_>>(), []);
    }
}

#[test]
fn yaml_is_read_as_kubectl_reads_it() {
    let yaml = "apiVersion: v1
kind: ConfigMap
metadata: {name: a}
spec:
  plain: [yes, No, on, y, 0644, 0o17, 0x1F, 0b11, 1_000, 1e3, 1.0, 1.10, .5, +1, 08, 1:30, 2026-01-01, ~, Null]
  tagged: [!!str 1, !!int '3', !!binary aGk=]
  base: &base {a: 1, b: 2}
  merged: {<<: *base, b: 3}
  keys: {8080: a}
";
    let ours: Value = serde_json::from_str(&render("myapp", &["-o", "json"], yaml).success()).unwrap();
    assert_eq!(ours["items"][0]["spec"], as_kubectl_reads(yaml)["spec"]);
}

#[test]
fn the_built_in_kinds_are_as_the_api_server_serves_them() {
    let (cluster, mut compared) = (Cluster::shared(), 0);
    let table = fs::read_to_string(repository().join("host/cluster/src/builtin.txt")).unwrap();
    for row in table.lines() {
        let (api_version, rest) = row.split_once(' ').unwrap();
        let root = if api_version == "v1" { "/api" } else { "/apis" };
        let served = cluster.api().request("GET", &format!("{root}/{api_version}"), &Value::Null).unwrap_or_default();
        let resources = items(&served["resources"]);
        let is_kind = |resource: &&Value| rest.starts_with(&format!("{} ", text(&resource["kind"])));
        let Some(resource) = resources.iter().filter(is_kind).find(|it| !text(&it["name"]).contains('/')) else {
            continue;
        };
        let plural = text(&resource["name"]);
        let scope = if resource["namespaced"] == true { "namespaced" } else { "cluster" };
        let has_status = resources.iter().any(|other| other["name"] == format!("{plural}/status"));
        assert_eq!(
            rest,
            format!("{} {plural} {scope} {}", text(&resource["kind"]), if has_status { "status" } else { "-" })
        );
        compared += 1;
    }
    assert!(compared > 50, "only {compared} kinds were compared");
}
