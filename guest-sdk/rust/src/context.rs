//! One run's handle on the host.

use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::core::{ApiResource, DynamicObject};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::raw::{self, EventType, Level, ObjectRef};
use crate::{Api, ApplyParams, Condition, DeleteParams, ListParams, Ownership, Patch, Result, StaticKind, error, json};

/// What a run can do. Its methods work in the primary's namespace; [`api`](Self::api) reaches
/// further and has more options.
///
/// Every call must be covered by the [`Controller`](crate::Controller)'s declarations, or it fails
/// with `NotDeclared`.
#[derive(Debug)]
pub struct Context {
    config: String,
    generation: Option<i64>,
    stamps_conditions: bool,
}

impl Context {
    pub(crate) fn new(config: &str, group: &str, generation: Option<i64>) -> Self {
        Self {
            config: config.into(),
            generation,
            // The conditions of Deployments, Jobs and others in the old groups lack the field.
            stamps_conditions: group.contains('.'),
        }
    }

    /// The Handler's `spec.config`, which is `{}` if there is none. Name the type in
    /// [`Module::config`](crate::Module::config) too, to refuse a bad config at load.
    pub fn config<C: DeserializeOwned>(&self) -> Result<C> {
        json::config(&self.config)
    }

    /// The current time, which a test can set.
    pub fn now(&self) -> Timestamp {
        #[cfg(not(target_family = "wasm"))]
        if let Some(now) = crate::testing::imports::now() {
            return now;
        }
        Timestamp::now()
    }

    /// The objects of one kind, with every option.
    pub fn api<K: StaticKind>(&self) -> Api<'_, K> {
        Api::new(K::api_version(&()).into(), K::kind(&()).into())
    }

    /// The objects of a kind that is known only at run time.
    pub fn api_with(&self, resource: &ApiResource) -> Api<'_, DynamicObject> {
        Api::new(resource.api_version.clone(), resource.kind.clone())
    }

    /// Reads an object from the cache. The run is repeated when it appears, changes or goes.
    pub fn get<K: StaticKind + DeserializeOwned>(&self, name: &str) -> Result<Option<K>> {
        self.api().get(name)
    }

    /// Lists objects from the cache, by name. The run is repeated when the answer would change.
    pub fn list<K: StaticKind + DeserializeOwned>(&self, params: &ListParams) -> Result<Vec<K>> {
        self.api().list(params)
    }

    /// Makes `object` an owned child by server-side apply, returns it as it now is, and subscribes
    /// to it. Nothing is sent when nothing would change, so apply everything on every run.
    ///
    /// `object` is anything that serializes to a manifest: a typed resource, a `DynamicObject` or
    /// a `serde_json::Value`. If it names no namespace it goes in the primary's.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, object: &T) -> Result<T> {
        json::object(&raw::apply(&json::text(object)?, None)?)
    }

    /// [`apply`](Self::apply) with another ownership or other options.
    pub fn apply_with<T: Serialize + DeserializeOwned>(&self, object: &T, params: &ApplyParams) -> Result<T> {
        json::object(&raw::apply(&json::text(object)?, Some(&json::text(params)?))?)
    }

    /// Creates an owned child and subscribes to it: for `generateName`, and for things made once.
    pub fn create<T: Serialize + DeserializeOwned>(&self, object: &T) -> Result<T> {
        json::object(&raw::create(&json::text(object)?, None)?)
    }

    /// [`create`](Self::create) with another ownership.
    pub fn create_with<T: Serialize + DeserializeOwned>(&self, object: &T, ownership: Ownership) -> Result<T> {
        let options = json!({ "ownership": ownership }).to_string();
        json::object(&raw::create(&json::text(object)?, Some(&options))?)
    }

    /// Patches an object and returns it.
    pub fn patch<K: StaticKind + DeserializeOwned>(&self, name: &str, patch: &Patch) -> Result<K> {
        self.api().patch(name, patch)
    }

    /// Deletes an object in the background. One that is already gone is no error.
    pub fn delete<K: StaticKind>(&self, name: &str) -> Result<()> {
        self.api::<K>().delete(name, &DeleteParams::default())
    }

    /// Deletes the children of this kind that this run has not named. See [`Api::prune`].
    pub fn prune<K: StaticKind>(&self) -> Result<Vec<ObjectRef>> {
        self.api::<K>().prune()
    }

    /// Sets the primary's whole status, except that conditions merge by type with those already
    /// there. Nothing is sent when nothing would change.
    ///
    /// An `observedGeneration` that serializes as `null`, in the status or in one of its
    /// conditions, becomes the primary's generation. So give your status an
    /// `observed_generation: Option<i64>` and leave it `None`.
    pub fn set_status(&self, status: &impl Serialize) -> Result<()> {
        self.send_status(serde_json::to_value(status)?)
    }

    /// Sets one of the primary's conditions, and leaves the rest of its status alone. On a custom
    /// resource the condition gets the primary's generation, unless it names one.
    pub fn set_condition(&self, condition: Condition) -> Result<()> {
        let mut condition = serde_json::to_value(condition)?;
        self.stamp(&mut condition, self.stamps_conditions);
        Ok(raw::set_condition(&condition.to_string())?)
    }

    /// Removes one of the primary's conditions, and leaves the rest of its status alone.
    pub fn remove_condition(&self, type_: &str) -> Result<()> {
        Ok(raw::remove_condition(type_)?)
    }

    /// Asks for another run if this one succeeds; the earliest request counts. Use it for time and
    /// for things outside the cluster. What a run reads needs no polling.
    pub fn requeue_after(&self, delay: Duration) {
        raw::requeue_after(error::milliseconds(delay));
    }

    /// Records an Event about the primary. Equal Events merge. It needs no declaration.
    pub fn event(&self, type_: EventType, reason: &str, message: &str) {
        raw::event(type_, reason, message);
    }

    /// Logs a line. The host adds the handler, the controller and the primary's name.
    pub fn log(&self, level: Level, message: &str, fields: &[(&str, &str)]) {
        raw::log(level, message, &owned(fields));
    }

    /// Adds to the counter `trimtab_guest_NAME_total`.
    pub fn count(&self, name: &str, labels: &[(&str, &str)], by: f64) {
        raw::count(name, &owned(labels), by);
    }

    /// Sets the gauge `trimtab_guest_NAME`, which lives as long as the primary.
    pub fn gauge(&self, name: &str, labels: &[(&str, &str)], value: f64) {
        raw::gauge(name, &owned(labels), value);
    }

    fn send_status(&self, mut status: Value) -> Result<()> {
        self.stamp(&mut status, true);
        if let Some(Value::Array(conditions)) = status.get_mut("conditions") {
            for condition in conditions {
                self.stamp(condition, self.stamps_conditions);
            }
        }
        Ok(raw::set_status(&status.to_string())?)
    }

    /// Fills in a null `observedGeneration` if `wanted`, and drops the other nulls: to an apply
    /// they mean the same as absence, but a schema may forbid them.
    fn stamp(&self, value: &mut Value, wanted: bool) {
        if wanted && let Some(field @ Value::Null) = value.get_mut("observedGeneration") {
            *field = self.generation.into();
        }
        *value = json::without_nulls(value.take());
    }
}

fn owned(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}
