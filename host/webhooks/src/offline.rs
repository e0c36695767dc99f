//! Puts an object through a module's webhooks as an API server would on its creation.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};
use trimtab_core::Resource;
use trimtab_core::descriptor::{FailurePolicy, Operation, Webhook, WebhookType};

use super::admission::review;
use super::conversion::convert;
use trimtab_engine::{Engine, Invocation, Served};

/// Longer than a host's, as a desk may be busy building.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Admitter<'a> {
    pub engine: &'a Arc<Engine>,
    pub served: Arc<Served>,
    pub crds: &'a [Value],
}

impl Admitter<'_> {
    /// Returns the object as it would be stored. `namespace` is for one that needs it and names none.
    pub async fn admit(&self, mut object: Value, resource: &Resource, namespace: &str) -> Result<Value> {
        let descriptor = self.served.descriptor();
        let is_called = |webhook: &&Webhook| {
            (webhook.admits.group(), &webhook.admits.kind) == (resource.group(), &resource.kind)
                && webhook.operations.contains(&Operation::Create)
        };
        for wanted in [WebhookType::Mutating, WebhookType::Validating] {
            for webhook in descriptor.webhooks.iter().filter(is_called).filter(|it| it.webhook_type == wanted) {
                if resource.namespaced && object["metadata"]["namespace"].as_str().is_none_or(str::is_empty) {
                    json_patch::merge(&mut object, &json!({"metadata": {"namespace": namespace}}));
                }
                object = self.at_version(object, resource, &webhook.admits.api_version).await?;
                if object["apiVersion"] == *webhook.admits.api_version {
                    self.call(webhook, &mut object).await?;
                }
            }
        }
        let crd = self
            .crds
            .iter()
            .find(|crd| crd["spec"]["group"] == resource.group() && crd["spec"]["names"]["kind"] == *resource.kind);
        let versions = crd.and_then(|crd| crd["spec"]["versions"].as_array()).into_iter().flatten();
        let stored = versions.filter(|version| version["storage"] == true).find_map(|version| version["name"].as_str());
        // There is one store for each kind here, which the controllers must be able to read.
        let read = descriptor.controllers.iter().map(|it| &it.primary).find(|it| {
            it.kind == resource.kind && trimtab_core::resource::group_of(&it.api_version) == resource.group()
        });
        match read
            .map(|primary| primary.api_version.clone())
            .or(stored.map(|name| format!("{}/{name}", resource.group())))
        {
            Some(api_version) => self.at_version(object, resource, &api_version).await,
            None => Ok(object),
        }
    }

    fn invocation(&self) -> Invocation {
        Invocation::new(self.engine, &self.served, true, Instant::now() + PATIENCE)
    }

    async fn at_version(&self, object: Value, resource: &Resource, api_version: &str) -> Result<Value> {
        if !self
            .served
            .descriptor()
            .converters
            .iter()
            .any(|it| it.group == resource.group() && it.kind == resource.kind)
        {
            return Ok(object);
        }
        Ok(serde_json::from_str(&convert(&mut self.invocation(), &object.to_string(), api_version).await?)?)
    }

    async fn call(&self, webhook: &Webhook, object: &mut Value) -> Result<()> {
        let (admits, metadata) = (&webhook.admits, &object["metadata"]);
        let text = |key: &str| metadata[key].as_str().unwrap_or_default();
        let kind = json!({"group": admits.group(), "version": admits.version(), "kind": admits.kind});
        let resource = json!({"group": admits.group(), "version": admits.version(), "resource": admits.resource});
        let request = json!({
            "uid": "00000000-0000-0000-0000-000000000000", "operation": "CREATE", "dryRun": false,
            "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
            "namespace": text("namespace"), "name": text("name"), "object": object, "oldObject": null,
            "userInfo": {"username": "trimtab:render", "groups": ["system:authenticated"]},
        });
        let shown = format!("{} {}", admits.kind, text("name"));
        let decision = match review(&mut self.invocation(), webhook, &request.to_string()).await {
            Err(_) if webhook.failure_policy == FailurePolicy::Ignore => return Ok(()),
            decided => decided.with_context(|| format!("the webhook {} gave no verdict", webhook.name))?,
        };
        decision
            .warnings
            .iter()
            .for_each(|warning| tracing::warn!(webhook = webhook.name, object = shown, "{warning}"));
        if let Some(why) = decision.refusal() {
            bail!("the webhook {} refuses {shown}: {why}", webhook.name);
        }
        Ok(json_patch::patch(object, &decision.patch)?)
    }
}
