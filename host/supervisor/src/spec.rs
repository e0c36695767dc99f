//! A Handler's `spec`.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_core::access::Endpoint;
use trimtab_core::{Error, Result, json, units};

use trimtab_fetch::{Image, KeyRef, PublicKey, Source};

pub const INVALID_SPEC: &str = "InvalidSpec";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HandlerSpec {
    module: Value,
    signature: Option<Signature>,
    pub service_account_name: String,
    pub namespaces: Vec<String>,
    pub config: Value,
    pub egress: Vec<Endpoint>,
    pub ca_bundle: Option<CaBundle>,
    limits: Limits,
    controllers: BTreeMap<String, Overrides>,
    pub webhooks: Webhooks,
    pub record: Option<trimtab_recording::Policy>,
    conversion_only: bool,
    pub suspend: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Webhooks {
    #[serde(rename = "injectCA")]
    pub inject_ca: bool,
    #[serde(rename = "tokenHash")]
    pub token_hash: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Signature {
    public_keys: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Module {
    file: Option<String>,
    config_map: Option<KeyRef>,
    image: Option<String>,
    pull_secret: Option<String>,
    recheck: Option<String>,
}

/// Where a module comes from.
pub enum Origin {
    Stored(Source),
    Registry(ImageSpec),
}

pub struct ImageSpec {
    pub image: Image,
    pub pull_secret: Option<String>,
    /// How often its tag is resolved again. Absent if it has a digest.
    pub recheck: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CaBundle {
    pub config_map: KeyRef,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// A quantity, which Kubernetes also takes as a bare number.
    #[serde(skip_serializing_if = "Value::is_null")]
    pub memory: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub api_rate: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Overrides {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workers: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resync: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub labels: Option<String>,
}

/// The part of a spec that says what runs, as against what it may reach. The last one that loaded is
/// stored in `status.lastGood`, so later releases must go on reading this form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub module: Value,
    #[serde(skip_serializing_if = "Value::is_null")]
    pub config: Value,
    pub limits: Limits,
    pub controllers: BTreeMap<String, Overrides>,
    #[serde(rename = "conversionOnly", skip_serializing_if = "std::ops::Not::not")]
    pub conversion_only: bool,
}

impl Recipe {
    pub fn origin(&self) -> Result<Origin> {
        let invalid = |field: &str, why: String| Error::new(INVALID_SPEC, format!("spec.module{field}: {why}"));
        let module = Module::deserialize(&self.module).map_err(|why| invalid("", why.to_string()))?;
        match (module.file, module.config_map, module.image) {
            (Some(name), None, None) => Ok(Origin::Stored(Source::File(name))),
            (None, Some(reference), None) => Ok(Origin::Stored(Source::ConfigMap(reference))),
            (None, None, Some(image)) => {
                let image: Image = image.parse().map_err(|why| invalid(".image", why))?;
                let recheck = module.recheck.as_deref().map(units::duration).transpose();
                let recheck = recheck.map_err(|why| invalid(".recheck", why))?.filter(|_| image.digest().is_none());
                Ok(Origin::Registry(ImageSpec { image, pull_secret: module.pull_secret, recheck }))
            }
            _ => Err(invalid("", "set exactly one of image, configMap and file".into())),
        }
    }
}

impl HandlerSpec {
    pub fn parse(text: &str) -> Result<Self> {
        let spec: Self = json::parse(text).map_err(|why| Error::new(INVALID_SPEC, format!("spec.{why}")))?;
        let egress = spec.egress.iter().try_for_each(Endpoint::validate);
        egress.map(|()| spec).map_err(|why| Error::new(INVALID_SPEC, format!("spec.egress: {why}")))
    }

    /// One of these must have signed the module, if there are any.
    pub fn public_keys(&self) -> Result<Vec<PublicKey>> {
        let mut keys = Vec::new();
        for (at, pem) in self.signature.iter().flat_map(|signature| &signature.public_keys).enumerate() {
            let invalid = |why| Error::new(INVALID_SPEC, format!("spec.signature.publicKeys[{at}]: {why}"));
            keys.extend(PublicKey::parse_all(pem).map_err(invalid)?);
        }
        Ok(keys)
    }

    pub fn recipe(&self) -> Recipe {
        Recipe {
            module: self.module.clone(),
            config: self.config.clone(),
            limits: self.limits.clone(),
            controllers: self.controllers.clone(),
            conversion_only: self.conversion_only,
        }
    }
}
