//! Finds all of one installation, and removes it, as the user.
//!
//! Invariant: it deletes no CRD, and none of the objects that the Handler looked after unless it is asked to.

mod held;
mod parts;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::units::show_duration;
use trimtab_core::{Name, Object, Resource, Shape};

use crate::manifests::marks::{ALLOW_DELETE, OUTLASTS_FINALIZERS, PROTECTED};
pub use parts::{Inventory, orphans};
use trimtab_cluster::{Api, builtin, finalizers, watch};
use trimtab_supervisor::{handlers, is_ready};
use trimtab_webhooks::conversion_path;

const POLL: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct Found {
    pub resource: Arc<Resource>,
    pub object: Arc<Object>,
}

impl std::fmt::Display for Found {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.resource.kind, self.object.name())
    }
}

impl Found {
    fn request(&self, verb: Verb) -> Request {
        Request::object(verb, &self.resource, self.object.name())
    }

    fn is_webhook_configuration(&self) -> bool {
        self.resource.kind.ends_with("WebhookConfiguration")
    }

    /// Of a kind that a CRD defines. A Pod that a module has marked is not the module's to lose.
    pub fn is_custom(&self) -> bool {
        !builtin::all().iter().any(|known| known.group() == self.resource.group())
    }

    async fn delete(&self, api: &Api) -> Result<()> {
        let options = json!({"preconditions": {"uid": self.object.uid()}, "propagationPolicy": "Background"});
        match api.send(&self.request(Verb::Delete).body(options)).await {
            Err(failure) if !failure.is_absent() => Err(failure).with_context(|| format!("cannot delete {self}")),
            _ => Ok(()),
        }
    }

    async fn patch(&self, api: &Api, patch: Value) -> Result<()> {
        let request = self.request(Verb::Patch(PatchType::Merge)).with("fieldManager", "trimtab-uninstall");
        match api.send(&request.body(patch)).await {
            Err(failure) if !failure.is_absent() => Err(failure).with_context(|| format!("cannot change {self}")),
            _ => Ok(()),
        }
    }
}

pub struct Options {
    /// Delete the custom objects that carry its finalizers, while it can still finalize them.
    pub deletes_objects: bool,
    /// How long `finalize` is waited for. Absent: not at all.
    pub patience: Option<Duration>,
}

pub struct Uninstall<'a> {
    api: &'a Api,
    name: Name,
    options: Options,
    /// What `trimtab manifests` printed, in the order of removal.
    pub parts: Vec<Found>,
    /// The objects that carry its finalizers.
    pub held: held::Held,
}

impl<'a> Uninstall<'a> {
    pub async fn find(api: &'a Api, name: Name, options: Options) -> Result<Self> {
        let parts = Inventory::take(api, name.namespace()).await?.parts_of(&name);
        let handler = parts.iter().find(|part| part.resource == *handlers());
        let held = held::Held::find(api, &name, handler.map(|part| &*part.object)).await?;
        let uninstall = Self { api, name, options, parts, held };
        uninstall.refuse_if_it_converts().await?;
        let is_ready = uninstall.handler().is_some_and(|handler| is_ready(&handler.object, "True"));
        if uninstall.options.deletes_objects && !is_ready && !uninstall.held.objects.is_empty() {
            bail!(
                "Handler {} is not Ready, so it could not finalize what is deleted. Repair it, or leave out --delete-objects",
                uninstall.name
            );
        }
        let is_suspended =
            |handler: &Found| trimtab_core::json::at(handler.object.json(), "spec.suspend") == Some("true");
        let due = uninstall.held.objects.iter().find(|held| uninstall.finalizes(held));
        if let Some(held) = due.filter(|_| uninstall.handler().is_some_and(is_suspended)) {
            bail!(
                "{held} is being deleted, and Handler {} is suspended, so it cannot clean up. Resume it, or skip the \
                 clean-up with --skip-finalize",
                uninstall.name
            );
        }
        Ok(uninstall)
    }

    /// Whether its Handler is left to finalize this object first.
    pub fn finalizes(&self, held: &Found) -> bool {
        self.waits() && (held.object.terminating() || self.options.deletes_objects && held.is_custom())
    }

