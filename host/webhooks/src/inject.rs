//! Keeps `caBundle` current wherever a Handler's webhooks are configured.
//!
//! Invariant: it writes that field alone, and only where the path is this Handler's. The host may hold the right for
//! another tenant's object of the same name.

use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use trimtab_core::access::{PatchType, Request, Verb};
use trimtab_core::descriptor::{Descriptor, WebhookType};
use trimtab_core::{Error, Name, Resource, Result, reason, token};

use super::{admission_path, configuration_kind, configuration_name, conversion_path};
use trimtab_cluster::{Api, builtin};
use trimtab_engine::Program;

/// The configurations and CRDs that name a Handler's webhooks.
pub fn injected_objects(
    handler: &Name,
    descriptor: &Descriptor,
    crds: &[Value],
) -> Vec<(&'static Arc<Resource>, String)> {
    let types = [WebhookType::Mutating, WebhookType::Validating].into_iter();
    let configurations =
        types.filter(|wanted| descriptor.webhooks.iter().any(|webhook| webhook.webhook_type == *wanted)).map(|it| {
            (builtin::known("admissionregistration.k8s.io/v1", configuration_kind(it)), configuration_name(handler))
        });
    let definitions = builtin::known("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let converted =
        crds.iter().filter(|crd| descriptor.converts(crd)).filter_map(|crd| crd["metadata"]["name"].as_str());
    configurations.chain(converted.map(|name| (definitions, name.into()))).collect()
}

pub async fn inject(api: &Api, handler: &Name, program: &Program, bundle: &str) -> Result<()> {
    let descriptor = &program.descriptor;
    let is_tenant = !(descriptor.controllers.is_empty() && descriptor.webhooks.is_empty());
    let paths: Vec<String> = descriptor
        .webhooks
        .iter()
        .map(|it| admission_path(handler, it, None))
        .chain([conversion_path(handler)])
        .collect();
    let (bundle, mut outcome) = (STANDARD.encode(bundle), Ok(()));
    for (resource, name) in injected_objects(handler, descriptor, &program.converted_crds) {
        let request = |verb| Request::object(verb, resource, &Name::new("", &name));
        let update = async {
            let object: Value = serde_json::from_str(&api.send(&request(Verb::Get)).await?.body).unwrap_or_default();
            let webhooks = 0..object["webhooks"].as_array().map_or(0, Vec::len);
            let places = webhooks
                .map(|at| format!("/webhooks/{at}/clientConfig"))
                .chain(["/spec/conversion/webhook/clientConfig".into()]);
            let is_stale = |place: &String| {
                let config = object.pointer(place).unwrap_or(&Value::Null);
                let address = config["url"].as_str().or(config["service"]["path"].as_str()).unwrap_or_default();
                let address =
                    address.rsplit_once('/').filter(|(_, last)| token::is_token(last)).map_or(address, |it| it.0);
                config["caBundle"] != *bundle && paths.iter().any(|path| address.ends_with(path))
            };
            let mut patch: Vec<Value> = places
                .filter(is_stale)
                .map(|place| json!({"op": "add", "path": format!("{place}/caBundle"), "value": bundle}))
                .collect();
            if !patch.is_empty() {
                patch.push(json!({"op": "replace", "path": "/metadata/resourceVersion", "value": object["metadata"]["resourceVersion"]}));
                api.send(
                    &request(Verb::Patch(PatchType::Json)).with("fieldManager", "trimtab").body(Value::from(patch)),
                )
                .await?;
            }
            Ok::<(), Error>(())
        };
        match update.await {
            // Only a converter is given the right to the CRD, and it has nothing else.
            Err(error) if error.is(reason::FORBIDDEN) && is_tenant && resource.kind == "CustomResourceDefinition" => {}
            Err(error) => {
                let why = error.granted_by("trimtab manifests --inject-ca");
                outcome =
                    Err(Error::new(&why.reason, format!("cannot set the caBundle of {} {name}: {why}", resource.kind)));
            }
            Ok(()) => {}
        }
    }
    outcome
}
