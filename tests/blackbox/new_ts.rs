//! A project from `trimtab new --lang ts` works outside the checkout.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, eventually_within};

/// An install, a build and the compiling of the engine take seconds on an idle machine, and far longer on a busy one.
const PATIENCE: Duration = Duration::from_secs(600);

/// Replaces the template's last line. It leans on npm, on web APIs, and on what a snapshot could break.
const SECOND_CONTROLLER: &str = r#"
import { v4 } from "uuid";

async function burst(): Promise<never> {
  await new Promise((resolve) => setTimeout(resolve, 1));
  throw new RangeError("burst");
}

const second = controller({
  name: "second",
  for: Memo,
  owns: [ConfigMap],
  async reconcile(cx, { metadata, spec }) {
    const name = `${metadata.name}-second`;
    if (spec.message === "burst") await burst();
    if (cx.get(ConfigMap, name)) return;
    const ask = (path: string, signal?: AbortSignal) => fetch(`http://127.0.0.1:PORT/${path}`, { signal });
    // It holds up neither the next request nor the end of the run.
    void ask("silence");
    const data = {
      random: String(Math.random()),
      uuid: v4(),
      digest: String((await crypto.subtle.digest("SHA-256", new TextEncoder().encode(name))).byteLength),
      reply: await (await ask("greeting")).text(),
      aborted: await ask("silence", AbortSignal.timeout(100)).catch((error) => error.name),
      refused: await fetch("http://localhost:PORT/greeting").catch((error) => error.reason),
    };
    cx.create(ConfigMap, { metadata: { name }, data });
  },
});

export default defineModule({ name: "memos", controllers: [keeper, second], egress: [{ host: "127.0.0.1", port: PORT }] });
"#;

fn create(parent: &Path, name: &str, flags: &str) -> PathBuf {
    Output::of(command().current_dir(parent).args(["new", name, "--lang", "ts"]).args(flags.split(' '))).success();
    parent.join(name)
}

fn npm(project: &Path, arguments: &str) -> String {
    let flags = ["--no-audit", "--no-fund", "--prefer-offline"];
    Output::of(Command::new("npm").current_dir(project).args(flags).args(arguments.split(' '))).success()
}

/// Answers `/greeting`, and keeps every other request waiting.
fn serve_greetings() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let mut waiting = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: String = lines.take_while(|line| !line.is_empty()).collect();
            if head.starts_with("GET /greeting ") {
                write!(stream, "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 7\r\n\r\ngrüße").unwrap();
            } else {
                waiting.push(stream);
            }
        }
    });
    port
}

#[test]
fn every_template_passes_its_test_and_its_type_checker() {
    let parent = tempfile::tempdir().unwrap();
    let pods = create(parent.path(), "pods", "--kind Pod");
    npm(&pods, "ci");
    // `Conditions` is also a name that the template imports.
    let custom = create(parent.path(), "custom", "--kind Conditions --group example.com");
    symlink(pods.join("node_modules"), custom.join("node_modules")).unwrap();
    for project in [pods, custom] {
        assert_contains(&npm(&project, "test"), &["pass 1"]);
        npm(&project, "run check");
    }
}

#[test]
fn dev_installs_builds_and_reloads_a_project() {
    let parent = tempfile::Builder::new().prefix("with space").tempdir().unwrap();
    let project = create(parent.path(), "memos", "--kind Memo --group example.com");
    let port = serve_greetings();
    let manifest = fs::read_to_string(project.join("package.json")).unwrap();
    let manifest = manifest.replace(r#""dependencies": {"#, r#""dependencies": { "uuid": "11.1.0","#);
    fs::write(project.join("package.json"), manifest).unwrap();

    let quiet = "dev --log-format json --metrics-bind-address 0 --health-probe-bind-address 0";
    let spec = json!({"egress": [{"host": "127.0.0.1", "port": port}]});
    let handler =
        json!({"apiVersion": "trimtab.dev/v1", "kind": "Handler", "metadata": {"name": "memos"}, "spec": spec});
    fs::write(project.join("handler.json"), handler.to_string()).unwrap();
    let egress = format!("--handler handler.json --allow-egress 127.0.0.1:{port} --allow-egress-network 127.0.0.1/32");
    let host = Host::spawn(command().current_dir(&project).args(quiet.split(' ')).args(egress.split(' ')));
    eventually_within(PATIENCE, "the handler to start", || {
        host.assert_running();
        host.stdout().contains("export KUBECONFIG=")
    });
    let cluster = Api::from_kubeconfig(&project.join(".trimtab/kubeconfig"));
    cluster.apply_yaml(&fs::read_to_string(project.join("sample.yaml")).unwrap());
    let mut memo = cluster.wait_for("Memo", "sample", is_ready);
    assert_eq!(memo["status"]["observedGeneration"], 1);

    let source = fs::read_to_string(project.join("src/index.ts")).unwrap();
    let source = source.split("export default").next().unwrap().to_owned() + SECOND_CONTROLLER;
    fs::write(project.join("src/index.ts"), source.replace("PORT", &port.to_string())).unwrap();
    eventually_within(PATIENCE, "the second controller", || cluster.get("ConfigMap", "sample-second"));
    for message in ["plain", "burst"] {
        (memo["metadata"], memo["spec"]) = (json!({"name": message}), json!({"message": message}));
        cluster.create(memo.clone());
    }

    let [one, two] = ["sample-second", "plain-second"].map(|name| cluster.wait_until_present("ConfigMap", name));
    for fresh in ["random", "uuid"] {
        assert_ne!(one["data"][fresh], two["data"][fresh]);
    }
    assert_eq!(["digest", "reply", "aborted"].map(|key| text(&one["data"][key])), ["32", "grüße", "TimeoutError"]);
    assert_eq!(one["data"]["refused"], "NotDeclared");
    let burst = host.wait_for_failure("burst");
    let line = source.lines().position(|line| line.contains("new RangeError")).unwrap() + 1;
    assert_eq!((text(&burst["reason"]), text(&burst["error"])), ("Panic", "RangeError: burst"));
    assert_contains(text(&burst["backtrace"]), &[&format!("(src/index.ts:{line})")]);
    host.stop();
}

#[test]
fn a_missing_or_old_toolchain_is_named() {
    let parent = tempfile::tempdir().unwrap();
    let project = create(parent.path(), "pods", "--kind Pod");
    let node = parent.path().join("node");
    for (version, cause) in
        [(None, "`node` is not on PATH"), (Some("v18.2.0"), "v18.2.0 is too old"), (Some("v22.1.0"), "`npm` is not on")]
    {
        if let Some(version) = version {
            fs::write(&node, format!("#!/bin/sh\necho {version}\n")).unwrap();
            fs::set_permissions(&node, fs::Permissions::from_mode(0o755)).unwrap();
        }
        let refusal = Output::of(command().current_dir(&project).arg("build").env("PATH", parent.path())).failure();
        assert_contains(&refusal, &[cause, "install Node.js 20 or later"]);
    }
}
