//! The options of reads and writes.

use kube::core::Selector;
use serde::Serialize;
use serde_json::Value;

/// Which objects a list returns. The default is all of them.
///
/// ```
/// # use trimtab_sdk::ListParams;
/// let running = ListParams::default().labels("app=web").fields("status.phase=Running");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[must_use]
pub struct ListParams {
    #[serde(skip_serializing_if = "String::is_empty")]
    labels: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    fields: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    children: bool,
}

impl ListParams {
    /// Selects by label, in kubectl's syntax: `app=web,tier in (a,b),!legacy`.
    pub fn labels(mut self, selector: &str) -> Self {
        self.labels = selector.into();
        self
    }

    /// Selects by label. A `LabelSelector` from a spec becomes a `Selector` with `try_into`.
    pub fn labels_from(self, selector: &Selector) -> Self {
        self.labels(&selector.to_string())
    }

    /// Selects by any dotted path, in kubectl's syntax: `spec.database=main`. The host indexes it.
    pub fn fields(mut self, selector: &str) -> Self {
        self.fields = selector.into();
        self
    }

    /// Selects only the primary's children, wherever they are.
    pub fn children(mut self) -> Self {
        self.children = true;
        self
    }
}

/// How an object that a run writes belongs to the primary.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Ownership {
    /// A child with a controller reference: Kubernetes deletes it with the primary.
    #[default]
    Owned,
    /// A child with no owner reference, in any namespace. Remove it with `prune`, in a finalizer too.
    Tracked,
    /// Someone else's object, on which the run sets some fields.
    None,
}

/// How to apply an object. The default makes an [owned](Ownership::Owned) child.
///
/// ```
/// # use trimtab_sdk::{ApplyParams, Ownership};
/// let take_over = ApplyParams::default().adopt();
/// let annotate = ApplyParams::default().ownership(Ownership::None).must_exist();
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct ApplyParams {
    #[serde(skip_serializing_if = "Option::is_none")]
    ownership: Option<Ownership>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    adopt: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    force: Option<bool>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    must_exist: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    replace: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    subresource: Option<String>,
}

impl ApplyParams {
    /// Says how the object belongs to the primary.
    pub fn ownership(mut self, ownership: Ownership) -> Self {
        self.ownership = Some(ownership);
        self
    }

    /// Takes over an existing object that has no controller, which is otherwise `AlreadyOwned`.
    pub fn adopt(mut self) -> Self {
        self.adopt = true;
        self
    }

    /// Whether to take fields from other managers. The default is yes for children, and no for
    /// [`Ownership::None`].
    pub fn force(mut self, force: bool) -> Self {
        self.force = Some(force);
        self
    }

    /// Fails with `NotFound` in place of creating the object.
    pub fn must_exist(mut self) -> Self {
        self.must_exist = true;
        self
    }

    /// Deletes the child and makes it anew if it cannot be changed in place, as with a Job's template.
    /// What the old one held is lost.
    pub fn replace(mut self) -> Self {
        self.replace = true;
        self
    }

    /// Applies to a subresource, such as `status` or `scale`.
    pub fn subresource(mut self, subresource: &str) -> Self {
        self.subresource = Some(subresource.into());
        self
    }
}

/// A change to part of an object. Unlike an apply, it is sent every time.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Patch {
    /// A JSON merge patch (RFC 7386).
    Merge(Value),
    /// A JSON patch (RFC 6902): an array of operations.
    Json(Value),
    /// A strategic merge patch, for built-in kinds only.
    Strategic(Value),
}

impl Patch {
    pub(crate) fn type_and_body(&self) -> (&'static str, &Value) {
        match self {
            Self::Merge(body) => ("merge", body),
            Self::Json(body) => ("json", body),
            Self::Strategic(body) => ("strategic", body),
        }
    }
}
