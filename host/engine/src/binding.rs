//! Binds a plan's controllers to their kinds and watches, and keeps the plan's health true.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures::future::join_all;
use trimtab_cluster::watch::pause_after;
use trimtab_core::access::{Gate, PatchType, Request, Verb};
use trimtab_core::cache::{Primaries, Unreadable};
use trimtab_core::{ControllerId, Error, Resource, Result, StreamId, Target, reason};
use trimtab_telemetry::metrics::ControllerMetrics;

use crate::handler::{Controller, Handler, Installation};
use crate::{ControllerPlan, Engine, Plan};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Starting,
    /// Every controller sees its primaries.
    Ready,
    Blocked(Error),
}

/// The requests that the host makes for a controller must pass the gate like any other.
fn check_primary(gate: &Gate, plan: &ControllerPlan, resource: &Arc<Resource>) -> Result<()> {
    let patch = plan.primaries.finalizer.as_ref().map(|_| Verb::Patch(PatchType::Merge));
    let namespace = gate.scope().spans(resource).first().copied().flatten();
    let verbs = [Verb::Get, Verb::List, Verb::Watch].into_iter().chain(patch);
    let needed: Vec<&str> = verbs.flat_map(Verb::rights).copied().collect();
    gate.check_rights(&Request::collection(Verb::List, resource, namespace), &needed)?;
    if plan.failure_condition.is_some() {
        let status =
            Request::collection(Verb::Patch(PatchType::Merge), resource, namespace).subresource(Some("status"));
        gate.check_rights(&status, &["patch"]).map_err(|error| error.within("for its failureCondition"))?;
    }
    if !resource.watchable {
        return Err(Error::refusal(
            reason::NOT_DECLARED,
            format!("{} cannot be watched, so it cannot be a primary kind", resource.kind),
        ));
    }
    Ok(())
}

impl Engine {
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
    pub(super) async fn monitor(self: Arc<Self>, installation: Arc<Installation>, ids: Vec<ControllerId>) {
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
                self.stranded(ids).into_iter().for_each(|stranded| stranded.log(self));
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
