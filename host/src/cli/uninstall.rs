//! `trimtab uninstall`.

use std::time::Duration;

use anyhow::{Result, bail};
use trimtab_core::Name;
use trimtab_core::text::one_line;
use trimtab_core::units::duration;

use super::flags::ClusterFlags;
use super::stdout::print;
use super::values::{label, name};
use crate::uninstall::{self, Inventory, Options, orphans};
use trimtab_cluster::Api;

const CRDS: &str = "No CRD is deleted, as other namespaces may use it.";

#[derive(clap::Args)]
pub struct Uninstall {
    /// The Handler's name, whether or not it is still there [default: list those that have left something behind]
    #[arg(value_parser = name)]
    name: Option<String>,
    /// The Handler's namespace, whether or not it is still there [default: the kubeconfig's]
    #[arg(short, long, value_name = "NAME", value_parser = label, requires = "name")]
    namespace: Option<String>,
    /// Remove what is listed
    #[arg(long, requires = "name")]
    yes: bool,
    /// First delete the custom resources that carry its finalizers, and let it finalize them
    #[arg(long, requires = "name")]
    delete_objects: bool,
    /// Do not wait for objects that are being deleted to be finalized
    #[arg(long, requires = "name", conflicts_with_all = ["delete_objects", "timeout"])]
    skip_finalize: bool,
    /// How long to wait for them
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    timeout: Duration,
    #[command(flatten)]
    cluster: ClusterFlags,
}

fn line(text: String) -> Result<()> {
    print(&format!("{}\n", one_line(&text)))
}

impl Uninstall {
    pub async fn execute(self) -> Result<()> {
        let connection = self.cluster.connect().await?;
        let Some(name) = &self.name else { return list_orphans(&connection.api).await };
        let name = Name::new(self.namespace.as_ref().unwrap_or(&connection.namespace), name);
        let options =
            Options { deletes_objects: self.delete_objects, patience: (!self.skip_finalize).then_some(self.timeout) };
        let found = uninstall::Uninstall::find(&connection.api, name.clone(), options).await?;
        if found.parts.is_empty() && found.held.objects.is_empty() {
            bail!(
                "nothing of a Handler {name} is left. Check -n; `trimtab uninstall` alone lists what deleted Handlers left"
            );
        }
        for (held, finalizer) in &found.held.unmarked {
            let place = held.object.name().namespace().map_or_else(String::new, |namespace| format!(" -n {namespace}"));
            line(format!(
                "{held} keeps the finalizer {finalizer}, as no mark says whose it is. If no other Handler looks after it, \
                 free it: trimtab release {} --finalizer {finalizer} --handler {name}{place}",
                held.resource.qualified()
            ))?;
        }
        if self.yes {
            found.remove(line).await?;
            return print(&format!("\nHandler {name} is uninstalled. {CRDS}\n"));
        }
        for held in &found.held.objects {
            let fate = match (found.finalizes(held), held.object.terminating()) {
                (true, true) => "is being deleted, and would be finalized first",
                (true, false) => "would be deleted and finalized",
                (false, true) => "is stuck in deletion, and would go with no clean-up",
                (false, false) => "would stay, and lose its finalizer",
            };
            line(format!("{held} {fate}"))?;
        }
        found.parts.iter().try_for_each(|part| line(format!("{part} would be deleted")))?;
        print(&format!("\n{CRDS}\nNothing was changed. To do this, add --yes.\n"))
    }
}

async fn list_orphans(api: &Api) -> Result<()> {
    let orphans = orphans(&Inventory::take(api, None).await?);
    if orphans.is_empty() {
        return print("No deleted Handler has left an account, rights or webhook configurations behind.\n");
    }
    print("These Handlers are gone, and have left something behind. To see what:\n\n")?;
    orphans
        .iter()
        .try_for_each(|it| line(format!("  trimtab uninstall {} -n {}", it.name(), it.namespace().unwrap_or_default())))
}
