//! How a module reaches the host, and the account's right to read it there.
//!
//! Invariant: a new version's manifests leave the old version's source and its grant alone, so that the last good
//! module can be loaded again.

use std::io::Write;

use anyhow::{Result, bail};
use base64::Engine;
use serde_json::{Value, json};
use trimtab_core::access::Rule;

use super::{Installation, grant, marks, object};
use trimtab_fetch::{Image, PublicKey, digest};

const MODULE_KEY: &str = "module.wasm";
const MAX_CONFIG_MAP_BYTES: usize = 1 << 20;
const MAX_NAME: usize = 253;

#[derive(Clone)]
pub enum Delivery {
    File(String),
    /// The name is followed by the module's digest.
    ConfigMap {
        name: String,
        wasm: Vec<u8>,
    },
    Image {
        image: Image,
        pull_secret: Option<String>,
        keys: Vec<PublicKey>,
    },
}

/// Enough of a digest for a name.
pub(super) fn short_digest(bytes: &[u8]) -> String {
    digest(bytes).trim_start_matches("sha256:")[..10].into()
}

impl Delivery {
    /// The fields of a Handler's `spec` that name the module.
    pub(super) fn spec(&self) -> Value {
        match self {
            Self::File(file) => json!({"module": {"file": file}}),
            Self::ConfigMap { name, wasm } => {
                json!({"module": {"configMap": {"name": format!("{name}-{}", short_digest(wasm)), "key": MODULE_KEY}}})
            }
            Self::Image { image, pull_secret, keys } => {
                let keys = (!keys.is_empty())
                    .then(|| json!({"publicKeys": keys.iter().map(PublicKey::pem).collect::<Value>()}));
                let mut spec = Value::Null;
                let fields =
                    json!({"module": {"image": image.to_string(), "pullSecret": pull_secret}, "signature": keys});
                json_patch::merge(&mut spec, &fields);
                spec
            }
        }
    }

    /// The kind and name of the object that the account reads it from or with.
    pub(super) fn reads(&self) -> Option<(&'static str, String)> {
        let module = &self.spec()["module"];
        let named = |kind, name: &Value| name.as_str().map(|name| (kind, name.to_owned()));
        named("ConfigMap", &module["configMap"]["name"]).or(named("Secret", &module["pullSecret"]))
    }
}

impl Installation<'_> {
    pub(super) fn source(&self, delivery: &Delivery) -> Result<Vec<Value>> {
        let (Some((kind, name)), namespace) = (delivery.reads(), &self.account.namespace) else {
            return Ok(Vec::new());
        };
        let mut objects = Vec::new();
        if let Delivery::ConfigMap { wasm, .. } = delivery {
            if name.len() > MAX_NAME {
                bail!("the ConfigMap's name would be too long with its digest. Give --config-map a shorter one");
            }
            objects.push(object("v1", kind, Some(namespace), &name, json!({"binaryData": {MODULE_KEY: pack(wasm)?}})));
        }
        let rule = Rule::new("", &format!("{}s", kind.to_lowercase()), &["get"]).named(&name);
        let suffix = format!(":source:{}", short_digest(format!("{kind}/{name}").as_bytes()));
        objects.extend(grant(Some(namespace), &self.grant_name(&suffix), &[rule], &self.account));
        objects.iter_mut().for_each(marks::keep_when_replaced);
        Ok(objects)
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
