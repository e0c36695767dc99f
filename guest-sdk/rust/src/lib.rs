//! Write Kubernetes controllers that trimtab runs as WebAssembly components.
//!
//! A controller is one function and a declaration of what it touches. The host does the rest:
//! watches, caches, queues, retries, finalizers and leader election.
//!
//! ```
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use trimtab_sdk::prelude::*;
//!
//! #[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
//! #[kube(group = "example.com", version = "v1", kind = "Greeting", namespaced)]
//! #[kube(status = "GreetingStatus")]
//! pub struct GreetingSpec {
//!     message: String,
//! }
//!
//! #[derive(Serialize, Deserialize, JsonSchema, Clone, Debug)]
//! pub struct GreetingStatus {
//!     #[serde(default)]
//!     conditions: Vec<Condition>,
//! }
//!
//! trimtab_sdk::export!(
//!     Module::new("greeter").controller(Controller::new(reconcile).with_status().owns::<ConfigMap>())
//! );
//!
//! fn reconcile(cx: &Context, greeting: &Greeting) -> Result<()> {
//!     cx.apply(&ConfigMap {
//!         metadata: ObjectMeta { name: Some(greeting.name_any()), ..Default::default() },
//!         data: Some([("message".into(), greeting.spec.message.clone())].into()),
//!         ..Default::default()
//!     })?;
//!     cx.set_condition(Condition::ready("Written", "the ConfigMap holds the message"))
//! }
//! # fn main() {}
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | declare controllers, access and CRDs | [`Module`], [`Controller`], [`export!`] |
//! | read, write and report | [`Context`], [`Api`], [`Condition`] |
//! | fail, and say when to try again | [`Error`] |
//! | validate, default and convert objects | [`webhook`] |
//! | call a service outside the cluster | [`http`] |
//! | exec in a Pod, read its logs, or open a TCP connection | [`pods`], [`net`] |
//! | test with no cluster and no Wasm | [`testing`] |
//! | use the contract with nothing in between | [`raw`] |
//!
//! Every run gets a new instance, so a `static` does not outlive the run. Keep state in the cluster.
#![deny(missing_docs)]

mod api;
mod condition;
mod context;
mod controller;
mod descriptor;
mod error;
pub mod http;
mod json;
mod kind;
mod mismatch;
mod module;
pub mod net;
mod params;
pub mod pods;
pub mod raw;
#[cfg(not(target_family = "wasm"))]
pub mod testing;
pub mod webhook;

pub use api::Api;
pub use condition::{Condition, ConditionStatus};
pub use context::Context;
pub use controller::Controller;
pub use error::{Error, Result};
pub use kind::{Definition, StaticKind};
pub use kube::core::discovery::Scope;
pub use kube::core::params::DeleteParams;
#[doc(hidden)]
pub use module::Declaration;
pub use module::{IntoModule, Module};
pub use params::{ApplyParams, ListParams, Ownership, Patch};
pub use raw::{Cleanup, EventType, Level, Retry};

/// What nearly every module uses. The derives need `kube`, `schemars`, `serde` and `serde_json`
/// among the module's own dependencies.
pub mod prelude {
    pub use kube::core::ObjectMeta;
    pub use kube::{CustomResource, Resource, ResourceExt};
    pub use schemars::JsonSchema;
    pub use serde::{Deserialize, Serialize};

    pub use crate::{
        ApplyParams, Cleanup, Condition, Context, Controller, DeleteParams, Error, EventType, Level, ListParams,
        Module, Ownership, Patch, Result,
    };
}

/// Makes this crate a module. Call it once, in a `cdylib`.
///
/// It takes a [`Module`], or a function from the module's config to one (see [`IntoModule`]).
/// The module's version is the crate's.
#[macro_export]
macro_rules! export {
    ($module:expr $(,)?) => {
        const _: () = {
            struct Exported;

            impl $crate::Declaration for Exported {
                const VERSION: &str = env!("CARGO_PKG_VERSION");

                fn module(config: &str) -> $crate::Result<$crate::Module> {
                    $crate::IntoModule::into_module($module, config)
                }
            }

            $crate::export_raw!(Exported);
        };
    };
}
