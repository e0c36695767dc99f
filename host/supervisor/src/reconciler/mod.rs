//! Keeps one Handler running as its spec says.
//!
//! Invariant: what a Handler may reach follows its spec at once. What it runs follows only when a module
//! has loaded, and until then the last good one goes on.

mod account;
mod grants;
mod leading;
mod leftovers;
mod lifecycle;
mod load;
mod pacing;
mod report;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::Scope;
use trimtab_core::text::is_dns_name;
use trimtab_core::{Error, Name, Object, Result, json};

use super::last_good::{LoadedModule, last_good};
use super::overlaps::{Claim, ClaimHolder};
use super::spec::INVALID_SPEC;
use super::status::{Readiness, generation, is_ready};
use super::{HandlerSpec, Recipe};
use crate::context::Context;
use lifecycle::{Action, Carry, Event, Lifecycle, Verdict};
use load::{Attempt, Load};
pub use report::initial_state;
use trimtab_cluster::Account;
use trimtab_engine::{Access, ControllerSet, Health, Plan, Registration};
use trimtab_fetch::Trust;

/// A load that ends sooner never shows as `Loading`.
const LOADING_GRACE: Duration = Duration::from_secs(1);
/// The same after a restart or a change of leader, if the Handler was Ready.
const TAKEOVER_GRACE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Desired {
    pub object: Arc<Object>,
    /// False past its tenant's ceiling.
    pub admitted: bool,
    /// The Handler has been deleted, and not only left to another host.
    pub is_deleted: bool,
}

pub struct Reconciler {
    context: Arc<Context>,
    name: Name,
    wanted: Desired,
    registration: Registration,
    controllers: ControllerSet,
    leading: Option<leading::Leading>,
    /// The spec's access, or why the handler must not run at all.
    access: Result<Access>,
    recipe: Recipe,
    lifecycle: Lifecycle<LoadedModule>,
    loading: Option<AbortOnDropHandle<Attempt>>,
    injection: webhooks::Injection,
    leftovers: leftovers::Leftovers,
    grants: grants::Review,
    /// An error in reading the CA bundle. It is reported, and the handler keeps running.
    ca_problem: Option<Error>,
    claim: ClaimHolder,
    /// The trouble that was last logged.
    told: Option<Error>,
}

impl Reconciler {
    /// Ends as soon as the sender of `updates` is dropped, whatever it is waiting for.
    pub async fn run(context: Arc<Context>, mut updates: watch::Receiver<Desired>, registration: Registration) {
        let mut reconciler = Self::new(context, updates.borrow_and_update().clone(), registration);
        let mut last = updates.clone();
        tokio::select! {
            biased;
            _ = last.wait_for(|_| false) => {}
            () = reconciler.reconcile_loop(updates) => {}
        }
        if last.borrow().is_deleted && reconciler.leading.is_some() {
            reconciler.controllers.record_deletion();
        }
        tracing::info!(handler = reconciler.name.to_string(), "handler removed");
    }

    fn new(context: Arc<Context>, wanted: Desired, registration: Registration) -> Self {
        let (name, now) = (wanted.object.name().clone(), Instant::now());
        Self {
            access: Err(Error::unavailable("not checked yet")),
            recipe: Recipe::default(),
            lifecycle: Lifecycle::new(context.serve.loader.engine.poll_interval(), now),
            injection: webhooks::Injection::default(),
            leftovers: leftovers::Leftovers::default(),
            grants: grants::Review::default(),
            loading: None,
            ca_problem: None,
            claim: ClaimHolder::new(context.overlaps.clone(), name.clone()),
            told: None,
            context,
            name,
            wanted,
            controllers: registration.deploy(None),
            registration,
            leading: None,
        }
    }

