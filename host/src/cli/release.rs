//! `trimtab release`.

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Scope, Verb};
use trimtab_core::text::one_line;
use trimtab_core::write::finalizer::owner;
use trimtab_core::{Name, Object, Resource};

use super::flags::{ClusterFlags, ScopeFlags};
use super::stdout::print;
use trimtab_cluster::{Api, Discovery, finalizers};
use trimtab_supervisor::{FinalizerUse, handlers};

#[derive(clap::Args)]
pub struct Release {
    /// The kind or resource, such as MyApp or myapps.myapp.mycompany.com
    kind: String,
    /// The finalizer to remove
    #[arg(long, value_name = "NAME")]
    finalizer: String,
    /// Leave it on objects that another Handler than this NAMESPACE/NAME reconciled last
    #[arg(long, value_name = "HANDLER")]
    handler: Option<String>,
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
        // A module under `run` has its selector after its name.
        let is_handlers = |owner: &str| self.handler.as_deref().is_none_or(|it| owner.split('[').next() == Some(it));
        let is_wanted = |object: &Object| {
            object.finalizers().contains(finalizer) && owner(object, finalizer).is_none_or(|owner| is_handlers(&owner))
        };
        let mut held = Vec::new();
        for namespace in scope.spans(&resource) {
            held.extend(finalizers::find(api, &resource, namespace, is_wanted).await?);
        }
        if held.is_empty() {
            let hint = if scope.spans(&resource) == [None] { "" } else { " Look in other namespaces with -n or -A." };
            print(&format!("No {} carry the finalizer {finalizer}.{hint}\n", resource.qualified()))?;
        }
        let mut failures = 0;
        for object in &held {
            let state = match self.yes {
                false if object.terminating() => "is stuck in deletion".into(),
                false => "would be stuck if deleted".into(),
                true => match finalizers::release(api, &resource, object, finalizer).await {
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
        match self.handler.as_deref().and_then(|handler| handler.split_once('/')) {
            Some((namespace, name)) if self.yes => {
                let cleared = self.clear_record(api, &Name::new(namespace, name), &resource, &scope).await;
                cleared.with_context(|| format!("the objects are free, but Handler {namespace}/{name} cannot be told"))
            }
            _ if self.yes || held.is_empty() => Ok(()),
            _ => print(
                "\nNothing was changed. To remove the finalizer, and so skip the handler's clean-up, add --yes.\n",
            ),
        }
    }

    /// A Handler that has lost its rights cannot see that its objects are free, so its status is told. It lists again
    /// the finalizers that it still adds.
    async fn clear_record(&self, api: &Api, handler: &Name, resource: &Resource, scope: &Scope) -> Result<()> {
        let object = match api.send(&Request::object(Verb::Get, handlers(), handler)).await {
            Err(failure) if failure.is_absent() => return Ok(()),
            reply => serde_json::from_str::<Value>(&reply?.body)?,
        };
        let mut uses = FinalizerUse::all_in(&object["status"]["finalizers"]);
        for used in
            uses.iter_mut().filter(|used| used.name == self.finalizer && resource.answers_to(&used.qualified_kind()))
        {
            used.namespaces.retain(|namespace| resource.namespaced && !scope.contains(Some(namespace)));
        }
        uses.retain(|used| !used.namespaces.is_empty());
        let request = Request::object(Verb::Patch(PatchType::Merge), handlers(), handler).subresource(Some("status"));
        api.send(&request.body(json!({"status": {"finalizers": uses}}))).await?;
        Ok(())
    }
}
