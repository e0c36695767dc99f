//! Replicas of `trimtab serve` and their tenants. Fleets share a cluster, each with Leases and Handlers of its own.

use std::ops::Deref;
use std::sync::LazyLock;
use std::time::Duration;

use trimtab_tests::prelude::*;
use trimtab_tests::serve::{Handler, Manifests, Platform};

/// Times that a loaded machine can keep to.
pub const LEASE_DURATION: Duration = Duration::from_secs(12);
pub const RENEW_DEADLINE: Duration = Duration::from_secs(9);
pub const RETRY_PERIOD: Duration = Duration::from_secs(1);

static PLATFORM: LazyLock<Platform> = LazyLock::new(Platform::install);

pub struct Fleet {
    /// The election's name, and the value of its Handlers' label `fleet`.
    pub id: String,
    pub shards: usize,
}

/// A host, behind a proxy of its own.
pub struct Replica {
    host: Host,
    pub proxy: Proxy,
}

/// A namespace with one Handler, which runs the probe.
pub struct Tenant {
    ns: Namespace,
    pub handler: Handler,
}

impl Fleet {
    /// The id `trimtab` is left to the flag's default.
    pub fn new(id: &str, shards: usize) -> Self {
        Self { id: id.into(), shards }
    }

    pub fn replica(&self) -> Replica {
        let proxy = Proxy::start(PLATFORM.cluster());
        let launch = PLATFORM.serve().via(&proxy).args(["--leader-elect", "--shards", &self.shards.to_string()]);
        let host = launch
            .args(["--leader-election-id", &self.id].into_iter().filter(|_| self.id != "trimtab"))
            .args(["--handler-selector", &format!("fleet={}", self.id)])
            .args(["--leader-elect-lease-duration", &format!("{LEASE_DURATION:?}")])
            .args(["--leader-elect-renew-deadline", &format!("{RENEW_DEADLINE:?}")])
            .args(["--leader-elect-retry-period", &format!("{RETRY_PERIOD:?}")])
            .start();
        Replica { host, proxy }
    }

    pub fn tenant(&self) -> Tenant {
        self.tenant_with(&Probe::widgets(), json!({}))
    }

    pub fn tenant_with(&self, probe: &Probe, spec: Value) -> Tenant {
        let ns = PLATFORM.cluster().namespace();
        let mut manifests = Manifests::probe(&ns, probe, &[]).spec(spec);
        manifests.objects.last_mut().unwrap()["metadata"]["labels"]["fleet"] = self.id.as_str().into();
        Tenant { handler: manifests.start(), ns }
    }

    /// A tenant for each of two replicas. A Handler's shard is a hash, so it takes some tries.
    pub fn tenant_on_each(&self, replicas: [&Replica; 2]) -> [Tenant; 2] {
        let mut found = [None, None];
        while found.iter().any(Option::is_none) {
            let tenant = self.tenant();
            let runner = tenant.runner(&replicas);
            found[runner].get_or_insert(tenant);
        }
        found.map(Option::unwrap)
    }

    pub fn lease_name(&self, shard: usize) -> String {
        if self.shards == 1 { self.id.clone() } else { format!("{}-{shard}", self.id) }
    }

    pub fn lease(&self, shard: usize) -> Value {
        leases().get("Lease", &self.lease_name(shard)).unwrap_or_default()
    }

    /// The names of all its Leases.
    pub fn lease_names(&self) -> Vec<String> {
        leases().names("Lease").into_iter().filter(|name| name.starts_with(&self.id)).collect()
    }

    pub fn held_by(&self, replica: &Replica) -> Vec<usize> {
        let metrics = replica.metrics();
        let holds = |shard: &usize| metrics.sum("leader_election_master_status", &[("name", &self.lease_name(*shard))]);
        (0..self.shards).filter(|shard| holds(shard) == 1.0).collect()
    }

    /// Waits until these replicas hold all the shards, evenly, and returns those of each.
    #[track_caller]
    pub fn balanced<const N: usize>(&self, replicas: [&Replica; N]) -> [Vec<usize>; N] {
        eventually("the shards to be held evenly", || {
            let held = replicas.map(|replica| self.held_by(replica));
            let mut all = held.concat();
            all.sort_unstable();
            let is_even = held.iter().all(|own| (self.shards / N..=self.shards.div_ceil(N)).contains(&own.len()));
            if is_even && all.into_iter().eq(0..self.shards) { Ok(held) } else { Err(held) }
        })
    }
}

fn leases() -> Api {
    PLATFORM.cluster().api().within("trimtab-system")
}

/// The writes that take or renew this Lease.
pub fn claims_of(lease: &str) -> Match {
    Match::writes().resource("leases").name(lease).and(|write| matches!(write.code, Some(200 | 201)))
}

impl Replica {
    /// Waits for so many more renewals: a clock that only runs while the replica is well.
    pub fn renews(&self, lease: &str, count: usize) {
        let renewals = || self.proxy.requests(&claims_of(lease)).len();
        let wanted = renewals() + count;
        eventually("the Lease to be renewed", || renewals() >= wanted);
    }
}

impl Tenant {
    /// Changes a Widget, and returns the place of the replica that runs it.
    #[track_caller]
    pub fn runner(&self, replicas: &[&Replica]) -> usize {
        let mut widget = probe::widget("ping");
        widget["spec"]["nonce"] = fastrand::u32(..).into();
        let (widget, key) = (self.apply(widget), format!("{}/ping", self.name()));
        let ran = |replica: &&Replica| replica.runs(&key).iter().any(|run| run.saw(&widget));
        let runner = eventually("a replica to run the Widget", || replicas.iter().position(ran));
        assert_eq!(replicas.iter().filter(|replica| ran(replica)).count(), 1, "two replicas run {key}");
        runner
    }

    /// Starts one long run that keeps writing, as it is not enough to start no new runs. Returns its writes.
    pub fn keep_writing(&self, replica: &Replica) -> Match {
        self.config_map("target", json!({}));
        let write = json!({"op": "patch", "apiVersion": "v1", "kind": "ConfigMap", "name": "target", "body": {}});
        let script: Vec<Value> = (0..250).flat_map(|_| [write.clone(), json!({"op": "sleep", "ms": 200})]).collect();
        self.create(probe::scripted("writer", json!(script)));
        let writes = Match::writes().resource("configmaps").namespace(self.name());
        replica.proxy.wait_for_reply(&writes);
        writes
    }
}

impl Deref for Replica {
    type Target = Host;

    fn deref(&self) -> &Host {
        &self.host
    }
}

impl Deref for Tenant {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.ns
    }
}
