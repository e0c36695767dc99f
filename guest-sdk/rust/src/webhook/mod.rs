//! Validation, defaulting and conversion: each is one more function in a module.
//!
//! ```
//! use k8s_openapi::api::core::v1::ConfigMap;
//! use trimtab_sdk::prelude::*;
//! use trimtab_sdk::webhook::{Request, Violation, Webhook, WebhookContext};
//!
//! trimtab_sdk::export!(Module::new("teams").webhook(Webhook::mutating(sign)).webhook(Webhook::validating(check)));
//!
//! fn sign(_: &WebhookContext, request: &Request<ConfigMap>, map: &mut ConfigMap) -> Result<()> {
//!     let user = request.user_info.username.clone().unwrap_or_default();
//!     map.annotations_mut().insert("example.com/changed-by".into(), user);
//!     Ok(())
//! }
//!
//! fn check(_: &WebhookContext, request: &Request<ConfigMap>) -> Result<Vec<Violation>> {
//!     let mut violations = Vec::new();
//!     if request.object.as_ref().is_some_and(|map| !map.labels().contains_key("team")) {
//!         violations.push(Violation::new("metadata.labels", "must name a team"));
//!     }
//!     Ok(violations)
//! }
//! # fn main() {}
//! ```
//!
//! [`Conversion`] serves a custom resource in several versions.

mod admission;
mod context;
mod conversion;
mod declaration;
mod encode;
mod request;
mod versions;

pub use context::{Reader, WebhookContext};
pub use conversion::Conversion;
pub use declaration::{FailurePolicy, Webhook};
pub use request::{Operation, Request};

use crate::Result;
use crate::descriptor::Draft;
use crate::raw::Mutation;
pub use crate::raw::{Verdict, Violation};

/// A webhook or a conversion, as its module holds it. A call that is meant for another gets `None`.
///
/// It is a trait object so that a module which declares none links none of their code.
pub(crate) trait Hook {
    fn declare(&self, draft: &mut Draft) -> Result<()>;

    fn validate(&self, _name: &str, _request: &str, _config: &str) -> Option<Result<Verdict>> {
        None
    }

    fn mutate(&self, _name: &str, _request: &str, _config: &str) -> Option<Result<Mutation>> {
        None
    }

    fn convert(&self, _object: &str, _api_version: &str) -> Option<Result<String>> {
        None
    }
}
