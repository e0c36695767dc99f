//! Applies a module's CRDs and RBAC to a cluster that is the author's to change.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde_json::{Value, json};
use trimtab_control_plane::ControlPlane;
use trimtab_core::access::{Request, Scope, Verb};
use trimtab_core::descriptor::WebhookType;
use trimtab_core::write::body::yaml_safe;
use trimtab_core::{Name, json};

use crate::manifests::{CaSource, HOST_NAMESPACE, Installation, Wiring};
use trimtab_cluster::{Account, Discovery, builtin};
use trimtab_engine::Engine;
use trimtab_supervisor::LocalModule;
use trimtab_webhooks::{configuration_kind, configuration_name};

pub struct Installer {
    pub engine: Arc<Engine>,
    /// Where the modules' accounts live.
    pub namespace: String,
    pub control_plane: Option<Arc<ControlPlane>>,
    /// The URL and the CA of the webhooks, if the API server can reach them.
    pub webhooks: Option<(String, String)>,
    /// For their paths.
    pub token: String,
}

impl Installer {
    fn installation<'a>(&self, module: &'a LocalModule, scope: &Scope) -> Installation<'a> {
        let account = Account { namespace: self.namespace.clone(), name: module.name().into() };
        Installation { descriptor: &module.program.descriptor, crds: &module.crds, account, scope: scope.clone() }
    }

    fn wiring(&self) -> Wiring<'_> {
        let unwired = Wiring::none(HOST_NAMESPACE);
        let Some((url, ca)) = &self.webhooks else { return unwired };
        let (ca, token) = (CaSource::Pem(ca.clone()), Some(self.token.clone()));
        Wiring { url: Some(url), ca, admission: true, conversion: true, token, ..unwired }
    }

    /// Has the API server call the webhooks that the module has, and no longer those of the one that it replaces.
    pub async fn apply_webhooks(&self, module: &LocalModule, scope: &Scope, replaces: Option<&str>) -> Result<()> {
        let installation = self.installation(module, scope);
        let configurations = installation.configurations(&self.wiring(), &installation.identity());
        for configuration in &configurations {
            self.apply(configuration).await?;
        }
        let Some(old) = replaces.filter(|_| self.webhooks.is_some()) else { return Ok(()) };
        let name = configuration_name(&Name::new(&self.namespace, old));
        for kind in [WebhookType::Mutating, WebhookType::Validating].map(configuration_kind) {
            if !configurations.iter().any(|kept| kept["kind"] == kind && kept["metadata"]["name"] == *name) {
                let resource = builtin::known("admissionregistration.k8s.io/v1", kind);
                let _ = self.engine.api().send(&Request::object(Verb::Delete, resource, &Name::new("", &name))).await;
            }
        }
        Ok(())
    }

    /// Returns once their kinds are served.
    pub async fn apply_crds(&self, modules: &[LocalModule]) -> Result<()> {
        let (api, mut new_kinds) = (self.engine.api(), false);
        let crds = modules.iter().flat_map(|module| {
            // On the author's own cluster, the module is its own converter.
            let (installation, wiring) = (self.installation(module, &Scope::Cluster), self.wiring());
            installation.wired_crds(&wiring, wiring.conversion.then(|| installation.handler_name()).as_ref())
        });
        for crd in &crds.collect::<Vec<_>>() {
            let (resources, discovery) = (builtin::defined_by(crd), Discovery::default());
            for resource in &resources {
                new_kinds |= discovery.resolve(api, &resource.api_version, &resource.kind).await.is_err();
            }
            self.apply(crd).await?;
            for resource in &resources {
                let served = async {
                    while !Discovery::default()
                        .resolve(api, &resource.api_version, &resource.kind)
                        .await
                        .is_ok_and(|found| found == *resource)
                    {
                        tokio::time::sleep(Duration::from_millis(50)).await;
                    }
                };
                let late = |_| {
                    anyhow!(
                        "the cluster does not serve {} as its CRD says. See `kubectl describe crd {}`",
                        resource.kind,
                        resource.qualified()
                    )
                };
                tokio::time::timeout(Duration::from_secs(60), served).await.map_err(late)?;
                self.engine.forget_kinds(&resource.api_version);
            }
        }
        // It would take the garbage collector half a minute to learn of them.
        if let Some(control_plane) = self.control_plane.as_ref().filter(|_| new_kinds) {
            control_plane.restart_controller_manager().await?;
        }
        Ok(())
    }

    /// Makes the account and the RBAC that `trimtab manifests` would print.
    pub async fn apply_identity(&self, module: &LocalModule, scope: &Scope) -> Result<Account> {
        let installation = self.installation(module, scope);
        if let (Some(_), Scope::Namespaces(namespaces)) = (&self.control_plane, scope) {
            for namespace in namespaces {
                self.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})).await?;
            }
        }
        let objects = installation.identity();
        for object in &objects {
            self.apply(object).await?;
        }
        // An earlier build may have declared clusterRules.
        if module.program.descriptor.cluster_rules.is_empty() {
            let (bindings, name) = (
                builtin::known("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
                installation.grant_name(":cluster"),
            );
            let _ = self.engine.api().send(&Request::object(Verb::Delete, bindings, &Name::new("", &name))).await;
        }
        self.await_grants(&installation.account, &objects).await;
        Ok(installation.account)
    }

    /// RBAC takes effect a moment after it is written, and a refusal in that moment would mislead.
    async fn await_grants(&self, account: &Account, objects: &[Value]) {
        let (api, reviews) = (
            self.engine.api().acting_as(Some(account.clone()), Vec::new()),
            builtin::known("authorization.k8s.io/v1", "SelfSubjectAccessReview"),
        );
        let all_granted = async {
            for role in objects {
                let rule = &role["rules"][0];
                let Some(resource) = rule["resources"][0].as_str() else { continue };
                let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
                let attributes = json!({
                    "namespace": role["metadata"]["namespace"], "verb": rule["verbs"][0], "group": rule["apiGroups"][0],
                    "resource": resource, "subresource": subresource, "name": rule["resourceNames"][0],
                });
                let request = Request::collection(Verb::Create, reviews, None)
                    .body(json!({"spec": {"resourceAttributes": attributes}}));
                while api
                    .send(&request)
                    .await
                    .is_ok_and(|reply| json::at(&reply.body, "status.allowed") != Some("true"))
                {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
            }
        };
        let _ = tokio::time::timeout(Duration::from_secs(5), all_granted).await;
    }

    async fn apply(&self, object: &Value) -> Result<()> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (kind, name) = (
            text(&object["kind"]),
            Name::new(&text(&object["metadata"]["namespace"]), &text(&object["metadata"]["name"])),
        );
        let resource = builtin::find(&text(&object["apiVersion"]), &kind).context("not a built-in kind")?;
        let request = Request::object(Verb::Apply { may_create: true }, resource, &name)
            .with("fieldManager", "trimtab-dev")
            .with("force", true);
        let sent = self.engine.api().send(&request.body(yaml_safe(object.to_string()))).await;
        sent.map(drop).with_context(|| format!("cannot apply {kind} {name}"))
    }
}
