//! What one handler needs: an account, its rights, the host's right to act as it, and the Handler.

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_core::Name;
use trimtab_core::access::{Rule, Scope};
use trimtab_core::descriptor::{Controller, Descriptor};
use trimtab_core::resource::group_of;

use super::policies::crd_guard;
use super::{CaSource, Delivery, HOST_ACCOUNT, Wiring, events_rule, grant, marks, object};
use trimtab_cluster::{Account, builtin};
use trimtab_engine::token_hash;
use trimtab_webhooks::configuration_name;

const CA_KEY: &str = "ca.crt";

/// What a Handler runs.
pub struct Module<'a> {
    pub delivery: Delivery,
    pub digest: &'a str,
    pub config: &'a Value,
}

pub struct Installation<'a> {
    pub descriptor: &'a Descriptor,
    pub crds: &'a [Value],
    /// The Handler has the account's name and namespace.
    pub account: Account,
    pub scope: Scope,
}

impl Installation<'_> {
    /// Colons cannot be in a namespace or a Handler's name, so no two tenants' names can collide.
    pub fn grant_name(&self, suffix: &str) -> String {
        format!("trimtab:{}:{}{suffix}", self.account.namespace, self.account.name)
    }

    /// The ServiceAccount and all that the module declares, and no more.
    pub fn identity(&self) -> Vec<Value> {
        let mut objects = vec![self.service_account()];
        let rules: Vec<Rule> = self.descriptor.rules.iter().cloned().chain([events_rule()]).collect();
        match &self.scope {
            Scope::Cluster => objects.extend(grant(None, &self.grant_name(""), &rules, &self.account)),
            Scope::Namespaces(all) => objects
                .extend(all.iter().flat_map(|each| grant(Some(each), &self.grant_name(""), &rules, &self.account))),
        }
        if !self.descriptor.cluster_rules.is_empty() {
            objects.extend(grant(None, &self.grant_name(":cluster"), &self.descriptor.cluster_rules, &self.account));
        }
        // Events about cluster-scoped objects live there.
        if !self.scope.contains(Some("default"))
            && self.descriptor.controllers.iter().any(|controller| self.is_cluster_scoped(controller))
        {
            objects.extend(grant(Some("default"), &self.grant_name(":events"), &[events_rule()], &self.account));
        }
        objects
    }

    /// The tenant's own objects, in the order in which they can be applied. The Handler is the last.
    pub fn tenant(&self, module: &Module<'_>, ca_bundle: Option<&str>, wiring: &Wiring<'_>) -> Result<Vec<Value>> {
        let Account { namespace, name } = &self.account;
        let mut objects = self.identity();
        objects.extend(self.impersonation(wiring));
        objects.extend(self.source(&module.delivery)?);

        let mut spec = self.spec(module, wiring);
        spec["namespaces"] = match &self.scope {
            Scope::Cluster => json!(["*"]),
            Scope::Namespaces(namespaces) => json!(namespaces),
        };
        if !self.descriptor.egress.is_empty() {
            spec["egress"] = json!(self.descriptor.egress);
        }
        if let Some(name) = ca_bundle {
            let rule = Rule::new("", "configmaps", &["get"]).named(name);
            objects.extend(grant(Some(namespace), &self.grant_name(":sources"), &[rule], &self.account));
            spec["caBundle"] = json!({"configMap": {"name": name, "key": CA_KEY}});
        }
        if let Some(token) = &wiring.token {
            spec["webhooks"]["tokenHash"] = token_hash(token).into();
        }
        objects.extend(self.injection(wiring, &[]));
        let read = module.delivery.reads().into_iter().chain(ca_bundle.map(|name| ("ConfigMap", name.into())));
        let read = read.map(|(kind, name)| object("v1", kind, Some(namespace), &name, json!({})));
        let own: Vec<Value> = objects.iter().cloned().chain(read).collect();
        objects.extend(self.configurations(wiring, &own));
        let handler = self.handler_name();
        let converters_home =
            self.crds.iter().any(|crd| self.descriptor.converts(crd)).then_some(wiring.host_namespace);
        objects.extend(crd_guard(&configuration_name(&handler), &handler.to_string(), self.crds, converters_home));
        objects.push(object("trimtab.dev/v1", "Handler", Some(namespace), name, json!({"spec": spec})));

        let finalizers = self.finalizers().join(",");
        for object in &mut objects {
            marks::install_for(object, &self.account);
            if !finalizers.is_empty() && object["metadata"]["namespace"].is_string() {
                marks::outlast(object, &finalizers);
            }
        }
        Ok(objects)
    }

    pub fn handler_name(&self) -> Name {
        Name::new(&self.account.namespace, &self.account.name)
    }

    pub(super) fn finalizers(&self) -> Vec<&str> {
        self.descriptor.controllers.iter().filter_map(|controller| controller.finalizer.as_deref()).collect()
    }

    pub(super) fn service_account(&self) -> Value {
        // The host impersonates it, so it needs no token.
        let Account { namespace, name } = &self.account;
        object("v1", "ServiceAccount", Some(namespace), name, json!({"automountServiceAccountToken": false}))
    }

    /// The host's right to act as the account.
    pub(super) fn impersonation(&self, wiring: &Wiring<'_>) -> [Value; 2] {
        let host = Account { namespace: wiring.host_namespace.into(), name: HOST_ACCOUNT.into() };
        let rule = Rule::new("", "serviceaccounts", &["get", "impersonate"]).named(&self.account.name);
        grant(Some(&self.account.namespace), &self.grant_name(":host"), &[rule], &host)
    }

    /// What a tenant's Handler and a converter have in common.
    pub(super) fn spec(&self, module: &Module<'_>, wiring: &Wiring<'_>) -> Value {
        let mut spec = module.delivery.spec();
        spec["serviceAccountName"] = self.account.name.as_str().into();
        if !module.config.is_null() {
            spec["config"] = module.config.clone();
        }
        if matches!(wiring.ca, CaSource::Host) {
            spec["webhooks"] = json!({"injectCA": true});
        }
        spec
    }

    /// Absent for a kind that is neither built in nor the module's own.
    pub fn is_known_cluster_scoped(&self, api_version: &str, kind: &str) -> Option<bool> {
        let mut known = self.crds.iter().flat_map(builtin::defined_by).chain(builtin::all().iter().cloned());
        known.find(|resource| resource.api_version == api_version && resource.kind == kind).map(|it| !it.namespaced)
    }

    fn is_cluster_scoped(&self, Controller { primary, .. }: &Controller) -> bool {
        match self.is_known_cluster_scoped(&primary.api_version, &primary.kind) {
            Some(is_so) => is_so,
            // Only a cluster could say for sure.
            None => self
                .descriptor
                .cluster_rules
                .iter()
                .any(|rule| rule.api_groups.iter().any(|group| group == group_of(&primary.api_version))),
        }
    }
}
