//! What makes the API server call a handler's webhooks.
//!
//! Invariant: no webhook is called for the host's own objects or its Handler's, so a broken one can be repaired.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use trimtab_core::Name;
use trimtab_core::access::{Rule, Scope};
use trimtab_core::descriptor::{Descriptor, Webhook, WebhookType};

use super::{HOST_ACCOUNT, Installation, WEBHOOK_SERVICE, grant, object};
use crate::cluster::Account;
use crate::webhooks::{admission_path, configuration_kind, configuration_name, conversion_path, injected_objects};

const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
const CERT_MANAGER: &str = "cert-manager.io/inject-ca-from";

/// Where the API server's trust in the host comes from.
pub enum CaSource {
    /// It is left to the administrator.
    Unset,
    Pem(String),
    /// A Certificate, as NAMESPACE/NAME.
    CertManager(String),
    Host,
}

pub struct Wiring<'a> {
    pub host_namespace: &'a str,
    /// In place of the host's Service.
    pub url: Option<&'a str>,
    pub ca: CaSource,
    pub admission: bool,
    pub conversion: bool,
}

impl Wiring<'_> {
    pub fn none(host_namespace: &str) -> Wiring<'_> {
        Wiring { host_namespace, url: None, ca: CaSource::Unset, admission: false, conversion: false }
    }

    fn client_config(&self, path: String) -> Value {
        let mut config = match self.url {
            Some(url) => json!({"url": format!("{}{path}", url.trim_end_matches('/'))}),
            None => {
                json!({"service": {"namespace": self.host_namespace, "name": WEBHOOK_SERVICE, "path": path, "port": 443}})
            }
        };
        if let CaSource::Pem(pem) = &self.ca {
            config["caBundle"] = STANDARD.encode(pem).into();
        }
        config
    }

    fn annotate(&self, object: &mut Value) {
        if let CaSource::CertManager(certificate) = &self.ca {
            json_patch::merge(object, &json!({"metadata": {"annotations": {CERT_MANAGER: certificate}}}));
        }
    }
}

/// One line for each webhook and converter.
pub fn webhook_lines(descriptor: &Descriptor) -> Vec<String> {
    let webhooks =
        descriptor.webhooks.iter().map(|Webhook { name, webhook_type, admits, operations, failure_policy }| {
            let operations = operations.iter().map(|operation| operation.name()).collect::<Vec<_>>().join(", ");
            format!(
                "{name}: {webhook_type}, {} {} ({operations}; failurePolicy {failure_policy:?})",
                admits.api_version, admits.kind
            )
        });
    webhooks.chain(descriptor.converters.iter().map(|it| format!("conversion of {}.{}", it.kind, it.group))).collect()
}

impl Installation<'_> {
    fn handler_name(&self) -> Name {
        Name::new(&self.account.namespace, &self.account.name)
    }

    /// Without its converter, a CRD serves only the stored version: through another, objects would lose fields.
    pub fn wired_crds(&self, wiring: &Wiring<'_>) -> Vec<Value> {
        let mut crds = self.crds.to_vec();
        for crd in crds.iter_mut().filter(|crd| self.descriptor.converts(crd)) {
            if wiring.conversion {
                let config = wiring.client_config(conversion_path(&self.handler_name()));
                crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": config}});
                wiring.annotate(crd);
            } else {
                let versions = crd["spec"].get_mut("versions").and_then(Value::as_array_mut).into_iter().flatten();
                versions
                    .filter(|it| it.is_object() && it["storage"] != true)
                    .for_each(|it| it["served"] = false.into());
            }
        }
        crds
    }

    /// `own` are the objects that the Handler needs in order to run.
    pub fn configurations(&self, wiring: &Wiring<'_>, own: &[Value]) -> Vec<Value> {
        let name = configuration_name(&self.handler_name());
        let configuration = |wanted: WebhookType| {
            let webhooks = self.descriptor.webhooks.iter().filter(|it| it.webhook_type == wanted && wiring.admission);
            let webhooks: Vec<Value> = webhooks.map(|webhook| self.webhook(webhook, wiring, own)).collect();
            let (is_needed, fields) = (!webhooks.is_empty(), json!({"webhooks": webhooks}));
            let mut configuration =
                object("admissionregistration.k8s.io/v1", configuration_kind(wanted), None, &name, fields);
            wiring.annotate(&mut configuration);
            is_needed.then_some(configuration)
        };
        [WebhookType::Mutating, WebhookType::Validating].into_iter().filter_map(configuration).collect()
    }

    /// The host's right to set `caBundle`, which RBAC cannot narrow to that field.
    pub(super) fn injection(&self, wiring: &Wiring<'_>) -> Vec<Value> {
        let objects =
            injected_objects(&self.handler_name(), self.descriptor, if wiring.conversion { self.crds } else { &[] });
        let rules: Vec<Rule> = objects
            .iter()
            .map(|(kind, name)| Rule::new(kind.group(), &kind.plural, &["get", "patch"]).named(name))
            .collect();
        let host = Account { namespace: wiring.host_namespace.into(), name: HOST_ACCOUNT.into() };
        let is_needed = matches!(wiring.ca, CaSource::Host) && !rules.is_empty();
        grant(None, &self.grant_name(":ca"), &rules, &host).into_iter().filter(|_| is_needed).collect()
    }

    fn webhook(&self, webhook: &Webhook, wiring: &Wiring<'_>, own: &[Value]) -> Value {
        let (handler, admits) = (self.handler_name(), &webhook.admits);
        let outside =
            json!({"key": NAMESPACE_LABEL, "operator": "NotIn", "values": ["kube-system", wiring.host_namespace]});
        let (scope, expressions) = match &self.scope {
            Scope::Cluster => ("*", json!([outside])),
            Scope::Namespaces(all) => {
                ("Namespaced", json!([{"key": NAMESPACE_LABEL, "operator": "In", "values": all}, outside]))
            }
        };
        let mut entry = json!({
            "name": format!("{}.{}", webhook.name, configuration_name(&handler)),
            "admissionReviewVersions": ["v1"],
            "clientConfig": wiring.client_config(admission_path(&handler, webhook)),
            "rules": [{
                "apiGroups": [admits.group()], "apiVersions": [admits.version()], "resources": [admits.resource],
                "operations": webhook.operations, "scope": scope,
            }],
            "namespaceSelector": {"matchExpressions": expressions},
            "failurePolicy": webhook.failure_policy,
            "matchPolicy": "Equivalent",
            "sideEffects": "None",
            "timeoutSeconds": 10,
        });
        // By resource, as the kind is only the module's word.
        let is_called_for = |object: &&Value| {
            let kind = object["apiVersion"].as_str().zip(object["kind"].as_str());
            let resource = kind.and_then(|(api_version, kind)| crate::cluster::builtin::find(api_version, kind));
            resource.is_some_and(|resource| resource.group() == admits.group() && resource.plural == admits.resource)
        };
        let of_host = super::host::cluster_wide(wiring.host_namespace);
        let exempt = own.iter().chain(&of_host).filter(is_called_for).map(|object| {
            let part = |key: &str| object["metadata"][key].as_str().unwrap_or_default();
            format!("{}/{}", part("namespace"), part("name"))
        });
        let exempt: Value = exempt.collect();
        if !exempt[0].is_null() {
            let named =
                "(has(request.namespace) ? request.namespace : '') + '/' + (has(request.name) ? request.name : '')";
            entry["matchConditions"] =
                json!([{"name": "not-needed-for-repair", "expression": format!("!(({named}) in {exempt})")}]);
        }
        entry
    }
}
