use std::collections::BTreeMap;

use trimtab_sdk::http::{Request, Response};
use trimtab_sdk::testing::{Call, Harness};

use crate::run;

const URL: &str = "https://store.example.com/v1/key?token=hunter2";

fn fetch(reply: Response) -> trimtab_sdk::Result<BTreeMap<String, u32>> {
    let harness = Harness::new().http("GET", URL, reply);
    run(&harness, |cx| Request::get(URL).send(cx)?.error_for_status()?.json()).result
}

#[test]
fn a_request_carries_its_headers_and_body() {
    let harness = Harness::new().http("POST", URL, Response::new(204, "").with_header("ETag", "1"));
    let run = run(&harness, |cx| Request::post(URL).bearer_auth("abc\r\n").json(&[1]).send(cx));

    let headers = [("authorization", "Bearer abc"), ("content-type", "application/json")];
    let headers = headers.map(|(name, value)| (name.into(), value.into())).into();
    let sent = Call::Http { method: "POST".into(), url: URL.into(), headers, body: "[1]".into() };
    assert_eq!(run.calls, [sent]);
    assert_eq!(run.result.unwrap().header("etag"), Some("1"));
}

#[test]
fn a_reply_with_a_byte_order_mark_reads_like_a_clean_one() {
    assert_eq!(fetch(Response::new(200, "\u{feff}{\"a\":1}")).unwrap()["a"], 1);
}

#[test]
fn errors_name_the_request_but_quote_no_query_or_body() {
    for (reply, cause) in [
        (Response::new(403, "hunter2"), "the server answered 403"),
        (Response::new(302, "hunter2"), "the server answered 302"),
        (Response::new(200, r#"{"a":"hunter2"}"#), "the reply is not the expected JSON: a: expected u32"),
        (Response::new(200, [0xff]), "the reply is not UTF-8"),
    ] {
        let expected = format!("HttpError: GET store.example.com/v1/key: {cause}");
        assert_eq!(fetch(reply).unwrap_err().to_string(), expected);
    }
}

#[test]
fn a_malformed_request_is_not_sent_or_quoted() {
    for (request, cause) in [
        (Request::get("store.example.com"), "must start with https://"),
        (Request::get("https://store.example.com/hunter2 x"), "http::encode"),
        (Request::get("https://me:hunter2@store.example.com"), "credentials"),
        (Request::get(URL).header("x-token", "hunter2\nx: y"), "header x-token"),
        (Request::get(URL).header("x token", ""), "not a header name"),
        (Request::new("G T", URL), "not an HTTP method"),
    ] {
        let run = run(&Harness::new(), |cx| request.send(cx));
        assert_eq!(run.calls, []);
        let error = run.result.unwrap_err().to_string();
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}
