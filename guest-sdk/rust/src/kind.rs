//! What the SDK must know of a kind: its names, its scope and who defines it.

use std::any::TypeId;

use k8s_openapi::ClusterResourceScope;
use kube::core::ApiResource;
use kube::{CustomResourceExt, Resource};
use serde_json::{Value, json};

use crate::Scope;

/// A kind that is known at compile time: every `k8s-openapi` resource, and whatever derives kube's
/// `CustomResource` or `Resource`. For other kinds, use the `_with` methods and an `ApiResource`.
pub trait StaticKind: Resource<DynamicType = (), Scope: 'static> + 'static {}

impl<K: Resource<DynamicType = (), Scope: 'static> + 'static> StaticKind for K {}

/// Tells built-in kinds from those that derive `CustomResource`, which bring a CRD.
///
/// The compiler infers `Origin`; you never name or implement this trait.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is neither a built-in kind nor derives `CustomResource`",
    note = "for a kind that something else defines, use `Controller::for_existing`"
)]
pub trait Definition<Origin> {
    #[doc(hidden)]
    const CRD: Option<fn() -> Value>;
}

pub enum BuiltIn {}
pub enum Custom {}

impl<K: k8s_openapi::Resource> Definition<BuiltIn> for K {
    const CRD: Option<fn() -> Value> = None;
}

impl<K: CustomResourceExt> Definition<Custom> for K {
    const CRD: Option<fn() -> Value> = Some(|| json!(K::crd()));
}

/// A kind in a declaration. Every run evaluates the declarations, so a static one is only a pointer.
#[derive(Clone)]
pub(crate) enum DeclaredKind {
    Static(fn() -> (ApiResource, Scope)),
    Dynamic(Box<(ApiResource, Scope)>),
}

impl DeclaredKind {
    pub(crate) fn of<K: StaticKind>() -> Self {
        Self::Static(|| {
            let cluster = TypeId::of::<K::Scope>() == TypeId::of::<ClusterResourceScope>();
            let scope = if cluster { Scope::Cluster } else { Scope::Namespaced };
            (ApiResource::erase::<K>(&()), scope)
        })
    }

    pub(crate) fn dynamic(resource: &ApiResource, scope: Scope) -> Self {
        Self::Dynamic(Box::new((resource.clone(), scope)))
    }

    pub(crate) fn resolve(&self) -> (ApiResource, Scope) {
        match self {
            Self::Static(resolve) => resolve(),
            Self::Dynamic(kind) => (**kind).clone(),
        }
    }
}
