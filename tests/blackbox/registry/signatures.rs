//! Signatures by the real cosign.

use std::fs;

use trimtab_tests::prelude::*;

use super::handlers::{running, works};
use super::mock::{Answer, Mock, ok, status};
use super::real::{Format, Registry, digest_of, manifests};
use crate::serve::support::vacant;

const INVALID: &str = "has signatures, but none is for that digest and by a key of --signature-key";
const MISSING: &str = "is not signed";

/// The tag under which cosign keeps an image's signatures.
fn signature_tag(image: &str, format: Format) -> String {
    digest_of(image).replace(':', "-") + if matches!(format, Format::SigTag) { ".sig" } else { "" }
}

#[test]
fn in_both_formats_only_a_signature_of_that_digest_by_that_key_counts() {
    let registry = Registry::start();
    let _ = ["vendor", "stranger"].map(|name| registry.key_pair(name));
    registry.file("saved.pub", format!("\u{feff}{}", registry.read("vendor.pub").replace('\n', "\r\n")));
    let inspect = |image: &str| registry.inspect(image, &["--signature-key", "saved.pub"]);
    for (repository, format) in [("bundle", Format::Bundle), ("older", Format::SigTag)] {
        let tag = format!("{repository}:1");
        let image = registry.push(&tag, "signed");
        assert_contains(&inspect(&image).failure(), &[MISSING, "cosign sign"]);
        registry.sign(&image, "stranger", format);
        assert_contains(&inspect(&image).failure(), &[INVALID]);
        registry.sign(&image, "vendor", format);
        inspect(&registry.image(&tag)).success();

        // The tag moves to another manifest, and the signatures are copied along.
        let swapped = registry.push(&tag, "swapped");
        let signatures = registry.image(&format!("{repository}:{}", signature_tag(&image, format)));
        registry.oras(&["tag", &signatures, &signature_tag(&swapped, format)]);
        let refused = inspect(&registry.image(&tag));
        assert!(!refused.stderr.contains("pulling"), "it was downloaded before it was verified");
        assert_contains(&refused.failure(), &[INVALID]);
    }

    let handler = json!({"apiVersion": "trimtab.dev/v1", "kind": "Handler", "spec": {"signature": {"publicKeys": [registry.read("vendor.pub")]}}});
    registry.file("handler.json", handler.to_string());
    let render =
        ["render", &format!("oci://{}", registry.image("bundle:1")), "--handler", "handler.json", "-f", "handler.json"];
    assert_contains(&registry.trimtab(&render).failure(), &["by a key of spec.signature"]);

    let attested = registry.push("attested:1", "a");
    registry.cosign_offline("vendor", &["attest", &attested, "--predicate", "probe.json", "--type", "custom"]);
    assert_contains(&inspect(&attested).failure(), &[MISSING]);
    let file = |key: &str| registry.trimtab(&["inspect", &module("probe"), "--signature-key", key]).failure();
    assert_contains(&file("vendor.pub"), &["only a module in a registry"]);
    assert_contains(&file("vendor.key"), &["vendor.key", "no PEM public key"]);
}

