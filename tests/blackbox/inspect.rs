//! `trimtab inspect` and `trimtab manifests --crds`, which need no cluster.

use sha2::{Digest, Sha256};
use trimtab_tests::prelude::*;

#[test]
fn inspect_shows_what_a_module_is_and_asks_for() {
    let report = trimtab(["inspect", &module("myapp")]).success();
    let digest = Sha256::digest(std::fs::read(module("myapp")).unwrap());
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    assert_contains(&report, &["myapp", "0.1.0", &digest, "MyApp", "myapp.mycompany.com/v1"]);
    assert_contains(&report, &["deployments", "services", "databases", "myapps/status", "myapps.myapp.mycompany.com"]);
}

#[test]
fn the_crds_alone_are_printed_and_kubectl_takes_them() {
    let printed = || trimtab(["manifests", &module("myapp"), "--crds"]);
    let crds = printed().documents();
    assert_eq!(crds.len(), 1, "a kind that the module only reads is not its to define");
    assert_eq!(crds[0]["kind"], "CustomResourceDefinition");
    assert!(crds[0]["spec"]["versions"][0]["subresources"]["status"].is_object());

    let apply = ["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"];
    let applied = Cluster::shared().kubectl(&apply, &printed().success()).success();
    assert_contains(&applied, &["myapps.myapp.mycompany.com"]);
}

#[test]
fn a_module_with_no_crds_prints_none() {
    assert_eq!(trimtab(["manifests", &module("pod-logger"), "--crds"]).documents().len(), 0);
}
