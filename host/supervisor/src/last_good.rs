//! The last module that loaded, and what a Handler's status keeps of it to load it again.

use std::sync::Arc;

use serde_json::{Value, json};
use trimtab_core::{Object, json};

use super::Recipe;
use trimtab_engine::Program;
use trimtab_fetch::{Image, PublicKey, Trust, digest};

/// etcd takes 1.5 MiB for a Handler's spec, status and managed fields together.
const MAX_CONFIG_COPY: usize = 256 << 10;
const MAX_SPEC_WITH_COPY: usize = 1 << 20;
const CONFIG_DIGEST: &str = "configDigest";

/// A module that has loaded.
#[derive(Clone)]
pub struct LoadedModule {
    pub recipe: Recipe,
    pub program: Arc<Program>,
    /// With its digest, if it came from a registry.
    pub image: Option<Image>,
    /// Those of `trust`'s keys that have signed it.
    pub signers: Vec<PublicKey>,
    pub trust: Trust,
}

/// What a status keeps of a `LoadedModule`, to load it again.
pub struct LastGood {
    pub recipe: Recipe,
    pub digest: String,
    pub image: Option<Image>,
}

impl LoadedModule {
    pub fn record(&self) -> LastGood {
        LastGood { recipe: self.recipe.clone(), digest: self.program.digest.clone(), image: self.image.clone() }
    }

    /// `status.lastGood`. A config that is too large to copy is named by its digest.
    pub fn stored(&self, handler: &Object) -> Value {
        let (mut stored, config) = (json!(self.recipe), &self.program.config);
        let spec = json::member(handler.json(), "spec").unwrap_or_default();
        if config.len() > MAX_CONFIG_COPY || config.len() + spec.len() > MAX_SPEC_WITH_COPY {
            stored.as_object_mut().and_then(|stored| stored.remove("config"));
            stored[CONFIG_DIGEST] = digest(self.recipe.config.to_string().as_bytes()).into();
        }
        stored
    }
}

pub fn last_good(handler: &Object) -> Option<LastGood> {
    let mut status: Value = serde_json::from_str(handler.status()).ok()?;
    let mut stored = status.get_mut("lastGood")?.take();
    if let Some(expected) = stored[CONFIG_DIGEST].as_str() {
        let config: Value = serde_json::from_str(json::at(handler.json(), "spec.config").unwrap_or("null")).ok()?;
        stored["config"] = Some(config).filter(|config| digest(config.to_string().as_bytes()) == expected)?;
    }
    Some(LastGood {
        recipe: serde_json::from_value(stored).ok()?,
        digest: status["digest"].as_str()?.into(),
        image: status["image"].as_str().and_then(|image| image.parse().ok()),
    })
}

/// Who may run a module's code again without its bytes: this Handler, from that source, under these keys.
pub fn receipt_holder(uid: &str, recipe: &Recipe, trust: &Trust) -> String {
    let keys: String = trust.keys().map(PublicKey::pem).collect();
    format!("{uid}\0{}\0{keys}", recipe.module)
}
