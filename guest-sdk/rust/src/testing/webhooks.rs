//! Runs a webhook's function, or a conversion.

use kube::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Harness, Run, imports};
use crate::webhook::{Conversion, Hook, Operation, Request, Verdict, Violation, WebhookContext};
use crate::{Error, Result, json};

/// What a mutating webhook made of a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Mutated<K> {
    /// The object as the function left it.
    pub object: K,
    /// The warnings for whoever made the request.
    pub warnings: Vec<String>,
}

/// For tests. The name and namespace are the object's; set other fields on the result.
impl<K: Resource> Request<K> {
    /// A request to create `object`.
    pub fn create(object: K) -> Self {
        Self::of(Operation::Create, None, Some(object))
    }

    /// A request to change `old` into `new`.
    pub fn update(old: K, new: K) -> Self {
        Self::of(Operation::Update, Some(old), Some(new))
    }

    /// A request to delete `old`.
    pub fn delete(old: K) -> Self {
        Self::of(Operation::Delete, Some(old), None)
    }

    fn of(operation: Operation, old_object: Option<K>, object: Option<K>) -> Self {
        let metadata = object.as_ref().or(old_object.as_ref()).map(K::meta).cloned().unwrap_or_default();
        let (namespace, name) = (metadata.namespace, metadata.name);
        Self { operation, object, old_object, user_info: Default::default(), dry_run: false, namespace, name }
    }
}

impl Harness {
    /// Runs a [validating](crate::webhook::Webhook::validating) function.
    pub fn validate<K>(
        &self,
        function: impl FnOnce(&WebhookContext, &Request<K>) -> Result<Vec<Violation>>,
        request: &Request<K>,
    ) -> Run<Result<Verdict>> {
        let cx = WebhookContext::new(&self.config_text());
        imports::record(self.clone(), request.namespace.clone(), || {
            let violations = function(&cx, request)?;
            Ok(Verdict { violations, warnings: cx.into_warnings() })
        })
    }

    /// Runs a [mutating](crate::webhook::Webhook::mutating) function.
    pub fn mutate<K: Clone>(
        &self,
        function: impl FnOnce(&WebhookContext, &Request<K>, &mut K) -> Result<()>,
        request: &Request<K>,
    ) -> Run<Result<Mutated<K>>> {
        let cx = WebhookContext::new(&self.config_text());
        imports::record(self.clone(), request.namespace.clone(), || {
            let mut object = request.to_mutate()?.clone();
            function(&cx, request, &mut object)?;
            Ok(Mutated { object, warnings: cx.into_warnings() })
        })
    }
}

/// Takes `object` to `api_version`, such as `example.com/v2`, through JSON as a module does. Both it
/// and the result may be typed or a `serde_json::Value`.
pub fn convert<T: DeserializeOwned>(
    conversion: &Conversion<impl Sized>,
    object: &impl Serialize,
    api_version: &str,
) -> Result<T> {
    let converted = conversion.routes.convert(&json::text(object)?, api_version);
    json::object(&converted.ok_or_else(|| Error::new("UnknownKind", "the conversion is of another kind"))??)
}
