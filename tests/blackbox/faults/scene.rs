//! One example at work on one primary, in namespaces of its own and behind a proxy.

use std::collections::BTreeSet;
use std::sync::Once;

use trimtab_tests::prelude::*;
use trimtab_tests::{Attempt, Launch, eventually_within};

use super::examples::{ALL, Example, HOME, NAME, Variant};
use super::seeds::bound;
use super::snapshot::Snapshot;

const RUNS: &str = "controller_runtime_reconcile_total";

/// With no polling and no resync, only a wake-up can bring a key back, so a lost one is never covered up.
const FLAGS: [&str; 4] = ["--poll-interval", "1h", "--watch-timeout", "4s"];

/// The shared cluster, with the examples' kinds known to garbage collection.
pub fn cluster() -> Cluster {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| install_kinds(&Cluster::shared()));
    Cluster::shared()
}

pub fn install_kinds(cluster: &Cluster) {
    let scratch = cluster.namespace();
    for example in ALL {
        let config = scratch.file("config.yaml", example.config);
        cluster.apply_crds(trimtab(["manifests", &module(example.module), "--crds", "--config", &config]).documents());
    }
    cluster.restart_controller_manager();
}

pub struct Scene {
    pub example: &'static Example,
    pub home: Namespace,
    pub proxy: Proxy,
    account: Account,
    /// `home`, and those that children go to.
    namespaces: BTreeSet<String>,
}

impl Scene {
    pub fn new(cluster: &Cluster, example: &'static Example) -> Self {
        let home = cluster.namespace();
        let places = example.children.iter().map(|child| locate(child).1).chain([HOME]);
        let namespaces: BTreeSet<String> = places.map(|place| place.replace(HOME, home.name())).collect();
        for name in namespaces.iter().filter(|name| *name != home.name()) {
            let metadata = json!({
                "name": name,
                "labels": {"group": home.name(), "side": name.rsplit('-').next()},
                "annotations": {"replicator.example.com/accept-from": home.name()},
            });
            home.create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        }
        Self { example, proxy: Proxy::start(cluster), account: home.admin_account(), home, namespaces }
    }

    /// The state that an undisturbed host makes of this spec, from nothing.
    pub fn afresh(cluster: &Cluster, example: &'static Example, variant: Variant) -> Snapshot {
        let scene = Self::new(cluster, example);
        let host = scene.start();
        scene.apply(variant);
        scene.settle(&host, Some(variant))
    }

    /// A host that does not go through the proxy, with an account of its own.
    pub fn bystander(&self) -> Launch {
        let config = self.home.file("config.yaml", self.example.config);
        let scope = self.namespaces.iter().flat_map(|name| ["-n", name]);
        self.home.run(&[self.example.module]).args(["--config", &config]).args(scope).args(FLAGS)
    }

    pub fn launch(&self) -> Launch {
        self.bystander().account(&self.account).via(&self.proxy)
    }

    pub fn start(&self) -> Host {
        self.launch().start()
    }

    pub fn primary(&self, variant: Variant) -> Value {
        serde_json::from_str(&(self.example.primary)(variant).to_string().replace(HOME, self.home.name())).unwrap()
    }

    pub fn apply(&self, variant: Variant) -> Value {
        self.home.apply(self.primary(variant))
    }

    /// The URL path of a child.
    pub fn path(&self, child: &str) -> String {
        let (kind, namespace, name) = locate(child);
        self.home.within(&namespace.replace(HOME, self.home.name())).path(kind, name)
    }

    pub fn snapshot(&self) -> Snapshot {
        let made = self.example.children.iter().chain(&self.example.keepsake).map(|child| locate(child).0);
        let mut objects = Vec::new();
        for kind in made.chain([self.example.kind]).collect::<BTreeSet<_>>() {
            let listed = self.namespaces.iter().flat_map(|namespace| self.home.within(namespace).list(kind));
            objects.extend(listed.map(|object| (kind, object)));
        }
        Snapshot::of(objects, self.home.name(), self.home.get(self.example.kind, NAME).as_ref())
    }

