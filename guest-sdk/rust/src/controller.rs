//! One controller's declarations. Every run evaluates them, so they only take notes: rules and
//! CRDs are worked out in `descriptor`.

use std::marker::PhantomData;
use std::time::Duration;

use k8s_openapi::api::core::v1::{Pod, Service};
use kube::Resource;
use kube::core::{ApiResource, DynamicObject};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::kind::DeclaredKind;
use crate::{Cleanup, Context, Definition, Result, Scope, StaticKind, json};

pub(crate) const READ: &[&str] = &["get", "list", "watch"];
const OWN: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];

/// Takes the primary's group, the primary and the config.
pub(crate) type Entry<T> = Box<dyn Fn(&str, &str, &str) -> Result<T>>;

/// One primary kind, the function that reconciles it, and all that the function touches.
///
/// The declarations become the module's RBAC rules and CRDs. They set up no watches: reading an
/// object is what brings a run back. Rules for cluster-scoped kinds become cluster rules.
///
/// ```
/// # use trimtab_sdk::prelude::*;
/// use k8s_openapi::api::core::v1::{Namespace, Secret};
///
/// let copier = Controller::new(copy)
///     .labels("example.com/copy=true")
///     .reads::<Namespace>()
///     .owns::<Secret>()
///     .finalizer("example.com/copies", |cx, _secret| {
///         cx.prune::<Secret>()?;
///         Ok(Cleanup::Done)
///     });
/// # fn copy(_: &Context, _: &Secret) -> Result<()> { Ok(()) }
/// ```
#[must_use]
pub struct Controller<K> {
    pub(crate) declared: Declared,
    primary: PhantomData<fn(K)>,
}

/// A controller without its primary's type.
pub(crate) struct Declared {
    pub name: Option<String>,
    pub primary: DeclaredKind,
    pub crd: Option<fn() -> Value>,
    pub reconcile: Entry<()>,
    pub finalizer: Option<(String, Entry<Cleanup>)>,
    pub grants: Vec<Grant>,
    pub labels: Option<String>,
    pub fields: Option<String>,
    pub ignore_status_changes: bool,
    pub failure_condition: Option<String>,
    pub workers: Option<u32>,
    pub resync: Option<Duration>,
}

pub(crate) struct Grant {
    pub kind: DeclaredKind,
    pub subresource: Option<&'static str>,
    pub verbs: &'static [&'static str],
}

impl Declared {
    pub(crate) fn name(&self) -> String {
        let kind = || self.primary.resolve().0.kind.to_lowercase();
        self.name.clone().unwrap_or_else(kind)
    }
}

fn entry<K: Resource + DeserializeOwned, T>(function: impl Fn(&Context, &K) -> Result<T> + 'static) -> Entry<T> {
    Box::new(move |group, object, config| {
        // Only an edit of the primary can mend it, and that starts a run anyway.
        let primary: K = json::object(object).map_err(crate::Error::permanent)?;
        function(&Context::new(config, group, primary.meta().generation), &primary)
    })
}

impl<K: StaticKind + DeserializeOwned> Controller<K> {
    /// A controller of a built-in kind, or of a custom resource that this module defines and whose
    /// CRD it brings.
    pub fn new<Origin>(reconcile: impl Fn(&Context, &K) -> Result<()> + 'static) -> Self
    where
        K: Definition<Origin>,
    {
        let mut controller = Self::for_existing(reconcile);
        controller.declared.crd = K::CRD;
        controller
    }

    /// A controller of a custom resource that something else defines: the module brings no CRD.
    pub fn for_existing(reconcile: impl Fn(&Context, &K) -> Result<()> + 'static) -> Self {
        Self::of(DeclaredKind::of::<K>(), entry(reconcile))
    }
}

impl Controller<DynamicObject> {
    /// A controller of a kind that is known only at run time. To define the kind too, see
    /// [`Module::defines_with`](crate::Module::defines_with).
    pub fn new_with(
        resource: &ApiResource,
        scope: Scope,
        reconcile: impl Fn(&Context, &DynamicObject) -> Result<()> + 'static,
    ) -> Self {
        Self::of(DeclaredKind::dynamic(resource, scope), entry(reconcile))
    }
}

impl<K: Resource + DeserializeOwned> Controller<K> {
    /// Has the host keep the finalizer `name` (such as `example.com/cleanup`) on every primary. Once
    /// one is deleted, `finalize` runs in place of `reconcile` until it says [`Cleanup::Done`].
    ///
    /// Owned children need none: Kubernetes collects them.
    pub fn finalizer(
        mut self,
        name: impl Into<String>,
        finalize: impl Fn(&Context, &K) -> Result<Cleanup> + 'static,
    ) -> Self {
        self.declared.finalizer = Some((name.into(), entry(finalize)));
        self
    }
}

impl<K> Controller<K> {
    fn of(primary: DeclaredKind, reconcile: Entry<()>) -> Self {
        let declared = Declared {
            name: None,
            primary,
            crd: None,
            reconcile,
            finalizer: None,
            grants: Vec::new(),
            labels: None,
            fields: None,
            ignore_status_changes: false,
            failure_condition: None,
            workers: None,
            resync: None,
        };
        Self { declared, primary: PhantomData }
    }

