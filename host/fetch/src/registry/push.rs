//! Publishes a module in the CNCF's Wasm OCI artifact layout.

use std::collections::BTreeMap;

use anyhow::Result;
use bytes::Bytes;
use http::Method;
use oci_client::annotations::ORG_OPENCONTAINERS_IMAGE_TITLE;
use oci_client::manifest::OciImageManifest;
use oci_wasm::{ToConfig, WASM_MANIFEST_MEDIA_TYPE, WasmConfig};

use super::Image;
use super::session::{Call, Session, location, with_query};
use crate::digest;

const BINARY: &str = "application/octet-stream";

impl Session<'_> {
    /// Returns the name, pinned. `file_name` is what other tools save the module as.
    pub async fn push(
        &mut self,
        wasm: Vec<u8>,
        file_name: &str,
        annotations: BTreeMap<String, String>,
    ) -> Result<Image> {
        self.actions = "pull,push";
        let (mut config, mut layer) = WasmConfig::from_raw_component(wasm, None)?;
        // With no time in it, pushing a module again gives the same digest, and so keeps its signatures.
        config.created = std::time::UNIX_EPOCH.into();
        layer.annotations = Some([(ORG_OPENCONTAINERS_IMAGE_TITLE.into(), file_name.into())].into());
        let (config, annotations) = (config.to_config()?, Some(annotations).filter(|all| !all.is_empty()));
        let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, annotations);
        manifest.media_type = Some(WASM_MANIFEST_MEDIA_TYPE.into());

        tracing::info!("pushing {} ({} KiB)", self.image, layer.data.len().div_ceil(1024));
        self.upload(config.data).await?;
        self.upload(layer.data).await?;
        let body = Bytes::from(serde_json::to_vec(&manifest)?);
        let (pinned, url) =
            (self.image.pinned(&digest(&body)), self.url(&format!("manifests/{}", self.image.version())));
        self.demand(Call { method: Method::PUT, url, media_type: WASM_MANIFEST_MEDIA_TYPE, body }).await?;
        Ok(pinned)
    }

    async fn upload(&mut self, body: Bytes) -> Result<()> {
        let digest = digest(&body);
        let probe = Call { method: Method::HEAD, ..Call::get(self.url(&format!("blobs/{digest}")), "*/*") };
        if self.send(probe).await?.status() == 200 {
            return Ok(());
        }
        let uploads = self.url("blobs/uploads/");
        let started = self.demand(Call { method: Method::POST, ..Call::get(uploads.clone(), BINARY) }).await?;
        let url = with_query(&location(&uploads, &started)?, &[("digest", &digest)])?;
        self.demand(Call { method: Method::PUT, url, media_type: BINARY, body }).await?;
        Ok(())
    }
}
