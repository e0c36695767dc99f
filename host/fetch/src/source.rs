//! Modules in files and ConfigMaps.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use base64::Engine;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use trimtab_core::access::{Request, Verb};
use trimtab_core::{Error, Name, Result, json};

use super::blocking;
use super::reason::{INVALID_MODULE, MODULE_NOT_FOUND, MODULE_TOO_LARGE};
use trimtab_cluster::{Api, builtin};

pub const MAX_MODULE_BYTES: u64 = 64 << 20;

/// One key of a ConfigMap in the Handler's namespace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KeyRef {
    pub name: String,
    pub key: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    /// A bare name under the host's module directory.
    File(String),
    ConfigMap(KeyRef),
}

pub struct Fetched {
    /// Changes whenever the content may have.
    pub revision: String,
    /// Absent if the revision is the one that the caller knew.
    pub content: Option<Content>,
}

/// A module that is yet to be read or unpacked, which takes memory.
pub enum Content {
    File(PathBuf),
    ConfigMap(String, KeyRef),
}

impl Content {
    pub async fn read(self) -> Result<Result<Vec<u8>>> {
        blocking(move || match self {
            Self::File(path) => read_file(&path),
            Self::ConfigMap(text, reference) => unpack(value_of(&text, &reference)?),
        })
        .await
    }
}

impl Source {
    /// `api` acts as the Handler's account.
    pub async fn fetch(
        &self,
        api: &Api,
        namespace: &str,
        module_dir: Option<&Path>,
        known: Option<&str>,
    ) -> Result<Fetched> {
        match self {
            Self::File(name) => {
                let Some(dir) = module_dir else {
                    return Err(Error::new(
                        MODULE_NOT_FOUND,
                        "the host has no --module-dir. Start it with one, or use module.image or module.configMap",
                    ));
                };
                if !is_bare_name(name) {
                    return Err(Error::new(MODULE_NOT_FOUND, format!("{name:?} is not a bare file name")));
                }
                let path = dir.join(name);
                let file = tokio::fs::metadata(&path).await.map_err(|error| {
                    Error::new(MODULE_NOT_FOUND, format!("cannot read {name} in the host's --module-dir: {error}"))
                })?;
                let revision = format!("{} {} {}.{}", file.ino(), file.len(), file.ctime(), file.ctime_nsec());
                Ok(Fetched { content: (known != Some(&revision)).then_some(Content::File(path)), revision })
            }
            Self::ConfigMap(reference) => {
                if let Some(known) = known {
                    let metadata = get_config_map(api, namespace, reference, true).await?;
                    if version_of(&metadata) == known {
                        return Ok(Fetched { revision: known.into(), content: None });
                    }
                }
                let text = get_config_map(api, namespace, reference, false).await?;
                Ok(Fetched { revision: version_of(&text), content: Some(Content::ConfigMap(text, reference.clone())) })
            }
        }
    }
}

/// As the Handler CRD has it. Nothing of the kind can leave the module directory.
pub fn is_bare_name(name: &str) -> bool {
    let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    name.starts_with(is_word) && name.chars().all(|c| is_word(c) || ".+@-".contains(c))
}

pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    if path.is_dir() {
        return Err(Error::new(MODULE_NOT_FOUND, "it is a folder. Pass the .wasm file that `trimtab build` prints"));
    }
    let file = std::fs::File::open(path).map_err(|error| Error::new(MODULE_NOT_FOUND, error.to_string()))?;
    unpack(bounded(&file, file.metadata().map_or(0, |file| file.len()))?)
}

/// A module may be gzipped, which lets a typed one fit in a ConfigMap.
fn unpack(bytes: Vec<u8>) -> Result<Vec<u8>> {
    if bytes.starts_with(&[0x1f, 0x8b]) { bounded(flate2::read::MultiGzDecoder::new(&bytes[..]), 0) } else { Ok(bytes) }
}

fn bounded(source: impl Read, expected: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(expected.min(MAX_MODULE_BYTES) as usize);
    let read = source.take(MAX_MODULE_BYTES + 1).read_to_end(&mut bytes);
    if read.map_err(|error| {
        Error::new(INVALID_MODULE, format!("the file is cut short or damaged ({error}). Copy it again"))
    })? as u64
        > MAX_MODULE_BYTES
    {
        return Err(too_large());
    }
    Ok(bytes)
}

pub(super) fn too_large() -> Error {
    let message = format!("a module may be {} MiB. Build it without debug information", MAX_MODULE_BYTES >> 20);
    Error::new(MODULE_TOO_LARGE, message)
}

pub async fn read_config_map(api: &Api, namespace: &str, reference: &KeyRef) -> Result<Vec<u8>> {
    value_of(&get_config_map(api, namespace, reference, false).await?, reference)
}

async fn get_config_map(api: &Api, namespace: &str, reference: &KeyRef, metadata_only: bool) -> Result<String> {
    let request = Request::object(Verb::Get, builtin::known("v1", "ConfigMap"), &Name::new(namespace, &reference.name));
    request.validate()?;
    match api.send(&Request { metadata_only, ..request }).await {
        Ok(reply) => Ok(reply.body),
        Err(failure) if failure.is_absent() => Err(Error::new(
            MODULE_NOT_FOUND,
            format!("ConfigMap {} does not exist in namespace {namespace}", reference.name),
        )),
        Err(failure) => Err(failure.into()),
    }
}

fn version_of(object: &str) -> String {
    json::at(object, "metadata.resourceVersion").unwrap_or_default().into()
}

fn value_of(config_map: &str, KeyRef { name, key }: &KeyRef) -> Result<Vec<u8>> {
    let config_map: Value = serde_json::from_str(config_map).unwrap_or_default();
    let binary = config_map["binaryData"][key]
        .as_str()
        .and_then(|text| base64::engine::general_purpose::STANDARD.decode(text).ok());
    let value = binary.or_else(|| config_map["data"][key].as_str().map(Into::into));
    value.ok_or_else(|| Error::new(MODULE_NOT_FOUND, format!("ConfigMap {name} has no key {key:?}")))
}
