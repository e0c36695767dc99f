//! The settings of `serve`, and what its Handlers' tasks share.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch as channel;
use trimtab_core::{Object, Result, Selector, View, json};
use trimtab_fetch::{Registries, Trust};

use crate::election::{Directory, Leadership};
use crate::loader::Loader;
use crate::overlaps::Overlaps;
use crate::spec::HandlerSpec;

pub struct Serve {
    pub loader: Arc<Loader>,
    /// The host's own, which holds the platform's converters.
    pub namespace: String,
    pub leadership: Leadership,
    /// Absent if there is no election.
    pub directory: Option<Directory>,
    pub module_dir: Option<PathBuf>,
    pub registries: Registries,
    pub handlers_per_tenant: usize,
    /// The Handlers that this host runs. It watches all, to tell one that is another host's from one that is gone.
    pub selector: Selector,
    pub watch_timeout: Duration,
    /// The CAs of the webhooks' certificate, as far as they are known. Absent if no webhook is served.
    pub webhook_ca: Option<channel::Receiver<String>>,
}

/// What the reconcilers share.
pub(crate) struct Context {
    pub serve: Serve,
    pub overlaps: Overlaps,
}

impl Serve {
    /// The platform's converters are no tenant's: neither the selector nor a tenant's bounds apply to them.
    pub(crate) fn is_converter(&self, handler: &Object) -> bool {
        handler.name().namespace() == Some(&self.namespace)
            && json::at(handler.json(), "spec.conversionOnly") == Some("true")
    }

    pub(crate) fn selects(&self, handler: &Object) -> bool {
        self.selector.matches(&View::new(handler)) || self.is_converter(handler)
    }

    /// Who must have signed the module of this spec.
    pub(crate) fn trust(&self, spec: &HandlerSpec) -> Result<Trust> {
        Ok(self.registries.trust.clone().and("spec.signature", spec.public_keys()?))
    }
}
