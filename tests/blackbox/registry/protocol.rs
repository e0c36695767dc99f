//! Token services, redirects, proxies, and registries that send too much or the wrong thing.

use trimtab_tests::prelude::*;
use trimtab_tests::{Output, command};

use super::mock::{Answer, Mock, manifest_of, ok, probe_manifest, probe_wasm, serve_probe, sha256, status};
use super::real::{docker_config, manifests};
use crate::serve::support::vacant;

/// `trimtab inspect`, for a user with this Docker config.
fn inspect(image: &str, docker: &str, args: &[&str], env: &[(&str, &str)]) -> Output {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("config.json"), docker).unwrap();
    std::fs::write(dir.path().join("probe.json"), Probe::widgets().config().to_string()).unwrap();
    let mut command = command();
    command.args(["inspect", &format!("oci://{image}"), "--config", "probe.json"]).args(args).current_dir(&dir);
    Output::of(command.env("DOCKER_CONFIG", dir.path()).envs(env.iter().copied()))
}

const PLAIN: &[&str] = &["--plain-http-registry", "127.0.0.1:*"];

#[test]
fn a_token_is_fetched_with_the_users_login_and_does_not_follow_a_redirect() {
    let (storage, tokens) = (Mock::start(serve_probe), Mock::start(|_| ok(r#"{"access_token": "granted"}"#)));
    let challenge = format!(r#"www-authenticate: Bearer realm="http://{}/token",service="tests""#, tokens.address);
    let redirect = format!("location: http://{}/blob?signed=secret", storage.address);
    let registry = Mock::start(move |asked| match asked.authorization.as_deref() {
        Some("Bearer granted") if asked.target.contains("/blobs/") => status(307, &redirect),
        Some("Bearer granted") => serve_probe(asked),
        _ => status(401, &challenge),
    });
    let image = registry.image("team/probe:1");
    inspect(&image, &docker_config(&registry.address, "pw"), PLAIN, &[]).success();
    let [login] = &tokens.asked("")[..] else { panic!("expected one login: {:?}", tokens.asked("")) };
    assert_eq!(login.target, "/token?scope=repository%3Ateam%2Fprobe%3Apull&service=tests");
    assert_eq!(login.authorization.as_deref(), Some("Basic dmVuZG9yOnB3"));
    assert_eq!(storage.asked("/blob")[0].authorization, None);

    let identity = json!({"auths": {&registry.address: {"identitytoken": "refresh-me"}}}).to_string();
    inspect(&image, &identity, PLAIN, &[]).success();
    assert_contains(&tokens.asked("")[1].body, &["grant_type=refresh_token", "refresh_token=refresh-me"]);

    let refusal = inspect(&image, &identity, &["--plain-http-registry", &registry.address], &[]).failure();
    assert_contains(&refusal, &[&format!("--plain-http-registry {}", tokens.address)]);
    assert_eq!(tokens.asked("").len(), 2, "a login went out in the clear");
}

#[test]
fn what_is_too_large_swapped_or_endless_is_refused() {
    let tokens = Mock::start(|_| ok(vec![b' '; 1 << 20]));
    let challenge = format!(r#"www-authenticate: Bearer realm="http://{}/token""#, tokens.address);
    let registry = Mock::start(move |asked| {
        let is_manifest = asked.target.contains("/manifests/");
        match asked.target.split('/').nth(2).unwrap() {
            "huge-manifest" => ok(vec![b' '; 1 << 20]),
            "huge-token" => status(401, &challenge),
            "huge-module" => ok(manifest_of(&sha256(""), 65 << 20)),
            "odd-digest" => ok(manifest_of("../../other", 1)),
            "circle" => status(302, &format!("location: {}", asked.target)),
            "rude" => {
                Answer::Reply(500, String::new(), json!({"errors": [{"message": "a\u{1b}[2J"}]}).to_string().into())
            }
            _ if is_manifest => ok(probe_manifest()),
            "padded" => ok([probe_wasm(), vec![0]].concat()),
            "swapped" => ok(vec![0; probe_wasm().len()]),
            _ => Answer::Hang("HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nhalf"),
        }
    });
    let other = format!("pinned@{}", sha256("another manifest"));
    for (name, complaint) in [
        ("huge-manifest", "the manifest is larger than 512Ki"),
        ("huge-token", "a token is larger than 64Ki"),
        ("huge-module", "may be 64 MiB"),
        ("odd-digest", "not a Wasm artifact"),
        ("circle", "too many redirects"),
        ("rude", r"(a\u{1b}[2J)"),
        ("padded", "the module is larger than"),
        ("swapped", "the module that the registry sent is not sha256:"),
        (&other, "the manifest that the registry sent is not sha256:"),
    ] {
        assert_contains(&inspect(&registry.image(name), "{}", PLAIN, &[]).failure(), &[complaint]);
    }
    assert!(registry.asked("huge-module/blobs").is_empty() && registry.asked("pinned/blobs").is_empty());
    let impatient = [PLAIN, &["--registry-timeout", "1s"]].concat();
    assert_contains(&inspect(&registry.image("stalled"), "{}", &impatient, &[]).failure(), &["--registry-timeout"]);
}

#[test]
fn a_users_proxy_is_asked_for_a_tunnel() {
    let proxy = Mock::start(|_| status(403, ""));
    let url = format!("http://{}", proxy.address);
    let env = [("HTTPS_PROXY", &*url), ("NO_PROXY", ""), ("no_proxy", "")];
    assert_contains(&inspect("registry.invalid/probe", "{}", &[], &env).failure(), &["the proxy", "403"]);
    assert_eq!(proxy.asked("")[0].target, "registry.invalid:443");
}

#[test]
fn a_token_service_may_redirect_and_be_named_in_the_second_challenge() {
    let elsewhere = Mock::start(|_| ok(r#"{"token": "granted"}"#));
    let onwards = format!("location: http://{}/last", elsewhere.address);
    let tokens =
        Mock::start(move |asked| status(307, if asked.target == "/moved" { &onwards } else { "location: /moved" }));
    let challenges = format!(
        "www-authenticate: Basic realm=\"a\"\r\nwww-authenticate: Bearer realm=\"http://{}/token\"",
        tokens.address
    );
    let registry = Mock::start(move |asked| match asked.authorization.as_deref() {
        Some("Bearer granted") => serve_probe(asked),
        _ => status(401, &challenges),
    });
    let image = registry.image("probe:1");
    inspect(&image, &docker_config(&registry.address, "pw"), PLAIN, &[]).success();
    assert!(tokens.asked("/moved")[0].authorization.is_some() && elsewhere.asked("")[0].authorization.is_none());

    let identity = json!({"auths": {&registry.address: {"identitytoken": "refresh-me"}}}).to_string();
    assert_contains(&inspect(&image, &identity, PLAIN, &[]).failure(), &["identity token to another host"]);
    assert_eq!(elsewhere.asked("").len(), 1);
}

#[test]
fn a_recheck_of_a_tag_that_has_not_moved_is_no_pull() {
    let digest = format!("docker-content-digest: {}", sha256(probe_manifest()));
    let registry =
        Mock::start(move |asked| if asked.method == "HEAD" { status(200, &digest) } else { serve_probe(asked) });
    let platform = vacant();
    let _host = platform.serve().args(["--poll-interval=1s", "--allow-registry-network=127.0.0.1"]).args(PLAIN).start();
    let module = json!({"image": registry.image("probe:1"), "recheck": "1s"});
    let _handler = manifests(&platform.cluster().namespace(), module).start();
    let before = registry.asked("").len();
    let since = eventually("two rechecks", || Some(registry.asked("").split_off(before)).filter(|it| it.len() >= 2));
    assert!(since.iter().all(|asked| asked.method == "HEAD"), "{since:?}");
}
