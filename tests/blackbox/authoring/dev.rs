//! From `trimtab new` to a controller that is edited while it runs, outside the checkout.

use std::fs;
use std::time::Duration;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command, eventually_within, repository};

/// A build takes seconds, unless it has to wait for another in the same target folder.
const PATIENCE: Duration = Duration::from_secs(600);

#[test]
fn a_new_rust_project_builds_renders_and_is_swapped_on_save_with_no_relist() {
    let ns = Namespace::fresh();
    let parent = tempfile::Builder::new().prefix("my projects").tempdir().unwrap();
    let new = ["new", "saluter", "--kind", "Salute", "--group", "example.com"];
    Output::of(command().current_dir(&parent).args(new)).success();
    let project = parent.path().join("saluter");
    // The examples' folder, so that k8s-openapi is compiled once.
    let target = repository().join("target/guests");
    let here = |args: &[&str]| Output::of(command().current_dir(&project).env("CARGO_TARGET_DIR", &target).args(args));

    let built = here(&["build"]).success();
    let built = built.strip_suffix('\n').unwrap();
    let rendered = here(&["render", built, "-f", "sample.yaml"]).documents();
    assert!(is_ready(&rendered[0]));
    assert_eq!(rendered[1]["data"]["message"], rendered[0]["spec"]["message"]);

    ns.cluster().apply_crds(here(&["manifests", built, "--crds"]).documents());
    let host = ns.launch("dev").arg(&project).env("CARGO_TARGET_DIR", &target).spawn();
    let patiently = |what: &str, check: &dyn Fn() -> bool| {
        eventually_within(PATIENCE, what, || {
            host.assert_running();
            check()
        });
    };
    let has = |key: &str| ns.get("ConfigMap", "sample").is_some_and(|map| map["data"][key].is_string());
    ns.apply_yaml(&fs::read_to_string(project.join("sample.yaml")).unwrap());
    patiently("the first build to run", &|| has("message"));

    let file = project.join("src/lib.rs");
    let source = fs::read_to_string(&file).unwrap();
    fs::write(&file, format!("{source}\nnot rust")).unwrap();
    patiently("the compile error", &|| !host.logged("The old module keeps running").is_empty());
    host.wait_for_log("not rust");
    ns.delete("ConfigMap", "sample");
    ns.wait_until_present("ConfigMap", "sample");

    fs::write(&file, source.replace("\"message\".into()", "\"edited\".into()")).unwrap();
    patiently("the edit to run", &|| has("edited"));
    assert!(!has("message"));
    for resource in ["salutes", "configmaps"] {
        assert_eq!(host.audit(Match::verb("list").resource(resource)).len(), 1, "{resource}");
    }
    // On a cluster that is not its own, it installs nothing and starts no control plane.
    let others = Match::writes().and(|write| !matches!(&*write.resource, "salutes" | "configmaps"));
    assert_eq!(host.audit(others).len(), 0);
    assert!(!ns.dir().join(".trimtab").exists());
    host.stop();
}
