//! Installs a handler, swaps its plan, pauses it and removes it.
//!
//! Invariant: a controller's queue, and the watches that it may still read, outlive a swap.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::future::join_all;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::Target;
use trimtab_core::access::{Gate, PatchType, Request, Verb};
use trimtab_core::cache::{Primaries, Unreadable};
use trimtab_core::{ControllerId, Error, Resource, Result, StreamId, Tenant, reason};

use super::handler::{Controller, Handler, Installation};
use super::stranded::Stranded;
use super::{ControllerPlan, Engine, Plan, Shard};
use trimtab_cluster::watch::pause_after;
use trimtab_telemetry::metrics::ControllerMetrics;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Starting,
    /// Every controller sees its primaries.
    Ready,
    Blocked(Error),
}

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

/// The requests that the host makes for a controller must pass the gate like any other.
fn check_primary(gate: &Gate, plan: &ControllerPlan, resource: &Arc<Resource>) -> Result<()> {
    let patch = plan.primaries.finalizer.as_ref().map(|_| Verb::Patch(PatchType::Merge));
    let namespace = gate.scope().spans(resource).first().copied().flatten();
    let verbs = [Verb::Get, Verb::List, Verb::Watch].into_iter().chain(patch);
    let needed: Vec<&str> = verbs.flat_map(Verb::rights).copied().collect();
    gate.check_rights(&Request::collection(Verb::List, resource, namespace), &needed)?;
    if !resource.watchable {
        return Err(Error::refusal(
            reason::NOT_DECLARED,
            format!("{} cannot be watched, so it cannot be a primary kind", resource.kind),
        ));
    }
    Ok(())
}

impl Engine {
    pub fn deploy(self: &Arc<Self>, name: String, tenant: Tenant, shard: Option<Shard>) -> ControllerSet {
        let id = self.locked.lock().state.add_handler(tenant.clone());
        let handler = Arc::new(Handler::new(self, id, name, tenant, shard));
        self.locked.lock().handlers.insert(handler.name.clone(), handler.clone());
        ControllerSet { engine: self.clone(), handler, controllers: BTreeMap::new(), current: None }
    }

    /// Refuses a plan that could never run, before it replaces one that does. A kind that cannot be
    /// found now is left to be waited for.
    pub async fn vet(&self, plan: &Plan) -> Result<()> {
        let (api, gate) = (self.api.acting_as(plan.access.account.clone(), Vec::new()), plan.gate());
        for controller in &plan.program.controllers {
            let found = self.discovery.resolve(&api, &controller.api_version, &controller.kind);
            if let Ok(Ok(resource)) = tokio::time::timeout(Duration::from_secs(5), found).await {
                check_primary(&gate, controller, &resource)?;
            }
        }
        Ok(())
    }

    /// Finds a controller's kind and starts its watches. From here on its keys run on `installation`.
    async fn bind(
        self: &Arc<Self>,
        installation: &Arc<Installation>,
        id: ControllerId,
        plan: &ControllerPlan,
    ) -> Result<Vec<StreamId>> {
        let resource = self.discovery.resolve(&installation.api, &plan.api_version, &plan.kind).await?;
        check_primary(&installation.gate, plan, &resource)?;
        let finalizers = Request::collection(Verb::Update, &resource, None).subresource(Some("finalizers"));
        let handler = &installation.handler;
        // Under `run` and `dev` a handler has only its module's name, so its selector tells it from its twins.
        let is_named = handler.name.contains('/') || plan.primaries.selector.to_string().is_empty();
        let owner =
            if is_named { handler.name.clone() } else { format!("{}[{}]", handler.name, plan.primaries.selector) };
        let primaries = Arc::new(Primaries { owner, ..Primaries::clone(&plan.primaries) });
        let plan = &ControllerPlan { primaries, ..plan.clone() };
        self.change(|locked, now| {
            let is_current =
                locked.installations.get(&handler.id).is_some_and(|current| Arc::ptr_eq(current, installation));
            if !is_current || installation.retired.load(Ordering::SeqCst) {
                return Err(Error::unavailable("the handler has been replaced"));
            }
            // An object that leaves a watch's selector is never seen again, and so could not be finalized.
            let labels = if plan.primaries.finalizer.is_none() { plan.labels.as_str() } else { "" };
            let targets = installation.gate.scope().spans(&resource).into_iter();
            let targets =
                targets.map(|namespace| Target { labels: labels.into(), ..Target::new(resource.clone(), namespace) });
            let sources: Vec<StreamId> =
                targets.map(|target| self.attach(locked, installation, &target)).collect::<Result<_>>()?;
            let controller = Controller {
                id,
                name: plan.name.as_str().into(),
                installation: installation.clone(),
                plan: plan.clone(),
                blocks_deletion: installation.gate.declares("update", &finalizers),
                resource,
                metrics: ControllerMetrics::new(&plan.name, &handler.name),
            };
            locked.controllers.insert(id, Arc::new(controller));
            locked.state.set_primaries(id, sources.clone(), plan.primaries.clone(), now);
            locked.state.configure(id, plan.workers, plan.resync, now);
            Ok(sources)
        })
    }

