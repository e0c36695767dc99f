//! What belongs to the platform, and to no tenant: a module's CRDs, and the Handler that converts them.
//!
//! Invariant: a converter's name follows from all that it is made of, so no other manifests can change it.

use anyhow::Result;
use serde_json::{Value, json};

use super::source::short_digest;
use super::{Delivery, Installation, Module, Wiring, marks, object};
use trimtab_cluster::Account;

impl Installation<'_> {
    /// The converter comes first, so that no CRD names one that is not there.
    pub fn platform(&self, module: &Module<'_>, wiring: &Wiring<'_>) -> Result<Vec<Value>> {
        let mut objects = Vec::new();
        let converter = wiring.conversion.then(|| self.converter(module, wiring));
        if let Some(converter) = &converter {
            objects = converter.conversion_only(module, wiring)?;
        }
        objects.extend(self.wired_crds(wiring, converter.map(|it| it.handler_name()).as_ref()));
        objects.iter_mut().for_each(marks::protect);
        Ok(objects)
    }

    fn converter(&self, module: &Module<'_>, wiring: &Wiring<'_>) -> Self {
        // Tenants may name their ConfigMaps as they like, and still share a converter.
        let source =
            if matches!(module.delivery, Delivery::ConfigMap { .. }) { Value::Null } else { module.delivery.spec() };
        let parts = json!([module.digest, source, module.config, wiring.url, wiring.ca]);
        let name = format!("{}-converter-{}", self.descriptor.name, short_digest(parts.to_string().as_bytes()));
        Self { account: Account { namespace: wiring.host_namespace.into(), name }, scope: self.scope.clone(), ..*self }
    }

    fn conversion_only(&self, module: &Module<'_>, wiring: &Wiring<'_>) -> Result<Vec<Value>> {
        let Account { namespace, name } = &self.account;
        let delivery = match module.delivery.clone() {
            Delivery::ConfigMap { wasm, .. } => Delivery::ConfigMap { name: name.clone(), wasm },
            delivery => delivery,
        };
        let mut objects = vec![self.service_account()];
        objects.extend(self.impersonation(wiring));
        objects.extend(self.source(&delivery)?);
        objects.extend(self.injection(&Wiring { admission: false, ..wiring.clone() }, self.crds));
        let mut spec = self.spec(&Module { delivery, ..*module }, wiring);
        spec["conversionOnly"] = true.into();
        objects.push(object("trimtab.dev/v1", "Handler", Some(namespace), name, json!({"spec": spec})));
        objects.iter_mut().for_each(|object| marks::install_for(object, &self.account));
        Ok(objects)
    }
}