    /// `tell` gets a line for each step. After a failure it can be run again.
    pub async fn remove(mut self, tell: impl Fn(String) -> Result<()>) -> Result<()> {
        let api = self.api;
        self.finalize(&tell).await?;
        // With no Handler behind them, they could refuse the steps that follow.
        let (webhooks, others): (Vec<Found>, Vec<Found>) =
            self.parts.iter().cloned().partition(Found::is_webhook_configuration);
        for part in &webhooks {
            part.delete(api).await?;
            tell(format!("{part} deleted"))?;
        }
        // Else it would put its finalizers back.
        if let Some(handler) = self.handler() {
            handler.patch(api, json!({"spec": {"suspend": true}})).await?;
        }
        self.release(&tell).await?;
        for part in &others {
            if [PROTECTED, OUTLASTS_FINALIZERS].iter().any(|label| part.object.label(label).is_some()) {
                let marks = json!({"labels": {OUTLASTS_FINALIZERS: null}, "annotations": {ALLOW_DELETE: "true"}});
                part.patch(api, json!({"metadata": marks})).await?;
            }
            part.delete(api).await?;
            tell(format!("{part} deleted"))?;
        }
        // A run that was under way may have added one. It has no rights any more.
        self.release(&tell).await
    }

    fn handler(&self) -> Option<&Found> {
        self.parts.iter().find(|part| part.resource == *handlers())
    }

    /// A Handler that is not Ready may be loading, or running its last good module.
    fn waits(&self) -> bool {
        self.options.patience.is_some() && self.handler().is_some()
    }

    async fn finalize(&mut self, tell: &impl Fn(String) -> Result<()>) -> Result<()> {
        let due: Vec<Found> = self.held.objects.iter().filter(|held| self.finalizes(held)).cloned().collect();
        for held in due.iter().filter(|held| !held.object.terminating()) {
            held.delete(self.api).await?;
        }
        let patience = self.options.patience.unwrap_or_default();
        let deadline = tokio::time::Instant::now() + patience;
        for held in &due {
            while self.held.objects.iter().any(|left| left.object.uid() == held.object.uid()) {
                if tokio::time::Instant::now() >= deadline {
                    bail!(
                        "{held} has not been finalized after {}, and the installation is still there. `trimtab why` \
                         says why. Give a longer --timeout, or skip the clean-up with --skip-finalize",
                        show_duration(patience)
                    );
                }
                tokio::time::sleep(POLL).await;
                self.held.refresh(self.api).await?;
            }
            tell(format!("{held} finalized"))?;
        }
        Ok(())
    }

    async fn release(&mut self, tell: &impl Fn(String) -> Result<()>) -> Result<()> {
        self.held.refresh(self.api).await?;
        for held in &self.held.objects {
            for finalizer in finalizers::owned_by(&held.object, &self.name.to_string()) {
                let released = finalizers::release(self.api, &held.resource, &held.object, &finalizer).await;
                released.with_context(|| format!("cannot release {held}"))?;
            }
            tell(format!("{held} released"))?;
        }
        Ok(())
    }

    async fn refuse_if_it_converts(&self) -> Result<()> {
        let definitions = builtin::known("apiextensions.k8s.io/v1", "CustomResourceDefinition");
        let (path, mut converted) = (conversion_path(&self.name), Vec::new());
        let take = |page: Vec<Arc<Object>>| {
            let address = |crd: &Object, field| {
                let text = trimtab_core::json::at(crd.json(), &format!("spec.conversion.webhook.clientConfig.{field}"));
                text.and_then(trimtab_core::json::text).is_some_and(|address| address.ends_with(&path))
            };
            let named = page.iter().filter(|crd| address(crd, "url") || address(crd, "service.path"));
            converted.extend(named.map(|crd| crd.name().to_string()));
            Ok(())
        };
        match watch::list(self.api, &Request::collection(Verb::List, definitions, None), Shape::default(), take).await {
            // Whoever may not list CRDs has not installed a converter.
            Err(failure) if !failure.is_forbidden() => return Err(failure.into()),
            _ if converted.is_empty() || self.handler().is_none() => return Ok(()),
            _ => {}
        }
        bail!(
            "Handler {} converts {} for every namespace. First give that CRD another converter, with `trimtab manifests \
             MODULE --crds --conversion --inject-ca`, or delete it",
            self.name,
            converted.join(", ")
        )
    }
}
