//! Takes an object from one version of its kind to another, by way of the hub.

use std::marker::PhantomData;

use kube::CustomResourceExt;
use kube::core::{ApiResource, DynamicObject};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::versions::{self, Version};
use super::{Hook, encode};
use crate::descriptor::Draft;
use crate::{Error, Result, json};

/// The versions of one custom resource. `Hub` is the one that is stored; each other one, a spoke,
/// has a function to the hub and one from it. Hand it to
/// [`Module::conversion`](crate::Module::conversion).
///
/// The versions become one CRD. If the module [defines](crate::Module::defines_with) that CRD
/// itself, those that it lacks are added to it.
///
/// The functions can read nothing, and must lose nothing: carry `metadata` and `status` over, and
/// keep what a version has no field for in an annotation.
///
/// ```
/// use trimtab_sdk::prelude::*;
/// use trimtab_sdk::webhook::Conversion;
///
/// #[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
/// #[kube(group = "example.com", version = "v1", kind = "Timer")]
/// pub struct TimerSpec {
///     seconds: u32,
/// }
///
/// #[derive(CustomResource, Serialize, Deserialize, JsonSchema, Clone, Debug)]
/// #[kube(group = "example.com", version = "v2", kind = "Timer", root = "TimerV2")]
/// pub struct TimerV2Spec {
///     period: u32,
/// }
///
/// let versions = Conversion::<Timer>::hub().spoke(
///     |new: TimerV2| Ok(Timer { metadata: new.metadata, spec: TimerSpec { seconds: new.spec.period } }),
///     |old: Timer| Ok(TimerV2 { metadata: old.metadata, spec: TimerV2Spec { period: old.spec.seconds } }),
/// );
/// let descriptor = Module::new("timers").conversion(versions).descriptor().unwrap();
/// assert_eq!(descriptor["crds"][0]["spec"]["versions"][1]["name"], "v2");
/// ```
#[must_use]
pub struct Conversion<Hub> {
    pub(crate) routes: Routes,
    hub: PhantomData<fn(Hub) -> Hub>,
}

/// A conversion without its hub's type.
pub(crate) struct Routes {
    hub: Version,
    spokes: Vec<Spoke>,
}

struct Spoke {
    version: Version,
    to_hub: Step,
    from_hub: Step,
}

type Step = Box<dyn Fn(&str) -> Result<Value>>;

fn step<A: DeserializeOwned, B: Serialize + DeserializeOwned>(convert: impl Fn(A) -> Result<B> + 'static) -> Step {
    Box::new(move |text| match json::object(text) {
        Ok(object) => encode::objects([&convert(object)?]).map(|[converted]| converted),
        // To work out who owns what, server-side apply converts an object less the applier's fields.
        Err(error) if error.message().ends_with("type: missing field `spec`") => Ok(serde_json::from_str(text)?),
        Err(error) => Err(error),
    })
}

impl<Hub: CustomResourceExt> Conversion<Hub> {
    /// Starts with the version that is stored.
    pub fn hub() -> Self {
        Self::of(Version::of::<Hub>())
    }
}

impl Conversion<DynamicObject> {
    /// [`hub`](Self::hub), for a kind that is known only at run time. Bring its CRD with
    /// [`Module::defines_with`](crate::Module::defines_with).
    pub fn hub_with(resource: &ApiResource) -> Self {
        Self::of(Version::dynamic(resource.clone()))
    }
}

impl<Hub> Conversion<Hub> {
    fn of(hub: Version) -> Self {
        Self { routes: Routes { hub, spokes: Vec::new() }, hub: PhantomData }
    }

    /// [`spoke`](Self::spoke), on untyped objects, for a `version` such as `v2`. Its schema comes from
    /// [`Module::defines_with`](crate::Module::defines_with).
    pub fn spoke_with(
        self,
        version: &str,
        to_hub: impl Fn(DynamicObject) -> Result<DynamicObject> + 'static,
        from_hub: impl Fn(DynamicObject) -> Result<DynamicObject> + 'static,
    ) -> Self {
        let hub = self.routes.hub.resource.clone();
        let resource = ApiResource { api_version: format!("{}/{version}", hub.group), version: version.into(), ..hub };
        self.add(Version::dynamic(resource), step(to_hub), step(from_hub))
    }

    fn add(mut self, version: Version, to_hub: Step, from_hub: Step) -> Self {
        self.routes.spokes.push(Spoke { version, to_hub, from_hub });
        self
    }
}

impl<Hub: Serialize + DeserializeOwned> Conversion<Hub> {
    /// Serves one more version.
    pub fn spoke<K: CustomResourceExt + Serialize + DeserializeOwned>(
        self,
        to_hub: impl Fn(K) -> Result<Hub> + 'static,
        from_hub: impl Fn(Hub) -> Result<K> + 'static,
    ) -> Self {
        self.add(Version::of::<K>(), step(to_hub), step(from_hub))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    api_version: String,
    kind: String,
}

impl Routes {
    /// `None` for the hub.
    fn spoke(&self, api_version: &str) -> Result<Option<&Spoke>> {
        let hub = &self.hub.resource;
        let spoke = self.spokes.iter().find(|spoke| spoke.version.resource.api_version == api_version);
        if spoke.is_none() && api_version != hub.api_version {
            return Err(Error::new("UnknownKind", format!("{} has no version {api_version}", hub.kind)));
        }
        Ok(spoke)
    }

    fn route(&self, object: &str, from: &str, to: &str) -> Result<String> {
        let (source, target) = (self.spoke(from)?, self.spoke(to)?);
        let mut object = object.to_owned();
        if from == to {
            return Ok(object);
        }
        if let Some(spoke) = source {
            object = labelled((spoke.to_hub)(&object)?, &self.hub.resource);
        }
        if let Some(spoke) = target {
            object = labelled((spoke.from_hub)(&object)?, &spoke.version.resource);
        }
        Ok(object)
    }
}

/// An untyped object still names the version that it came from.
fn labelled(mut object: Value, resource: &ApiResource) -> String {
    if let Some(fields) = object.as_object_mut() {
        fields.insert("apiVersion".into(), json!(resource.api_version));
        fields.insert("kind".into(), json!(resource.kind));
    }
    object.to_string()
}

impl Hook for Routes {
    fn declare(&self, draft: &mut Draft) -> Result<()> {
        let spokes: Vec<_> = self.spokes.iter().map(|spoke| &spoke.version).collect();
        versions::declare(&self.hub, &spokes, draft)
    }

    fn convert(&self, object: &str, api_version: &str) -> Option<Result<String>> {
        let head: Head = match json::object(object) {
            Ok(head) => head,
            Err(error) => return Some(Err(error)),
        };
        let hub = &self.hub.resource;
        let group = head.api_version.split_once('/').map(|(group, _)| group);
        (head.kind == hub.kind && group == Some(&hub.group)).then(|| self.route(object, &head.api_version, api_version))
    }
}
