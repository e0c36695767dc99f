//! Watches the cluster's Handlers, and gives each a reconciler.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::watch as channel;
use tokio::task::JoinHandle;
use tokio_util::task::TaskTracker;
use trimtab_core::Target;
use trimtab_core::access::Request;
use trimtab_core::{Name, Object, Shape, json, reason};

use super::overlaps::Overlaps;
use super::reconciler::{Desired, Reconciler, initial_state};
use super::unattended::mark_unattended;
use crate::context::{Context, Serve};
use crate::last_good::{last_good, receipt_holder};
use crate::resource::handlers;
use crate::spec::HandlerSpec;
use trimtab_cluster::reflector::{Reflector, Store};
use trimtab_cluster::{Api, ApiError, watch};

/// Beside another replica, a new one waits so long for modules with webhooks to load before it turns ready.
const LOADING_GRACE: Duration = Duration::from_secs(3);
/// And at most so long for their compiled code.
const LONGEST_PREFETCH: Duration = Duration::from_secs(120);

/// A reconciler ends when its sender is dropped.
struct Reconcilers {
    context: Arc<Context>,
    all: BTreeMap<Name, channel::Sender<Desired>>,
    /// Each name's latest reconciler, which may still be ending.
    tasks: HashMap<Name, JoinHandle<()>>,
    /// The Handlers that the selector leaves to other hosts.
    elsewhere: HashSet<String>,
    prefetches: TaskTracker,
    /// Taken after the first list.
    ready: Option<Arc<AtomicBool>>,
}

impl Serve {
    /// Runs for ever. `ready` turns true soon after the Handlers have been listed, whatever state they are in.
    pub async fn run(self, ready: Arc<AtomicBool>) {
        let api = self.loader.engine.api().urgent(true);
        let mut reflector = Reflector::new(Target::new(handlers().clone(), None), self.watch_timeout);
        let mut reconcilers = Reconcilers {
            context: Arc::new(Context { serve: self, overlaps: Overlaps::default() }),
            all: BTreeMap::new(),
            tasks: HashMap::new(),
            elsewhere: HashSet::new(),
            prefetches: TaskTracker::new(),
            ready: Some(ready),
        };
        let mut told = String::new();
        loop {
            let ended = reflector.session(&api, &mut reconcilers).await;
            if ended.is_err() {
                reconcilers.context.serve.loader.engine.set_handlers_elsewhere(None);
            }
            match ended.map_err(explain) {
                Err(message) if message != told => {
                    tracing::warn!("cannot watch Handlers: {message}");
                    told = message;
                }
                Err(_) => {}
                Ok(()) => told.clear(),
            }
            tokio::time::sleep(reflector.pause()).await;
        }
    }
}

impl Store for Reconcilers {
    async fn relist(&mut self, api: &Api, request: &Request) -> Result<String, ApiError> {
        let mut listed = Vec::new();
        let take = |page| {
            listed.extend(page);
            Ok(())
        };
        let version = watch::list(api, request, Shape::default(), take).await?;
        self.replace(listed);
        if let Some(ready) = self.ready.take() {
            tokio::spawn(turn_ready(self.context.clone(), std::mem::take(&mut self.prefetches), ready));
        }
        Ok(version)
    }

    fn observe(&mut self, object: Arc<Object>, deleted: bool) -> trimtab_core::Result<()> {
        self.update(object, deleted);
        Ok(())
    }
}

/// A replica that is alone serves each tenant as soon as it can. Beside another it first takes that one's compiled
/// code, so that a rolling update does not end the only replica that can answer. No module's behaviour lengthens this.
async fn turn_ready(context: Arc<Context>, prefetches: TaskTracker, ready: Arc<AtomicBool>) {
    let Serve { directory, loader, .. } = &context.serve;
    if let Some(directory) = directory
        && directory.refresh().await
        && !directory.other_replicas().is_empty()
    {
        prefetches.close();
        let _ = tokio::time::timeout(LONGEST_PREFETCH, prefetches.wait()).await;
        let _ = tokio::time::timeout(LOADING_GRACE, loader.engine.webhooks_loaded()).await;
    }
    ready.store(true, Ordering::Relaxed);
    tracing::info!("serving Handlers");
}

fn explain(failure: ApiError) -> String {
    match failure.error.reason.as_str() {
        reason::UNKNOWN_KIND => {
            "the Handler CRD is not installed. Run: trimtab install --crds | kubectl apply -f -".into()
        }
        _ => failure.error.granted_by("trimtab install").to_string(),
    }
}

impl Reconcilers {
    fn replace(&mut self, mut listed: Vec<Arc<Object>>) {
        let present: HashSet<&Name> = listed.iter().map(|object| object.name()).collect();
        let gone = self
            .all
            .iter()
            .filter(|(name, _)| !present.contains(name))
            .map(|(_, reconciler)| reconciler.borrow().object.clone());
        gone.collect::<Vec<_>>().into_iter().for_each(|object| self.update(object, true));
        // Oldest first, so that none is admitted only to be pushed out by the next.
        listed.sort_by_cached_key(|object| seniority(object));
        self.elsewhere = listed.iter().filter(|it| !self.selects(it)).map(|it| it.name().to_string()).collect();
        listed.into_iter().for_each(|object| self.update(object, false));
        self.publish_elsewhere();
    }

