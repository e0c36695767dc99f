//! These run Cargo. They share the guests' target folder, so that k8s-openapi is built once.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use tempfile::tempdir;
use trimtab_project::Project;
use wit_component::DecodedWasm;

use crate::create;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

fn guests_target() -> PathBuf {
    root().join("target/guests")
}

/// Runs the current test again in a process with this variable set, as threads share theirs.
fn with_env(name: &str, value: &Path, test: impl FnOnce()) {
    if env::var_os(name).is_some_and(|current| current == value) {
        return test();
    }
    let mut child = Command::new(env::current_exe().unwrap());
    let output = succeed(child.args(["--exact", thread::current().name().unwrap()]).env(name, value));
    assert!(output.contains("1 passed"), "{output}");
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success(), "{command:?} failed:\n{text}");
    text
}

/// The names of the interfaces that a module imports and exports.
fn interfaces(module: &Path) -> String {
    let DecodedWasm::Component(resolve, world) = wit_component::decode(&fs::read(module).unwrap()).unwrap() else {
        panic!("{} is not a component", module.display());
    };
    let world = &resolve.worlds[world];
    world.imports.keys().chain(world.exports.keys()).map(|key| resolve.name_world_key(key) + " ").collect()
}

fn passes_its_test(dir: &Path) {
    let output = succeed(Command::new("cargo").args(["test", "--lib"]).current_dir(dir));
    assert!(output.contains("1 passed") && !output.contains("warning:"), "{output}");
}

/// Makes the edits of docs/tutorial.md.
fn follow_the_tutorial(file: &Path) {
    let (wait, test) = include_str!("tutorial-edit.txt").split_once("\n\n").unwrap();
    let mut source = fs::read_to_string(file).unwrap();
    for (old, new) in [
        ("v1::ConfigMap", "v1::{ConfigMap, Secret}"),
        (".owns::<ConfigMap>()", ".reads::<Secret>().owns::<ConfigMap>()"),
        ("cx.apply(", &format!("{wait}\ncx.apply(")),
        ("let run = Harness::new().run(reconcile, &sample);", test),
    ] {
        assert!(source.contains(old), "the template has no {old}");
        source = source.replace(old, new);
    }
    fs::write(file, source).unwrap();
}

#[test]
fn a_new_project_passes_its_test_and_builds_outside_the_checkout() {
    with_env("CARGO_TARGET_DIR", &guests_target(), || {
        let parent = tempdir().unwrap();
        let parent = parent.path().join("my projects");
        fs::create_dir(&parent).unwrap();

        // `Module` is also a name in the SDK.
        passes_its_test(&create(&parent, "new-clash", "Module", Some("example.com")).unwrap());
        passes_its_test(&create(&parent, "new-built-in", "Ingress", None).unwrap());
        let dir = create(&parent, "new-custom", "MyApp", Some("myapp.mycompany.com")).unwrap();
        passes_its_test(&dir);
        follow_the_tutorial(&dir.join("src/lib.rs"));
        passes_its_test(&dir);

        let project = Project::open(&dir).unwrap();
        let module = project.build().unwrap();
        assert!(module.starts_with(guests_target()), "{}", module.display());
        let interfaces = interfaces(&module);
        assert!(interfaces.contains("trimtab:controller/reconciler@1.0.0"), "{interfaces}");
        assert!(!interfaces.contains("wasi:http"), "{interfaces}");

        fs::write(dir.join("src/lib.rs"), "not rust").unwrap();
        let error = project.build().unwrap_err();
        assert!(error.to_string().contains("`cargo` failed"), "{error}");
    });
}

#[test]
fn a_workspace_member_builds_to_its_own_module() {
    with_env("CARGO_TARGET_DIR", &guests_target(), || {
        let module = Project::open(&root().join("examples/pod-logger")).unwrap().build().unwrap();
        assert_eq!(module, guests_target().join("wasm32-wasip2/release/pod_logger.wasm"));
    });
}

#[test]
fn a_crate_that_is_no_module_is_told_what_it_lacks() {
    let dir = tempdir().unwrap();
    let manifest = "[package]\nname = 'plain'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[workspace]\n";
    fs::write(dir.path().join("Cargo.toml"), manifest).unwrap();
    fs::write(dir.path().join("lib.rs"), "").unwrap();

    let error = Project::open(dir.path()).unwrap().build().unwrap_err();
    assert!(error.to_string().contains("cdylib"), "{error}");
}

#[test]
fn a_missing_toolchain_says_what_to_install() {
    with_env("PATH", Path::new("/nonexistent"), || {
        let error = Project::open(&root().join("examples/myapp")).unwrap().build().unwrap_err();
        assert!(error.to_string().contains("install Rust"), "{error}");
    });
}
