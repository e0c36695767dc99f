//! What one handler needs: an account, its rights, the host's right to act as it, and the Handler.

use std::io::Write;

use anyhow::{Result, bail};
use base64::Engine;
use serde_json::{Value, json};
use trimtab_core::access::{Rule, Scope};
use trimtab_core::descriptor::{Controller, Descriptor};
use trimtab_core::resource::group_of;

use super::{CaSource, HOST_ACCOUNT, Wiring, events_rule, grant, object};
use crate::cluster::{Account, builtin};
use crate::fetch::{Image, PublicKey};

const MODULE_KEY: &str = "module.wasm";
const CA_KEY: &str = "ca.crt";
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;

/// How the module reaches the host.
pub enum Delivery {
    File(String),
    ConfigMap { name: String, wasm: Vec<u8> },
    Image { image: Image, pull_secret: Option<String>, keys: Vec<PublicKey> },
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
        let Account { namespace, name } = &self.account;
        // The host impersonates it, so it needs no token.
        let mut objects =
            vec![object("v1", "ServiceAccount", Some(namespace), name, json!({"automountServiceAccountToken": false}))];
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

    /// All that `trimtab manifests` prints, in the order in which it can be applied.
    pub fn all(
        &self,
        delivery: Delivery,
        config: &Value,
        ca_bundle: Option<&str>,
        wiring: &Wiring<'_>,
    ) -> Result<Vec<Value>> {
        let Account { namespace, name } = &self.account;
        let mut objects: Vec<Value> = self.wired_crds(wiring).into_iter().chain(self.identity()).collect();
        let host = Account { namespace: wiring.host_namespace.into(), name: HOST_ACCOUNT.into() };
        let impersonate = Rule::new("", "serviceaccounts", &["get", "impersonate"]).named(name);
        objects.extend(grant(Some(namespace), &self.grant_name(":host"), &[impersonate], &host));

        let mut spec = json!({"serviceAccountName": name});
        let mut config_maps: Vec<String> = ca_bundle.map(Into::into).into_iter().collect();
        let mut sources = Vec::new();
        match delivery {
            Delivery::Image { image, pull_secret, keys } => {
                spec["module"] = json!({"image": image.to_string()});
                if let Some(name) = pull_secret {
                    sources.push(Rule::new("", "secrets", &["get"]).named(&name));
                    spec["module"]["pullSecret"] = name.into();
                }
                if !keys.is_empty() {
                    spec["signature"] = json!({"publicKeys": keys.iter().map(PublicKey::pem).collect::<Vec<_>>()});
                }
            }
            Delivery::File(file) => spec["module"] = json!({"file": file}),
            Delivery::ConfigMap { name, wasm } => {
                objects.push(object(
                    "v1",
                    "ConfigMap",
                    Some(namespace),
                    &name,
                    json!({"binaryData": {MODULE_KEY: pack(&wasm)?}}),
                ));
                spec["module"] = json!({"configMap": {"name": name, "key": MODULE_KEY}});
                config_maps.push(name);
            }
        }
        if !config_maps.is_empty() {
            sources.push(Rule { resource_names: config_maps, ..Rule::new("", "configmaps", &["get"]) });
        }
        if !sources.is_empty() {
            objects.extend(grant(Some(namespace), &self.grant_name(":sources"), &sources, &self.account));
        }
        match &self.scope {
            Scope::Cluster => spec["namespaces"] = json!(["*"]),
            Scope::Namespaces(namespaces) => spec["namespaces"] = json!(namespaces),
        }
        if !config.is_null() {
            spec["config"] = config.clone();
        }
        if !self.descriptor.egress.is_empty() {
            spec["egress"] = json!(self.descriptor.egress);
        }
        if let Some(name) = ca_bundle {
            spec["caBundle"] = json!({"configMap": {"name": name, "key": CA_KEY}});
        }
        if matches!(wiring.ca, CaSource::Host) {
            spec["webhooks"] = json!({"injectCA": true});
        }
        objects.extend(self.injection(wiring));
        let read = sources.iter().flat_map(|rule| {
            let kind = if rule.covers("", "secrets") { "Secret" } else { "ConfigMap" };
            rule.resource_names.iter().map(move |name| object("v1", kind, Some(namespace), name, json!({})))
        });
        let own: Vec<Value> = objects.iter().cloned().chain(read).collect();
        objects.extend(self.configurations(wiring, &own));
        objects.push(object("trimtab.dev/v1", "Handler", Some(namespace), name, json!({"spec": spec})));
        Ok(objects)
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

fn pack(wasm: &[u8]) -> Result<String> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(wasm)?;
    let packed = encoder.finish()?;
    if packed.len() + MODULE_KEY.len() > MAX_CONFIG_MAP_BYTES {
        bail!(
            "the module is {} KiB compressed, and a ConfigMap holds 1024. Use `trimtab push` and --image, or --file with the host's --module-dir",
            packed.len() >> 10
        );
    }
    Ok(base64::engine::general_purpose::STANDARD.encode(packed))
}
