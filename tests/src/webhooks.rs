//! Certificates for a host's servers, and reviews as the API server sends them.

use std::fs;
use std::path::PathBuf;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::http_client::Connection;
use crate::namespace::unique;
use crate::{Host, Namespace, text};

/// A CA, and a folder with `ca.crt` and a `tls.crt` and `tls.key` for 127.0.0.1.
pub struct Certificates {
    issuer: CertifiedIssuer<'static, KeyPair>,
    dir: PathBuf,
}

impl Certificates {
    pub fn new(ns: &Namespace) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        parameters.distinguished_name.push(DnType::CommonName, unique("ca"));
        let issuer = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
        let certificates = Self { issuer, dir: ns.dir().join(unique("certificates")) };
        fs::create_dir(&certificates.dir).unwrap();
        fs::write(certificates.ca_file(), certificates.ca()).unwrap();
        certificates.renew();
        certificates
    }

    pub fn ca(&self) -> String {
        self.issuer.pem()
    }

    pub fn dir(&self) -> String {
        self.dir.display().to_string()
    }

    pub fn ca_file(&self) -> String {
        format!("{}/ca.crt", self.dir())
    }

    /// A certificate and its key.
    pub fn issue(&self) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &self.issuer).unwrap();
        (certificate.pem(), key.serialize_pem())
    }

    /// Replaces the pair in the folder, one file after the other.
    pub fn renew(&self) {
        let (certificate, key) = self.issue();
        fs::write(self.dir.join("tls.crt"), certificate).unwrap();
        fs::write(self.dir.join("tls.key"), key).unwrap();
    }

    /// Those that make a host serve webhooks on a free port, and stop without delay.
    pub fn flags(&self) -> [String; 3] {
        let path = format!("--webhook-cert-path={}", self.dir());
        [path, "--webhook-bind-address=127.0.0.1:0".into(), "--webhook-shutdown-delay=0".into()]
    }

    #[track_caller]
    pub fn connect(&self, host: &Host) -> Connection {
        Connection::tls(&host.address_of("webhooks"), &self.ca(), None).unwrap()
    }
}

/// A descriptor's entry for a webhook on Widgets.
pub fn on_widgets(name: &str, webhook_type: &str) -> Value {
    json!({"name": name, "type": webhook_type, "for": {"apiVersion": crate::probe::API_VERSION, "kind": "Widget", "resource": "widgets"}})
}

/// An AdmissionReview of the object's creation in this namespace.
pub fn creation(object: &Value, namespace: &str) -> Value {
    let (group, version) = text(&object["apiVersion"]).split_once('/').unwrap_or(("", text(&object["apiVersion"])));
    let kind = json!({"group": group, "version": version, "kind": object["kind"]});
    let resource = json!({"group": group, "version": version, "resource": text(&object["kind"]).to_lowercase() + "s"});
    let request = json!({
        "uid": unique("review"), "kind": kind, "requestKind": kind, "resource": resource, "requestResource": resource,
        "namespace": namespace, "name": object["metadata"]["name"], "operation": "CREATE", "dryRun": false,
        "userInfo": {"username": "tester", "groups": ["system:authenticated"]}, "object": object, "oldObject": null,
    });
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
}

pub fn conversion(objects: &[Value], api_version: &str) -> Value {
    let request = json!({"uid": unique("review"), "desiredAPIVersion": api_version, "objects": objects});
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "ConversionReview", "request": request})
}

/// The last segment of a path by which a webhook may read, if its Handler has [`knowing_token`].
pub const TOKEN: &str = "token_0123";

/// A Handler's `spec.webhooks`.
pub fn knowing_token() -> Value {
    json!({"tokenHash": format!("{:x}", Sha256::digest(TOKEN))})
}
