//! A project from `trimtab new --lang go` works outside the checkout, and a snapshot keeps no run's secrets.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, eventually_within};

/// With nothing in Go's cache, controller-gen and `k8s.io/api` take minutes to compile.
const BUILD: Duration = Duration::from_secs(900);

/// A second file for the template's package. That library seeds itself as it is initialised.
const DECORATE: &str = r#"package main

import "k8s.io/apimachinery/pkg/util/rand"

func decorate(message string) string {
	if message == "boom" {
		panic("as asked")
	}
	return "drawn " + rand.String(20)
}
"#;

/// Tells of each source of chance and time. It links nothing of Kubernetes, so it builds in seconds.
const DRAWS: &str = r#"package main

import (
	crypto "crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	v1 "math/rand"
	"math/rand/v2"
	"time"

	"trimtab.dev/trimtab/raw"
)

type guest struct{ raw.Guest }

var _ maphash.Seed
var atStart = AT_START

func init() { raw.Export(guest{}) }

func main() {}

func (guest) Describe(string) (string, error) {
	before := time.Now()
	time.Sleep(20 * time.Millisecond)
	slept := time.Since(before) >= 20*time.Millisecond
	return "", errors.New(fmt.Sprintln("drawn", v1.Int63(), rand.Int64(), crypto.Text(), before.UnixNano(), atStart, slept))
}
"#;

struct Project {
    dir: PathBuf,
    _parent: TempDir,
}

impl Project {
    fn new(kind: &[&str]) -> Self {
        let parent = tempfile::Builder::new().prefix("with space ").tempdir().unwrap();
        Output::of(command().args(["new", "notes", "--lang", "go"]).args(kind).current_dir(&parent)).success();
        Self { dir: parent.path().join("notes"), _parent: parent }
    }

    fn of_draws(at_start: &str) -> Self {
        let project = Self::new(&["--kind", "Pod"]);
        project.write("main.go", &DRAWS.replace("AT_START", at_start));
        project
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file)).unwrap()
    }

    fn write(&self, file: &str, text: &str) {
        fs::write(self.dir.join(file), text).unwrap();
    }

    fn run(&self, program: &str, arguments: &[&str]) -> String {
        Output::of(Command::new(program).args(arguments).current_dir(&self.dir)).success()
    }

    fn build(&self) -> Output {
        Output::of(command().arg("build").arg(&self.dir))
    }
}

fn note(name: &str, message: &str) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Note", "metadata": {"name": name}, "spec": {"message": message}})
}

/// What one new instance of `DRAWS` says.
fn draw(module: &str) -> Vec<String> {
    let said = trimtab(["inspect", module.trim_end()]).failure();
    let (_, values) = said.split_once("drawn ").unwrap_or_else(|| panic!("nothing was drawn: {said}"));
    values.split_whitespace().take(6).map(Into::into).collect()
}

#[test]
fn a_new_project_passes_its_test_its_linter_and_its_formatter() {
    for kind in [&["--kind", "Role"][..], &["--kind", "Note", "--group", "example.com"]] {
        let project = Project::new(kind);
        assert_contains(&project.run("go", &["test", "-trimpath", "-v", "./..."]), &["--- PASS"]);
        project.run("go", &["vet", "-trimpath", "./..."]);
        assert_eq!(project.run("gofmt", &["-l", "."]), "");
    }
}

#[test]
fn dev_builds_a_new_project_with_its_crd_and_swaps_in_an_edit() {
    let project = Project::new(&["--kind", "Note", "--group", "example.com"]);
    let flags = ["--log-format=json", "--metrics-bind-address=0", "--health-probe-bind-address=0"];
    let host = Host::spawn(command().arg("dev").args(flags).current_dir(&project.dir));
    let patiently = |what, check: &dyn Fn() -> bool| {
        eventually_within(BUILD, what, || {
            host.assert_running();
            check()
        });
    };
    patiently("the first build", &|| host.stdout().contains("export KUBECONFIG="));
    let api = Api::from_kubeconfig(&project.dir.join(".trimtab/kubeconfig"));
    let message = |name| text(&api.wait_until_present("ConfigMap", name)["data"]["message"]).to_owned();
    api.apply_yaml(&project.read("sample.yaml"));
    assert_eq!(api.wait_for("Note", "sample", is_ready)["status"]["observedGeneration"], 1);
    assert_eq!(message("sample"), "Hello from trimtab");

    // `Create`, so that a value that differs in every run is not written for ever.
    let source = project.read("main.go").replace("object.Spec.Message", "decorate(object.Spec.Message)");
    let source = source.replace("trimtab.Apply", "trimtab.Create").replace("object.Name}", "object.Name + \"-new\"}");
    project.write("decorate.go", DECORATE);
    project.write("main.go", &source);
    patiently("the edit to run", &|| api.get("ConfigMap", "sample-new").is_some());
    api.create(note("other", "hello"));
    assert_contains(&message("sample-new"), &["drawn "]);
    assert_ne!(message("sample-new"), message("other-new"));

    api.create(note("bad", "boom"));
    let failure = host.wait_for_failure("bad");
    assert_eq!((text(&failure["reason"]), text(&failure["error"])), ("Panic", "panic: as asked"));
    assert_contains(text(&failure["backtrace"]), &["main.decorate", "example.com/notes/decorate.go:7"]);
    host.stop();
}

#[test]
fn randomness_and_clocks_are_fresh_in_every_instance_of_a_snapshot() {
    let built = Project::of_draws("maphash.Bytes(maphash.MakeSeed(), nil)");
    let module = built.build().success();
    let started = jiff::Timestamp::now().as_nanosecond();
    let (first, second) = (draw(&module), draw(&module));

    assert_eq!(first[4], second[4], "what was drawn at initialisation differs, so there is no snapshot");
    for (source, name) in ["math/rand", "math/rand/v2", "crypto/rand", "time.Now"].iter().enumerate() {
        assert_ne!(first[source], second[source], "{name} repeats itself");
    }
    assert!(first[3].parse::<i128>().unwrap() >= started);
    assert_eq!(first[5], "true", "the monotonic clock stands still");
}

#[test]
fn a_seed_or_key_made_at_initialisation_is_never_saved() {
    let warned_build = |project: &Project| {
        let built = project.build();
        assert_contains(&built.stderr, &["warning", "the package main reads the clock", "sync.OnceValue"]);
        built.success()
    };
    for at_start in ["time.Now().UnixNano()", "crypto.Text()", "v1.Int63()"] {
        warned_build(&Project::of_draws(at_start));
    }
    let project = Project::of_draws("rand.New(rand.NewPCG(rand.Uint64(), 0)).Int64()");
    let module = warned_build(&project);
    assert_ne!(draw(&module)[4], draw(&module)[4]);
}

#[test]
fn a_build_says_what_is_wrong() {
    let project = Project::of_draws("func() int { panic(\"too early\") }()");
    assert_contains(&project.build().failure(), &["packages are initialised", "panic: too early", "main.go:18"]);

    project.write("main.go", "package main\n\nfunc main() {}\n");
    assert_contains(&project.build().failure(), &["is no module", "trimtab.Export"]);

    let without_go = Output::of(command().arg("build").arg(&project.dir).env("PATH", &project.dir));
    assert_contains(&without_go.failure(), &["`go` is not on PATH", "install Go 1.26 or later"]);
}
