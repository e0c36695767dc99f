//! `push`, and `oci://` names in the other commands, on a real registry.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, repository};

use super::mock::{probe_wasm, sha256};
use super::real::{PASSWORD, Registry, digest_of, docker_config};

#[test]
fn what_is_pushed_has_the_wasm_layout_and_oras_pulls_it() {
    let registry = Registry::start();
    let image = registry.push("team/probe:1", "a");
    let manifest = registry.oras(&["manifest", "fetch", &registry.image("team/probe:1")]);
    assert_eq!(image, format!("{}@{}", registry.image("team/probe:1"), sha256(&manifest)));
    let manifest: Value = serde_json::from_str(&manifest).unwrap();
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(
        (text(&manifest["layers"][0]["mediaType"]), text(&manifest["annotations"]["mark"])),
        ("application/wasm", "a")
    );
    let config = registry.oras(&["manifest", "fetch-config", &image]);
    assert_contains(&config, &[r#""os":"wasip2""#, r#""architecture":"wasm""#, "trimtab:", &sha256(probe_wasm())]);
    registry.oras(&["pull", &image, "-o", "out"]);
    assert!(fs::read(registry.path("out/probe.wasm")).unwrap() == probe_wasm());
    assert_eq!(registry.push("team/probe:1", "a"), image, "a second push would have lost the signatures");

    let push = |file: &str, image: &str| registry.trimtab(&["push", file, image]).failure();
    assert_contains(&push("ca.pem", &registry.image("probe:1")), &["ca.pem", "not WebAssembly"]);
    assert_contains(&push(&module("probe"), &image), &["Name a tag"]);
    assert_contains(&push(&module("probe"), &registry.image("Probe")), &["lower case"]);
}

#[test]
fn what_oras_pushes_is_inspected_rendered_and_run() {
    let registry = Registry::start();
    registry.file("probe.wasm", probe_wasm());
    let image = registry.image("probe:1");
    registry.oras(&["push", &image, "probe.wasm:application/wasm"]);
    let pinned = format!("{image}@{}", registry.oras(&["resolve", &image]).trim());
    let inspected = registry.inspect(&image, &[]);
    assert_contains(&inspected.stderr, &["pulling", &pinned, "KiB"]);
    assert_contains(&inspected.success(), &[&pinned, &sha256(probe_wasm())]);

    let widget = probe::scripted("w", json!([probe::apply_config_map("made", json!({"k": "v"}))]));
    registry.file("objects.yaml", format!("{}\n---\n{widget}", probe::crd("Widget", "Namespaced")));
    let name = format!("oci://{pinned}");
    let rendered = registry.trimtab(&["render", &name, "--config", "probe.json", "-f", "objects.yaml"]).documents();
    assert!(rendered.iter().any(|object| object["metadata"]["name"] == "made"), "{rendered:?}");

    let ns = Namespace::fresh();
    let run = ns.launch("run").args([&name, "--registry-ca-bundle", &registry.path("ca.pem")]);
    let _host = run.env("DOCKER_CONFIG", registry.path("")).config(Probe::widgets().config()).handlers(1).start();
    ns.create(widget);
    ns.wait_until_present("ConfigMap", "made");

    registry.oras(&["push", &registry.image("other:1"), "probe.json:application/json"]);
    assert_contains(&registry.inspect(&registry.image("other:1"), &[]).failure(), &["not a Wasm artifact"]);
    assert_contains(&registry.inspect(&registry.image("probe:2"), &[]).failure(), &["404", "probe:2"]);
}

#[test]
fn manifests_pin_the_digest_and_grant_the_pull_secret_alone() {
    let registry = Registry::start();
    let (pinned, tag) = (registry.push("probe:1", "a"), registry.image("probe:1"));
    let manifests = |args: &[&str]| registry.trimtab(&[&["manifests", "--config", "probe.json"], args].concat());
    let objects = manifests(&[&format!("oci://{tag}"), "--pull-secret", "regcred"]).documents();
    assert_eq!(objects.last().unwrap()["spec"]["module"], json!({"image": pinned, "pullSecret": "regcred"}));
    let role = objects.iter().find(|object| text(&object["metadata"]["name"]).contains(":probe:source:")).unwrap();
    let rule = json!({"apiGroups": [""], "resources": ["secrets"], "resourceNames": ["regcred"], "verbs": ["get"]});
    assert_eq!(role["rules"], json!([rule]));
    assert_eq!(manifests(&[&module("probe"), "--image", &tag, "--pull-secret", "regcred"]).documents(), objects);

    let other = registry.push_truncated("probe:2");
    assert_contains(&manifests(&[&module("probe"), "--image", &other]).failure(), &["holds another module"]);
    assert_contains(&manifests(&[&module("probe"), "--pull-secret", "regcred"]).failure(), &["needs an image"]);
    let mirrored = registry.image(&format!("not-yet-copied@{}", digest_of(&pinned)));
    assert_contains(&manifests(&[&module("probe"), "--image", &mirrored]).success(), &[&mirrored]);
}

#[test]
fn dockers_credentials_and_helpers_are_used_and_each_refusal_names_its_remedy() {
    let registry = Registry::start();
    let image = registry.push("probe:1", "a");
    let bare = |args: &[&str]| Output::of(command().args(["inspect", &format!("oci://{image}")]).args(args)).failure();
    assert_contains(&bare(&[]), &["--registry-ca-bundle"]);
    assert_contains(&bare(&["--registry-ca-bundle", &registry.path("htpasswd")]), &["no PEM certificate"]);
    for (config, complaint) in
        [("{}".into(), "docker login"), (docker_config(&registry.address, "wrong"), "401"), ("{".into(), "config.json")]
    {
        registry.file("config.json", config);
        assert_contains(&registry.inspect(&image, &[]).failure(), &[complaint]);
    }

    let answer = json!({"Username": "vendor", "Secret": PASSWORD});
    let helper = registry.file("docker-credential-desk", format!("#!/bin/sh\nread -r server\necho '{answer}'\n"));
    fs::set_permissions(helper, fs::Permissions::from_mode(0o755)).unwrap();
    registry.file("config.json", format!("\u{feff}{}\r\n", json!({"credHelpers": {&registry.address: "desk"}})));
    assert_contains(&registry.inspect(&image, &[]).failure(), &["credential helper", "PATH"]);
    let mut inspect = registry.command(&["inspect", &format!("oci://{image}"), "--config", "probe.json"]);
    Output::of(inspect.env("PATH", registry.path(""))).success();
}

#[test]
fn the_version_and_completions_are_printed() {
    let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    let version = trimtab(["--version"]).success();
    assert_contains(&manifest, &[&format!("version = \"{}\"", version.trim().strip_prefix("trimtab ").unwrap())]);
    for shell in ["zsh", "fish"] {
        assert_contains(&trimtab(["completions", shell]).success(), &["manifests", "signature-key"]);
    }
    let complete = |words: &str| {
        let script = trimtab(["completions", "bash"]).success();
        let ask = format!("COMP_WORDS=(trimtab {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))");
        let script = format!(
            "{script}\n{ask}\n_trimtab trimtab \"${{COMP_WORDS[-1]}}\" \"${{COMP_WORDS[-2]}}\"\necho ${{COMPREPLY[*]}}"
        );
        Output::with_input(&mut std::process::Command::new("bash"), script).success()
    };
    assert_eq!(
        [complete("pu"), complete("serve --require-d"), complete("comp")],
        ["push\n", "--require-digest\n", "completions\n"]
    );
}
