//! Cosign's signatures by a key: Sigstore bundles among an artifact's referrers, and the older `.sig` tag.
//!
//! Invariant: a signature counts only if the bytes that it signs name the manifest's digest. Where it was found proves nothing.

use oci_client::manifest::{OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sigstore_crypto::{SigningScheme, VerificationKey};
use sigstore_types::{DerPublicKey, DsseEnvelope, SignatureBytes, Statement};
use trimtab_core::{Error, Result};

use super::pull::{Artifact, MANIFEST_TYPES, MAX_MANIFEST_BYTES};
use super::reference::is_digest;
use super::session::{Call, Session, next_page};
use crate::reason::{SIGNATURE_INVALID, SIGNATURE_MISSING};

/// Of each format. The newest are looked at.
const MAX_SIGNATURES: usize = 32;
const MAX_SIGNATURE_BYTES: usize = 256 << 10;
const MAX_PAGES: usize = 20;
/// Beside a key's usual one: cosign 2 hashes with SHA-256 whatever the curve, and cosign 3 may pre-hash for Ed25519, or
/// hash with more for a long RSA key.
const OTHER_SCHEMES: [SigningScheme; 4] = [
    SigningScheme::EcdsaP384Sha256,
    SigningScheme::Ed25519Ph,
    SigningScheme::RsaPkcs1Sha384,
    SigningScheme::RsaPkcs1Sha512,
];
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PublicKey {
    der: DerPublicKey,
    key: VerificationKey,
}

impl PublicKey {
    /// Every key in a PEM text, of which there must be one.
    pub fn parse_all(pem: &str) -> Result<Vec<Self>, String> {
        let parse = |block: &str| {
            let der = DerPublicKey::from_pem(block).map_err(|error| error.to_string())?;
            Ok(Self { key: VerificationKey::from_spki(&der).map_err(|error| error.to_string())?, der })
        };
        let blocks = pem.match_indices("-----BEGIN PUBLIC KEY-----").map(|(at, _)| parse(&pem[at..]));
        match blocks.collect::<Result<Vec<Self>, String>>() {
            Ok(keys) if keys.is_empty() => Err("it holds no PEM public key. Use the cosign.pub of a key pair".into()),
            keys => keys.map_err(|why| format!("it holds a public key that cannot be used ({why})")),
        }
    }

    fn has_signed(&self, signed: &[u8], signature: &SignatureBytes) -> bool {
        let others = OTHER_SCHEMES.into_iter().flat_map(|it| VerificationKey::from_spki_with_scheme(&self.der, it));
        [self.key.clone()].into_iter().chain(others).any(|key| key.verify(signed, signature).is_ok())
    }

    pub fn pem(&self) -> String {
        self.der.to_pem().replace('\r', "")
    }
}

/// Who must have signed a module: one key of each party that names any.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust(Vec<(&'static str, Vec<PublicKey>)>);

impl Trust {
    /// `setting` is where the keys are named.
    pub fn and(mut self, setting: &'static str, keys: Vec<PublicKey>) -> Self {
        self.0.extend((!keys.is_empty()).then_some((setting, keys)));
        self
    }

    pub fn keys(&self) -> impl Iterator<Item = &PublicKey> {
        self.0.iter().flat_map(|(_, keys)| keys)
    }

    /// The setting that these signers do not satisfy.
    pub fn unmet(&self, signers: &[PublicKey]) -> Option<&'static str> {
        self.0.iter().find(|(_, keys)| !keys.iter().any(|key| signers.contains(key))).map(|(setting, _)| *setting)
    }

    /// A file or a ConfigMap carries no signature.
    pub fn admit_unsigned(&self) -> Result<()> {
        let Some(setting) = self.unmet(&[]) else { return Ok(()) };
        let message =
            format!("{setting} requires a signature, which only a module in a registry has. Push it and sign it");
        Err(Error::new(SIGNATURE_MISSING, message))
    }
}

/// What has been found so far.
struct Search<'a> {
    trust: &'a Trust,
    digest: &'a str,
    seen: usize,
    signers: Vec<PublicKey>,
}

