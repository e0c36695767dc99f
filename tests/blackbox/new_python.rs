//! A project from `trimtab new --lang python` works outside the checkout.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, eventually_within, repository};

/// A build and the compiling of its 19 MB take half a minute on an idle machine.
const BUILD: Duration = Duration::from_secs(600);

/// Appended to the template. It leans on all that a snapshot could break.
const EDIT: &str = r#"
import logging
import random
import time

import yaml

own_generator = random.Random()
seeded_generator = random.Random(1)


@module.on.reconcile(Note, name="second", owns=[kinds.ConfigMap])
def second(cx: Context, note: Note) -> None:
    import colorsys

    if note.spec.message == "boom":
        import absent
    logging.getLogger(__name__).info("%s is noted", note.metadata.name, extra={"size": 3})
    data = {
        "own": str(own_generator.random()),
        "seeded": str(seeded_generator.random()),
        "dependency": yaml.safe_load("a: parsed")["a"],
        "lazy": str(time.strptime("2030", "%Y").tm_year) + "é".encode("idna").decode(),
    }
    metadata = {"name": note.metadata.name + "-second"}
    if cx.get(kinds.ConfigMap, metadata["name"]) is None:
        cx.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})
"#;

fn new_project(parent: &TempDir, kind: &[&str]) -> PathBuf {
    Output::of(command().args(["new", "notes", "--lang", "python"]).args(kind).current_dir(parent)).success();
    parent.path().join("notes")
}

/// Runs one of the tools that `make python-modules` installs.
fn run_tool(project: &Path, arguments: &[&str]) -> String {
    let python = repository().join("target/python/venv/bin/python");
    assert!(python.exists(), "{} is missing: run `make python-modules`", python.display());
    Output::of(Command::new(python).arg("-m").args(arguments).current_dir(project)).success()
}

fn edit(file: &Path, change: impl FnOnce(String) -> String) {
    fs::write(file, change(fs::read_to_string(file).unwrap())).unwrap();
}

fn note(name: &str, message: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": name}, "spec": {"message": message}})
}

#[test]
fn a_new_project_passes_its_test_its_linter_and_its_type_checker() {
    // `Module` is also a name that the template imports.
    for kind in [&["--kind", "Pod"][..], &["--kind", "Module", "--group", "example.com"]] {
        let parent = tempfile::tempdir().unwrap();
        let project = new_project(&parent, kind);
        assert_contains(&run_tool(&project, &["pytest"]), &["1 passed"]);
        run_tool(&project, &["ruff", "check"]);
        run_tool(&project, &["ruff", "format", "--check"]);
        run_tool(&project, &["mypy"]);
    }
}

#[test]
fn dev_builds_a_new_project_and_swaps_in_an_edit() {
    let parent = tempfile::tempdir().unwrap();
    let project = new_project(&parent, &["--kind", "Note", "--group", "example.com"]);
    edit(&project.join("pyproject.toml"), |text| text.replace("dependencies = []", "dependencies = ['pyyaml==6.0.3']"));
    let mut dev = command();
    dev.args(["dev", "--log-format", "json", "--metrics-bind-address", "0", "--health-probe-bind-address", "0"]);
    let host = Host::spawn(dev.current_dir(&project));
    eventually_within(BUILD, "the first build", || {
        host.assert_running();
        host.stdout().contains("export KUBECONFIG=")
    });
    let api = Api::from_kubeconfig(&project.join(".trimtab/kubeconfig"));
    api.apply_yaml(&fs::read_to_string(project.join("sample.yaml")).unwrap());
    api.wait_for("Note", "sample", is_ready);
    assert_eq!(api.wait_until_present("ConfigMap", "sample")["data"]["message"], "Hello from trimtab");

    edit(&project.join("src/controller.py"), |text| text + EDIT);
    let first = eventually_within(BUILD, "the edit to run", || {
        host.assert_running();
        assert_eq!(host.logged("run failed"), Vec::<Value>::new());
        api.get("ConfigMap", "sample-second")
    });
    api.create(note("other", "hello"));
    let (first, other) = (&first["data"], &api.wait_until_present("ConfigMap", "other-second")["data"]);
    assert_ne!(first["own"], other["own"]);
    assert_eq!(first["seeded"], other["seeded"]);
    assert_eq!((text(&first["dependency"]), text(&first["lazy"])), ("parsed", "2030xn--9ca"));
    assert_contains(text(&host.wait_for_log("other is noted")["fields"]), &[r#""size":"3""#]);

    api.create(note("bad", "boom"));
    let failure = host.wait_for_failure("bad");
    assert_eq!(failure["reason"], "Panic");
    assert_contains(text(&failure["error"]), &["ModuleNotFoundError", "'absent'", "pyproject.toml's dependencies"]);
    assert_contains(text(&failure["backtrace"]), &[r#"File "controller.py""#, "in second", "import absent"]);
    host.stop();
}

#[test]
fn a_build_says_what_is_missing() {
    let parent = tempfile::tempdir().unwrap();
    let project = new_project(&parent, &["--kind", "Pod"]);
    let build_with_path = || Output::of(command().arg("build").arg(&project).env("PATH", parent.path())).failure();
    assert_contains(&build_with_path(), &["`python3` is not on PATH", "install Python 3.11 or later"]);

    // An older Python prints nothing when it is asked for the SDK's folder.
    let old = parent.path().join("python3");
    std::os::unix::fs::symlink("/usr/bin/true", old).unwrap();
    assert_contains(&build_with_path(), &["too old", "install Python 3.11 or later"]);

    fs::remove_dir_all(project.join("vendor")).unwrap();
    assert_contains(&Output::of(command().arg("build").arg(&project)).failure(), &["vendor/trimtab-sdk", "`sdk`"]);
}
