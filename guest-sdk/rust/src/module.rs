//! A module's declarations, and the way from the contract's exports to its functions.

use k8s_openapi::api::rbac::v1::PolicyRule;
use kube::CustomResourceExt;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::controller::Declared;
use crate::raw::{Failure, Guest, Mutation, Verdict};
use crate::webhook::{Conversion, Hook, Webhook};
use crate::{Cleanup, Controller, Error, Result, descriptor, json};

/// A set of controllers and webhooks that is built, installed and granted access as one. Hand it to
/// [`export!`](crate::export).
#[must_use]
pub struct Module {
    pub(crate) name: String,
    pub(crate) controllers: Vec<Declared>,
    pub(crate) hooks: Vec<Box<dyn Hook>>,
    pub(crate) crds: Vec<Box<dyn Fn() -> Result<Value>>>,
    pub(crate) rules: Vec<PolicyRule>,
    pub(crate) cluster_rules: Vec<PolicyRule>,
    pub(crate) egress: Vec<Value>,
    check_config: fn(&str) -> Result<()>,
}

impl Module {
    /// `name` is a lower-case DNS label of at most 48 characters. It is part of the field manager
    /// and of the mark on children, so keep it once the module is in use.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            controllers: Vec::new(),
            hooks: Vec::new(),
            crds: Vec::new(),
            rules: Vec::new(),
            cluster_rules: Vec::new(),
            egress: Vec::new(),
            check_config: |_| Ok(()),
        }
    }

    /// Adds a controller.
    pub fn controller<K>(mut self, controller: Controller<K>) -> Self {
        self.controllers.push(controller.declared);
        self
    }

    /// Adds a validating or mutating webhook.
    pub fn webhook(mut self, webhook: Webhook) -> Self {
        self.hooks.push(Box::new(webhook));
        self
    }

    /// Serves a custom resource in several versions, and brings its CRD.
    pub fn conversion<Hub>(mut self, conversion: Conversion<Hub>) -> Self {
        self.hooks.push(Box::new(conversion.routes));
        self
    }

    /// Refuses to load with a config that is not a `C`. Runs read it with
    /// [`Context::config`](crate::Context::config).
    pub fn config<C: DeserializeOwned>(mut self) -> Self {
        self.check_config = |config| json::config::<C>(config).map(drop);
        self
    }

    /// Brings the CRD of a kind that is no controller's primary.
    pub fn defines<K: CustomResourceExt + 'static>(self) -> Self {
        self.defines_with(|| Ok(K::crd()))
    }

    /// Brings the CRD that `crd` returns, typed or as JSON. It is not called in a run.
    pub fn defines_with<T: Serialize>(mut self, crd: impl Fn() -> Result<T> + 'static) -> Self {
        self.crds.push(Box::new(move || Ok(serde_json::to_value(crd()?)?)));
        self
    }

    /// Asks to send [`http`](crate::http) requests to a host and port. The Handler and the host
    /// must allow it too.
    pub fn egress(mut self, host: impl Into<String>, port: u16) -> Self {
        self.egress.push(json!({ "host": host.into(), "port": port }));
        self
    }

    /// Asks to open [TCP connections](crate::net) to a host and port outside the cluster. The Handler and the
    /// host must allow it too.
    pub fn egress_tcp(mut self, host: impl Into<String>, port: u16) -> Self {
        self.egress.push(json!({ "host": host.into(), "port": port, "protocol": "tcp" }));
        self
    }

    /// Asks for a rule that a [`Controller`] cannot spell, such as one with `resourceNames`.
    pub fn rule(mut self, rule: PolicyRule) -> Self {
        self.rules.push(rule);
        self
    }

    /// [`rule`](Self::rule), for cluster-scoped kinds.
    pub fn cluster_rule(mut self, rule: PolicyRule) -> Self {
        self.cluster_rules.push(rule);
        self
    }

    /// What the module tells the host about itself, less its version. For tests.
    ///
    /// ```
    /// # use trimtab_sdk::prelude::*;
    /// use k8s_openapi::api::core::v1::Node;
    ///
    /// let module = Module::new("nodes").controller(Controller::new(|_, _: &Node| Ok(())));
    /// assert_eq!(module.descriptor().unwrap()["clusterRules"][0]["resources"][0], "nodes");
    /// ```
    pub fn descriptor(&self) -> Result<Value> {
        descriptor::of(self)
    }

    fn find(&self, name: &str) -> Result<(&Declared, String)> {
        let found = self.controllers.iter().find(|controller| controller.name() == name);
        let found = found.ok_or_else(|| {
            let message = format!("module {} has no controller {name:?}", self.name);
            Error::new("UnknownController", message).permanent()
        })?;
        Ok((found, found.primary.resolve().0.group))
    }
}