impl Search<'_> {
    fn is_complete(&self) -> bool {
        self.trust.keys().all(|key| self.signers.contains(key))
    }

    fn credit(&mut self, signed: &[u8], signature: &SignatureBytes) {
        self.signers.extend(self.trust.keys().filter(|key| key.has_signed(signed, signature)).cloned());
    }

    /// An attestation by the same key, such as an SBOM, is no signature.
    fn weigh_bundle(&mut self, bundle: &[u8]) -> Option<()> {
        let mut bundle: Value = serde_json::from_slice(bundle).ok()?;
        let envelope: DsseEnvelope = serde_json::from_value(bundle.get_mut("dsseEnvelope")?.take()).ok()?;
        let statement: Statement = serde_json::from_slice(envelope.payload.as_bytes()).ok()?;
        if envelope.payload_type == "application/vnd.in-toto+json" && statement.predicate_type == PREDICATE {
            self.seen += 1;
            let mut hashes = statement.subject.iter().filter_map(|subject| subject.digest.sha256.as_ref());
            if hashes.any(|hash| self.digest.strip_prefix("sha256:") == Some(&hash.to_hex())) {
                self.credit(&envelope.pae(), &envelope.signature.sig);
            }
        }
        Some(())
    }

    fn weigh_payload(&mut self, payload: &[u8], layer: &OciDescriptor) -> Option<()> {
        let signature = layer.annotations.as_ref()?.get("dev.cosignproject.cosign/signature")?;
        self.seen += 1;
        let claim: Value = serde_json::from_slice(payload).ok()?;
        if claim["critical"]["type"] == "cosign container image signature"
            && claim["critical"]["image"]["docker-manifest-digest"] == self.digest
        {
            self.credit(payload, &SignatureBytes::from_base64(signature).ok()?);
        }
        Some(())
    }
}

#[derive(Deserialize)]
struct Referrers {
    manifests: Vec<OciDescriptor>,
}

/// In a referrers tag, cosign gives its bundles the type of their empty config.
fn may_be_signature(referrer: &OciDescriptor) -> bool {
    let predicate = referrer.annotations.as_ref().and_then(|notes| notes.get("dev.sigstore.bundle.predicateType"));
    let is_bundle = |kind: &str| kind.starts_with(BUNDLE) || kind == "application/vnd.oci.empty.v1+json";
    is_digest(&referrer.digest)
        && referrer.artifact_type.as_deref().is_none_or(is_bundle)
        && predicate.is_none_or(|predicate| predicate == PREDICATE)
}

