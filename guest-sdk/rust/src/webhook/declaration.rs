//! One admission webhook's declarations.

use kube::core::{ApiResource, DynamicObject};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::admission::Function;
use super::{Hook, Operation, Request, Verdict, Violation, WebhookContext};
use crate::descriptor::{Draft, invalid};
use crate::kind::DeclaredKind;
use crate::raw::Mutation;
use crate::{Result, Scope, StaticKind, json};

/// A webhook's reads are live, so it has no use for `watch`.
const READ: &[&str] = &["get", "list"];

/// What the API server does when a webhook gives no verdict: it fails, panics or cannot be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub enum FailurePolicy {
    /// Refuses the request.
    Fail,
    /// Goes on without the webhook.
    Ignore,
}

/// One kind, the function that validates or mutates writes of it, and all that the function reads.
/// Hand it to [`Module::webhook`](crate::Module::webhook).
///
/// It needs no rule for its own kind, and brings no CRD.
#[must_use]
pub struct Webhook {
    name: Option<String>,
    kind: DeclaredKind,
    function: Function,
    operations: Option<Vec<Operation>>,
    failure_policy: Option<FailurePolicy>,
    grants: Vec<(DeclaredKind, &'static [&'static str])>,
}

impl Webhook {
    /// Refuses a request if `validate` returns any violation.
    ///
    /// A new object that does not fit `K` is refused too, at that field. A stored one that does not
    /// fit is an error.
    pub fn validating<K: StaticKind + DeserializeOwned>(
        validate: impl Fn(&WebhookContext, &Request<K>) -> Result<Vec<Violation>> + 'static,
    ) -> Self {
        Self::of(DeclaredKind::of::<K>(), Function::validating(validate))
    }

    /// Has `mutate` change a copy of the request's object. Only what it changes is patched: fields
    /// that `K` lacks survive, and what serde fills in is not written.
    ///
    /// It runs before the schema is checked. An object that does not fit `K` is an error that names
    /// the field.
    pub fn mutating<K: StaticKind + Serialize + DeserializeOwned + Clone>(
        mutate: impl Fn(&WebhookContext, &Request<K>, &mut K) -> Result<()> + 'static,
    ) -> Self {
        Self::of(DeclaredKind::of::<K>(), Function::mutating(mutate))
    }

    /// [`validating`](Self::validating), for a kind that is known only at run time.
    pub fn validating_with(
        resource: &ApiResource,
        validate: impl Fn(&WebhookContext, &Request<DynamicObject>) -> Result<Vec<Violation>> + 'static,
    ) -> Self {
        Self::of(subject(resource), Function::validating(validate))
    }

    /// [`mutating`](Self::mutating), for a kind that is known only at run time.
    pub fn mutating_with(
        resource: &ApiResource,
        mutate: impl Fn(&WebhookContext, &Request<DynamicObject>, &mut DynamicObject) -> Result<()> + 'static,
    ) -> Self {
        Self::of(subject(resource), Function::mutating(mutate))
    }

    /// Names the webhook; the default is its kind in lower case. A validating and a mutating one may
    /// share a name.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Sees these operations. The default is `Create` and `Update`.
    pub fn operations(mut self, operations: &[Operation]) -> Self {
        self.operations = Some(operations.into());
        self
    }

    /// Says what happens when there is no verdict. The default is [`FailurePolicy::Fail`].
    pub fn failure_policy(mut self, policy: FailurePolicy) -> Self {
        self.failure_policy = Some(policy);
        self
    }

    /// Lets calls get and list a kind.
    pub fn reads<R: StaticKind>(self) -> Self {
        self.allows::<R>(READ)
    }

    /// Asks for exactly these verbs, such as `get` alone.
    pub fn allows<R: StaticKind>(mut self, verbs: &'static [&'static str]) -> Self {
        self.grants.push((DeclaredKind::of::<R>(), verbs));
        self
    }

    /// [`reads`](Self::reads), for a kind that is known only at run time.
    pub fn reads_with(mut self, resource: &ApiResource, scope: Scope) -> Self {
        self.grants.push((DeclaredKind::dynamic(resource, scope), READ));
        self
    }

    fn of(kind: DeclaredKind, function: Function) -> Self {
        Self { name: None, kind, function, operations: None, failure_policy: None, grants: Vec::new() }
    }

    fn name(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.kind.resolve().0.kind.to_lowercase())
    }
}

/// The scope only places rules, and a webhook's own kind gets none.
fn subject(resource: &ApiResource) -> DeclaredKind {
    DeclaredKind::dynamic(resource, Scope::Namespaced)
}

impl Hook for Webhook {
    fn declare(&self, draft: &mut Draft) -> Result<()> {
        let (name, (resource, _)) = (self.name(), self.kind.resolve());
        let type_ = match self.function {
            Function::Validating(_) => "validating",
            Function::Mutating(_) => "mutating",
        };
        if draft.webhooks.iter().any(|other| other["name"] == name && other["type"] == type_) {
            let message = format!("two {type_} webhooks are called {name:?}: tell them apart with `Webhook::named`");
            return Err(invalid(message));
        }
        for (kind, verbs) in &self.grants {
            draft.access.add(kind, None, verbs);
        }
        draft.webhooks.push(json::without_nulls(json!({
            "name": name,
            "type": type_,
            "for": { "apiVersion": resource.api_version, "kind": resource.kind, "resource": resource.plural },
            "operations": self.operations,
            "failurePolicy": self.failure_policy,
        })));
        Ok(())
    }

    fn validate(&self, name: &str, request: &str, config: &str) -> Option<Result<Verdict>> {
        match &self.function {
            Function::Validating(validate) if self.name() == name => Some(validate(request, config)),
            _ => None,
        }
    }

    fn mutate(&self, name: &str, request: &str, config: &str) -> Option<Result<Mutation>> {
        match &self.function {
            Function::Mutating(mutate) if self.name() == name => Some(mutate(request, config)),
            _ => None,
        }
    }
}
