//! What makes the API server call a handler's webhooks.
//!
//! Invariant: no webhook is called for the host's own objects or its Handler's, so a broken one can be repaired.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use trimtab_core::access::{Rule, Scope};
use trimtab_core::descriptor::{Descriptor, Operation, Webhook, WebhookType};
use trimtab_core::write::finalizer;

use super::{ADMISSION, HOST_ACCOUNT, Installation, WEBHOOK_SERVICE, grant, object};
use trimtab_cluster::Account;
use trimtab_webhooks::{admission_path, configuration_kind, configuration_name, injected_objects};

const NAMESPACE_LABEL: &str = "kubernetes.io/metadata.name";
/// Without it AKS edits `namespaceSelector` to spare its own namespaces, and the next apply meets a conflict.
const AKS_ENFORCER_OFF: &str = "admissions.enforcer/disabled";
/// CEL: a deletion of a whole collection, by someone who may end namespaces. Refusing it would only keep the namespace.
const EMPTIES_A_NAMESPACE: &str = "request.operation == 'DELETE' && (!has(request.name) || request.name == '') && \
    authorizer.group('').resource('namespaces').subresource('finalize').check('update').allowed()";
const CERT_MANAGER: &str = "cert-manager.io/inject-ca-from";

/// Where the API server's trust in the host comes from.
#[derive(Clone, serde::Serialize)]
pub enum CaSource {
    /// It is left to the administrator.
    Unset,
    Pem(String),
    /// A Certificate, as NAMESPACE/NAME.
    CertManager(String),
    Host,
}

#[derive(Clone)]
pub struct Wiring<'a> {
    pub host_namespace: &'a str,
    /// In place of the host's Service.
    pub url: Option<&'a str>,
    pub ca: CaSource,
    pub admission: bool,
    pub conversion: bool,
    /// The secret in the paths of the webhooks, without which they cannot read.
    pub token: Option<String>,
}

impl Wiring<'_> {
    pub fn none(host_namespace: &str) -> Wiring<'_> {
        Wiring { host_namespace, url: None, ca: CaSource::Unset, admission: false, conversion: false, token: None }
    }

    pub(super) fn client_config(&self, path: String) -> Value {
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

    pub(super) fn annotate(&self, object: &mut Value) {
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
    /// `own` are the objects that the Handler needs in order to run.
    pub fn configurations(&self, wiring: &Wiring<'_>, own: &[Value]) -> Vec<Value> {
        let name = configuration_name(&self.handler_name());
        let configuration = |wanted: WebhookType| {
            let webhooks = self.descriptor.webhooks.iter().filter(|it| it.webhook_type == wanted && wiring.admission);
            let webhooks: Vec<Value> = webhooks.map(|webhook| self.webhook(webhook, wiring, own)).collect();
            let (is_needed, fields) = (!webhooks.is_empty(), json!({"webhooks": webhooks}));
            let mut configuration = object(ADMISSION, configuration_kind(wanted), None, &name, fields);
            configuration["metadata"]["annotations"][AKS_ENFORCER_OFF] = "true".into();
            wiring.annotate(&mut configuration);
            is_needed.then_some(configuration)
        };
        [WebhookType::Mutating, WebhookType::Validating].into_iter().filter_map(configuration).collect()
    }

    /// The host's right to set `caBundle`, which RBAC cannot narrow to that field.
    pub(super) fn injection(&self, wiring: &Wiring<'_>, crds: &[Value]) -> Vec<Value> {
        let mut objects = injected_objects(&self.handler_name(), self.descriptor, crds);
        objects.retain(|(kind, _)| wiring.admission || kind.api_version != ADMISSION);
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
            "clientConfig": wiring.client_config(admission_path(&handler, webhook, wiring.token.as_deref())),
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
            let resource = kind.and_then(|(api_version, kind)| trimtab_cluster::builtin::find(api_version, kind));
            resource.is_some_and(|resource| resource.group() == admits.group() && resource.plural == admits.resource)
        };
        let of_host = super::host::cluster_wide(wiring.host_namespace);
        let exempt = own.iter().chain(&of_host).filter(is_called_for).map(|object| {
            let part = |key: &str| object["metadata"][key].as_str().unwrap_or_default();
            format!("{}/{}", part("namespace"), part("name"))
        });
        let exempt: Value = exempt.collect();
        let mut exemptions = Vec::new();
        if !exempt[0].is_null() {
            let named =
                "(has(request.namespace) ? request.namespace : '') + '/' + (has(request.name) ? request.name : '')";
            exemptions.push(("not-needed-for-repair", format!("({named}) in {exempt}")));
        }
        if webhook.operations.contains(&Operation::Delete) {
            exemptions.push(("not-a-namespace-being-emptied", EMPTIES_A_NAMESPACE.into()));
        }
        if webhook.operations.contains(&Operation::Update) && !self.finalizers().is_empty() {
            exemptions.push(("not-only-its-finalizer-going", self.only_removes_own_finalizers()));
        }
        if !exemptions.is_empty() {
            let condition = |(name, exempt)| json!({"name": name, "expression": format!("!({exempt})")});
            entry["matchConditions"] = exemptions.into_iter().map(condition).collect();
        }
        entry
    }

    /// CEL: whether an update takes some of the module's finalizers off, with their marks, and changes nothing else.
    fn only_removes_own_finalizers(&self) -> String {
        let own = json!(self.finalizers());
        let marks: Value = self.finalizers().into_iter().map(finalizer::mark).collect();
        let [old, new] = ["oldObject", "object"].map(|it| format!("{it}.metadata.?finalizers.orValue([])"));
        let [was, now] = ["oldObject", "object"].map(|it| format!("{it}.metadata.?annotations.orValue({{}})"));
        [
            "request.operation == 'UPDATE'".into(),
            format!("size({new}) < size({old})"),
            format!("{new} == {old}.filter(name, !(name in {own}) || name in {new})"),
            format!("{now}.all(key, {was}[?key] == {now}[?key]) && {was}.all(key, key in {now} || key in {marks})"),
            "['labels', 'ownerReferences'].all(key, object.metadata[?key] == oldObject.metadata[?key])".into(),
            "[object, oldObject].all(side, side.all(key, key == 'metadata' || object[?key] == oldObject[?key]))"
                .to_owned(),
        ]
        .join(" && ")
    }
}
