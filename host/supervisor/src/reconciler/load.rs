//! One try at getting a Handler's module ready to run.
//!
//! Invariant: the last good module passes the same checks as the spec's, with the keys that are required now.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;
use trimtab_core::{Error, Result, Tenant};

use super::pacing::Pacing;
use crate::Recipe;
use crate::context::Context;
use crate::last_good::{LastGood, LoadedModule, receipt_holder};
use crate::spec::{ImageSpec, Origin};
use trimtab_cluster::Api;
use trimtab_engine::{Access, Plan, Program, Reservation};
use trimtab_fetch::reason::REGISTRY_UNAUTHORIZED;
use trimtab_fetch::{Credentials, Fetched, Image, Loaded, MAX_MODULE_BYTES, Session, Source, Trust};

pub struct Load {
    pub context: Arc<Context>,
    /// The Handler's.
    pub uid: String,
    pub access: Access,
    pub recipe: Recipe,
    pub trust: Trust,
    /// The revision of the source when it was last tried.
    pub known: Option<String>,
    /// What runs now.
    pub held: Option<LoadedModule>,
    /// What runs now, or else what ran before a restart.
    pub last: Option<LastGood>,
    pub pacing: Pacing,
}

pub type Attempt = super::lifecycle::Attempt<LoadedModule>;

/// What to load.
#[derive(Clone, Copy)]
struct Goal<'a> {
    recipe: &'a Recipe,
    /// A revision that need not be loaded again.
    known: Option<&'a str>,
    /// If present, nothing else will do.
    exactly: Option<&'a LastGood>,
}

/// What came of asking registries.
#[derive(Default)]
struct Contact {
    asked: bool,
    recheck: Option<Duration>,
    retry_after: Option<Duration>,
    refused: Option<Credentials>,
}

impl Load {
    pub async fn run(self) -> Attempt {
        let mut contact = Contact::default();
        let goal = Goal { recipe: &self.recipe, known: self.known.as_deref(), exactly: None };
        let mut attempt = self.load(goal, &mut contact).await.unwrap_or_else(Attempt::failed);
        let running = self.held.as_ref().and_then(|held| held.image.as_ref()?.digest());
        let is_fine = attempt.good.is_some() || attempt.unchanged && attempt.revision.as_deref() == running;
        // The same recipe has just been tried, unless its tag may have moved.
        let is_other = |last: &&LastGood| last.recipe != self.recipe || contact.recheck.is_some();
        if let Some(last) =
            self.last.as_ref().filter(is_other).filter(|_| self.held.is_none() && attempt.good.is_none())
        {
            match self.load(Goal { recipe: &last.recipe, known: None, exactly: Some(last) }, &mut contact).await {
                Ok(Attempt { trouble: None, good, .. }) => attempt.good = good,
                // Tries at a registry are paced, so these lines are too.
                Ok(Attempt { trouble: Some(error), .. }) | Err(error) if contact.asked => {
                    tracing::warn!(tenant = &*self.tenant(), "cannot load the last good module: {error}");
                }
                Ok(_) | Err(_) => {}
            }
        }
        let is_from_source = attempt.good.is_some();
        if let Some(last) = self.last.as_ref().filter(|_| self.held.is_none() && !is_from_source) {
            attempt.good = self.revive(last).await;
        }
        attempt.pacing = self.pacing;
        match contact {
            Contact { asked: false, .. } => {}
            Contact { recheck, .. } if is_fine && (running.is_some() || is_from_source) => {
                attempt.pacing.succeeded(recheck, Instant::now());
            }
            Contact { retry_after, refused, .. } => attempt.pacing.failed(retry_after, refused, Instant::now()),
        }
        attempt
    }

    fn tenant(&self) -> Tenant {
        self.access.account.as_ref().map_or("", |account| &account.namespace).into()
    }

    fn api(&self) -> Api {
        self.context.serve.loader.engine.api().acting_as(self.access.account.clone(), Vec::new())
    }

    async fn load(&self, goal: Goal<'_>, contact: &mut Contact) -> Result<Attempt> {
        match goal.recipe.origin()? {
            Origin::Stored(source) => self.read(&source, goal).await,
            Origin::Registry(spec) => self.pull(&spec, goal, contact).await,
        }
    }

    async fn read(&self, source: &Source, goal: Goal<'_>) -> Result<Attempt> {
        self.trust.admit_unsigned()?;
        let (serve, tenant) = (&self.context.serve, self.tenant());
        let _turn = serve.loader.engine.turn_to_load(&tenant).await;
        Ok(match source.fetch(&self.api(), &tenant, serve.module_dir.as_deref(), goal.known).await? {
            Fetched { revision, content: None } => Attempt::unchanged(Some(&revision)),
            Fetched { revision, content: Some(content) } => {
                match self.within_memory(MAX_MODULE_BYTES as usize, content.read()).await? {
                    (Ok(wasm), room) => Attempt::of(revision, self.build(wasm, room, goal).await),
                    (Err(error), _) => Attempt::of(revision, Err(error)),
                }
            }
        })
    }

