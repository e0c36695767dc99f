//! Keeps one Handler running as its spec says.
//!
//! Invariant: what a Handler may reach follows its spec at once. What it runs follows only when a module
//! has loaded, and until then the last good one goes on.

mod account;
mod duty;
mod grants;
mod leftovers;
mod load;
mod pacing;
mod report;
mod webhooks;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use trimtab_core::access::Scope;
use trimtab_core::text::is_dns_name;
use trimtab_core::{Error, Name, Object, Result, json, reason};

use super::last_good::{Good, last_good};
use super::overlaps::Claim;
use super::spec::INVALID_SPEC;
use super::status::{Readiness, generation, is_ready};
use super::{HandlerSpec, Recipe};
use crate::context::Context;
use load::{Attempt, Load};
use pacing::Pacing;
pub use report::first_standing;
use trimtab_cluster::watch::pause_after;
use trimtab_cluster::{Account, next_poll};
use trimtab_engine::{Access, Deployment, Health, Listing, Plan, Program};
use trimtab_fetch::Trust;
use trimtab_fetch::reason::{REGISTRY_RATE_LIMITED, REGISTRY_TIMEOUT, REGISTRY_UNAVAILABLE};

/// A load that ends sooner never shows as `Loading`.
const LOADING_GRACE: Duration = Duration::from_secs(1);
/// The same after a restart or a change of leader, if the Handler was Ready.
const TAKEOVER_GRACE: Duration = Duration::from_secs(3);

fn is_outage(error: &Error) -> bool {
    [reason::UNAVAILABLE, REGISTRY_UNAVAILABLE, REGISTRY_TIMEOUT, REGISTRY_RATE_LIMITED].iter().any(|it| error.is(it))
}

#[derive(Clone)]
pub struct Wanted {
    pub object: Arc<Object>,
    /// False past its tenant's ceiling.
    pub admitted: bool,
    /// The Handler has been deleted, and not only left to another host.
    pub is_deleted: bool,
}

pub struct Keeper {
    context: Arc<Context>,
    name: Name,
    wanted: Wanted,
    deployment: Deployment,
    duty: Option<duty::Duty>,
    /// The spec's access, or why the handler must not run at all.
    access: Result<Access>,
    recipe: Recipe,
    good: Option<Good>,
    /// A standby's module that is no longer the leader's. Its webhooks answer until the new one has loaded.
    outdated: Option<Arc<Program>>,
    injection: webhooks::Injection,
    leftovers: leftovers::Leftovers,
    pacing: Pacing,
    lacks: watch::Sender<grants::Lacks>,
    reviewing: Option<AbortOnDropHandle<()>>,
    /// How the last load of this generation ended.
    attempt: Option<Attempt>,
    loading: Option<AbortOnDropHandle<Attempt>>,
    /// What goes wrong without stopping it.
    ca_problem: Option<Error>,
    recheck_problem: Option<Error>,
    changed_at: Instant,
    checked_at: Instant,
    next_check: Instant,
    failures: u32,
    claimed: bool,
    rivals_changed: Arc<Notify>,
    told: Option<Error>,
}

impl Keeper {
    /// Ends as soon as the sender of `updates` is dropped, whatever it is waiting for.
    pub async fn run(context: Arc<Context>, mut updates: watch::Receiver<Wanted>, listing: Listing) {
        let mut keeper = Self::new(context, updates.borrow_and_update().clone());
        let mut last = updates.clone();
        tokio::select! {
            biased;
            _ = last.wait_for(|_| false) => {}
            () = keeper.keep(updates, &listing) => {}
        }
        if last.borrow().is_deleted && keeper.duty.is_some() {
            keeper.deployment.record_deletion();
        }
        keeper.context.overlaps.set(&keeper.name, None, &keeper.rivals_changed);
        tracing::info!(handler = keeper.name.to_string(), "handler removed");
    }

    fn new(context: Arc<Context>, wanted: Wanted) -> Self {
        let (name, now) = (wanted.object.name().clone(), Instant::now());
        let deployment = duty::deploy(&context.serve.loader.engine, &name, None);
        Self {
            access: Err(Error::unavailable("not checked yet")),
            recipe: Recipe::default(),
            good: None,
            outdated: None,
            injection: webhooks::Injection::default(),
            leftovers: leftovers::Leftovers::default(),
            pacing: Pacing::default(),
            lacks: watch::Sender::default(),
            reviewing: None,
            recheck_problem: None,
            attempt: None,
            loading: None,
            ca_problem: None,
            changed_at: now,
            checked_at: now,
            next_check: now,
            failures: 0,
            claimed: false,
            rivals_changed: Arc::default(),
            told: None,
            context,
            name,
            wanted,
            deployment,
            duty: None,
        }
    }

