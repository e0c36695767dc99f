//! The `postgres` example's clusters, and clients that go straight to their Pods.

use std::process::Command;

use serde_json::{Value, json};

use crate::{Namespace, Output, condition, is_ready, repository, text};

pub const KIND: &str = "PostgresCluster";

pub fn cluster(name: &str, instances: u8) -> Value {
    let spec = json!({"version": "17.9", "instances": instances, "storage": {"sizeMi": 1024}});
    json!({"apiVersion": "postgres.example.com/v1", "kind": KIND, "metadata": {"name": name}, "spec": spec})
}

/// Waits until it is Ready for its current spec and its topology passes `test`, and returns that.
#[track_caller]
pub fn wait_until_whole(ns: &Namespace, name: &str, test: impl Fn(&Value) -> bool) -> Value {
    let mut cluster = ns.wait_for(KIND, name, |cluster| {
        let (ready, topology) = (condition(cluster, "Ready"), &cluster["status"]["topology"]);
        // The record changes ahead of the condition.
        let is_current =
            text(&ready["message"]).starts_with(text(&topology["primary"])) && topology["electing"] == false;
        is_ready(cluster)
            && is_current
            && ready["observedGeneration"] == cluster["metadata"]["generation"]
            && test(topology)
    });
    cluster["status"]["topology"].take()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub user: String,
    pub password: String,
    pub database: String,
}

impl Login {
    #[track_caller]
    pub fn from_secret(ns: &Namespace, name: &str) -> Self {
        use base64::Engine;
        let secret = ns.wait_until_present("Secret", name);
        let part =
            |key: &str| String::from_utf8(base64::prelude::BASE64_STANDARD.decode(text(&secret["data"][key])).unwrap());
        Self { user: part("username").unwrap(), password: part("password").unwrap(), database: "postgres".into() }
    }

    /// It prints bare values.
    pub fn psql(&self, address: &str) -> Command {
        let mut psql = Command::new(repository().join("target/tools/postgres-17.10/bin/psql"));
        psql.args(["-XAtqw", "--set=ON_ERROR_STOP=1", "-h", address, "-U", &self.user, "-d", &self.database]);
        psql.env("PGPASSWORD", &self.password).env("PGCONNECT_TIMEOUT", "10");
        psql
    }

    /// The result, or the error's text.
    pub fn query(&self, ns: &Namespace, pod: &str, sql: &str) -> Result<String, String> {
        let output = Output::of(self.psql(&address(ns, pod).ok_or("the Pod has no address")?).args(["-c", sql]));
        if output.code == Some(0) { Ok(output.stdout.trim_end().into()) } else { Err(output.stderr) }
    }
}

pub fn address(ns: &Namespace, pod: &str) -> Option<String> {
    Some(ns.get("Pod", pod)?["status"]["podIP"].as_str()?.into())
}
