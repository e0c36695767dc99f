//! The WIT contract as it stands: JSON text in, JSON text out, options as JSON.
//!
//! The rest of the SDK is built on this layer. Use a function from it for an option that is newer
//! than this SDK, or write a whole module on it:
//!
//! ```
//! use trimtab_sdk::raw::{self, Cleanup, Failure, Guest, Level};
//!
//! struct Sizer;
//!
//! impl Guest for Sizer {
//!     fn describe(_config: &str) -> Result<String, String> {
//!         Ok(r#"{
//!           "name": "sizer",
//!           "controllers": [{"name": "pod", "for": {"apiVersion": "v1", "kind": "Pod"}}],
//!           "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get", "list", "watch"]}]
//!         }"#.into())
//!     }
//!
//!     fn reconcile(_controller: &str, object: &str, _config: &str) -> Result<(), Failure> {
//!         raw::log(Level::Info, "measured", &[("bytes".into(), object.len().to_string())]);
//!         Ok(())
//!     }
//!
//!     fn finalize(_controller: &str, _object: &str, _config: &str) -> Result<Cleanup, Failure> {
//!         Ok(Cleanup::Done)
//!     }
//! }
//!
//! trimtab_sdk::export_raw!(Sizer);
//! # fn main() {}
//! ```
//!
//! Outside Wasm these functions talk to a [`Harness`](crate::testing::Harness), and panic if none
//! is running.

#[doc(hidden)]
#[allow(missing_docs, unsafe_code)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit/controller.wit",
        world: "module-with-webhooks",
        additional_derives: [PartialEq, Eq],
        pub_export_macro: true,
        export_macro_name: "export_bindings",
    });
}

use bindings::exports::trimtab::controller::{converter, descriptor, mutator, reconciler, validator};
pub use bindings::trimtab::controller::pods::Output;
pub use bindings::trimtab::controller::primary::EventType;
pub use bindings::trimtab::controller::telemetry::Level;
pub use bindings::trimtab::controller::types::{Error, Kind, ObjectRef};
pub use mutator::Mutation;
pub use reconciler::{Cleanup, Failure, Retry};
pub use validator::{Verdict, Violation};

#[cfg(not(target_family = "wasm"))]
pub use crate::testing::imports::{
    apply, count, create, delete, event, gauge, get, list, log, patch, post, prune, remove_condition, requeue_after,
    set_condition, set_status,
};
#[cfg(not(target_family = "wasm"))]
pub use crate::testing::peers::{close, connect, exec, logs, receive, send, start_tls};
#[cfg(target_family = "wasm")]
pub use bindings::trimtab::controller::{
    network::{close, connect, receive, send, start_tls},
    pods::{exec, logs},
    primary::{event, remove_condition, requeue_after, set_condition, set_status},
    reader::{get, list},
    telemetry::{count, gauge, log},
    writer::{apply, create, delete, patch, post, prune},
};

/// What a module exports. [`export_raw!`](crate::export_raw) hands it to the host.
pub trait Guest {
    /// Returns the descriptor, given the Handler's `spec.config`. Runs with no access to anything.
    fn describe(config: &str) -> Result<String, String>;

    /// Runs `controller` for one primary object.
    fn reconcile(controller: &str, object: &str, config: &str) -> Result<(), Failure>;

    /// Called in place of `reconcile` while a deleted object carries the controller's finalizer.
    fn finalize(controller: &str, object: &str, config: &str) -> Result<Cleanup, Failure>;

    /// Judges an AdmissionRequest, for a validating webhook that the descriptor announces.
    fn validate(_webhook: &str, _request: &str, _config: &str) -> Result<Verdict, String> {
        Err("this module does not implement `validate`".into())
    }

    /// Changes the object of an AdmissionRequest, for a mutating webhook that the descriptor announces.
    fn mutate(_webhook: &str, _request: &str, _config: &str) -> Result<Mutation, String> {
        Err("this module does not implement `mutate`".into())
    }

    /// Takes an object to another version of its kind. Runs with no access to anything.
    fn convert(_object: &str, _api_version: &str, _config: &str) -> Result<String, String> {
        Err("this module does not implement `convert`".into())
    }
}

impl<G: Guest> descriptor::Guest for G {
    fn describe(config: String) -> Result<String, String> {
        <G as Guest>::describe(&config)
    }
}

impl<G: Guest> reconciler::Guest for G {
    fn reconcile(controller: String, object: String, config: String) -> Result<(), Failure> {
        <G as Guest>::reconcile(&controller, &object, &config)
    }

    fn finalize(controller: String, object: String, config: String) -> Result<Cleanup, Failure> {
        <G as Guest>::finalize(&controller, &object, &config)
    }
}

impl<G: Guest> validator::Guest for G {
    fn validate(webhook: String, request: String, config: String) -> Result<Verdict, String> {
        <G as Guest>::validate(&webhook, &request, &config)
    }
}

impl<G: Guest> mutator::Guest for G {
    fn mutate(webhook: String, request: String, config: String) -> Result<Mutation, String> {
        <G as Guest>::mutate(&webhook, &request, &config)
    }
}

impl<G: Guest> converter::Guest for G {
    fn convert(object: String, api_version: String, config: String) -> Result<String, String> {
        <G as Guest>::convert(&object, &api_version, &config)
    }
}

/// Makes this crate a module, from a type that implements [`raw::Guest`](crate::raw::Guest).
#[macro_export]
macro_rules! export_raw {
    ($guest:ident) => {
        #[cfg(target_family = "wasm")]
        $crate::raw::bindings::export_bindings!($guest with_types_in $crate::raw::bindings);

        // A native linker rejects the exports' names, so there the guest is only marked as used.
        #[cfg(not(target_family = "wasm"))]
        const _: () = {
            let _ = <$guest as $crate::raw::Guest>::describe;
        };
    };
}
