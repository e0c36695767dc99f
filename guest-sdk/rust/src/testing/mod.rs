//! Runs a module's functions under plain `cargo test`, with no Wasm and no cluster.
//!
//! A [`Harness`] serves reads from objects in memory, and a [`Run`] holds the calls that were made.
//! It does not imitate the host: writes change nothing, declarations are not checked, and nothing
//! is merged, defaulted or pruned. `trimtab render` runs a module through the real engine.
//!
//! ```
//! use k8s_openapi::api::core::v1::{ConfigMap, Secret};
//! use serde_json::json;
//! use trimtab_sdk::prelude::*;
//! use trimtab_sdk::testing::{Harness, object};
//!
//! fn reconcile(cx: &Context, map: &ConfigMap) -> Result<()> {
//!     if cx.get::<Secret>(&map.name_any())?.is_none() {
//!         cx.event(EventType::Warning, "NoSecret", "there is no Secret of this name");
//!     }
//!     Ok(())
//! }
//!
//! let map: ConfigMap = object(json!({ "metadata": { "name": "web" } }));
//! let secret: Secret = object(json!({ "metadata": { "name": "web" } }));
//!
//! assert_eq!(Harness::new().run(reconcile, &map).events(), ["NoSecret"]);
//! assert!(Harness::new().with(&secret).run(reconcile, &map).events().is_empty());
//! ```

mod call;
pub(crate) mod imports;
pub(crate) mod peers;
mod run;
mod store;
mod webhooks;

use k8s_openapi::jiff::Timestamp;
use kube::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub use call::Call;
pub use run::Run;
use store::Store;
pub use webhooks::{Mutated, convert};

use crate::http::Response;
use crate::{Context, Error, Result};

/// Makes a typed object from JSON, which is shorter than spelling out its structs.
///
/// # Panics
///
/// If the JSON does not fit the type.
#[track_caller]
pub fn object<K: DeserializeOwned>(json: Value) -> K {
    match crate::json::object(&json.to_string()) {
        Ok(object) => object,
        Err(error) => panic!("{}", error.message()),
    }
}

/// The world that a run sees. It can run many times, and no run changes it.
///
/// | Call | Answer |
/// | --- | --- |
/// | `get`, `list` | the matching objects; one that names no namespace is in every namespace |
/// | `apply`, `create` | what was sent, with the `status`, `uid` and `generation` of its namesake here |
/// | `patch` | the object here, unchanged, or `NotFound` |
/// | `post` | what was sent |
/// | `prune` | nothing |
/// | an HTTP request | its [canned reply](Self::http), or a panic |
/// | `exec`, `logs`, `connect` | what [`exec`](Self::exec), [`logs`](Self::logs) and [`server`](Self::server) give, or a panic |
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Harness {
    store: Store,
    config: Option<Value>,
    now: Option<Timestamp>,
    failures: Vec<Failure>,
    replies: Vec<(String, String, Result<Response>)>,
    subresources: Vec<(String, String, Value)>,
    peers: peers::Peers,
}

#[derive(Clone, Debug)]
struct Failure {
    when: fn(&Call) -> bool,
    reason: String,
}

impl Harness {
    /// An empty world.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an object: typed, or JSON with its `apiVersion` and `kind`.
    #[track_caller]
    pub fn with(mut self, object: &impl Serialize) -> Self {
        self.store.add(json!(object), false);
        self
    }

    /// Adds an object that a list of the primary's [children](crate::ListParams::children) finds too.
    #[track_caller]
    pub fn with_child(mut self, object: &impl Serialize) -> Self {
        self.store.add(json!(object), true);
        self
    }

    /// Adds what a get of this object's subresource finds.
    pub fn with_subresource(mut self, name: &str, subresource: &str, object: &impl Serialize) -> Self {
        self.subresources.push((name.into(), subresource.into(), json!(object)));
        self
    }

    /// Sets the Handler's `spec.config`.
    pub fn config(mut self, config: &impl Serialize) -> Self {
        self.config = Some(json!(config));
        self
    }

    /// Stops the clock of [`Context::now`] at this time.
    pub fn now(mut self, now: Timestamp) -> Self {
        self.now = Some(now);
        self
    }

    /// Fails every call for which `when` holds, with this reason.
    ///
    /// ```
    /// # use trimtab_sdk::testing::{Call, Harness};
    /// let harness = Harness::new().fail("Conflict", |call| matches!(call, Call::Apply { .. }));
    /// ```
    pub fn fail(mut self, reason: &str, when: fn(&Call) -> bool) -> Self {
        self.failures.push(Failure { when, reason: reason.into() });
        self
    }

    /// Answers every request that has this method and this whole URL.
    pub fn http(mut self, method: &str, url: &str, reply: Response) -> Self {
        self.replies.push((method.into(), url.into(), Ok(reply)));
        self
    }

    /// Fails every request that has this method and this whole URL.
    pub fn http_error(mut self, method: &str, url: &str, error: Error) -> Self {
        self.replies.push((method.into(), url.into(), Err(error)));
        self
    }

    /// Runs a `reconcile` or `finalize` function that must succeed.
    ///
    /// # Panics
    ///
    /// If the function fails. [`try_run`](Self::try_run) is for testing failures.
    #[track_caller]
    pub fn run<K: Resource + Serialize, T>(
        &self,
        function: impl FnOnce(&Context, &K) -> Result<T>,
        primary: &K,
    ) -> Run<T> {
        let Run { result, calls } = self.try_run(function, primary);
        match result {
            Ok(result) => Run { result, calls },
            Err(error) => panic!("the run failed: {error}"),
        }
    }

    /// Runs a `reconcile` or `finalize` function that may fail.
    pub fn try_run<K: Resource + Serialize, T>(
        &self,
        function: impl FnOnce(&Context, &K) -> Result<T>,
        primary: &K,
    ) -> Run<Result<T>> {
        let manifest = json!(primary);
        let api_version = manifest["apiVersion"].as_str().unwrap_or_default();
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        let cx = Context::new(&self.config_text(), group, primary.meta().generation);
        let namespace = primary.meta().namespace.clone();
        imports::record(self.clone(), namespace, || function(&cx, primary))
    }

    fn config_text(&self) -> String {
        self.config.as_ref().map_or_else(|| "{}".into(), Value::to_string)
    }
}
