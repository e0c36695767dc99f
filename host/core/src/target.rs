//! What one watch covers.

use std::sync::Arc;

use crate::Resource;

/// What is asked of the API server. Handlers that need the same one share a watch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub resource: Arc<Resource>,
    /// Absent: the whole cluster.
    pub namespace: Option<String>,
    pub labels: String,
    pub metadata_only: bool,
}

impl Target {
    pub fn new(resource: Arc<Resource>, namespace: Option<&str>) -> Self {
        Self { resource, namespace: namespace.map(Into::into), labels: String::new(), metadata_only: false }
    }

    pub fn covers(&self, namespace: Option<&str>) -> bool {
        self.namespace.is_none() || self.namespace.as_deref() == namespace
    }
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.resource.qualified())?;
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in namespace {namespace}"))
    }
}
