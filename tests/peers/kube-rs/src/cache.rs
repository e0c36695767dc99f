//! One kind in one namespace: a reflector, and the replies that it has yet to catch up with.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use futures::{Stream, TryStreamExt};
use k8s_openapi::NamespaceResourceScope;
use kube::api::{Patch, PatchParams};
use kube::runtime::reflector::{self, ObjectRef, Store};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Cache<K: Resource<DynamicType = ()> + 'static> {
    pub store: Store<K>,
    api: Api<K>,
    namespace: String,
    /// Without these, the echo of one write would have the next one sent again.
    replies: Arc<Mutex<HashMap<String, Arc<K>>>>,
}

fn version(object: &impl Resource) -> Option<u64> {
    object.meta().resource_version.as_ref()?.parse().ok()
}

impl<K> Cache<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
    K: Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    /// The stream fills the cache, and yields what has changed.
    pub fn new(client: &Client, namespace: &str) -> (Self, impl Stream<Item = watcher::Result<K>> + Send + use<K>) {
        let (api, (store, writer)) = (Api::<K>::namespaced(client.clone(), namespace), reflector::store());
        let cache = Self { store, api: api.clone(), namespace: namespace.into(), replies: Arc::default() };
        let replies = cache.replies.clone();
        let changes = watcher(api, watcher::Config::default().any_semantic())
            .default_backoff()
            .modify(|object| object.meta_mut().managed_fields = None)
            .reflect(writer)
            .touched_objects()
            .inspect_ok(move |seen| {
                let (mut replies, name) = (replies.lock().unwrap(), seen.name_any());
                if replies.get(&name).is_some_and(|reply| version(&**reply) <= version(seen)) {
                    replies.remove(&name);
                }
            });
        (cache, changes)
    }

    pub fn get(&self, name: &str) -> Option<Arc<K>> {
        let reply = self.replies.lock().unwrap().get(name).cloned();
        let cached = self.store.get(&ObjectRef::new(name).within(&self.namespace));
        reply.into_iter().chain(cached).max_by_key(|object| version(&**object))
    }

    /// A server-side apply: to the status, if the intent has one.
    pub async fn apply(&self, name: &str, intent: Value) -> kube::Result<Arc<K>> {
        let (params, patch) = (PatchParams::apply("kube-rs").force(), Patch::Apply(&intent));
        let mut reply = match intent.get("status") {
            Some(_) => self.api.patch_status(name, &params, &patch).await?,
            None => self.api.patch(name, &params, &patch).await?,
        };
        reply.meta_mut().managed_fields = None;
        let reply = Arc::new(reply);
        if self.get(name).is_none_or(|known| version(&*known) < version(&*reply)) {
            self.replies.lock().unwrap().insert(name.into(), reply.clone());
        }
        Ok(reply)
    }
}
