//! Starts the programs in order, and keeps them.

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use crate::api::Api;
use crate::credentials::{Credentials, SYSTEM};
use crate::process::{Deaths, Running, Starting};
use crate::programs::{API_SERVER, CONTROLLER_MANAGER, ETCD};
use crate::state::{State, write_secret};
use crate::{ProcessGroup, Programs, flags, pods};

const PORT_ATTEMPTS: u32 = 5;

/// How to start a [`ControlPlane`].
#[derive(Clone, Debug)]
pub struct Options {
    state_dir: PathBuf,
    audit_log: Option<PathBuf>,
    api_server_flags: Vec<String>,
    bare: bool,
}

impl Options {
    /// The kubeconfig, keys, data and logs go in `state_dir`, which is made if need be.
    pub fn new(state_dir: impl Into<PathBuf>) -> Self {
        Self { state_dir: state_dir.into(), audit_log: None, api_server_flags: Vec::new(), bare: false }
    }

    /// Records every request but the control plane's own, without bodies, as a line of JSON.
    #[must_use]
    pub fn audit_log(mut self, path: impl Into<PathBuf>) -> Self {
        self.audit_log = Some(path.into());
        self
    }

    /// Adds a flag, such as `--enable-admission-plugins=...`, to the API server's command line.
    #[must_use]
    pub fn api_server_flag(mut self, flag: impl Into<String>) -> Self {
        self.api_server_flags.push(flag.into());
        self
    }

    /// Runs only etcd and the API server, so that nothing acts on objects but its clients.
    #[must_use]
    pub fn bare(mut self) -> Self {
        self.bare = true;
        self
    }
}

/// etcd, kube-apiserver, kube-controller-manager and the Pod marker. Dropping it kills them.
pub struct ControlPlane {
    // Fields drop in this order: the programs end before their folder is given up.
    pod_marker: JoinSet<()>,
    controller_manager: Mutex<Option<Running>>,
    api_server: Mutex<Option<Running>>,
    etcd: Mutex<Option<Running>>,
    api: Api,
    port: u16,
    launcher: Launcher,
}

impl ControlPlane {
    /// Starts an empty cluster, and returns once it serves requests and collects garbage.
    pub async fn start(programs: &Programs, options: Options) -> Result<Self> {
        Self::start_on(programs, options, free_port).await
    }

    async fn start_on(
        programs: &Programs,
        options: Options,
        mut pick_port: impl FnMut() -> Result<u16>,
    ) -> Result<Self> {
        let bare = options.bare;
        let launcher = Launcher::new(programs, options)?;
        let state = &launcher.state;
        let credentials = Credentials::generate(state)?;
        let etcd = launcher.etcd().await?;

        let mut attempt = 1;
        let (port, api, api_server) = loop {
            let port = pick_port()?;
            let api = Api::connect(&credentials.system_kubeconfig(port)).await?;
            match launcher.api_server(port, &api).await {
                Err(error) if attempt < PORT_ATTEMPTS && lost_its_port(&error) => attempt += 1,
                started => break (port, api, started?),
            }
        };
        state.write(flags::SYSTEM_KUBECONFIG, &credentials.system_kubeconfig(port))?;
        let controller_manager = launcher.controller_manager(&api).await?;
        if controller_manager.is_none() && !bare {
            tracing::warn!(
                "{CONTROLLER_MANAGER} was not found, so children are not collected with their owner, \
                 Deployments and StatefulSets make no Pods, and a deleted namespace stays Terminating. \
                 To have these, put it beside {API_SERVER} or on PATH"
            );
        }
        write_secret(&state.kubeconfig, &credentials.admin_kubeconfig(port))?;

        let mut pod_marker = JoinSet::new();
        if !bare {
            pod_marker.spawn(pods::mark_forever(api.clone()));
            tracing::info!("no kubelet runs here: Pods are marked Running and Ready, but no container starts");
        }
        Ok(Self {
            pod_marker,
            controller_manager: Mutex::new(controller_manager),
            api_server: Mutex::new(Some(api_server)),
            etcd: Mutex::new(Some(etcd)),
            api,
            port,
            launcher,
        })
    }

    /// The absolute path of an administrator's kubeconfig, which only its owner can read.
    pub fn kubeconfig(&self) -> &Path {
        &self.launcher.state.kubeconfig
    }

    /// The Unix socket on which etcd serves its clients.
    pub fn etcd_socket(&self) -> PathBuf {
        self.launcher.state.private.join(flags::ETCD_SOCKET)
    }

    /// Makes the garbage collector learn of new CRDs now, which else takes it up to a minute.
    /// Does nothing if there is no controller manager.
    pub async fn restart_controller_manager(&self) -> Result<()> {
        let mut slot = self.controller_manager.lock().await;
        stop(slot.take()).await;
        *slot = self.launcher.controller_manager(&self.api).await?;
        Ok(())
    }

    /// Kills the API server with SIGKILL and starts it again, with the same address, keys and objects.
    pub async fn restart_api_server(&self) -> Result<()> {
        let mut slot = self.api_server.lock().await;
        stop(slot.take()).await;
        *slot = Some(self.launcher.api_server(self.port, &self.api).await?);
        Ok(())
    }

    /// Kills etcd with SIGKILL and starts it again on its data. Returns once the API server reads from it.
    pub async fn restart_etcd(&self) -> Result<()> {
        let mut slot = self.etcd.lock().await;
        stop(slot.take()).await;
        let etcd = self.launcher.spawn_etcd()?;
        *slot = Some(etcd.until(|| self.api.is_serving(), &self.launcher.deaths).await?);
        Ok(())
    }

