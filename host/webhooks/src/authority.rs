//! The host's own certificate authority, and the certificate that it signs for the webhooks.
//!
//! Invariant: a CA is in the bundle long before it signs, and stays there until it has expired. So whoever has a
//! bundle from the last eight lifetimes trusts every replica.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData,
};
use sha2::{Digest, Sha256};
use x509_parser::extensions::GeneralName;

/// In lifetimes of the certificate: how long a CA lasts, and how long before its end the next is made.
const CA_LIFE: u32 = 40;
const CA_OVERLAP: u32 = 10;
const CLOCK_SKEW: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Terms {
    /// DNS names and addresses.
    pub names: Vec<String>,
    pub lifetime: Duration,
}

/// All PEM, as the keys `ca.crt`, `ca.key`, `tls.crt` and `tls.key` of a Secret hold them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Authority {
    /// The oldest first.
    pub bundle: String,
    /// In the same order.
    pub ca_keys: String,
    pub certificate: String,
    pub key: String,
}

fn blocks(pem: &str) -> impl Iterator<Item = String> {
    pem.split("-----BEGIN ").skip(1).map(|rest| format!("-----BEGIN {}\n", rest.trim_end()))
}

struct Facts {
    expires: SystemTime,
    issuer: Vec<u8>,
    public_key: Vec<u8>,
    names: Vec<String>,
}

fn facts(pem: &str) -> Option<Facts> {
    let der = trimtab_net::tls::certificates(pem.as_bytes()).next()?;
    let (_, certificate) = x509_parser::parse_x509_certificate(&der).ok()?;
    let names = certificate.subject_alternative_name().ok()?.into_iter().flat_map(|names| &names.value.general_names);
    let name = |name: &GeneralName<'_>| match name {
        GeneralName::DNSName(name) => Some(name.to_string()),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(*bytes).map(std::net::IpAddr::from);
            Some(v4.or_else(|_| <[u8; 16]>::try_from(*bytes).map(Into::into)).ok()?.to_string())
        }
        _ => None,
    };
    Some(Facts {
        expires: SystemTime::UNIX_EPOCH
            + Duration::from_secs(certificate.validity().not_after.timestamp().try_into().ok()?),
        issuer: certificate.issuer().as_raw().to_vec(),
        public_key: certificate.public_key().raw.to_vec(),
        names: names.filter_map(name).collect(),
    })
}

fn parameters(names: Vec<String>, common_name: &str, now: SystemTime, life: Duration) -> Result<CertificateParams> {
    let mut parameters = CertificateParams::new(names).context("a --webhook-dns-name is no DNS name")?;
    let now = rcgen::date_time_ymd(1970, 1, 1) + now.duration_since(SystemTime::UNIX_EPOCH)?;
    (parameters.not_before, parameters.not_after) = (now - CLOCK_SKEW, now + life);
    parameters.distinguished_name = DistinguishedName::new();
    parameters.distinguished_name.push(DnType::CommonName, common_name);
    Ok(parameters)
}

/// Its name follows from its key, so the key is all that is needed to sign as it again.
fn ca_parameters(key: &KeyPair, now: SystemTime, life: Duration) -> Result<CertificateParams> {
    let name = format!("trimtab webhooks CA {}", hex::encode(&Sha256::digest(key.der_bytes())[..8]));
    let mut parameters = parameters(Vec::new(), &name, now, life)?;
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    Ok(parameters)
}

/// A certificate and its key, if they belong together.
fn pair(certificate: &str, key: &str) -> Option<(Facts, KeyPair)> {
    facts(certificate)
        .zip(KeyPair::from_pem(key).ok())
        .filter(|(facts, key)| facts.public_key == key.subject_public_key_info())
}

