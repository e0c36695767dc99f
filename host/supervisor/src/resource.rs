//! The Handler kind.

use std::sync::{Arc, LazyLock};

use trimtab_core::Resource;

pub fn handlers() -> &'static Arc<Resource> {
    static HANDLERS: LazyLock<Arc<Resource>> = LazyLock::new(|| {
        Arc::new(Resource {
            api_version: "trimtab.dev/v1".into(),
            kind: "Handler".into(),
            plural: "handlers".into(),
            namespaced: true,
            has_status: true,
            watchable: true,
        })
    });
    &HANDLERS
}