    /// Names the controller; the default is its kind in lower case. The name is part of the field
    /// manager and of the mark on children, so keep it once the module is in use.
    pub fn named(mut self, name: impl Into<String>) -> Self {
        self.declared.name = Some(name.into());
        self
    }

    /// Reconciles only the primaries that match this label selector.
    pub fn labels(mut self, selector: impl Into<String>) -> Self {
        self.declared.labels = Some(selector.into());
        self
    }

    /// Reconciles only the primaries that match this field selector.
    pub fn fields(mut self, selector: impl Into<String>) -> Self {
        self.declared.fields = Some(selector.into());
        self
    }

    /// Starts no run when only the primary's own `status` has changed.
    pub fn ignore_status_changes(mut self) -> Self {
        self.declared.ignore_status_changes = true;
        self
    }

    /// Runs at most this many primaries at once. The default is 4.
    pub fn workers(mut self, workers: u32) -> Self {
        self.declared.workers = Some(workers);
        self
    }

    /// Runs every primary this often, even if nothing has changed. The default is 10 hours.
    pub fn resync(mut self, period: Duration) -> Self {
        self.declared.resync = Some(period);
        self
    }

    /// Lets runs write the primary's status and conditions.
    pub fn with_status(self) -> Self {
        let primary = self.declared.primary.clone();
        self.grant(primary, Some("status"), &["patch"])
    }

    /// Has the host keep the primary's condition of this type, such as `Ready`, in step with the runs' failures:
    /// `False` with the error's reason and message, until a run succeeds. The message goes into the Warning Event too,
    /// so whoever may read the primary can read it. It implies [`with_status`](Self::with_status).
    pub fn failure_condition(mut self, condition_type: impl Into<String>) -> Self {
        self.declared.failure_condition = Some(condition_type.into());
        self.with_status()
    }

    /// Lets runs get and list a kind, from the cache: `get`, `list` and `watch`.
    pub fn reads<R: StaticKind>(self) -> Self {
        self.allows::<R>(READ)
    }

    /// Lets runs read, apply, create, patch, delete and prune a kind.
    pub fn owns<R: StaticKind>(self) -> Self {
        self.allows::<R>(OWN)
    }

    /// Asks for exactly these verbs, where [`owns`](Self::owns) would be too much. With `get` alone,
    /// reads go to the API server and are polled, and the module cannot list.
    pub fn allows<R: StaticKind>(self, verbs: &'static [&'static str]) -> Self {
        self.grant(DeclaredKind::of::<R>(), None, verbs)
    }

    /// Asks for verbs on a subresource, such as `create` on a Pod's `eviction`.
    pub fn allows_subresource<R: StaticKind>(self, subresource: &'static str, verbs: &'static [&'static str]) -> Self {
        self.grant(DeclaredKind::of::<R>(), Some(subresource), verbs)
    }

    /// Lets runs [exec](crate::pods::Exec) in any Pod of the Handler's namespaces.
    pub fn execs(self) -> Self {
        self.allows_subresource::<Pod>("exec", &["get", "create"])
    }

    /// Lets runs read the [logs](crate::pods::Logs) of Pods.
    pub fn reads_logs(self) -> Self {
        self.allows_subresource::<Pod>("log", &["get"])
    }

    /// Lets runs [connect](crate::net) to any port of a Pod.
    pub fn connects_to_pods(self) -> Self {
        self.allows_subresource::<Pod>("portforward", &["get", "create"])
    }

    /// Lets runs [connect](crate::net) to a Service, for which the host reads it and its Pods.
    pub fn connects_to_services(self) -> Self {
        self.connects_to_pods().reads::<Service>().reads::<Pod>()
    }

    /// [`reads`](Self::reads), for a kind that is known only at run time.
    pub fn reads_with(self, resource: &ApiResource, scope: Scope) -> Self {
        self.grant(DeclaredKind::dynamic(resource, scope), None, READ)
    }

    /// [`owns`](Self::owns), for a kind that is known only at run time.
    pub fn owns_with(self, resource: &ApiResource, scope: Scope) -> Self {
        self.grant(DeclaredKind::dynamic(resource, scope), None, OWN)
    }

    fn grant(mut self, kind: DeclaredKind, subresource: Option<&'static str>, verbs: &'static [&'static str]) -> Self {
        self.declared.grants.push(Grant { kind, subresource, verbs });
        self
    }
}