    async fn keep(&mut self, mut updates: watch::Receiver<Wanted>, listing: &Listing) {
        let mut tenures = self.context.serve.leadership.over(&self.name);
        let (mut lacks_changed, mut injected) = (self.lacks.subscribe(), self.injection.problem.subscribe());
        let (mut leftovers_changed, mut webhook_failures) = (self.leftovers.findings.subscribe(), listing.failures());
        loop {
            let tenure = tenures.borrow_and_update().clone();
            self.follow(tenure).await;
            if self.is_resting() {
                (self.good, self.attempt, self.loading, self.pacing) = Default::default();
                self.next_check = Instant::now() + self.context.serve.loader.engine.poll_interval();
            } else if self.next_check <= Instant::now() {
                self.check().await;
            }
            let mut health = self.deployment.changes();
            if self.duty.is_some() {
                self.converge();
            }
            self.inject();
            self.follow_leftovers();
            let was_ready = is_ready(&self.wanted.object, "True");
            let grace = self.changed_at + if was_ready { TAKEOVER_GRACE } else { LOADING_GRACE };
            let in_grace = Instant::now() < grace;
            let standing = self.standing();
            let report = self.report(&standing);
            listing.set(standing);
            let is_news = !(in_grace && matches!(report.readiness, Readiness::Loading));
            if let Some(duty) =
                self.duty.as_ref().filter(|_| is_news && !self.context.serve.loader.engine.is_stopping())
            {
                duty.publish(&self.wanted.object, report);
            }
            tokio::select! {
                update = updates.changed() => match update {
                    Ok(()) => {
                        self.update(updates.borrow_and_update().clone());
                        listing.set(self.standing());
                    }
                    Err(_) => return,
                },
                attempt = async { self.loading.as_mut()?.await.ok() }, if self.loading.is_some() => self.loaded(attempt),
                _ = tenures.changed() => {}
                _ = health.changed() => {}
                _ = lacks_changed.changed() => {}
                _ = injected.changed() => {}
                _ = leftovers_changed.changed() => {}
                Ok(()) = webhook_failures.changed() => self.record_webhook_failure(webhook_failures.borrow().clone()),
                () = self.rivals_changed.notified() => {}
                () = tokio::time::sleep_until(if in_grace { grace.min(self.next_check) } else { self.next_check }) => {}
            }
        }
    }

    fn update(&mut self, wanted: Wanted) {
        let was_resting = self.is_resting();
        let old = std::mem::replace(&mut self.wanted, wanted);
        if was_resting && !self.is_resting() {
            self.next_check = Instant::now();
        }
        let identity = |wanted: &Wanted| {
            (wanted.object.uid().to_owned(), generation(&wanted.object), wanted.admitted, wanted.object.terminating())
        };
        let is_outdated = self.leader_pinned_another(&old.object);
        if identity(&old) == identity(&self.wanted) && !is_outdated {
            return;
        }
        let parsed = self.parse().ok();
        let is_distrusted = |((.., trust), good): (&(_, _, Trust), &Good)| trust.unmet(&good.signers).is_some();
        // Its signers are not known any more, so it cannot outlast a change of the spec.
        self.outdated.take_if(|_| generation(&old.object) != generation(&self.wanted.object));
        if old.object.uid() != self.wanted.object.uid()
            || parsed.as_ref().zip(self.good.as_ref()).is_some_and(is_distrusted)
        {
            (self.good, self.outdated) = (None, None);
        } else if is_outdated {
            self.outdated = self.good.take().map(|good| good.program).or(self.outdated.take());
        }
        (self.pacing, self.recheck_problem) = (Pacing::default(), None);
        (self.attempt, self.loading, self.failures) = (None, None, 0);
        (self.changed_at, self.next_check) = (Instant::now(), Instant::now());
        // At once, and not after `check`'s requests, which could be slow. Only another account must wait for them.
        if let (Some((_, wanted, _)), Ok(access)) = (&parsed, &mut self.access) {
            access.scope = wanted.scope.clone();
        }
        let running = self.deployment.plan().map(|plan| &plan.access).filter(|_| self.good.is_some());
        match parsed.zip(running) {
            Some(((_, access, _), running)) if access.account == running.account => {
                self.access = Ok(Access { ca_bundle: running.ca_bundle.clone(), ..access });
                self.converge();
            }
            _ => self.deployment.pause(),
        }
    }