impl Authority {
    /// The same, unless something is missing, damaged or near its end.
    pub fn renewed(&self, Terms { names, lifetime }: &Terms, now: SystemTime) -> Result<Self> {
        let known =
            blocks(&self.bundle).zip(blocks(&self.ca_keys)).filter_map(|(pem, key)| Some((pair(&pem, &key)?, pem)));
        let mut cas: Vec<_> = known.filter(|((facts, _), _)| facts.expires > now).collect();
        if cas.last().is_none_or(|((facts, _), _)| facts.expires < now + *lifetime * CA_OVERLAP) {
            let key = KeyPair::generate()?;
            let pem = ca_parameters(&key, now, *lifetime * CA_LIFE)?.self_signed(&key)?.pem();
            cas.push(((facts(&pem).context("cannot read the new CA")?, key), pem));
        }
        let mut renewed = Self {
            bundle: cas.iter().map(|(_, pem)| pem.as_str()).collect(),
            ca_keys: cas.iter().map(|((_, key), _)| key.serialize_pem()).collect(),
            ..self.clone()
        };
        let current = pair(&self.certificate, &self.key).map(|(facts, _)| facts);
        let is_sound = |it: &Facts| {
            it.expires > now + *lifetime / 3
                && names.iter().all(|name| it.names.contains(name))
                && cas.iter().any(|((ca, _), _)| ca.issuer == it.issuer)
        };
        if !current.as_ref().is_some_and(is_sound) {
            let ((_, ca_key), _) =
                cas.iter().find(|((ca, _), _)| ca.expires > now + *lifetime * 2).context("no CA can sign")?;
            // During a rollout that changes the names, old and new replicas would else undo each other's.
            let mut names: Vec<String> = current.into_iter().flat_map(|it| it.names).chain(names.clone()).collect();
            names.sort();
            names.dedup();
            let (mut parameters, key) = (parameters(names, "trimtab webhooks", now, *lifetime)?, KeyPair::generate()?);
            parameters.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
            let issuer = Issuer::new(ca_parameters(ca_key, now, *lifetime)?, ca_key);
            (renewed.certificate, renewed.key) = (parameters.signed_by(&key, &issuer)?.pem(), key.serialize_pem());
        }
        Ok(renewed)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use rustls::client::WebPkiServerVerifier;
    use rustls::client::danger::ServerCertVerifier;
    use rustls::pki_types::UnixTime;

    use super::*;
    use trimtab_net::tls::certificates;

    const DAY: Duration = Duration::from_secs(86400);

    fn terms() -> Terms {
        Terms { names: vec!["hooks.example.svc".into(), "127.0.0.1".into()], lifetime: DAY * 90 }
    }

    fn trusts(bundle: &str, certificate: &str, now: SystemTime) -> bool {
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(certificates(bundle.as_bytes()));
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider).build().unwrap();
        let now = UnixTime::since_unix_epoch(now.duration_since(SystemTime::UNIX_EPOCH).unwrap());
        let leaf = certificates(certificate.as_bytes()).next().unwrap();
        verifier.verify_server_cert(&leaf, &[], &"hooks.example.svc".try_into().unwrap(), &[], now).is_ok()
    }

    #[test]
    fn over_thirty_years_a_year_old_bundle_trusts_this_certificate_and_the_last() {
        let (mut now, mut past, mut bundles) = (SystemTime::now(), VecDeque::new(), Vec::new());
        let mut held = Authority::default().renewed(&terms(), now).unwrap();
        for _ in 0..30 * 24 {
            now += DAY * 15;
            let next = held.renewed(&terms(), now).unwrap();
            assert_eq!(next.renewed(&terms(), now).unwrap(), next, "it does not hold still");
            past.push_back(held.bundle.clone());
            let stale = if past.len() > 24 { past.pop_front().unwrap() } else { past[0].clone() };
            for bundle in [&stale, &next.bundle] {
                assert!(trusts(bundle, &held.certificate, now) && trusts(bundle, &next.certificate, now));
            }
            bundles.push(next.bundle.clone());
            held = next;
        }
        bundles.dedup();
        assert!(bundles.len() > 4 && bundles.iter().all(|bundle| blocks(bundle).count() <= 2));
    }

    #[test]
    fn a_damaged_key_or_a_new_name_gets_a_new_certificate_under_the_same_ca() {
        let now = SystemTime::now();
        let first = Authority::default().renewed(&terms(), now).unwrap();
        let mended = Authority { key: "junk".into(), ..first.clone() }.renewed(&terms(), now).unwrap();
        let renamed = first.renewed(&Terms { names: vec!["other.svc".into()], ..terms() }, now).unwrap();
        for next in [mended, renamed] {
            assert!(next.certificate != first.certificate && trusts(&first.bundle, &next.certificate, now));
        }
    }
}