    fn selects(&self, handler: &Object) -> bool {
        self.context.serve.selects(handler)
    }

    fn publish_elsewhere(&self) {
        self.context.serve.loader.engine.set_handlers_elsewhere(Some(self.elsewhere.clone()));
    }

    fn start(&mut self, object: Arc<Object>, admitted: bool) {
        let (name, context) = (object.name().clone(), self.context.clone());
        // Here, so that it is registered before the host says that it is ready.
        let tenant = name.namespace().unwrap_or_default().into();
        let registration = context.serve.loader.engine.register(name.to_string(), tenant, initial_state(&object));
        let (reconciler, wanted) = channel::channel(Desired { object, admitted, is_deleted: false });
        let predecessor = self.tasks.remove(&name);
        let task = tokio::spawn(async move {
            if let Some(predecessor) = predecessor {
                let _ = predecessor.await;
            }
            Reconciler::run(context, wanted, registration).await;
        });
        self.tasks.insert(name.clone(), task);
        self.all.insert(name, reconciler);
    }

    fn stop(&mut self, object: Arc<Object>, is_deleted: bool) {
        let Some(reconciler) = self.all.remove(object.name()) else { return };
        reconciler.send_modify(|wanted| wanted.is_deleted = is_deleted);
        self.tasks.retain(|_, task| !task.is_finished());
        if !is_deleted {
            let api = self.context.serve.loader.engine.api().clone();
            let message = "Its labels no longer match the selector of the host that ran it, and no other has taken it.";
            tokio::spawn(async move { mark_unattended(&api, &object, message).await });
        }
    }

    /// Every replica keeps the compiled code of every Handler, so that it can take over without compiling.
    fn prefetch(&self, object: &Object) {
        let digest_of =
            |handler: &Object| json::member(handler.status(), "digest").and_then(json::text).map(String::from);
        let known = self.all.get(object.name()).and_then(|reconciler| digest_of(&reconciler.borrow().object));
        if let Some(digest) = digest_of(object).filter(|digest| Some(digest) != known.as_ref()) {
            let (serve, spec) = (&self.context.serve, json::member(object.json(), "spec").unwrap_or("{}"));
            let trust = HandlerSpec::parse(spec).and_then(|spec| serve.trust(&spec)).ok();
            let holder =
                last_good(object).zip(trust).map(|(last, trust)| receipt_holder(object.uid(), &last.recipe, &trust));
            let loader = serve.loader.clone();
            self.prefetches.spawn(async move { loader.compiler.prefetch(&digest, holder.as_deref()).await });
        }
    }

    fn update(&mut self, object: Arc<Object>, deleted: bool) {
        let (name, is_elsewhere) = (object.name().clone(), !deleted && !self.selects(&object));
        // Before a reconciler stops and after one starts, so that a Handler that moves never seems to be gone.
        if is_elsewhere && self.elsewhere.insert(name.to_string()) {
            self.publish_elsewhere();
        }
        if deleted || is_elsewhere {
            self.stop(object, deleted);
        } else {
            self.prefetch(&object);
            match self.all.get(&name) {
                // A namesake has the same reconciler, so that the old handler is gone before the new one starts.
                Some(reconciler) => return reconciler.send_modify(|wanted| wanted.object = object),
                None => {
                    let has_room = self.of_tenant(&name).count() < self.context.serve.handlers_per_tenant;
                    self.start(object, has_room);
                }
            }
        }
        if !is_elsewhere && self.elsewhere.remove(&name.to_string()) {
            self.publish_elsewhere();
        }
        let mut siblings: Vec<_> = self.of_tenant(&name).collect();
        // A running Handler is never pushed out by one that was made in the same second.
        siblings.sort_by_cached_key(|reconciler| {
            let wanted = reconciler.borrow();
            (!wanted.admitted, seniority(&wanted.object))
        });
        for reconciler in siblings.into_iter().take(self.context.serve.handlers_per_tenant) {
            reconciler.send_if_modified(|wanted| !std::mem::replace(&mut wanted.admitted, true));
        }
    }

    fn of_tenant(&self, name: &Name) -> impl Iterator<Item = &channel::Sender<Desired>> {
        let tenant = self.all.range(Name::new(name.namespace().unwrap_or_default(), "")..);
        let all = tenant
            .take_while(move |(other, _)| other.namespace() == name.namespace())
            .map(|(_, reconciler)| reconciler);
        all.filter(|reconciler| !self.context.serve.is_converter(&reconciler.borrow().object))
    }
}

/// Those that have run go first, and then the older.
fn seniority(handler: &Object) -> (bool, Option<String>) {
    (json::member(handler.status(), "digest").is_none(), handler.metadata("creationTimestamp"))
}