    async fn reconcile_loop(&mut self, mut updates: watch::Receiver<Desired>) {
        let mut tenures = self.context.serve.leadership.over(&self.name);
        let (mut lacks_changed, mut injected) = (self.grants.changes(), self.injection.problem.subscribe());
        let (mut leftovers_changed, mut webhook_failures) =
            (self.leftovers.findings.subscribe(), self.registration.webhook_failures.changes());
        loop {
            let tenure = tenures.borrow_and_update().clone();
            self.follow(tenure).await;
            self.step(Event::IsStandby(self.is_standby()));
            if self.lifecycle.next_check() <= Instant::now() {
                self.check().await;
            }
            let mut health = self.controllers.changes();
            if self.leading.is_some() {
                self.converge();
            }
            self.inject();
            self.follow_leftovers();
            let was_ready = is_ready(&self.wanted.object, "True");
            let grace = self.lifecycle.changed_at() + if was_ready { TAKEOVER_GRACE } else { LOADING_GRACE };
            let in_grace = Instant::now() < grace;
            let state = self.state();
            let report = self.report(&state);
            self.registration.set(state);
            let is_news = !(in_grace && matches!(report.readiness, Readiness::Loading));
            if let Some(leading) =
                self.leading.as_ref().filter(|_| is_news && !self.context.serve.loader.engine.is_stopping())
            {
                leading.publish(&self.wanted.object, report);
            }
            let next_check = self.lifecycle.next_check();
            let next_check = self.record_webhook_failure().map_or(next_check, |again| again.min(next_check));
            tokio::select! {
                update = updates.changed() => match update {
                    Ok(()) => {
                        self.update(updates.borrow_and_update().clone());
                        self.registration.set(self.state());
                    }
                    Err(_) => return,
                },
                attempt = async { self.loading.as_mut()?.await.ok() }, if self.loading.is_some() => self.end_load(attempt),
                _ = tenures.changed() => {}
                _ = health.changed() => {}
                _ = lacks_changed.changed() => {}
                _ = injected.changed() => {}
                _ = leftovers_changed.changed() => {}
                _ = webhook_failures.changed() => {}
                () = self.claim.rivals_changed() => {}
                () = tokio::time::sleep_until(if in_grace { grace.min(next_check) } else { next_check }) => {}
            }
        }
    }

    fn update(&mut self, wanted: Desired) {
        let old = std::mem::replace(&mut self.wanted, wanted);
        let identity = |wanted: &Desired| {
            (wanted.object.uid().to_owned(), generation(&wanted.object), wanted.admitted, wanted.object.terminating())
        };
        let is_outdated = self.leader_pinned_another(&old.object);
        if identity(&old) == identity(&self.wanted) && !is_outdated {
            return;
        }
        let parsed = self.parse().ok();
        let is_distrusted = |((.., trust), good): (&(_, _, Trust), &LoadedModule)| trust.unmet(&good.signers).is_some();
        let must_drop = old.object.uid() != self.wanted.object.uid()
            || parsed.as_ref().zip(self.lifecycle.current()).is_some_and(is_distrusted);
        if must_drop || identity(&old) != identity(&self.wanted) {
            self.step(Event::SpecChanged(if must_drop { Carry::Drop } else { Carry::Keep }));
        }
        if is_outdated {
            self.step(Event::LeaderMovedOn);
        }
        // At once, and not after `check`'s requests, which could be slow. Only another account must wait for them.
        if let (Some((_, wanted, _)), Ok(access)) = (&parsed, &mut self.access) {
            access.scope = wanted.scope.clone();
        }
        let running = self.controllers.plan().map(|plan| &plan.access).filter(|_| self.lifecycle.current().is_some());
        match parsed.zip(running) {
            Some(((_, access, _), running)) if access.account == running.account => {
                self.access = Ok(Access { ca_bundle: running.ca_bundle.clone(), ..access });
                self.converge();
            }
            _ => self.controllers.pause(),
        }
    }

    /// A standby resolves tags too, and must be ready with the digest that the leader found.
    fn leader_pinned_another(&self, before: &Object) -> bool {
        let pin = |handler: &Object| json::at(handler.status(), "image").and_then(json::text).map(String::from);
        let ours = || Some(self.lifecycle.current()?.image.as_ref()?.to_string());
        let theirs = pin(&self.wanted.object);
        self.controllers.plan().is_none() && theirs.is_some() && theirs != pin(before) && theirs != ours()
    }

