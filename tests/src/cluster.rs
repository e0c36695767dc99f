//! A control plane for tests.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use kube::config::{KubeConfigOptions, Kubeconfig};
use rustix::process::{Pid, test_kill_process};
use serde_json::Value;
use tempfile::TempDir;
use trimtab_control_plane::{ControlPlane, Options, Programs};

use crate::audit::AuditLog;
use crate::{Api, Match, Namespace, Output, Request, binary, condition, module, probe, runtime, text, trimtab};

/// A handle on a control plane, which ends with its last handle or with the process.
#[derive(Clone)]
pub struct Cluster(Arc<Inner>);

struct Inner {
    plane: ControlPlane,
    admin: Api,
    /// The kubeconfig's entry for the cluster.
    endpoint: Value,
    audit: AuditLog,
    dir: TempDir,
}

impl Cluster {
    /// The one that all tests of this process share.
    pub fn shared() -> Self {
        static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::private);
        SHARED.clone()
    }

    /// One for a test that restarts it, or that must be alone in it. It costs seconds of CPU.
    pub fn private() -> Self {
        Self::private_with(&[])
    }

    /// [`private`](Self::private), with more flags for the API server.
    pub fn private_with(api_server_flags: &[&str]) -> Self {
        Self::start(api_server_flags, |options, audit_log| options.audit_log(audit_log))
    }

    /// Only etcd and the API server, for measurements: no controller manager, no Pod marker and no audit log.
    pub fn bare(api_server_flags: &[&str]) -> Self {
        Self::start(api_server_flags, |options, _| options.bare())
    }

    fn start(api_server_flags: &[&str], configure: impl FnOnce(Options, &Path) -> Options) -> Self {
        let dir = tempfile::tempdir_in(scratch()).unwrap();
        let audit_log = dir.path().join("audit.log");
        let options = configure(Options::new(dir.path()), &audit_log);
        let options = api_server_flags.iter().fold(options, |options, flag| options.api_server_flag(*flag));
        let plane = runtime().block_on(ControlPlane::start(Self::programs(), options)).unwrap();
        let (admin, endpoint) = connect(plane.kubeconfig());
        let cluster = Self(Arc::new(Inner { plane, admin, endpoint, audit: AuditLog::new(audit_log), dir }));
        cluster.apply_crds(probe::crds());
        cluster
    }

    /// The control plane's programs, installed in the tests' cache if need be.
    pub fn programs() -> &'static Programs {
        static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| Programs::locate(&binary::cache_dir()).unwrap());
        &PROGRAMS
    }

    /// A new namespace, named after the test.
    pub fn namespace(&self) -> Namespace {
        Namespace::create(self)
    }

    /// The administrator, in `default`.
    pub fn api(&self) -> &Api {
        &self.0.admin
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.0.plane.kubeconfig()
    }

    /// The Unix socket on which etcd serves its clients.
    pub fn etcd_socket(&self) -> PathBuf {
        self.0.plane.etcd_socket()
    }

    /// Runs kubectl as the administrator, on this standard input.
    pub fn kubectl(&self, args: &[&str], input: &str) -> Output {
        let mut kubectl = std::process::Command::new(Self::programs().kubectl().expect("kubectl was not found"));
        kubectl.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.0.dir.path().join("kubectl"));
        Output::with_input(kubectl.args(args), input)
    }

    /// Applies `trimtab manifests --crds` of a module in `target/modules`.
    pub fn install_crds(&self, module_name: &str) {
        self.apply_crds(trimtab(["manifests", &module(module_name), "--crds"]).documents());
    }

    /// Applies CRDs and waits until they are served.
    pub fn apply_crds(&self, crds: impl IntoIterator<Item = Value>) {
        for crd in crds {
            let crd = self.api().apply(crd);
            self.api().wait_for("CustomResourceDefinition", text(&crd["metadata"]["name"]), |crd| {
                condition(crd, "Established")["status"] == "True"
            });
        }
    }

    /// Makes garbage collection know the CRDs installed so far, which else takes up to a minute.
    /// It does not disturb other tests.
    pub fn restart_controller_manager(&self) {
        runtime().block_on(self.0.plane.restart_controller_manager()).unwrap();
    }

    /// Only for a private cluster. Kills the API server with SIGKILL, and returns once it is back.
    pub fn restart_api_server(&self) {
        runtime().block_on(self.0.plane.restart_api_server()).unwrap();
    }

    /// Only for a private cluster. Kills etcd with SIGKILL, and returns once the API server reads from it again.
    pub fn restart_etcd(&self) {
        runtime().block_on(self.0.plane.restart_etcd()).unwrap();
    }

    /// The audit log's entries that match, for all requests answered before this call.
    pub fn audit(&self, filter: &Match) -> Vec<Request> {
        self.0.audit.query(self.api(), filter)
    }

    pub(crate) fn endpoint(&self) -> &Value {
        &self.0.endpoint
    }

    pub(crate) fn dir(&self) -> &Path {
        self.0.dir.path()
    }
}

impl Api {
    /// The user of a local control plane's kubeconfig, such as the one that `trimtab dev` writes.
    pub fn from_kubeconfig(path: &Path) -> Self {
        connect(path).0
    }
}

fn connect(kubeconfig: &Path) -> (Api, Value) {
    let mut file = binary::documents(&fs::read_to_string(kubeconfig).unwrap()).remove(0);
    let token = file["users"][0]["user"].as_object_mut().and_then(|user| user.remove("token")).unwrap();
    let client = runtime().block_on(async {
        let anonymous = Kubeconfig::from_yaml(&file.to_string()).unwrap();
        let mut config = kube::Config::from_custom_kubeconfig(anonymous, &KubeConfigOptions::default()).await.unwrap();
        config.proxy_url = None;
        config.default_retry = false;
        kube::Client::try_from(config).unwrap()
    });
    let api = Api { client, token: text(&token).into(), namespace: "default".into(), kinds: Arc::default() };
    (api, file["clusters"][0]["cluster"].take())
}

/// This process's folder. The shared cluster is never dropped, so a later run clears up after it.
fn scratch() -> &'static Path {
    static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
        let root = binary::repository().join("target/test-clusters");
        for entry in fs::read_dir(&root).into_iter().flatten().flatten() {
            let owner = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            if owner.is_some_and(|owner| test_kill_process(owner).is_err()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        let dir = root.join(std::process::id().to_string());
        fs::create_dir_all(&dir).unwrap();
        dir
    });
    &SCRATCH
}
