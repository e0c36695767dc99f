//! `trimtab dev`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::{Context, Result};
use futures::future::join_all;
use trimtab_control_plane::{ControlPlane, Options, Programs};
use trimtab_core::token;

use super::console::DeskFlags;
use super::flags::{ModuleFlags, RecordFlags, ScopeFlags};
use super::host::{HostFlags, Purpose, Signals};
use super::run::load_all;
use super::stdout::print;
use crate::dev::{Installer, Session, Source};
use trimtab_cluster::connect;
use trimtab_engine::token_hash;
use trimtab_supervisor::{Local, LocalModule};

#[derive(clap::Args)]
pub struct Dev {
    /// Projects' folders, or .wasm files
    #[arg(default_value = ".", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Where the local control plane keeps its kubeconfig, data and logs
    #[arg(long, value_name = "DIR", default_value = ".trimtab")]
    dir: PathBuf,
    /// Use this cluster, as this file's user, in place of a local control plane
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// That kubeconfig's context to use
    #[arg(long, value_name = "NAME", requires = "kubeconfig")]
    context: Option<String>,
    /// Apply the modules' CRDs, accounts and RBAC to that cluster too, and run as those accounts
    #[arg(long, requires = "kubeconfig")]
    install: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    module: ModuleFlags,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    console: DeskFlags,
    #[command(flatten)]
    record: RecordFlags,
}

/// As one word of a shell command.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if is_plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl Dev {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let mut signals = Signals::listen()?;
        let sources: Vec<Source> = self.paths.iter().map(|path| Source::open(path)).collect::<Result<_>>()?;
        let prepare = async {
            let mut files = Vec::new();
            for source in &sources {
                files.push(source.build().await?);
            }
            let plane = if self.kubeconfig.is_none() { Some(self.start_control_plane(cache_dir).await?) } else { None };
            Ok((files, plane))
        };
        let Some((files, plane)) = signals.unless_stopped(prepare).await? else { return Ok(()) };
        let ended = self.run(&sources, &files, plane.as_ref(), &mut signals, cache_dir).await;
        if let Some(plane) = plane.and_then(Arc::into_inner) {
            plane.stop().await;
        }
        ended
    }

    async fn start_control_plane(&self, cache_dir: &Path) -> Result<Arc<ControlPlane>> {
        let cache_dir = cache_dir.to_owned();
        let programs = tokio::task::spawn_blocking(move || Programs::locate(&cache_dir)).await??;
        let plane = ControlPlane::start(&programs, Options::new(std::path::absolute(&self.dir)?)).await?;
        let link = self.dir.join("bin/kubectl");
        let _ = std::fs::remove_file(&link);
        if let Some(kubectl) = programs.kubectl() {
            let linked = std::fs::create_dir_all(self.dir.join("bin"))
                .and_then(|()| std::os::unix::fs::symlink(kubectl.canonicalize()?, &link));
            linked.with_context(|| format!("cannot make {}", link.display()))?;
        }
        Ok(Arc::new(plane))
    }

    async fn run(
        &self,
        sources: &[Source],
        files: &[PathBuf],
        plane: Option<&Arc<ControlPlane>>,
        signals: &mut Signals,
        cache_dir: &Path,
    ) -> Result<()> {
        let kubeconfig =
            plane.map(|plane| plane.kubeconfig()).or(self.kubeconfig.as_deref()).context("no kubeconfig")?;
        let connection = connect(Some(kubeconfig), self.context.as_deref()).await?;
        let host = self.host.start(&connection, Purpose::Dev { is_local: plane.is_some() }, cache_dir).await?;
        let console = self.console.serve(&host.loader.engine, 8082, cache_dir).await?;
        let token = token::from_secret(&hex::decode(trimtab_net::tls::random_secret()?)?);
        let token_hash = Some(token_hash(&token));
        let installer = (plane.is_some() || self.install).then(|| Installer {
            engine: host.loader.engine.clone(),
            namespace: self.scope.home(&connection.namespace).into(),
            control_plane: plane.cloned(),
            token,
            webhooks: plane.and(host.webhooks.as_ref()).map(|server| (server.url.clone(), server.ca.borrow().clone())),
        });
        // The whole of a local cluster is the author's. Of another, only what they name.
        let scope = self.scope.scope(if plane.is_some() { "*" } else { &connection.namespace })?;
        let local = Local { record: self.record.policy(), token_hash, ..self.module.local(host.loader.clone())? };
        let session = Session { local, scope, installer };
        let Some(modules) = signals.unless_stopped(load_all(&session.local, files)).await? else { return Ok(()) };
        let election = host.election(modules.iter().map(LocalModule::name))?;
        let leadership = election.leadership();
        let work = async {
            leadership.won().await;
            let handlers = session.start(&modules).await?;
            host.ready.store(true, Relaxed);
            let link = console.as_ref().map(|console| console.invitation() + "\n");
            print(&(self.invitation(kubeconfig, plane.is_some())? + &link.unwrap_or_default()))?;
            let follow =
                join_all(sources.iter().zip(handlers).map(|(source, handler)| session.follow(source, handler)));
            tokio::select! {
                _ = follow => Ok(()),
                Some(error) = async { Some(plane?.exited().await) } => Err(error),
            }
        };
        host.supervise(election, signals, work, async {}).await
    }

    fn invitation(&self, kubeconfig: &Path, is_local: bool) -> Result<String> {
        let bin = std::path::absolute(self.dir.join("bin"))?;
        let path = if is_local && bin.join("kubectl").exists() {
            format!(" PATH={}:\"$PATH\"", quoted(&bin))
        } else {
            String::new()
        };
        let kubeconfig = quoted(&std::path::absolute(kubeconfig)?);
        Ok(format!(
            "\nReady. A save swaps the module, and Ctrl-C stops it all. To use kubectl, in another terminal:\n\n  export KUBECONFIG={kubeconfig}{path}\n\n"
        ))
    }
}
