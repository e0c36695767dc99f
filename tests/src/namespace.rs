//! A test's own namespace.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::probe::Probe;
use crate::{Account, Api, Cluster, Launch, Match, Request, module};

/// A namespace and a scratch folder. It dereferences to the administrator's [`Api`] there.
///
/// It is not deleted afterwards: that would cost more CPU than most tests do.
#[derive(Clone)]
pub struct Namespace {
    cluster: Cluster,
    api: Api,
}

impl Namespace {
    /// A new namespace in the shared cluster.
    pub fn fresh() -> Self {
        Cluster::shared().namespace()
    }

    pub(crate) fn create(cluster: &Cluster) -> Self {
        let thread = std::thread::current();
        let test = thread.name().and_then(|name| name.rsplit("::").next()).unwrap_or("test");
        let stem: String = test.replace('_', "-").chars().take(24).collect();
        let name = unique(stem.trim_matches('-'));
        cluster.api().create(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        Self::existing(cluster, &name)
    }

    pub fn existing(cluster: &Cluster, name: &str) -> Self {
        let namespace = Self { cluster: cluster.clone(), api: cluster.api().within(name) };
        fs::create_dir_all(namespace.dir()).unwrap();
        namespace
    }

    /// Unique, so it also serves to name and label cluster-scoped objects.
    pub fn name(&self) -> &str {
        &self.api.namespace
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The scratch folder.
    pub fn dir(&self) -> PathBuf {
        self.cluster.dir().join(self.name())
    }

    /// Writes a file in the scratch folder, and returns its path.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.dir().join(name);
        fs::write(&path, content).unwrap();
        path.display().to_string()
    }

    /// Creates or replaces a ConfigMap.
    #[track_caller]
    pub fn config_map(&self, name: &str, data: Value) -> Value {
        self.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}))
    }

    /// A ServiceAccount, made if need be. A new one has no rights.
    pub fn account(&self, name: &str) -> Account {
        Account::create(self, name)
    }

    /// A new ServiceAccount that may do anything.
    pub fn admin_account(&self) -> Account {
        let account = self.account(&unique("host"));
        account.make_admin();
        account
    }

    /// `trimtab run` of modules in `target/modules`, in this namespace.
    pub fn run(&self, modules: &[&str]) -> Launch {
        self.launch("run").args(modules.iter().map(|name| module(name))).handlers(modules.len())
    }

    /// `trimtab run` of the probe, in this namespace.
    pub fn probe(&self, probe: &Probe) -> Launch {
        self.run(&["probe"]).config(probe.config())
    }

    /// `trimtab run` or `trimtab serve`, with no arguments of its own yet.
    pub fn launch(&self, subcommand: &str) -> Launch {
        Launch::new(self, subcommand)
    }

    /// The audit log's entries for this namespace that match.
    pub fn audit(&self, filter: Match) -> Vec<Request> {
        self.cluster.audit(&filter.namespace(self.name()))
    }
}

impl Deref for Namespace {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

pub(crate) fn unique(stem: &str) -> String {
    format!("{stem}-{:08x}", fastrand::u32(..))
}