    /// A standby resolves tags too, and must be ready with the digest that the leader found.
    fn leader_pinned_another(&self, before: &Object) -> bool {
        let pin = |handler: &Object| json::at(handler.status(), "image").and_then(json::text).map(String::from);
        let ours = || Some(self.good.as_ref()?.image.as_ref()?.to_string());
        let theirs = pin(&self.wanted.object);
        self.deployment.plan().is_none() && theirs.is_some() && theirs != pin(before) && theirs != ours()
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
        self.checked_at = Instant::now();
        let mut trust = Trust::default();
        self.access = match self.parse() {
            Ok((spec, access, required)) => {
                (self.recipe, trust, self.injection.is_wanted) = (spec.recipe(), required, spec.webhooks.inject_ca);
                self.verify(&spec, access).await
            }
            Err(error) => Err(error),
        };
        self.next_check = next_poll(self.checked_at, self.context.serve.loader.engine.poll_interval());
        match &self.access {
            Ok(access) if self.loading.is_none() => {
                let load = Load {
                    context: self.context.clone(),
                    uid: self.wanted.object.uid().into(),
                    access: access.clone(),
                    recipe: self.recipe.clone(),
                    known: self.attempt.as_ref().and_then(|attempt| attempt.stamp.clone()),
                    held: self.good.clone(),
                    last: self.good.as_ref().map(Good::record).or_else(|| last_good(&self.wanted.object)),
                    pacing: self.pacing.clone(),
                    trust,
                };
                self.loading = Some(AbortOnDropHandle::new(tokio::spawn(load.run())));
            }
            Err(_) if self.parse().is_ok() => self.retry_soon(),
            _ => {}
        }
    }

    fn retry_soon(&mut self) {
        self.failures += 1;
        self.next_check = self.next_check.min(Instant::now() + pause_after(self.failures, Duration::from_secs(10)));
    }

    fn loaded(&mut self, attempt: Option<Attempt>) {
        self.loading = None;
        let Some(mut attempt) = attempt else { return self.retry_soon() };
        if let Some(good) = attempt.good.take() {
            (self.good, self.outdated) = (Some(good), None);
        }
        // A passing outage, met while looking for a change, says nothing about the module that runs.
        let was_fine = self.attempt.as_ref().is_some_and(|last| last.trouble.is_none());
        let outage = attempt.trouble.as_ref().filter(|trouble| was_fine && is_outage(trouble));
        self.pacing = std::mem::take(&mut attempt.pacing);
        if !attempt.unchanged || !self.pacing.is_failing() {
            self.recheck_problem = outage.filter(|outage| !outage.is(reason::UNAVAILABLE)).cloned();
        }
        let next_pull = self.pacing.not_before.filter(|_| !self.pacing.is_due(self.checked_at));
        self.next_check = self.next_check.min(next_pull.unwrap_or(self.next_check));
        if attempt.stamp.is_none() && next_pull.is_none() || self.ca_problem.is_some() {
            self.retry_soon();
        } else {
            self.failures = 0;
        }
        if !attempt.unchanged && outage.is_none() {
            self.attempt = Some(attempt);
        }
    }

    /// Makes the engine run the last good program with the spec's access, or nothing.
    fn converge(&mut self) {
        let wanted = self.access.as_ref().ok().zip(self.good.as_ref());
        let is_current = |plan: &Plan| {
            wanted.is_some_and(|(access, Good { program, .. })| {
                plan.access == *access && Arc::ptr_eq(&plan.program, program)
            })
        };
        let swaps = !self.deployment.plan().is_some_and(is_current);
        match wanted {
            Some((access, Good { program, .. })) if swaps => {
                let plan = || Plan { program: program.clone(), access: access.clone() };
                self.deployment.install(plan());
                self.lacks.send_replace(None);
                self.reviewing =
                    Some(grants::follow(self.context.serve.loader.engine.clone(), plan(), self.lacks.clone()));
            }
            Some(_) => {}
            None => {
                self.deployment.pause();
                self.reviewing = None;
            }
        }
        let working = self.deployment.plan().filter(|_| self.deployment.health() == Health::Ready);
        if std::mem::replace(&mut self.claimed, working.is_some()) != working.is_some() || swaps && working.is_some() {
            let claim = working.map(|plan| Claim {
                module: plan.program.descriptor.name.clone(),
                scope: plan.access.scope.clone(),
                controllers: self.deployment.primaries(),
            });
            self.context.overlaps.set(&self.name, claim, &self.rivals_changed);
        }
    }
}