#[test]
fn a_bundle_is_found_on_a_later_page_of_the_referrers_api() {
    let registry = Registry::start();
    registry.key_pair("vendor");
    let image = registry.push("probe:1", "a");
    registry.sign(&image, "vendor", Format::Bundle);
    // The real registry has no such API, so this one serves what that one stored, and no tag.
    let index = registry.oras(&[
        "manifest",
        "fetch",
        &registry.image(&format!("probe:{}", signature_tag(&image, Format::Bundle))),
    ]);
    let blobs = registry.path("storage/docker/registry/v2/blobs/sha256");
    let modern = Mock::start(move |asked| match asked.target.split_once("/sha256:") {
        Some((path, rest)) if path.ends_with("/referrers") && rest.ends_with("?page=2") => ok(index.clone()),
        Some((path, _)) if path.ends_with("/referrers") => {
            Answer::Reply(200, "link: <?page=2>; rel=\"next\"\r\n".into(), br#"{"manifests": []}"#.into())
        }
        Some((_, hash)) => ok(fs::read(format!("{blobs}/{}/{hash}/data", &hash[..2])).unwrap()),
        None => status(404, ""),
    });
    let flags = ["--signature-key", "vendor.pub", "--plain-http-registry", &modern.address];
    registry.inspect(&modern.image(&format!("probe@{}", digest_of(&image))), &flags).success();
    assert_eq!(modern.asked("/referrers/").len(), 2);
}

#[test]
fn a_signature_counts_whichever_hash_cosign_chose_for_its_key() {
    let registry = Registry::start();
    for (name, algorithm) in [("p384", &rcgen::PKCS_ECDSA_P384_SHA384), ("ed25519", &rcgen::PKCS_ED25519)] {
        registry.import_key(name, &rcgen::KeyPair::generate_for(algorithm).unwrap().serialize_pem());
        for (repository, format) in [("bundle", Format::Bundle), ("older", Format::SigTag)] {
            let image = registry.push(&format!("{repository}:{name}"), name);
            registry.sign(&image, name, format);
            registry.inspect(&image, &["--signature-key", &format!("{name}.pub")]).success();
        }
    }
}

#[test]
fn the_hosts_keys_and_the_handlers_both_hold_and_for_the_last_good_module_too() {
    let registry = Registry::start();
    let [vendor, _, other] = ["vendor", "platform", "other"].map(|name| registry.key_pair(name));
    let [signed, half, unsigned] =
        ["signed", "half", "unsigned"].map(|tag| registry.push(&format!("probe:{tag}"), tag));
    registry.sign(&signed, "vendor", Format::Bundle);
    registry.sign(&signed, "platform", Format::SigTag);
    registry.sign(&half, "vendor", Format::Bundle);
    let args = ["manifests", &format!("oci://{signed}"), "--config", "probe.json", "--signature-key", "vendor.pub"];
    let signature = registry.trimtab(&args).documents().pop().unwrap()["spec"]["signature"].take();
    assert_eq!(signature, json!({"publicKeys": [vendor]}));

    let platform = vacant();
    let serve = |key: &str| registry.serve(&platform).args(["--signature-key", &registry.path(key)]).start();
    let (host, ns) = (serve("platform.pub"), registry.customer(&platform));
    let module = json!({"image": unsigned, "pullSecret": "regcred"});
    let handler = manifests(&ns, module).spec(json!({"signature": signature})).apply();
    handler.wait_for("SignatureMissing");
    assert_contains(
        &handler.change(json!({"module": {"image": half}})).wait_for("SignatureInvalid"),
        &["--signature-key"],
    );
    handler
        .change(json!({"module": {"image": null, "pullSecret": null, "file": "probe.wasm"}}))
        .wait_for("SignatureMissing");
    assert!(host.logged("handler started").is_empty());
    running(handler.change(json!({"module": {"file": null, "image": signed, "pullSecret": "regcred"}})), &signed);

    let message = handler.change(json!({"module": {"image": unsigned}})).wait_for("SignatureMissing");
    assert_contains(&message, &["the last good module is still running"]);
    let trust = |key: &str| handler.change(json!({"signature": {"publicKeys": [key]}}));
    assert!(!trust(&other).wait_for("SignatureMissing").contains("still running"), "a withdrawn key still counts");
    assert_contains(&trust("not a key").wait_for("InvalidSpec"), &["spec.signature.publicKeys[0]"]);
    assert_contains(&trust(&vendor).wait_for("SignatureMissing"), &["still running"]);
    works(&ns);

    host.kill();
    let host = serve("other.pub");
    assert_contains(text(&host.wait_for_log("cannot load the last good module")["message"]), &[INVALID]);
    assert!(host.logged("handler started").is_empty());
}
