//! The author's loop: build, install, run, and again on each save.

mod install;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tokio::sync::Notify;
use trimtab_core::access::Scope;
use trimtab_project::{Project, Watcher};

pub use install::Installer;
use trimtab_supervisor::{Local, LocalHandler, LocalModule};

/// A project's folder or a module's file, and whether it has been saved since it was last built.
pub struct Source {
    path: PathBuf,
    saved: Arc<Notify>,
    _watcher: Watcher,
}

impl Source {
    /// Watches from here on, so that a save during the first build is not missed.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.exists() {
            bail!("{} does not exist. Pass a project's folder or a .wasm file", path.display());
        }
        if path.is_dir() {
            Project::open(path)?;
        }
        let saved = Arc::new(Notify::new());
        let notify = saved.clone();
        Ok(Self { _watcher: trimtab_project::watch(path, move || notify.notify_one())?, path: path.into(), saved })
    }

    /// The module's file.
    pub async fn build(&self) -> Result<PathBuf> {
        if !self.path.is_dir() {
            return Ok(self.path.clone());
        }
        let path = self.path.clone();
        tokio::task::spawn_blocking(move || Project::open(&path)?.build()).await?
    }
}

pub struct Session {
    pub local: Local,
    pub scope: Scope,
    /// Absent on a cluster that is not ours to change.
    pub installer: Option<Installer>,
}

impl Session {
    /// Installs what the modules need, and then starts them.
    pub async fn start(&self, modules: &[LocalModule]) -> Result<Vec<LocalHandler>> {
        let mut handlers = Vec::new();
        if let Some(installer) = &self.installer {
            installer.apply_crds(modules).await?;
        }
        for module in modules {
            handlers.push(self.local.start(self.plan(module).await?));
            self.wire(module, None).await?;
        }
        Ok(handlers)
    }

    /// Swaps in each new build of `source`, for ever. A failure leaves the old module running.
    pub async fn follow(&self, source: &Source, mut handler: LocalHandler) {
        loop {
            source.saved.notified().await;
            if let Err(error) = self.reload(source, &mut handler).await {
                tracing::error!("{error:#}. The old module keeps running");
            }
        }
    }

    async fn reload(&self, source: &Source, handler: &mut LocalHandler) -> Result<()> {
        tracing::info!("{} has changed", source.path.display());
        let module = self.local.load(&source.build().await?).await?;
        let running = handler.controllers.plan().context("the handler is not running")?.program.clone();
        if running.digest == module.program.digest {
            tracing::info!("the module is the same as before");
            return Ok(());
        }
        if let Some(installer) = &self.installer {
            installer.apply_crds(std::slice::from_ref(&module)).await?;
        }
        let plan = self.plan(&module).await?;
        // Its name is in its marks and its metrics, so a renamed module is another handler.
        if running.descriptor.name == module.name() {
            handler.swap(plan);
        } else {
            handler.controllers.pause();
            *handler = self.local.start(plan);
        }
        self.wire(&module, Some(&running.descriptor.name)).await
    }

    async fn wire(&self, module: &LocalModule, replaces: Option<&str>) -> Result<()> {
        let installer = self.installer.as_ref().filter(|installer| installer.webhooks.is_some());
        if let Some(installer) = installer {
            return installer.apply_webhooks(module, &self.scope, replaces).await;
        }
        if module.program.descriptor.has_webhooks() {
            tracing::warn!(
                handler = module.name(),
                "its webhooks are not installed, as that cluster cannot reach this machine's loopback"
            );
        }
        Ok(())
    }

    async fn plan(&self, module: &LocalModule) -> Result<trimtab_engine::Plan> {
        let Some(installer) = &self.installer else { return self.local.plan(module, &self.scope, None).await };
        // Vetted first, so that a module that is refused does not change the rights of the one that runs.
        let mut plan = self.local.plan(module, &self.scope, None).await?;
        plan.access.account = Some(installer.apply_identity(module, &self.scope).await?);
        Ok(plan)
    }
}
