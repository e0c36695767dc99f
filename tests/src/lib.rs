//! The harness of the black-box tests: a real control plane, the `trimtab` binary, a proxy that
//! injects faults between them, and a scriptable module. docs/testing.md is the guide.
//!
//! Everything blocks and panics on failure, so a test is a plain `#[test]` function.

mod account;
mod api;
mod audit;
mod binary;
mod cluster;
mod host;
pub mod http_client;
mod launch;
mod metrics;
mod namespace;
mod node;
pub mod postgres;
pub mod probe;
pub mod proxy;
mod request;
pub mod serve;
pub mod trend;
mod wait;
pub mod webhooks;

pub use account::{Account, rule};
pub use api::{Api, Refusal, condition, is_ready, items, text};
pub use binary::{Output, cache_dir, command, documents, module, repository, tool, trimtab};
pub use cluster::Cluster;
pub use host::Host;
pub use launch::Launch;
pub use metrics::Metrics;
pub use namespace::Namespace;
pub use node::{Node, POSTGRES_VERSIONS};
pub use request::{Match, Request};
pub use rustix::process::Signal;
pub use wait::{Attempt, eventually, eventually_within};

/// What nearly every test uses.
pub mod prelude {
    pub use serde_json::{Value, json};

    pub use crate::probe::{self, Probe, Run};
    pub use crate::proxy::{Fault, Proxy};
    pub use crate::{
        Account, Api, Cluster, Host, Match, Namespace, Signal, assert_contains, condition, eventually, is_ready, items,
        module, rule, text, trimtab,
    };
}

/// Asserts that a text holds each of the parts, and shows the text if it does not.
#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Runs the control planes, the proxies and the tests' requests.
fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> =
        std::sync::LazyLock::new(|| tokio::runtime::Runtime::new().expect("cannot start a runtime"));
    &RUNTIME
}
