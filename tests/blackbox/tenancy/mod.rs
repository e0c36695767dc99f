//! A tenant's whole life under the printed manifests: installing, sharing, upgrading, restarting and removing.

mod conversion;
mod crds;
mod finalizers;
mod memory;
mod namespaces;
mod released;
mod restarts;
mod support;
mod uninstall;
mod webhooks;