    /// The spec, its access without the CA bundle, and who must have signed its module.
    fn parse(&self) -> Result<(HandlerSpec, Access, Trust)> {
        let (serve, tenant) = (&self.context.serve, self.name.namespace().unwrap_or_default());
        if !self.wanted.admitted && !serve.is_converter(&self.wanted.object) {
            let most = serve.handlers_per_tenant;
            let message = format!(
                "namespace {tenant} already has {most} Handlers. Delete one, or raise the host's --max-handlers-per-tenant"
            );
            return Err(Error::new("TooManyHandlers", message));
        }
        let spec = HandlerSpec::parse(json::member(self.wanted.object.json(), "spec").unwrap_or("{}"))?;
        if spec.suspend {
            return Err(Error::new("Suspended", "spec.suspend is true"));
        }
        // With no name the requests would go out as the host.
        if !is_dns_name(&spec.service_account_name) {
            return Err(Error::new(INVALID_SPEC, "spec.serviceAccountName must name a ServiceAccount"));
        }
        let namespaces = if spec.namespaces.is_empty() { &[tenant.to_owned()][..] } else { &spec.namespaces };
        let access = Access {
            account: Some(Account { namespace: tenant.into(), name: spec.service_account_name.clone() }),
            scope: Scope::of(namespaces)
                .map_err(|error| Error::new(INVALID_SPEC, format!("spec.namespaces: {error}")))?,
            egress: serve.loader.ceilings.egress(&spec.egress),
            ca_bundle: String::new(),
            record: spec.record,
        };
        let trust = serve.trust(&spec)?;
        Ok((spec, access, trust))
    }

    /// Looks at all that the Handler depends on and no watch reports: its account, its CA bundle and its module.
    async fn check(&mut self) {
        let (began, mut trust) = (Instant::now(), Trust::default());
        let verdict = match self.parse() {
            Ok((spec, access, required)) => {
                trust = required;
                self.recipe = spec.recipe();
                self.injection.is_wanted = spec.webhooks.inject_ca;
                self.access = self.verify(&spec, access).await;
                if self.access.is_ok() { Verdict::MayRun } else { Verdict::NotYet }
            }
            Err(error) => {
                self.access = Err(error);
                Verdict::Never
            }
        };
        if self.step(Event::Checked { began, verdict }) == Action::StartLoad
            && let Ok(access) = &self.access
        {
            let held = self.lifecycle.current();
            let load = Load {
                context: self.context.clone(),
                uid: self.wanted.object.uid().into(),
                access: access.clone(),
                recipe: self.recipe.clone(),
                known: self.lifecycle.revision().map(Into::into),
                held: held.cloned(),
                last: held.map(LoadedModule::record).or_else(|| last_good(&self.wanted.object)),
                pacing: self.lifecycle.pacing().clone(),
                trust,
            };
            self.loading = Some(AbortOnDropHandle::new(tokio::spawn(load.run())));
        }
    }

    fn end_load(&mut self, attempt: Option<Attempt>) {
        self.loading = None;
        let needs_retry = self.ca_problem.is_some();
        self.step(attempt.map_or(Event::LoadPanicked, |attempt| Event::LoadEnded { attempt, needs_retry }));
    }

    fn step(&mut self, event: Event<LoadedModule>) -> Action {
        let action = self.lifecycle.step(event, Instant::now());
        if action == Action::CancelLoad {
            self.loading = None;
        }
        action
    }

    /// Makes the engine run the last good program with the spec's access, or nothing.
    fn converge(&mut self) {
        let wanted = self.access.as_ref().ok().zip(self.lifecycle.current());
        let is_current = |plan: &Plan| {
            wanted.is_some_and(|(access, LoadedModule { program, .. })| {
                plan.access == *access && Arc::ptr_eq(&plan.program, program)
            })
        };
        let swaps = !self.controllers.plan().is_some_and(is_current);
        match wanted {
            Some((access, LoadedModule { program, .. })) if swaps => {
                let plan = || Plan { program: program.clone(), access: access.clone() };
                self.controllers.install(plan());
                self.grants.start(self.context.serve.loader.engine.clone(), plan());
            }
            Some(_) => {}
            None => {
                self.controllers.pause();
                self.grants.stop();
            }
        }
        let working = self.controllers.plan().filter(|_| self.controllers.health() == Health::Ready);
        if self.claim.is_held() != working.is_some() || swaps && working.is_some() {
            let claim = working.map(|plan| Claim {
                module: plan.program.descriptor.name.clone(),
                scope: plan.access.scope.clone(),
                controllers: self.controllers.primaries(),
            });
            self.claim.set(claim);
        }
    }
}
