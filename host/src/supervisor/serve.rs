//! Watches the cluster's Handlers, and gives each a keeper.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use tokio::sync::watch as channel;
use trimtab_core::access::{Request, Verb};
use trimtab_core::cache::Target;
use trimtab_core::{Name, Object, Resource, Shape, reason};

use super::keeper::{Keeper, Wanted};
use super::overlaps::Overlaps;
use super::status::has_webhooks;
use super::{Leadership, Loader};
use crate::cluster::{ApiError, watch};
use crate::engine::Standing;
use crate::fetch::Registries;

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

pub struct Serve {
    pub loader: Arc<Loader>,
    pub leadership: Leadership,
    pub module_dir: Option<PathBuf>,
    pub registries: Registries,
    pub handlers_per_tenant: usize,
    /// A label selector: the Handlers that this host runs.
    pub selector: String,
    pub watch_timeout: Duration,
    /// The CAs of the webhooks' certificate, as far as they are known. Absent if no webhook is served.
    pub webhook_ca: Option<channel::Receiver<String>>,
}

/// What the keepers share.
pub(super) struct Context {
    pub serve: Serve,
    pub overlaps: Overlaps,
}

/// A keeper ends when its sender is dropped.
struct Keepers {
    context: Arc<Context>,
    all: BTreeMap<Name, channel::Sender<Wanted>>,
}

impl Serve {
    /// Runs for ever. `ready` turns true once the Handlers have been listed, whatever state they are in.
    pub async fn run(self, ready: Arc<AtomicBool>) {
        let (api, period) = (self.loader.engine.api().urgent(true), self.watch_timeout);
        let target = Target { labels: self.selector.clone(), ..Target::new(handlers().clone(), None) };
        let mut keepers =
            Keepers { context: Arc::new(Context { serve: self, overlaps: Overlaps::default() }), all: BTreeMap::new() };
        let (mut failures, mut told) = (0, String::new());
        loop {
            let began = Instant::now();
            let session = async {
                let mut listed = Vec::new();
                let mut version = watch::list(&api, &Request::of(Verb::List, &target), Shape::default(), |page| {
                    listed.extend(page);
                    Ok(())
                })
                .await?;
                keepers.replace(listed);
                if !ready.swap(true, Ordering::Relaxed) {
                    tracing::info!("serving Handlers");
                }
                watch::follow(&api, &target, &mut version, period, |object, deleted| {
                    keepers.observe(object, deleted);
                    Ok(())
                })
                .await
            };
            match session.await.map_err(explain) {
                Err(message) if message != told => {
                    tracing::warn!("cannot watch Handlers: {message}");
                    told = message;
                }
                Err(_) => {}
                Ok(()) => told.clear(),
            }
            failures = if began.elapsed() > Duration::from_secs(5) { 0 } else { failures + 1 };
            tokio::time::sleep(watch::pause_after(failures, Duration::from_secs(5))).await;
        }
    }
}

fn explain(failure: ApiError) -> String {
    match failure.error.reason.as_str() {
        reason::UNKNOWN_KIND => {
            "the Handler CRD is not installed. Run: trimtab install --crds | kubectl apply -f -".into()
        }
        reason::FORBIDDEN => failure.error.message.replace("`trimtab manifests`", "`trimtab install`"),
        _ => failure.error.message,
    }
}

impl Keepers {
    fn replace(&mut self, mut listed: Vec<Arc<Object>>) {
        let present: HashSet<&Name> = listed.iter().map(|object| object.name()).collect();
        let gone = self
            .all
            .iter()
            .filter(|(name, _)| !present.contains(name))
            .map(|(_, keeper)| keeper.borrow().object.clone());
        gone.collect::<Vec<_>>().into_iter().for_each(|object| self.observe(object, true));
        // Oldest first, so that none is admitted only to be pushed out by the next.
        listed.sort_by_cached_key(|object| seniority(object));
        listed.into_iter().for_each(|object| self.observe(object, false));
    }

    fn observe(&mut self, object: Arc<Object>, deleted: bool) {
        let name = object.name().clone();
        match self.all.get(&name) {
            _ if deleted => drop(self.all.remove(&name)),
            // A namesake has the same keeper, so that the old handler is gone before the new one starts.
            Some(keeper) => return keeper.send_modify(|wanted| wanted.object = object),
            None => {
                let admitted = self.of_tenant(&name).count() < self.context.serve.handlers_per_tenant;
                // Here, so that it is listed before the host says that it is ready.
                let standing =
                    Standing { is_loading: true, had_webhooks: has_webhooks(&object), ..Standing::default() };
                let tenant = name.namespace().unwrap_or_default().into();
                let listing = self.context.serve.loader.engine.list(name.to_string(), tenant, standing);
                let (keeper, wanted) = channel::channel(Wanted { object, admitted });
                tokio::spawn(Keeper::run(self.context.clone(), wanted, listing));
                self.all.insert(name.clone(), keeper);
                if admitted {
                    return;
                }
            }
        }
        let mut siblings: Vec<_> = self.of_tenant(&name).collect();
        // A running Handler is never pushed out by one that was made in the same second.
        siblings.sort_by_cached_key(|keeper| {
            let wanted = keeper.borrow();
            (!wanted.admitted, seniority(&wanted.object))
        });
        for keeper in siblings.into_iter().take(self.context.serve.handlers_per_tenant) {
            keeper.send_if_modified(|wanted| !std::mem::replace(&mut wanted.admitted, true));
        }
    }

    fn of_tenant(&self, name: &Name) -> impl Iterator<Item = &channel::Sender<Wanted>> {
        let tenant = self.all.range(Name::new(name.namespace().unwrap_or_default(), "")..);
        tenant.take_while(move |(other, _)| other.namespace() == name.namespace()).map(|(_, keeper)| keeper)
    }
}

/// Those that have run go first, and then the older.
fn seniority(handler: &Object) -> (bool, Option<String>) {
    (trimtab_core::json::member(handler.status(), "digest").is_none(), handler.metadata("creationTimestamp"))
}
