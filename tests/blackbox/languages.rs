//! The `myapp` example in every language: each passes the same test, and each can take another's place.

use sha2::{Digest, Sha256};
use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Manifests, Platform};

use crate::myapp::{app, behaves_as_myapp, wait_until_rolled_out};

// Each has its own cluster: the modules' CRDs share a name, and changing a CRD ends its watches.

#[test]
fn myapp_behaves_alike_in_go() {
    behaves_as_myapp(&Cluster::private(), "myapp-go");
}

#[test]
fn myapp_behaves_alike_in_python() {
    behaves_as_myapp(&Cluster::private(), "myapp-python");
}

#[test]
fn myapp_behaves_alike_in_typescript() {
    behaves_as_myapp(&Cluster::private(), "myapp-ts");
}

/// All that a swap must leave alone. A change to the Pod template would replace the Pods.
fn children(ns: &Namespace) -> [Value; 2] {
    [("Deployment", "/spec/template"), ("Service", "/spec")].map(|(kind, content)| {
        let child = ns.get(kind, "shop").unwrap();
        let metadata = ["uid", "labels", "ownerReferences"].map(|field| &child["metadata"][field]);
        json!([metadata, child.pointer(content)])
    })
}

#[test]
fn a_running_handler_changes_language_and_keeps_its_children() {
    let platform = Platform::install();
    let ns = platform.cluster().namespace();
    platform.add_module("myapp");
    let host = platform.serve().start();
    let handler = Manifests::of(&ns, "myapp", &[]).start();
    ns.create(app("shop", json!({"message": "héllo ☃", "replicas": 1})));
    wait_until_rolled_out(&ns, "shop");
    let before = children(&ns);

    for (next, replicas) in [("myapp-go", 2), ("myapp-python", 1), ("myapp-ts", 2), ("myapp", 1)] {
        platform.add_module(next);
        handler.change(json!({"module": {"file": format!("{next}.wasm")}})).wait_for("Running");
        let digest = Sha256::digest(std::fs::read(module(next)).unwrap());
        let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        assert_eq!(handler.get()["status"]["digest"], format!("sha256:{digest}"), "{next} is not the one that runs");

        ns.patch("MyApp", "shop", json!({"spec": {"replicas": replicas}}));
        wait_until_rolled_out(&ns, "shop");
        assert_eq!(ns.get("Deployment", "shop").unwrap()["spec"]["replicas"], replicas, "under {next}");
        assert_eq!(children(&ns), before, "under {next}");
    }
    host.stop();
}
