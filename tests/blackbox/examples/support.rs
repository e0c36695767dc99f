//! Installs an example as its README does, with no more rights than it asks for.

use std::fs;
use std::path::PathBuf;

use trimtab_tests::prelude::*;
use trimtab_tests::{Launch, repository};

pub const RUNS: &str = "controller_runtime_reconcile_total";

pub fn folder(example: &str) -> PathBuf {
    repository().join("examples").join(example)
}

pub fn read(example: &str, file: &str) -> String {
    fs::read_to_string(folder(example).join(file)).unwrap()
}

/// The last document of the example's `sample.yaml`, which is its primary.
pub fn sample(example: &str) -> Value {
    serde_saphyr::from_multiple(&read(example, "sample.yaml")).unwrap().pop().unwrap()
}

pub fn version(object: &Value) -> &str {
    text(&object["metadata"]["resourceVersion"])
}

/// Waits until the `Ready` condition has this reason, and returns the object.
#[track_caller]
pub fn wait_for_reason(ns: &Namespace, kind: &str, name: &str, reason: &str) -> Value {
    ns.wait_for(kind, name, |object| condition(object, "Ready")["reason"] == reason)
}

/// An example whose CRDs and account are in place. It can be started more than once.
pub struct Installed {
    ns: Namespace,
    example: &'static str,
    config: Value,
    account: Account,
}

impl Installed {
    pub fn new(ns: &Namespace, example: &'static str) -> Self {
        Self::with_config(ns, example, json!({}))
    }

    pub fn with_config(ns: &Namespace, example: &'static str, config: Value) -> Self {
        let file = ns.file("config.json", config.to_string());
        let manifests = trimtab(["manifests", &module(example), "-n", ns.name(), "--config", &file]).documents();
        let account = ns.account(example);
        for manifest in manifests {
            let rules = items(&manifest["rules"]);
            let is_the_hosts = text(&manifest["metadata"]["name"]).ends_with(":host");
            match text(&manifest["kind"]) {
                "CustomResourceDefinition" => ns.cluster().apply_crds([manifest]),
                "Role" | "ClusterRole" if !is_the_hosts => drop(account.grant_everywhere(rules)),
                _ => {}
            }
        }
        Self { ns: ns.clone(), example, config, account }
    }

    pub fn launch(&self) -> Launch {
        self.ns.run(&[self.example]).config(self.config.clone()).account(&self.account)
    }

    pub fn start(&self) -> Host {
        self.launch().start()
    }
}
