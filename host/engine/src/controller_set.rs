//! Installs a handler, swaps its plan, pauses it and removes it.
//!
//! Invariant: a controller's queue, and the watches that it may still read, outlive a swap.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::failing::Summary;
use trimtab_core::{ControllerId, Error, Resource};

use crate::handler::{Handler, Installation};
use crate::stranded::Stranded;
use crate::{ControllerPlan, Engine, Health, Plan};

/// One installed handler. Dropping it removes the handler, and deletes nothing in the cluster.
pub struct ControllerSet {
    engine: Arc<Engine>,
    handler: Arc<Handler>,
    /// By name, kind and API version: a controller of another kind is another controller.
    controllers: BTreeMap<[String; 3], ControllerId>,
    current: Option<Current>,
}

struct Current {
    installation: Arc<Installation>,
    _monitor: AbortOnDropHandle<()>,
    _namespace_watch: Option<AbortOnDropHandle<()>>,
}

impl ControllerSet {
    pub(super) fn new(engine: Arc<Engine>, handler: Arc<Handler>) -> Self {
        Self { engine, handler, controllers: BTreeMap::new(), current: None }
    }

    /// Starts `plan`, or swaps it in. Runs under way finish on the old module.
    pub fn install(&mut self, plan: Plan) {
        let same_access = self.current.take_if(|current| current.installation.plan.access.reaches_same(&plan.access));
        let revoked = same_access.map(|current| current.installation.revoked.clone()).unwrap_or_default();
        if let Some(Current { installation: old, .. }) = self.current.take() {
            let same_reads =
                (&old.plan.access.account, &old.plan.access.scope) == (&plan.access.account, &plan.access.scope);
            self.revoke(&old, !same_reads);
        }
        let installation = Arc::new(Installation::new(&self.engine, self.handler.clone(), plan, revoked));
        let program = &installation.plan.program;
        let keys: Vec<[String; 3]> =
            program.controllers.iter().map(|c| [&c.name, &c.kind, &c.api_version].map(String::clone)).collect();
        self.remove_controllers(|key| !keys.contains(key));
        let ids: Vec<ControllerId> = self.engine.change(|locked, now| {
            locked.installations.insert(self.handler.id, installation.clone());
            let mut id_of = |key| {
                let id = *self.controllers.entry(key).or_insert_with(|| locked.state.add_controller(self.handler.id));
                // No run starts on the old plan from here on.
                locked.state.configure(id, 0, Duration::MAX, now);
                id
            };
            keys.into_iter().map(&mut id_of).collect()
        });
        self.handler.controllers.lock().clone_from(&ids);
        let (module, version) = (&program.descriptor.name, &program.descriptor.version);
        tracing::info!(handler = self.handler.name, module, version, digest = program.digest, "handler started");
        let monitor = self.engine.io.spawn(self.engine.clone().monitor(installation.clone(), ids));
        let may_hold = installation.plan.access.account.is_some()
            && program.controllers.iter().any(|controller| controller.primaries.finalizer.is_some());
        let watch = || self.engine.io.spawn(self.engine.clone().await_namespace_deletion(self.handler.clone()));
        let _namespace_watch = may_hold.then(watch).map(AbortOnDropHandle::new);
        self.current = Some(Current { installation, _monitor: AbortOnDropHandle::new(monitor), _namespace_watch });
    }

    /// Ends its runs' access and its reads, and keeps its queues.
    pub fn pause(&mut self) {
        if let Some(current) = self.current.take() {
            self.stranded().into_iter().for_each(|stranded| stranded.log(&self.engine));
            self.revoke(&current.installation, true);
        }
    }

    /// Its Handler has been deleted. Says so on each object that it can no longer finalize.
    pub fn record_deletion(&self) {
        self.stranded().into_iter().for_each(|stranded| stranded.record_events(&self.engine));
    }

    /// Hands the handler over: starts no more runs, waits for those under way while it may still write, and removes it.
    pub async fn drain(mut self) {
        let Some(Current { installation, .. }) = self.current.take() else { return };
        self.engine.change(|locked, now| {
            self.controllers.values().for_each(|id| locked.state.configure(*id, 0, Duration::MAX, now));
            installation.retired.store(true, Ordering::SeqCst);
        });
        let is_busy = || {
            let (locked, now) = (self.engine.locked.lock(), Instant::now());
            self.controllers.values().any(|id| locked.state.queue_stats(*id, now).running > 0)
        };
        while is_busy() && self.handler.shard.as_ref().is_none_or(|shard| shard.fence.is_open()) {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.revoke(&installation, true);
    }

    pub fn plan(&self) -> Option<&Plan> {
        self.current.as_ref().map(|current| &current.installation.plan)
    }

    pub fn health(&self) -> Health {
        self.current.as_ref().map_or(Health::Starting, |current| current.installation.health.lock().clone())
    }

    /// The refusals that the last runs of its keys met.
    pub fn problems(&self) -> Vec<Error> {
        self.handler.problems.lock().active()
    }

    /// The keys whose last run failed.
    pub fn failing(&self) -> Summary {
        self.current.as_ref().map(|_| self.handler.failing.lock().summary()).unwrap_or_default()
    }

    /// Whether its namespace's deletion must wait for clean-up that the namespace's conditions do not show.
    pub fn holds_namespace(&self) -> bool {
        self.handler.namespace_hold.is_held()
    }

    /// Marked whenever `health`, `problems` or `failing` may have changed.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.handler.changed.subscribe()
    }

    /// Each controller whose kind has been found.
    pub fn primaries(&self) -> Vec<(ControllerPlan, Arc<Resource>)> {
        let locked = self.engine.locked.lock();
        let bound = self.controllers.values().filter_map(|id| locked.controllers.get(id));
        bound.map(|controller| (controller.plan.clone(), controller.resource.clone())).collect()
    }

    /// None if the host is stopping, as another will carry on.
    fn stranded(&self) -> Vec<Stranded> {
        let ids: Vec<ControllerId> =
            self.controllers.values().copied().filter(|_| !self.engine.is_stopping()).collect();
        self.engine.stranded(&ids)
    }

    fn revoke(&self, installation: &Installation, and_reads: bool) {
        installation.revoked.store(true, Ordering::SeqCst);
        self.engine.change(|locked, now| {
            self.controllers.values().for_each(|id| locked.state.configure(*id, 0, Duration::MAX, now));
            if and_reads {
                locked.installations.remove(&self.handler.id);
                for stream in locked.state.detach_all(self.handler.id) {
                    locked.release(self.handler.id, stream);
                }
            }
        });
    }

    fn remove_controllers(&mut self, unwanted: impl Fn(&[String; 3]) -> bool) {
        for (_, id) in self.controllers.extract_if(.., |key, _| unwanted(key)) {
            let controller = self.engine.change(|locked, now| {
                locked.state.remove_controller(id, now);
                locked.controllers.remove(&id)
            });
            controller.inspect(|controller| controller.metrics.remove());
            self.handler.forget_controller(&self.engine, id);
        }
    }
}

impl Drop for ControllerSet {
    fn drop(&mut self) {
        self.pause();
        self.remove_controllers(|_| true);
        self.engine.locked.lock().state.remove_handler(self.handler.id);
    }
}
