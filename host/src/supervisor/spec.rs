//! A Handler's `spec`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_core::access::Endpoint;
use trimtab_core::{Error, Result, json};

use crate::fetch::KeyRef;

pub const INVALID_SPEC: &str = "InvalidSpec";

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct HandlerSpec {
    module: Value,
    pub service_account_name: String,
    pub namespaces: Vec<String>,
    pub config: Value,
    pub egress: Vec<Endpoint>,
    pub ca_bundle: Option<CaBundle>,
    limits: Limits,
    controllers: BTreeMap<String, Overrides>,
    pub suspend: bool,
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
}

impl HandlerSpec {
    pub fn parse(text: &str) -> Result<Self> {
        let spec: Self = json::parse(text).map_err(|why| Error::new(INVALID_SPEC, format!("spec.{why}")))?;
        let egress = spec.egress.iter().try_for_each(Endpoint::validate);
        egress.map(|()| spec).map_err(|why| Error::new(INVALID_SPEC, format!("spec.egress: {why}")))
    }

    pub fn recipe(&self) -> Recipe {
        Recipe {
            module: self.module.clone(),
            config: self.config.clone(),
            limits: self.limits.clone(),
            controllers: self.controllers.clone(),
        }
    }
}