    /// The state, if it is what the variant asks for and the host is idle. `None` is a deleted primary.
    pub fn settled(&self, host: &Host, variant: Option<Variant>) -> Result<Snapshot, String> {
        host.assert_running();
        // The cheap checks go first.
        let primary = self.home.get(self.example.kind, NAME);
        let is_current = |primary: &Value| {
            let generation = &primary["metadata"]["generation"];
            generation.is_null() || is_ready(primary) && primary["status"]["observedGeneration"] == *generation
        };
        if primary.as_ref().map(is_current) != variant.map(|_| true) {
            return Err(format!("the primary is {}", Value::from(primary)));
        }
        if !is_idle(host) {
            return Err("the host is busy".into());
        }
        let snapshot = self.snapshot();
        let mut children = snapshot.0.clone();
        children.remove(&format!("{} {HOME}/{NAME}", self.example.kind));
        children.retain(|key, _| Some(key.as_str()) != self.example.keepsake);
        let wanted: BTreeSet<&str> = variant.iter().flat_map(|variant| self.example.children_of(*variant)).collect();
        if !children.keys().eq(&wanted) {
            return Err(format!("the children are {:?}, and should be {wanted:?}", children.keys()));
        }
        if let Some(variant) = variant.filter(|variant| !variant.alone_marks(&json!(children).to_string())) {
            return Err(format!("the children do not follow {variant:?}: {}", json!(children)));
        }
        match snapshot.in_motion() {
            Some(key) => Err(format!("{key} is still being rolled out or deleted")),
            None => Ok(snapshot),
        }
    }

    #[track_caller]
    pub fn settle(&self, host: &Host, variant: Option<Variant>) -> Snapshot {
        self.converge(|| self.settled(host, variant))
    }

    /// Waits until the state equals `expected`, but for a keepsake that an earlier spec asked for.
    #[track_caller]
    pub fn converge_to(&self, host: &Host, variant: Option<Variant>, expected: &Snapshot) {
        self.converge(|| {
            let mut snapshot = self.settled(host, variant)?;
            snapshot.0.retain(|key, _| Some(key.as_str()) != self.example.keepsake || expected.0.contains_key(key));
            snapshot.compare(expected)
        });
    }

    #[track_caller]
    pub fn converge<A: Attempt>(&self, check: impl FnMut() -> A) -> A::Output {
        eventually_within(bound(), &format!("{} to converge", self.example.module), check)
    }

    /// Waits until three runs in a row leave no write in the audit log.
    #[track_caller]
    pub fn falls_silent(&self, host: &Host) {
        let writes = || host.audit(Match::writes().and(|write| write.resource != "leases"));
        eventually_within(bound(), "the audit log to fall silent", || {
            let before = writes().len();
            for _ in 0..3 {
                let runs = host.metrics().sum(RUNS, &[]);
                self.home.touch(self.example.kind, NAME);
                host.wait_for_metric(RUNS, &[], runs + 1.0);
                eventually("the host to be idle", || is_idle(host));
            }
            let since: Vec<String> = writes().drain(before..).map(|write| write.uri).collect();
            if since.is_empty() { Ok(()) } else { Err(since) }
        });
    }
}

fn is_idle(host: &Host) -> bool {
    host.health("/readyz") == 200 && {
        let metrics = host.metrics();
        metrics.sum("workqueue_depth", &[]) + metrics.sum("controller_runtime_active_workers", &[]) == 0.0
    }
}

/// The parts of `KIND NAMESPACE/NAME`.
fn locate(child: &str) -> (&str, &str, &str) {
    let (kind, rest) = child.split_once(' ').unwrap();
    let (namespace, name) = rest.split_once('/').unwrap();
    (kind, namespace, name)
}