    /// Binds the controllers, and then keeps the installation's health true and tells what blocks them.
    async fn monitor(self: Arc<Self>, installation: Arc<Installation>, ids: Vec<ControllerId>) {
        let (handler, program) = (&installation.handler, &installation.plan.program);
        let mut changes = handler.changed.subscribe();
        let mut bound: Vec<Result<Vec<StreamId>>> = ids.iter().map(|_| Err(Error::unavailable(""))).collect();
        for failures in 0.. {
            // Side by side, so that a kind whose discovery hangs holds up no other.
            let unbound =
                bound.iter_mut().zip(&ids).zip(&program.controllers).filter(|((sources, _), _)| sources.is_err());
            let (engine, installation) = (&self, &installation);
            let mut binds = Vec::new();
            for ((sources, id), plan) in unbound {
                binds.push(async move { *sources = engine.bind(installation, *id, plan).await });
            }
            join_all(binds).await;
            let retry = tokio::time::sleep(pause_after(failures, Duration::from_secs(5)));
            tokio::pin!(retry);
            loop {
                let now = self.health_of(handler, &mut bound);
                let before = std::mem::replace(&mut *installation.health.lock(), now.clone());
                if before != now {
                    self.announce(installation, &ids, &before, &now);
                    handler.changed.send_replace(());
                }
                tokio::select! {
                    _ = changes.changed() => {}
                    () = &mut retry, if bound.iter().any(Result::is_err) => break,
                }
            }
        }
    }

    /// Unbinds a controller whose kind has gone, as it may come back under another plural or scope.
    fn health_of(&self, handler: &Handler, bound: &mut [Result<Vec<StreamId>>]) -> Health {
        let (locked, now) = (self.locked.lock(), Instant::now());
        let (mut blocked, mut health) = (None, Health::Ready);
        for sources in bound {
            let mut trouble = sources.as_ref().err().cloned();
            // A watch that was taken back for another tenant is asked for again.
            if sources.iter().flatten().any(|source| !locked.state.is_user(handler.id, *source)) {
                *sources = Err(Error::limit(
                    "a watch of its primaries was given up for other tenants, as this one held the most. Give the \
                     Handler the whole cluster in place of many namespaces, or raise the host's --memory-limit or \
                     --max-total-watches",
                ));
                trouble = sources.as_ref().err().cloned();
            }
            for source in sources.iter().flatten() {
                match locked.state.readable(handler.id, *source, now) {
                    Ok(()) => {}
                    Err(Unreadable::Pending) => health = Health::Starting,
                    Err(Unreadable::Failed(error)) => trouble = trouble.or(Some(error)),
                }
            }
            if let Some(gone) = trouble.as_ref().filter(|error| error.is(reason::UNKNOWN_KIND)) {
                *sources = Err(gone.clone());
            }
            blocked = blocked.or(trouble);
        }
        blocked.map_or(health, Health::Blocked)
    }

    fn announce(&self, installation: &Installation, ids: &[ControllerId], before: &Health, now: &Health) {
        let handler = &installation.handler;
        match now {
            Health::Blocked(error) if error.refusal => {
                handler.tell(error);
                self.stranded(ids).iter().for_each(Stranded::log);
            }
            Health::Ready if matches!(before, Health::Blocked(_)) => {
                tracing::info!(handler = handler.name, "handler recovered")
            }
            // An outage is told once by each watch, and not by every handler too.
            Health::Blocked(error)
                if ids.first().is_some_and(|id| !self.locked.lock().controllers.contains_key(id)) =>
            {
                handler.tell(error);
            }
            _ => {}
        }
    }
}

impl ControllerSet {
    /// Starts `plan`, or swaps it in. Runs under way finish on the old module.
    pub fn install(&mut self, plan: Plan) {
        let same_access = self.current.take_if(|current| current.installation.plan.access == plan.access);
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
            self.stranded().iter().for_each(Stranded::log);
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

    /// Whether its namespace's deletion must wait for clean-up that the namespace's conditions do not show.
    pub fn holds_namespace(&self) -> bool {
        self.handler.namespace_hold.is_held()
    }

    /// Marked whenever `health` or `problems` may have changed.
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
        let mut locked = self.engine.locked.lock();
        locked.state.remove_handler(self.handler.id);
        // Its successor may have taken the name already.
        if locked.handlers.get(&self.handler.name).is_some_and(|named| named.id == self.handler.id) {
            locked.handlers.remove(&self.handler.name);
        }
    }
}
