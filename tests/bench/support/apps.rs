//! MyApps: making them, changing them, and checking what a side has made of them.

use trimtab_tests::prelude::*;

use super::measure::{cpu_at_rest, in_parallel};
use super::server::Watch;
use super::side::Side;

pub const FIRST_MESSAGE: &str = "Hello";

/// A namespace of MyApps that trimtab has converged. Every side watches them, and nobody changes them.
pub struct Apps {
    pub namespace: Namespace,
    pub count: usize,
}

impl Apps {
    pub fn converged(count: usize) -> Self {
        println!("   converging {count} MyApps");
        let cluster = Cluster::bare(&[]);
        ["database", "myapp"].iter().for_each(|module| cluster.install_crds(module));
        let namespace = with_apps(&cluster, count);
        let statuses = Watch::open(&cluster, namespace.name(), "MyApp");
        let host = Side::Trimtab.start(&[&namespace]);
        statuses.wait_for(count, "Pods are ready");
        cpu_at_rest(&host, || host.metrics().sum("workqueue_depth", &[]) == 0.0);
        host.stop();
        Self { namespace, count }
    }
}

pub fn app(n: usize, database: Option<&str>) -> Value {
    let spec = json!({"message": FIRST_MESSAGE, "replicas": 2, "database": database});
    json!({"apiVersion": "myapp.mycompany.com/v1", "kind": "MyApp", "metadata": {"name": format!("app-{n}")}, "spec": spec})
}

/// A new namespace with a Ready Database and so many MyApps that use it.
pub fn with_apps(cluster: &Cluster, count: usize) -> Namespace {
    let ns = cluster.namespace();
    let spec = json!({"engine": "postgres", "version": "16", "replicas": 1, "storageGB": 1});
    ns.create(json!({"apiVersion": "acme.io/v1alpha1", "kind": "Database", "metadata": {"name": "db"}, "spec": spec}));
    set_database(&ns, "True");
    in_parallel(count, |n| _ = ns.create(app(n, Some("db"))));
    ns
}

pub fn set_database(ns: &Namespace, is_ready: &str) {
    let ready = json!({
        "type": "Ready", "status": is_ready, "reason": "Set", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    ns.patch_status("Database", "db", json!({"conditions": [ready]}));
}

pub fn set_message(api: &Api, n: usize, message: &str) {
    api.patch("MyApp", &format!("app-{n}"), json!({"spec": {"message": message}}));
}

/// Whether each MyApp has a current status, a Deployment with its message and a Service.
pub fn is_converged(ns: &Namespace) -> bool {
    let [apps, deployments, services] = ["MyApp", "Deployment", "Service"].map(|kind| ns.list(kind));
    let is_done = |((app, deployment), service): ((&Value, &Value), &Value)| {
        let argument = &deployment["spec"]["template"]["spec"]["containers"][0]["args"][1];
        app["status"]["observedGeneration"] == app["metadata"]["generation"]
            && condition(app, "Ready")["reason"] == "Progressing"
            && text(argument).strip_prefix("-text=") == app["spec"]["message"].as_str()
            && [deployment, service]
                .iter()
                .all(|child| child["metadata"]["ownerReferences"][0]["uid"] == app["metadata"]["uid"])
    };
    apps.len() == deployments.len()
        && apps.len() == services.len()
        && apps.iter().zip(&deployments).zip(&services).all(is_done)
}

/// All that a side wrote for the first MyApp, but for times, addresses and trimtab's own marks.
pub fn outcome(ns: &Namespace) -> Value {
    let [mut app, deployment, service] = ["MyApp", "Deployment", "Service"].map(|kind| ns.get(kind, "app-0").unwrap());
    app["status"]["conditions"][0]["lastTransitionTime"].take();
    json!([app["status"], deployment["spec"], service["spec"]["ports"], service["spec"]["selector"]])
}