    async fn pull(&self, spec: &ImageSpec, goal: Goal<'_>, contact: &mut Contact) -> Result<Attempt> {
        let about = |image: &Image, error: Error| error.within(format_args!("cannot pull {image}"));
        let registries = &self.context.serve.registries;
        registries.admit(&spec.image).map_err(|error| about(&spec.image, error))?;
        let recheck = spec.recheck.filter(|_| goal.exactly.is_none());
        contact.recheck = contact.recheck.or(recheck);
        if recheck.is_none()
            && let Some(attempt) = self.reuse(goal).await
        {
            return Ok(attempt);
        }
        let is_due = self.pacing.is_due(Instant::now());
        if !is_due && self.pacing.refused.is_none() {
            return Ok(Attempt::unchanged(goal.known));
        }
        let secret = spec.pull_secret.as_deref();
        let credentials = Credentials::of_handler(&self.api(), &self.tenant(), secret, &spec.image).await?;
        if !is_due && (goal.exactly.is_some() || self.pacing.refused.as_ref() == Some(&credentials)) {
            return Ok(Attempt::unchanged(goal.known));
        }
        // A tag stays where it was when it last loaded.
        let same_name = self.last.as_ref().filter(|last| last.recipe.module["image"] == goal.recipe.module["image"]);
        let pin = same_name.filter(|_| recheck.is_none()).and_then(|last| last.image.as_ref()?.digest());
        let image = spec.image.digest().or(pin).map_or_else(|| spec.image.clone(), |digest| spec.image.pinned(digest));

        let mut session = registries.session(image.clone(), credentials.clone());
        let pulled = self.download(&mut session, &image, goal).await;
        (contact.asked, contact.retry_after) = (true, contact.retry_after.max(session.retry_after));
        if goal.exactly.is_none() && pulled.as_ref().is_err_and(|error| error.is(REGISTRY_UNAUTHORIZED)) {
            contact.refused = Some(credentials);
        }
        pulled.map_err(|error| about(&image, error))
    }

    /// A change to the rest of the spec needs no registry.
    async fn reuse(&self, goal: Goal<'_>) -> Option<Attempt> {
        let held =
            self.held.as_ref().filter(|held| held.recipe.module == goal.recipe.module && held.trust == self.trust)?;
        let revision = held.image.as_ref()?.digest()?;
        if goal.known == Some(revision) {
            return Some(Attempt::unchanged(goal.known));
        }
        let _turn = self.context.serve.loader.engine.turn_to_load(&self.tenant()).await;
        let loaded = Loaded { module: held.program.module.clone(), digest: held.program.digest.clone() };
        let built = self.describe(loaded, goal.recipe).await;
        Some(Attempt::of(
            revision.into(),
            built.map(|program| LoadedModule { recipe: goal.recipe.clone(), program, ..held.clone() }),
        ))
    }

    /// The tenant's turn is taken only once the registry has answered, so one that hangs holds up no other module.
    async fn download(&self, session: &mut Session<'_>, image: &Image, goal: Goal<'_>) -> Result<Attempt> {
        if let Some(known) = goal.known
            && session.still_has(known).await?
        {
            return Ok(Attempt::unchanged(goal.known));
        }
        let artifact = session.resolve().await?;
        if goal.known == Some(&artifact.digest) {
            return Ok(Attempt::unchanged(goal.known));
        }
        let signers = session.verify(&artifact, &self.trust).await?;
        let _turn = self.context.serve.loader.engine.turn_to_load(&self.tenant()).await;
        let (wasm, room) = self.within_memory(artifact.size, session.download(&artifact)).await?;
        let built = self.build(wasm, room, goal).await;
        let image = Some(image.pinned(&artifact.digest));
        Ok(Attempt::of(artifact.digest, built.map(|good| LoadedModule { image, signers, ..good })))
    }

    /// Waits for room for up to `size` bytes of a module, and then reads them.
    async fn within_memory<T>(&self, size: usize, read: impl Future<Output = Result<T>>) -> Result<(T, Reservation)> {
        // Apart from the tenant's runs, which this says nothing about.
        let account = self.context.serve.loader.engine.open_account(&format!("{}/loads", self.tenant()).into(), size);
        let (mut room, passing) = (account.reservation(), |error: Error| Error::unavailable(error.message));
        room.grow(size.min(self.context.serve.loader.engine.total_memory() / 2)).await.map_err(passing)?;
        Ok((account.unless_evicted(read).await.map_err(passing)??, room))
    }

    /// The last good module from compiled code, for when its source is down or has been overwritten.
    async fn revive(&self, last: &LastGood) -> Option<LoadedModule> {
        let (serve, recipe) = (&self.context.serve, last.recipe.clone());
        if let Origin::Registry(spec) = recipe.origin().ok()? {
            serve.registries.admit(&spec.image).ok()?;
        }
        let (sandbox, holder) = (serve.loader.engine.sandbox(), receipt_holder(&self.uid, &recipe, &self.trust));
        let loaded = serve.loader.compiler.load_by_receipt(sandbox, &holder, &last.digest).await?;
        let program = self.describe(loaded, &recipe).await.ok()?;
        Some(LoadedModule {
            recipe,
            program,
            image: last.image.clone(),
            signers: Vec::new(),
            trust: self.trust.clone(),
        })
    }

    async fn build(&self, wasm: Vec<u8>, mut room: Reservation, goal: Goal<'_>) -> Result<LoadedModule> {
        room.shrink_to(wasm.len());
        if goal.exactly.is_some_and(|last| trimtab_fetch::digest(&wasm) != last.digest) {
            return Err(Error::invalid("its source now holds another module"));
        }
        let loader = &self.context.serve.loader;
        let loaded = loader.compile(&self.tenant(), wasm, Some(room)).await?;
        let (program, recipe) = (self.describe(loaded, goal.recipe).await?, goal.recipe.clone());
        loader.compiler.keep_receipt(&receipt_holder(&self.uid, &recipe, &self.trust), &program.digest).await;
        Ok(LoadedModule { recipe, program, image: None, signers: Vec::new(), trust: self.trust.clone() })
    }

    async fn describe(&self, loaded: Loaded, recipe: &Recipe) -> Result<Arc<Program>> {
        let loader = &self.context.serve.loader;
        let (program, _) = loader.program(&self.tenant(), loaded, recipe).await?;
        loader.engine.vet(&Plan { program: program.clone(), access: self.access.clone() }).await?;
        Ok(program)
    }
}
