//! The `postgres` and `roles-python` examples, on real PostgreSQL processes.

mod failover;
mod upkeep;
mod users;
mod writer;

use std::ops::Deref;

use trimtab_tests::postgres::{KIND, Login, cluster, wait_until_whole};
use trimtab_tests::prelude::*;
use trimtab_tests::{Launch, Node};

use crate::examples::support::Installed;

/// A namespace with a node, and the operator with no more rights than it asks for.
pub struct Site {
    host: Option<Host>,
    node: Node,
    installed: Installed,
    ns: Namespace,
}

impl Site {
    fn new() -> Self {
        let ns = Namespace::fresh();
        Self { host: None, node: Node::start(&ns), installed: Installed::new(&ns, "postgres"), ns }
    }

    /// With the cluster `main`, whole.
    pub fn with_cluster(instances: u8) -> Self {
        let mut site = Self::new();
        site.start(|launch| launch);
        site.create(cluster("main", instances));
        site.primary();
        site
    }

    /// Kills the host that there is, and starts another.
    fn start(&mut self, adjust: impl FnOnce(Launch) -> Launch) {
        self.host.take();
        self.host = Some(adjust(self.installed.launch()).start());
    }

    fn host(&self) -> &Host {
        self.host.as_ref().unwrap()
    }

    #[track_caller]
    fn primary(&self) -> String {
        self.primary_after("")
    }

    /// Waits until `main` is whole, with another primary.
    #[track_caller]
    fn primary_after(&self, old: &str) -> String {
        text(&wait_until_whole(self, "main", |topology| topology["primary"] != old)["primary"]).into()
    }

    #[track_caller]
    fn wait_for_topology(&self, test: impl Fn(&Value) -> bool) -> Value {
        self.wait_for(KIND, "main", |cluster| test(&cluster["status"]["topology"]))["status"]["topology"].take()
    }

    fn change(&self, spec: Value) {
        self.patch(KIND, "main", json!({"spec": spec}));
    }

    pub fn superuser(&self) -> Login {
        Login::from_secret(self, "main-superuser")
    }

    #[track_caller]
    pub fn sql(&self, pod: &str, sql: &str) -> String {
        self.superuser().query(self, pod, sql).unwrap()
    }

    /// The Pods that a Service of `main` selects.
    fn behind(&self, role: &str) -> Vec<String> {
        let service = self.wait_until_present("Service", &format!("main-{role}"));
        let selector = service["spec"]["selector"].as_object().unwrap();
        let selects = |pod: &Value| selector.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value);
        self.list("Pod").into_iter().filter(selects).map(|pod| text(&pod["metadata"]["name"]).into()).collect()
    }
}

impl Deref for Site {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.ns
    }
}
