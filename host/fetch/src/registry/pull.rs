//! From a name to a module's bytes.
//!
//! Invariant: each digest is computed here from the bytes received, and a header can only keep what already runs.
//! Nothing is kept between pulls, so whoever gets a module has been given it by the registry.

use http::{HeaderName, Method};
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use trimtab_core::{Error, Result};

use super::reference::is_digest;
use super::session::{Call, Session};
use crate::reason::{DIGEST_MISMATCH, INVALID_MODULE};
use crate::source::{MAX_MODULE_BYTES, too_large};
use crate::{blocking, digest};

pub(super) const MAX_MANIFEST_BYTES: usize = 512 << 10;
/// Indexes too, so that a container image is told from a missing tag.
pub(super) const MANIFEST_TYPES: &str = "application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json";

pub struct Artifact {
    /// Of the manifest: what a name is pinned to, and what is signed.
    pub digest: String,
    pub module_digest: String,
    pub size: usize,
}

fn mismatch(what: &str, expected: &str) -> Error {
    let message =
        format!("{what} that the registry sent is not {expected}. It is damaged or was swapped: push it again");
    Error::new(DIGEST_MISMATCH, message)
}

fn module_layer(manifest: &[u8]) -> Option<OciDescriptor> {
    let manifest: OciImageManifest = serde_json::from_slice(manifest).ok()?;
    let mut layers = manifest.layers.into_iter().filter(|layer| layer.media_type == oci_wasm::WASM_LAYER_MEDIA_TYPE);
    layers.next().filter(|layer| is_digest(&layer.digest) && layers.next().is_none())
}

impl Session<'_> {
    /// Whether the registry says that the name still means `known`. Registries count a GET as a pull, and a HEAD not.
    pub async fn still_has(&mut self, known: &str) -> Result<bool> {
        let call = Call::get(self.url(&format!("manifests/{}", self.image.version())), MANIFEST_TYPES);
        let mut reply = self.send(Call { method: Method::HEAD, ..call }).await?;
        if reply.status() == 429 {
            reply = self.success(reply).await?;
        }
        Ok(reply.status() == 200 && reply.header(HeaderName::from_static("docker-content-digest")) == Some(known))
    }

    pub async fn resolve(&mut self) -> Result<Artifact> {
        let call = Call::get(self.url(&format!("manifests/{}", self.image.version())), MANIFEST_TYPES);
        let manifest = self.demand(call).await?.read("the manifest", MAX_MANIFEST_BYTES).await?;
        let digest = digest(&manifest);
        if let Some(expected) = self.image.digest().filter(|expected| *expected != digest) {
            return Err(mismatch("the manifest", expected));
        }
        let layer = module_layer(&manifest).ok_or_else(|| {
            let message =
                "it is not a Wasm artifact, with one layer of type application/wasm. Publish it with `trimtab push`";
            Error::new(INVALID_MODULE, message)
        })?;
        let size = u64::try_from(layer.size).ok().filter(|size| *size <= MAX_MODULE_BYTES).ok_or_else(too_large)?;
        Ok(Artifact { digest, module_digest: layer.digest, size: size as usize })
    }

    pub async fn download(&mut self, artifact: &Artifact) -> Result<Vec<u8>> {
        tracing::info!("pulling {} ({} KiB)", self.image.pinned(&artifact.digest), artifact.size.div_ceil(1024));
        let call = Call::get(self.url(&format!("blobs/{}", artifact.module_digest)), "*/*");
        let wasm = self.demand(call).await?.read("the module", artifact.size).await?;
        let (found, wasm) = blocking(move || (digest(&wasm), wasm)).await?;
        if found == artifact.module_digest { Ok(wasm) } else { Err(mismatch("the module", &artifact.module_digest)) }
    }
}
