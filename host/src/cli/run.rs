//! `trimtab run`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail};
use futures::future::select_all;

use super::console::DeskFlags;
use super::dry_run;
use super::flags::{ClusterFlags, ModuleFlags, RecordFlags, ScopeFlags};
use super::host::{HostFlags, Purpose, Signals};
use super::registry::PullFlags;
use super::stdout::print;
use trimtab_engine::{ControllerSet, Health};
use trimtab_supervisor::{Local, LocalModule};

#[derive(clap::Args)]
pub struct Run {
    /// The .wasm files or oci:// names to run
    #[arg(required = true, value_name = "MODULE")]
    modules: Vec<PathBuf>,
    /// Run each key once, change nothing, and print what would change
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    module: ModuleFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
    #[command(flatten)]
    registry: PullFlags,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    console: DeskFlags,
    #[command(flatten)]
    record: RecordFlags,
}

/// Refuses two modules of one name: they would share their marks and their field manager.
pub async fn load_all(local: &Local, paths: &[PathBuf]) -> Result<Vec<LocalModule>> {
    let mut modules: Vec<LocalModule> = Vec::new();
    for path in paths {
        let module = local.load(path).await?;
        if let Some(twin) = modules.iter().position(|known| known.name() == module.name()) {
            bail!(
                "{} and {} are both the module {}. Pass one of them",
                paths[twin].display(),
                path.display(),
                module.name()
            );
        }
        modules.push(module);
    }
    Ok(modules)
}

impl Run {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let registries = self.registry.registries()?;
        let local = |loader| Ok(self.module.local(loader)?.pulling_from(registries));
        let connection = self.cluster.connect().await?;
        let scope = self.scope.scope(&connection.namespace)?;
        if self.dry_run {
            let local = |mode| local(self.host.bounds.loader(connection.api.clone(), mode, cache_dir, false)?);
            return dry_run::execute(local, &self.modules, &scope).await;
        }
        let mut signals = Signals::listen()?;
        let host = self.host.start(&connection, Purpose::Run, cache_dir).await?;
        let console = self.console.serve(&host.loader.engine, 0, cache_dir).await?;
        console.as_ref().map(|console| print(&console.invitation())).transpose()?;
        let local = Local { record: self.record.policy(), ..local(host.loader.clone())? };
        let prepare = async {
            let mut plans = Vec::new();
            for module in load_all(&local, &self.modules).await? {
                plans.push(local.plan(&module, &scope, None).await?);
            }
            Ok(plans)
        };
        let Some(plans) = signals.unless_stopped(prepare).await? else { return Ok(()) };
        // Before the Lease is won, as every replica answers webhooks.
        let registrations: Vec<_> = plans.iter().map(|plan| local.register(plan)).collect();
        for plan in plans.iter().filter(|plan| plan.program.descriptor.has_webhooks() && host.webhooks.is_none()) {
            let handler = &plan.program.descriptor.name;
            tracing::info!(
                handler,
                "its webhooks are not served: that takes --webhook-cert-path or --webhook-cert-secret"
            );
        }
        let election = host.election(plans.iter().map(|plan| plan.program.descriptor.name.as_str()))?;
        let leadership = election.leadership();
        let work = async {
            // A standby is ready, or a rolling update would never get past the old leader.
            host.ready.store(!leadership.leads(), Relaxed);
            leadership.won().await;
            let mut controller_sets: Vec<ControllerSet> = registrations.iter().map(|it| it.deploy(None)).collect();
            controller_sets.iter_mut().zip(plans).for_each(|(controllers, plan)| controllers.install(plan));
            report_readiness(&controller_sets, &host.ready).await
        };
        host.supervise(election, &mut signals, work, async {}).await
    }
}

async fn report_readiness(controller_sets: &[ControllerSet], ready: &AtomicBool) -> Result<()> {
    let mut changes: Vec<_> = controller_sets.iter().map(ControllerSet::changes).collect();
    loop {
        ready.store(controller_sets.iter().all(|controllers| controllers.health() == Health::Ready), Relaxed);
        select_all(changes.iter_mut().map(|changes| Box::pin(changes.changed()))).await.0?;
    }
}
