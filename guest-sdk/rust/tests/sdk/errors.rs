use std::fmt;
use std::time::Duration;

use k8s_openapi::api::core::v1::Secret;
use serde_json::json;
use trimtab_sdk::prelude::*;
use trimtab_sdk::testing::Harness;
use trimtab_sdk::{Retry, raw};

use crate::{Widget, run};

#[derive(Debug)]
struct Wrapper(std::num::ParseIntError);

impl fmt::Display for Wrapper {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("bad port")
    }
}

impl std::error::Error for Wrapper {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0)
    }
}

#[test]
fn any_error_converts_with_its_causes_and_backs_off() {
    let error = Error::from(Wrapper("".parse::<u8>().unwrap_err()));
    assert_eq!(error.message(), "bad port: cannot parse integer from empty string");
    assert_eq!((error.reason(), error.retry()), ("ReconcileError", Retry::Backoff));
}

#[test]
fn a_hosts_error_keeps_its_reason_and_status() {
    let error = Error::from(raw::Error {
        reason: "Conflict".into(),
        message: "changed".into(),
        status: Some(r#"{"status":"Failure","code":409}"#.into()),
    });
    assert_eq!(error.to_string(), "Conflict: changed");
    assert_eq!(error.status().unwrap().code, 409);
}

#[test]
fn delays_round_up_and_never_overflow() {
    let retry = |delay| Error::from("later").retry_after(delay).retry();
    assert_eq!(retry(Duration::from_micros(1001)), Retry::After(2));
    assert_eq!(retry(Duration::MAX), Retry::After(u64::MAX));
}

#[test]
fn a_listed_object_that_does_not_fit_is_named_with_its_field() {
    let harness = Harness::new().with(&json!({
        "apiVersion": "example.com/v1", "kind": "Widget",
        "metadata": { "name": "odd", "namespace": "shop" }, "spec": {},
    }));
    let error = run(&harness, |cx| cx.list::<Widget>(&ListParams::default())).result.unwrap_err();
    assert_eq!(
        error.to_string(),
        "InvalidObject: Widget shop/odd does not fit this module's type: spec: missing field `size`"
    );
}

#[test]
fn a_secret_that_does_not_fit_is_not_quoted() {
    let harness = Harness::new().with(&json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "key" }, "data": "hunter2",
    }));
    let error = run(&harness, |cx| cx.get::<Secret>("key")).result.unwrap_err();
    assert!(error.message().ends_with("data: expected a map"), "{error}");
}
