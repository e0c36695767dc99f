//! Kubeconfigs and credentials.

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, SigningKey};
use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command};

use super::{kubeconfig, works_with, writer};

/// A credential plugin that gives what the file `credential` holds, and notes each of its runs.
fn plugin(ns: &Namespace, status: Value) -> Value {
    let api_version = "client.authentication.k8s.io/v1";
    let credential = json!({"apiVersion": api_version, "kind": "ExecCredential", "status": status});
    let args = ["-c", "echo >>\"$0.runs\"; cat \"$0\"", &ns.file("credential", credential.to_string())];
    json!({"exec": {"apiVersion": api_version, "command": "sh", "args": args, "interactiveMode": "Never"}})
}

fn runs_of_plugin(ns: &Namespace) -> usize {
    fs::read(ns.dir().join("credential.runs")).unwrap().len()
}

#[test]
fn a_token_file_may_end_in_a_newline() {
    let ns = Namespace::fresh();
    let in_file = |user: &Value| json!({"tokenFile": ns.file("token", format!("{}\n", text(&user["token"])))});
    works_with(&ns, &kubeconfig(&ns, None, |_, user| *user = in_file(user)));
}

#[test]
fn a_missing_file_in_the_kubeconfig_variable_is_passed_over() {
    let ns = Namespace::fresh();
    let files = format!("{}/missing:{}", ns.dir().display(), kubeconfig(&ns, None, |_, _| ()));
    let release = ["release", "--finalizer", "example.com/none", "-n", ns.name(), "widgets"];
    Output::of(command().env("KUBECONFIG", files).args(release)).success();
}

#[test]
fn a_plugin_is_run_once_and_again_when_its_credential_is_refused() {
    let ns = Namespace::fresh();
    let proxy = Proxy::start(ns.cluster());
    let host = works_with(&ns, &kubeconfig(&ns, Some(&proxy), |_, user| *user = plugin(&ns, user.clone())));
    assert_eq!(runs_of_plugin(&ns), 1);

    plugin(&ns, json!({"token": ns.admin_account().token()}));
    let _refusal = proxy.once(Match::writes().resource("configmaps"), Fault::Refuse(401, "Unauthorized"));
    host.rerun(&ns, "w").ok(0);
    assert_eq!(runs_of_plugin(&ns), 2);
}

fn der(tag: u8, content: &[u8]) -> Vec<u8> {
    let length = match u16::try_from(content.len()).unwrap().to_be_bytes() {
        [0, short @ ..128] => vec![short],
        [0, low] => vec![0x81, low],
        [high, low] => vec![0x82, high, low],
    };
    [&[tag], &length[..], content].concat()
}

/// The content of the first element, and what follows it.
fn first_of(der: &[u8]) -> (&[u8], &[u8]) {
    let (digits, rest) = if der[1] < 128 { der[1..].split_at(1) } else { der[2..].split_at(usize::from(der[1] - 128)) };
    rest.split_at(digits.iter().fold(0, |length, digit| length << 8 | usize::from(*digit)))
}

/// An X.509 v1 certificate, as MicroK8s makes, and its key. rcgen makes only v3, so the version is cut out.
fn version_1(user: &str, ca: &CertifiedIssuer<'_, KeyPair>) -> (String, String) {
    let (mut parameters, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
    parameters.distinguished_name.push(DnType::CommonName, user);
    parameters.distinguished_name.push(DnType::OrganizationName, "system:masters");
    let certificate = parameters.signed_by(&key, ca).unwrap();
    let (signed, rest) = first_of(first_of(certificate.der()).0);
    let signed = der(0x30, first_of(signed).1);
    let signature = der(3, &[vec![0], ca.key().sign(&signed).unwrap()].concat());
    let whole = der(0x30, &[signed, der(0x30, first_of(rest).0), signature].concat());
    (
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", STANDARD.encode(whole)),
        key.serialize_pem(),
    )
}

#[test]
fn a_version_1_certificate_is_taken_and_a_plugins_is_renewed_when_it_expires() {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let ca = CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap();
    let trust = format!("--client-ca-file={}", Namespace::fresh().file("ca.crt", ca.pem()));
    let ns = Cluster::private_with(&[&trust]).namespace();

    let (certificate, key) = version_1("fixed", &ca);
    let fixed =
        json!({"client-certificate-data": STANDARD.encode(certificate), "client-key-data": STANDARD.encode(key)});
    works_with(&ns, &kubeconfig(&ns, None, |_, user| *user = fixed)).stop();

    let issue = |user: &str, seconds: i64| {
        let ((certificate, key), end) =
            (version_1(user, &ca), jiff::Timestamp::now() + jiff::SignedDuration::from_secs(seconds));
        plugin(
            &ns,
            json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": end.to_string()}),
        )
    };
    let file = kubeconfig(&ns, None, |_, user| *user = issue("first", 3));
    let host = ns.probe(&writer()).args(["--kubeconfig", &file]).start();
    issue("second", 3600);
    eventually("a write with the next certificate", || {
        host.rerun(&ns, "w").ok(0);
        !ns.audit(Match::writes().user("second")).is_empty()
    });
}
