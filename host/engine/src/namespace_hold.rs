//! Keeps a Handler's namespace from going while it owes clean-up that the namespace's conditions do not show.
//!
//! That is so for objects in other namespaces, and for those of a kind that the Handler's own parts have. The policy that
//! keeps those parts ends the namespace controller's pass over their kind, so such objects may never be marked as deleted.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use trimtab_cluster::namespaces;
use trimtab_core::{ControllerId, Key, Object, View};

use crate::Engine;
use crate::handler::{Controller, Handler};

const KINDS_OF_PARTS: [&str; 4] = [
    "serviceaccounts",
    "roles.rbac.authorization.k8s.io",
    "rolebindings.rbac.authorization.k8s.io",
    "handlers.trimtab.dev",
];

#[derive(Default)]
pub(super) struct NamespaceHold {
    keys: Mutex<HashSet<Key>>,
    is_terminating: AtomicBool,
}

impl NamespaceHold {
    pub fn is_held(&self) -> bool {
        !self.keys.lock().is_empty()
    }

    /// Returns whether `is_held` has changed.
    pub fn set(&self, key: &Key, holds: bool) -> bool {
        let mut keys = self.keys.lock();
        if holds { keys.insert(key.clone()) && keys.len() == 1 } else { keys.remove(key) && keys.is_empty() }
    }

    pub fn forget_controller(&self, controller: ControllerId) {
        self.keys.lock().retain(|key| key.controller != controller);
    }
}

impl Controller {
    /// Whether the primary is being deleted, or will be with its namespace.
    pub fn is_doomed(&self, primary: &Object) -> bool {
        let hold = &self.installation.handler.namespace_hold;
        primary.terminating() || hold.is_terminating.load(Ordering::Relaxed) && self.is_hidden(primary)
    }

    pub fn note_namespace_hold(&self, key: &Key, primary: &Object) {
        let holds = match self.is_hidden(primary) {
            true => self.plan.primaries.would_finalize(&View::new(primary)),
            false => primary.terminating() && !self.is_at_home(primary),
        };
        self.installation.handler.hold_namespace(key, holds);
    }

    fn is_at_home(&self, primary: &Object) -> bool {
        primary.name().namespace() == Some(&self.installation.handler.tenant)
    }

    fn is_hidden(&self, primary: &Object) -> bool {
        self.plan.primaries.finalizer.is_some()
            && self.is_at_home(primary)
            && KINDS_OF_PARTS.contains(&&*self.resource.qualified())
    }
}

impl Engine {
    /// Ends once the handler's namespace is terminating, and the keys that hold it have been woken.
    pub(super) async fn await_namespace_deletion(self: Arc<Self>, handler: Arc<Handler>) {
        let hold = &handler.namespace_hold;
        let at_home = || -> Vec<Key> {
            hold.keys.lock().iter().filter(|key| key.name.namespace() == Some(&handler.tenant)).cloned().collect()
        };
        while at_home().is_empty() || !namespaces::is_terminating(&self.api, &handler.tenant).await {
            tokio::time::sleep(self.settings.poll_interval).await;
        }
        hold.is_terminating.store(true, Ordering::Relaxed);
        let keys = at_home();
        self.change(|locked, now| keys.iter().for_each(|key| locked.state.wake(key, now)));
    }
}
