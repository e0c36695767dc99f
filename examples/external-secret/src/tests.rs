use k8s_openapi::ByteString;
use serde_json::json;
use trimtab_sdk::http::Response;
use trimtab_sdk::testing::{Call, Harness, Run, object};

use super::*;

const ENTRIES: &str = "https://vault.example.com/v1/kv/data";

fn external(path: &str) -> ExternalSecret {
    object(json!({
        "metadata": { "name": "database", "namespace": "shop" },
        "spec": { "path": path, "tokenSecret": "vault", "refreshInterval": "5m" },
    }))
}

fn token_secret(namespace: &str, offered: &str, token: &str) -> Secret {
    object(json!({
        "metadata": { "name": "vault", "namespace": namespace, "labels": { TOKEN_LABEL: offered } },
        "data": { "token": ByteString(token.into()) },
    }))
}

fn without_token() -> Harness {
    Harness::new().config(&json!({ "url": "https://vault.example.com/", "mount": "kv" }))
}

fn store(path: &str, status: u16, body: &str) -> Harness {
    let harness = without_token().with(&token_secret("shop", "true", "\u{feff}s.token\r\n"));
    harness.http("GET", &format!("{ENTRIES}/{path}"), Response::new(status, body))
}

fn tokens_sent<T>(run: &Run<T>) -> Vec<&str> {
    let tokens = run.calls.iter().filter_map(|call| match call {
        Call::Http { headers, .. } => Some(headers["x-vault-token"].as_str()),
        _ => None,
    });
    tokens.collect()
}

#[test]
fn the_entry_becomes_a_secret_and_is_read_again_after_the_interval() {
    let harness = store("team/db", 200, r#"{"data": {"data": {"password": "hunter2", "port": 5432}}}"#);
    let run = harness.run(reconcile, &external("team/db"));

    let data = run.applied::<Secret>().remove(0).data.unwrap();
    assert_eq!((&data["password"].0[..], &data["port"].0[..]), (&b"hunter2"[..], &b"5432"[..]));
    assert_eq!(tokens_sent(&run), ["s.token"]);
    assert_eq!(run.requeue_after(), Some(Duration::from_secs(300)));
}

#[test]
fn only_a_labelled_token_of_the_same_namespace_is_sent() {
    for secret in
        [token_secret("shop", "no", "t"), token_secret("bank", "true", "t"), token_secret("shop", "true", "\n")]
    {
        let run = without_token().with(&secret).try_run(reconcile, &external("db"));

        assert!(tokens_sent(&run).is_empty());
        assert_eq!(run.result.unwrap_err().reason(), "NoToken");
    }
}

#[test]
fn a_path_cannot_leave_the_mount() {
    let harness = store("%252e%252e/a%3Fb%23c", 404, "");
    for path in ["../../auth/token/lookup-self", "a/./b", "a//b", ""] {
        assert_eq!(harness.try_run(reconcile, &external(path)).result.unwrap_err().reason(), "InvalidPath");
    }
    assert_eq!(harness.try_run(reconcile, &external("%2e%2e/a?b#c")).result.unwrap_err().reason(), "NotInStore");
}

#[test]
fn a_failure_keeps_the_secret_and_quotes_no_reply() {
    for (status, body, reason) in [
        (403, "hunter2", "AccessDenied"),
        (404, "hunter2", "NotInStore"),
        (307, "hunter2", "HttpError"),
        (503, "hunter2", "HttpError"),
        (200, r#"{"data": {"data": "hunter2"}}"#, "HttpError"),
        (200, r#"{"data": {"data": null}}"#, "HttpError"),
    ] {
        let run = store("db", status, body).try_run(reconcile, &external("db"));

        assert!(run.writes().is_empty());
        let error = run.result.unwrap_err();
        assert_eq!(error.reason(), reason);
        assert!(!error.message().contains("hunter2"), "{}", error.message());
        assert_eq!(error.retry(), trimtab_sdk::Retry::After(30_000));
    }
}

#[test]
fn egress_is_asked_for_the_configured_store_alone_and_plain_http_on_request() {
    let egress = |url: &str, plain: bool| {
        let store = object(json!({ "url": url, "mount": "kv", "allowPlainHttp": plain }));
        Some(module(store).ok()?.descriptor().unwrap()["egress"].take())
    };

    assert_eq!(egress("https://a.example", false), Some(json!([{ "host": "a.example", "port": 443 }])));
    assert_eq!(egress("http://a.example:8200", true), Some(json!([{ "host": "a.example", "port": 8200 }])));
    for url in ["http://a.example", "a.example", "https://me:pw@a.example", "https://a.example/?x"] {
        assert_eq!(egress(url, false), None, "{url}");
    }
}
