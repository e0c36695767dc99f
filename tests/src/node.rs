//! The stand-in for a node, in tests/node.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{Host, Namespace, is_ready, repository, text, tool};

/// The images `postgres:VERSION`, which tests/tools.sh installs.
pub const POSTGRES_VERSIONS: [&str; 2] = ["17.9", "17.10"];

/// Runs a namespace's Pods as local processes. Dropping it ends them and deletes their volumes.
pub struct Node {
    ns: Namespace,
    process: Option<Host>,
}

impl Node {
    pub fn start(ns: &Namespace) -> Self {
        let (mut command, dir) = (tool("node-stand-in"), ns.dir().join("node"));
        fs::create_dir(&dir).unwrap();
        command.args(["-kubeconfig", &ns.admin_account().kubeconfig(None), "-image=shell=/usr/bin", "-dir"]).arg(dir);
        for version in POSTGRES_VERSIONS {
            command.arg(format!(
                "-image=postgres:{version}={}/target/tools/postgres-{version}/bin",
                repository().display()
            ));
        }
        let process = Host::spawn(&mut command);
        process.wait_for_log("the node is registered");
        Self { ns: ns.clone(), process: Some(process) }
    }

    /// Starts a Pod with the label `app=NAME`, whose container `main` runs a Bash script. Returns it once it is Ready.
    #[track_caller]
    pub fn run(&self, name: &str, script: &str) -> Value {
        let container = json!({"name": "main", "image": "shell", "command": ["bash", "-c", script]});
        let metadata = json!({"name": name, "labels": {"app": name}});
        self.ns.create(
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}),
        );
        self.ns.wait_for("Pod", name, is_ready)
    }

    /// SIGKILL for all of a Pod's processes. It restarts after a second.
    #[track_caller]
    pub fn crash(&self, pod: &str) {
        let pod = self.ns.wait_until_present("Pod", pod);
        let id = text(&pod["status"]["containerStatuses"][0]["containerID"]).trim_start_matches("process://");
        kill_process(Pid::from_raw(id.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    }

    /// Out of reach, a Pod is not Ready and the API server cannot get to it. It runs on, and other Pods reach it.
    #[track_caller]
    pub fn set_reachable(&self, pod: &str, is_reachable: bool) {
        let annotations = json!({"stand-in.trimtab.dev/unreachable": (!is_reachable).then_some("true")});
        self.ns.patch("Pod", pod, json!({"metadata": {"annotations": annotations}}));
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.process.take();
        let _ = fs::remove_dir_all(self.ns.dir().join("node"));
    }
}