    /// Resolves when a program ends unasked, with its name and the end of its log.
    pub async fn exited(&self) -> anyhow::Error {
        let mut deaths = self.launcher.deaths.subscribe();
        match deaths.wait_for(Option::is_some).await {
            Ok(death) => anyhow!(death.clone().unwrap_or_default()),
            Err(closed) => closed.into(),
        }
    }

    /// Returns once every program is gone. The cluster's data and kubeconfig go too; the logs stay.
    pub async fn stop(mut self) {
        self.pod_marker.shutdown().await;
        stop(self.controller_manager.into_inner()).await;
        stop(self.api_server.into_inner()).await;
        stop(self.etcd.into_inner()).await;
    }
}

async fn stop(program: Option<Running>) {
    if let Some(program) = program {
        program.stop().await;
    }
}

/// What it takes to start a program, the first time and again.
struct Launcher {
    programs: Programs,
    api_server_flags: Vec<String>,
    deaths: Deaths,
    group: ProcessGroup,
    state: State,
}

impl Launcher {
    fn new(programs: &Programs, options: Options) -> Result<Self> {
        let state = State::claim(&options.state_dir)?;
        let mut api_server_flags = options.api_server_flags;
        if let Some(log) = options.audit_log {
            let policy = json!({
                "apiVersion": "audit.k8s.io/v1",
                "kind": "Policy",
                "omitStages": ["RequestReceived"],
                "rules": [{"level": "None", "users": ["system:apiserver", SYSTEM]}, {"level": "Metadata"}],
            });
            state.write(flags::AUDIT_POLICY, &policy.to_string())?;
            api_server_flags.extend(flags::audit(&std::path::absolute(log)?));
        }
        let mut programs = programs.clone();
        programs.controller_manager.take_if(|_| options.bare);
        Ok(Self {
            programs,
            api_server_flags,
            deaths: Deaths::new(None),
            group: ProcessGroup::new().context("cannot run /bin/sh")?,
            state,
        })
    }

    fn spawn(&self, name: &'static str, program: &Path, flags: &[String]) -> Result<Starting> {
        Starting::spawn(name, program, flags, &self.state.private, &self.group)
    }

    fn spawn_etcd(&self) -> Result<Starting> {
        // A killed etcd leaves its sockets behind, and the next one would not listen on them.
        for socket in [flags::ETCD_SOCKET, flags::ETCD_PEER_SOCKET] {
            let _ = std::fs::remove_file(self.state.private.join(socket));
        }
        self.spawn(ETCD, &self.programs.etcd, &flags::etcd())
    }

    async fn etcd(&self) -> Result<Running> {
        let socket = self.state.private.join(flags::ETCD_SOCKET);
        self.spawn_etcd()?.until(|| async { socket.exists() }, &self.deaths).await
    }

    async fn api_server(&self, port: u16, api: &Api) -> Result<Running> {
        let flags = [flags::api_server(port), self.api_server_flags.clone()].concat();
        let server = self.spawn(API_SERVER, &self.programs.api_server, &flags)?;
        let mut deaths = self.deaths.subscribe();
        tokio::select! {
            started = server.until(|| api.is_serving(), &self.deaths) => started,
            // If etcd has died, its log has the cause.
            Ok(death) = deaths.wait_for(Option::is_some) => Err(anyhow!(death.clone().unwrap_or_default())),
        }
    }

    async fn controller_manager(&self, api: &Api) -> Result<Option<Running>> {
        let Some(program) = &self.programs.controller_manager else {
            return Ok(None);
        };
        api.leave_garbage().await.context("the API server refused a write")?;
        let manager = self.spawn(CONTROLLER_MANAGER, program, &flags::controller_manager())?;
        manager.until(|| api.garbage_is_collected(), &self.deaths).await.map(Some)
    }
}

/// Another process can take the port before the API server does.
fn free_port() -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).context("cannot listen on 127.0.0.1")?;
    Ok(listener.local_addr()?.port())
}

fn lost_its_port(error: &anyhow::Error) -> bool {
    error.to_string().contains("address already in use")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn programs() -> Programs {
        Programs::locate(Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../target/test-cache"))).unwrap()
    }

    #[tokio::test]
    async fn it_starts_after_losing_a_port_with_no_controller_manager_and_outlives_etcd() {
        let dir = tempfile::tempdir().unwrap();
        let mut programs = programs();
        programs.controller_manager = None;
        let rival = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let mut taken = Some(rival.local_addr().unwrap().port());
        let ports = || taken.take().map_or_else(free_port, Ok);

        let plane = ControlPlane::start_on(&programs, Options::new(dir.path()), ports).await.unwrap();
        plane.restart_controller_manager().await.unwrap();
        let admin = Api::connect(&std::fs::read_to_string(plane.kubeconfig()).unwrap()).await.unwrap();
        assert!(admin.is_serving().await);

        admin.leave_garbage().await.unwrap();
        plane.restart_etcd().await.unwrap();
        admin.get("/api/v1/namespaces/kube-system/configmaps/trimtab-garbage").await.expect("etcd lost a write");

        plane.stop().await;
        assert!(!admin.is_serving().await);
        assert!(!dir.path().join("kubeconfig").exists());
    }

    #[tokio::test]
    async fn a_program_that_does_not_start_is_reported_with_its_log() {
        let dir = tempfile::tempdir().unwrap();
        let options = Options::new(dir.path()).api_server_flag("--no-such-flag");
        let error = ControlPlane::start(&programs(), options).await.err().unwrap().to_string();
        assert!(error.contains("kube-apiserver ended") && error.contains("unknown flag: --no-such-flag"), "{error}");
    }
}