/// What [`export!`](crate::export) takes: a [`Module`], or a function that makes one from its typed
/// config. Every run calls that function, so keep it cheap.
///
/// ```
/// use k8s_openapi::api::core::v1::Pod;
/// use trimtab_sdk::prelude::*;
///
/// #[derive(Deserialize)]
/// #[serde(deny_unknown_fields)]
/// struct Config {
///     selector: String,
/// }
///
/// trimtab_sdk::export!(module);
///
/// fn module(config: Config) -> Result<Module> {
///     let pods = Controller::new(|_, _: &Pod| Ok(())).labels(config.selector);
///     Ok(Module::new("watcher").controller(pods))
/// }
/// # fn main() {}
/// ```
pub trait IntoModule<Config> {
    /// The module for this config, which is JSON text.
    fn into_module(self, config: &str) -> Result<Module>;
}

impl IntoModule<()> for Module {
    fn into_module(self, _config: &str) -> Result<Module> {
        Ok(self)
    }
}

impl<C: DeserializeOwned, F: FnOnce(C) -> Result<Module>> IntoModule<C> for F {
    fn into_module(self, config: &str) -> Result<Module> {
        self(json::config(config)?)
    }
}

/// What `export!` implements.
pub trait Declaration {
    /// The version of the crate that exports the module.
    const VERSION: &str;

    /// Evaluates the macro's argument.
    fn module(config: &str) -> Result<Module>;
}

impl<D: Declaration> Guest for D {
    fn describe(config: &str) -> Result<String, String> {
        let described = D::module(config).and_then(|module| {
            (module.check_config)(config)?;
            module.descriptor()
        });
        let mut descriptor = described.map_err(|error| error.message().to_owned())?;
        descriptor["version"] = D::VERSION.into();
        Ok(descriptor.to_string())
    }

    fn reconcile(controller: &str, object: &str, config: &str) -> Result<(), Failure> {
        let module = D::module(config)?;
        let (controller, group) = module.find(controller)?;
        Ok((controller.reconcile)(&group, object, config)?)
    }

    fn finalize(controller: &str, object: &str, config: &str) -> Result<Cleanup, Failure> {
        let module = D::module(config)?;
        let (controller, group) = module.find(controller)?;
        match &controller.finalizer {
            Some((_, finalize)) => Ok(finalize(&group, object, config)?),
            None => Ok(Cleanup::Done),
        }
    }

    fn validate(webhook: &str, request: &str, config: &str) -> Result<Verdict, String> {
        ask(D::module(config), "validating webhook", webhook, |hook| hook.validate(webhook, request, config))
    }

    fn mutate(webhook: &str, request: &str, config: &str) -> Result<Mutation, String> {
        ask(D::module(config), "mutating webhook", webhook, |hook| hook.mutate(webhook, request, config))
    }

    fn convert(object: &str, api_version: &str, config: &str) -> Result<String, String> {
        ask(D::module(config), "conversion of this kind to", api_version, |hook| hook.convert(object, api_version))
    }
}

/// The answer of the hook that `call` is meant for. `what` and `name` describe it if there is none.
fn ask<T>(
    module: Result<Module>,
    what: &str,
    name: &str,
    call: impl Fn(&dyn Hook) -> Option<Result<T>>,
) -> Result<T, String> {
    let message = |error: Error| error.message().to_owned();
    let module = module.map_err(message)?;
    let answer = module.hooks.iter().find_map(|hook| call(&**hook));
    answer.ok_or_else(|| format!("module {} has no {what} {name:?}", module.name))?.map_err(message)
}
