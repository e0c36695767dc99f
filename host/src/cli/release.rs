//! `trimtab release`.

use std::sync::Arc;

use anyhow::{Result, bail};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::text::one_line;
use trimtab_core::write::finalizer_removal;
use trimtab_core::{Object, Resource, Shape};

use super::flags::{ClusterFlags, ScopeFlags};
use super::print;
use crate::cluster::{Api, Discovery, watch};

#[derive(clap::Args)]
pub struct Release {
    /// The kind or resource, such as MyApp or myapps.myapp.mycompany.com
    kind: String,
    /// The finalizer to remove
    #[arg(long, value_name = "NAME")]
    finalizer: String,
    /// Remove it. The handler's clean-up will never run for these objects
    #[arg(long)]
    yes: bool,
    #[command(flatten)]
    scope: ScopeFlags,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl Release {
    pub async fn execute(self) -> Result<()> {
        let connection = self.cluster.connect().await?;
        let (api, scope, finalizer) = (&connection.api, self.scope.scope(&connection.namespace)?, &self.finalizer);
        let resource = match &Discovery::search(api, &self.kind).await?[..] {
            [] => bail!("the cluster serves no kind {:?}. `kubectl api-resources` lists those that it does", self.kind),
            [resource] => resource.clone(),
            // As in kubectl, a bare name means the core group's.
            [core, ..] if core.group().is_empty() => core.clone(),
            several => {
                let names: Vec<String> = several.iter().map(|resource| resource.qualified()).collect();
                bail!("{:?} could mean {}. Name one in full", self.kind, names.join(" or "))
            }
        };
        let mut held = Vec::new();
        for namespace in scope.spans(&resource) {
            let request = Request { metadata_only: true, ..Request::collection(Verb::List, &resource, namespace) };
            let take = |page: Vec<Arc<Object>>| {
                held.extend(page.into_iter().filter(|object| object.finalizers().contains(finalizer)));
                Ok(())
            };
            watch::list(api, &request, Shape::METADATA, take).await?;
        }
        if held.is_empty() {
            let hint = if scope.spans(&resource) == [None] { "" } else { " Look in other namespaces with -n or -A." };
            return print(&format!("No {} carry the finalizer {finalizer}.{hint}\n", resource.qualified()));
        }
        let mut failures = 0;
        for object in &held {
            let state = match self.yes {
                false if object.terminating() => "is stuck in deletion".into(),
                false => "would be stuck if deleted".into(),
                true => match self.free(api, &resource, object).await {
                    Ok(()) => "released".into(),
                    Err(error) => {
                        failures += 1;
                        format!("not released: {error}")
                    }
                },
            };
            print(&format!("{}\n", one_line(&format!("{} {} {state}", resource.kind, object.name()))))?;
        }
        if failures > 0 {
            bail!("{failures} of {} objects were not released", held.len());
        }
        if self.yes {
            Ok(())
        } else {
            print("\nNothing was changed. To remove the finalizer, and so skip the handler's clean-up, add --yes.\n")
        }
    }

    async fn free(&self, api: &Api, resource: &Arc<Resource>, listed: &Arc<Object>) -> Result<()> {
        let request = |verb| Request { metadata_only: true, ..Request::object(verb, resource, listed.name()) };
        let mut object = listed.clone();
        while let Some(patch) = finalizer_removal(&object, &self.finalizer).filter(|_| object.uid() == listed.uid()) {
            let failure = match api
                .send(&request(Verb::Patch(PatchType::Json)).with("fieldManager", "trimtab-release").body(patch))
                .await
            {
                Err(failure) if failure.code != 404 => failure,
                _ => break,
            };
            // Another finalizer may have gone in the meantime, and moved ours.
            let current = match api.send(&request(Verb::Get)).await {
                Err(failure) if failure.code == 404 => break,
                reply => Object::parse(&reply?.body, resource, Shape::METADATA)?,
            };
            if current.stamp() == object.stamp() || failure.code != 422 {
                bail!(failure);
            }
            object = Arc::new(current);
        }
        Ok(())
    }
}
