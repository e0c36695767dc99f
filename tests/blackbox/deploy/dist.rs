//! The release's files, used as a newcomer would, outside the checkout.

use std::fs;
use std::process::Command;
use std::time::Duration;

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, cache_dir, command, eventually_within, repository};

use super::support::{find, helm};

/// A build takes seconds, unless it has to wait for another in the same target folder.
const PATIENCE: Duration = Duration::from_secs(600);
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_archive_of_make_dist_works_through_new_build_and_dev() {
    let scratch = tempfile::tempdir().unwrap();
    let (dir, shown) = (scratch.path(), scratch.path().display());
    let binary = format!("BINARY={}", command().get_program().display());
    let settings = [&binary, &format!("DIST={shown}"), "IMAGE_REPOSITORY=registry.example.com/trimtab", "GZIP_LEVEL=1"];
    Output::of(Command::new("make").arg("dist").args(settings).current_dir(repository())).success();
    let sums = Output::of(Command::new("sha256sum").args(["--check", "SHA256SUMS"]).current_dir(dir)).success();
    let archive = sums.lines().find_map(|line| line.strip_suffix(".tar.gz: OK")).unwrap();
    Output::of(Command::new("tar").args(["-xf", &format!("{archive}.tar.gz")]).current_dir(dir)).success();
    let unpacked = dir.join(archive);
    let notices = fs::read_to_string(unpacked.join("THIRD-PARTY-NOTICES")).unwrap();
    assert_contains(&notices, &["======== wasmtime v", "Permission is hereby granted"]);

    let image = format!("registry.example.com/trimtab:{VERSION}");
    let chart = Output::of(helm().arg("template").arg(dir.join(format!("trimtab-{VERSION}.tgz")))).documents();
    assert_eq!(find(&chart, "Deployment")["spec"]["template"]["spec"]["containers"][0]["image"], image);
    assert_contains(&fs::read_to_string(dir.join(format!("trimtab-{VERSION}.yaml"))).unwrap(), &[&image]);

    let released = |folder: &str| {
        let mut command = Command::new(unpacked.join("trimtab"));
        // The examples' target folder, so that k8s-openapi is compiled once.
        command.env("CARGO_TARGET_DIR", repository().join("target/guests")).env("TRIMTAB_CACHE_DIR", cache_dir());
        command.current_dir(dir.join(folder));
        command
    };
    Output::of(released("").args(["new", "shipped", "--kind", "Shipment", "--group", "example.com"])).success();
    let built = Output::of(released("shipped").arg("build")).success();
    assert!(fs::read(built.trim_end()).unwrap().starts_with(b"\0asm"));

    let ns = Namespace::fresh();
    let flags = ["--install", "--metrics-bind-address=0", "--health-probe-bind-address=0", "--kubeconfig"];
    let dev = Host::spawn(released("shipped").arg("dev").args(flags).arg(ns.admin_account().kubeconfig(None)));
    eventually_within(PATIENCE, "the CRD", || {
        dev.assert_running();
        ns.get("CustomResourceDefinition", "shipments.example.com")
    });
    ns.apply_yaml(&fs::read_to_string(dir.join("shipped/sample.yaml")).unwrap());
    ns.wait_for("Shipment", "sample", is_ready);
    dev.stop();
}