impl Session<'_> {
    /// The trusted keys that have signed the artifact, if they are enough.
    pub async fn verify(&mut self, artifact: &Artifact, trust: &Trust) -> Result<Vec<PublicKey>> {
        let mut search = Search { trust, digest: &artifact.digest, seen: 0, signers: Vec::new() };
        let searched = self.search(&mut search).await;
        let Some(setting) = trust.unmet(&search.signers) else { return Ok(search.signers) };
        searched?;
        let (reason, finding) = match search.seen {
            0 => (SIGNATURE_MISSING, "is not signed, and needs a signature"),
            _ => (SIGNATURE_INVALID, "has signatures, but none is for that digest and"),
        };
        let message = format!("{} {finding} by a key of {setting}. Sign it with `cosign sign --key`", artifact.digest);
        Err(Error::new(reason, message))
    }

    async fn search(&mut self, search: &mut Search<'_>) -> Result<()> {
        if search.is_complete() {
            return Ok(());
        }
        let tag = search.digest.replace(':', "-");
        for referrer in self.referrers(search.digest, &tag).await?.iter().rev().take(MAX_SIGNATURES) {
            let path = format!("manifests/{}", referrer.digest);
            let manifest: Option<OciImageManifest> = self.document(&path, OCI_IMAGE_MEDIA_TYPE).await?;
            let layer =
                manifest.and_then(|found| found.layers.into_iter().find(|it| it.media_type.starts_with(BUNDLE)));
            if let Some(layer) = layer {
                search.weigh_bundle(&self.signature(&layer).await?);
            }
            if search.is_complete() {
                return Ok(());
            }
        }
        let manifest: Option<OciImageManifest> = self.document(&format!("manifests/{tag}.sig"), MANIFEST_TYPES).await?;
        for layer in manifest.map(|found| found.layers).unwrap_or_default().iter().rev().take(MAX_SIGNATURES) {
            search.weigh_payload(&self.signature(layer).await?, layer);
            if search.is_complete() {
                break;
            }
        }
        Ok(())
    }

    /// From the referrers API, or else from the tag that stands in for it.
    async fn referrers(&mut self, digest: &str, tag: &str) -> Result<Vec<OciDescriptor>> {
        let filtered = format!("referrers/{digest}?artifactType=application%2Fvnd.dev.sigstore.bundle.v0.3%2Bjson");
        for path in [filtered, format!("manifests/{tag}")] {
            let (mut next, mut found) = (Some(self.url(&path)), Vec::new());
            for _ in 0..MAX_PAGES {
                let Some(url) = next else { break };
                let index: Option<Referrers>;
                (index, next) = self.page(&url, OCI_IMAGE_INDEX_MEDIA_TYPE).await?;
                found.extend(index.into_iter().flat_map(|index| index.manifests).filter(may_be_signature));
            }
            if !found.is_empty() {
                return Ok(found);
            }
        }
        Ok(Vec::new())
    }

    async fn document<T: DeserializeOwned>(&mut self, path: &str, media_type: &str) -> Result<Option<T>> {
        Ok(self.page(&self.url(path), media_type).await?.0)
    }

    /// With the next page's URL. Nothing if there is none, or it is something else: registries have many ways to say that
    /// they lack an API.
    async fn page<T: DeserializeOwned>(&mut self, url: &str, media_type: &str) -> Result<(Option<T>, Option<String>)> {
        let reply = self.send(Call::get(url.into(), media_type)).await?;
        if matches!(reply.status(), 400..=406 | 501) {
            return Ok((None, None));
        }
        let next = next_page(url, &reply);
        let bytes = self.success(reply).await?.read("a list of signatures", MAX_MANIFEST_BYTES).await?;
        Ok((serde_json::from_slice(&bytes).ok(), next))
    }

    /// Empty if it is too large to be one, or gone, so that it cannot hide the others.
    async fn signature(&mut self, layer: &OciDescriptor) -> Result<Vec<u8>> {
        if !is_digest(&layer.digest) || !(0..=MAX_SIGNATURE_BYTES as i64).contains(&layer.size) {
            return Ok(Vec::new());
        }
        let reply = self.send(Call::get(self.url(&format!("blobs/{}", layer.digest)), "*/*")).await?;
        if reply.status() == 404 {
            return Ok(Vec::new());
        }
        self.success(reply).await?.read("a signature", MAX_SIGNATURE_BYTES).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_p384_key_may_have_signed_a_sha256_hash() {
        let key = "-----BEGIN PUBLIC KEY-----\n\
            MHYwEAYHKoZIzj0CAQYFK4EEACIDYgAEprNs9AQVXlgQnILCC9/OAfH8RgtNO7xc\n\
            TuRoAh87NF5LnL7Klyz0skV9WCkAwKDj9DJKbK8Goe5pIAMi/oe4ZQ2qhypHDJfC\n\
            pbSkXEYJK7o6JWZaEtkEq26dNjUIqGSN\n\
            -----END PUBLIC KEY-----";
        let signature = SignatureBytes::from_base64(
            "MGYCMQDMvfW+dokc10sOXJ+0IsdzgidxzyA2XWY3UOe9lJOe2zR54soYCl+Jd4VfcnFJ2rwC\
            MQDvpHC9BifsFhY9Pb5YNO7urCYmflFU8thmUd8GreHD/GlycCxgOoGF5VxUZ8MQdVg=",
        )
        .unwrap();
        let key = &PublicKey::parse_all(key).unwrap()[0];
        assert!(key.has_signed(b"signed", &signature) && !key.has_signed(b"other", &signature));
    }
}
