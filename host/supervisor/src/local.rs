//! Modules from the user's own files and registries, as `run`, `dev` and the offline commands take them.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde_json::Value;
use trimtab_core::access::Scope;

use super::{HandlerSpec, Loader};
use trimtab_cluster::Account;
use trimtab_engine::{Access, ControllerSet, HandlerState, Plan, Program, Registration};
use trimtab_fetch::{Image, Loaded, Registries, SCHEME, read_file};
use trimtab_recording::Policy;

/// The settings that all local modules share.
pub struct Local {
    pub loader: Arc<Loader>,
    /// Absent for a command that takes only files.
    pub registries: Option<Registries>,
    /// Absent if the user gave no Handler.
    pub handler: Option<HandlerSpec>,
    /// Takes the place of the Handler's.
    pub config: Option<Value>,
    pub ca_bundle: String,
    /// Takes the place of the Handler's.
    pub record: Option<Policy>,
    /// Of the token in the paths of its webhooks.
    pub token_hash: Option<String>,
}

/// A module whose controllers run and whose webhooks are served.
pub struct LocalHandler {
    pub controllers: ControllerSet,
    registration: Registration,
    token_hash: Option<String>,
}

impl LocalHandler {
    pub fn swap(&mut self, plan: Plan) {
        self.registration.set(HandlerState { token_hash: self.token_hash.clone(), ..(&plan).into() });
        self.controllers.install(plan);
    }
}

pub struct LocalModule {
    pub program: Arc<Program>,
    pub crds: Vec<Value>,
    pub size: usize,
    /// With its digest, if it came from a registry.
    pub image: Option<Image>,
}

impl LocalModule {
    pub fn name(&self) -> &str {
        &self.program.descriptor.name
    }
}

impl Local {
    pub fn pulling_from(self, registries: Registries) -> Self {
        Self { registries: Some(registries), ..self }
    }

    /// `path` may be an `oci://` name.
    pub async fn load(&self, path: &Path) -> Result<LocalModule> {
        let mut recipe = self.handler.as_ref().map(HandlerSpec::recipe).unwrap_or_default();
        if let Some(config) = &self.config {
            recipe.config = config.clone();
        }
        let load = async {
            let (tenant, (wasm, image)) = ("".into(), self.fetch(path).await?);
            let size = wasm.len();
            let (program, crds) =
                self.loader.program(&tenant, self.loader.compile(&tenant, wasm, None).await?, &recipe).await?;
            anyhow::Ok(LocalModule { program, crds, size, image })
        };
        load.await.with_context(|| format!("cannot load {}", path.display()))
    }

    /// The module's code alone, which is not asked to describe itself.
    pub async fn compile(&self, path: &Path) -> Result<Loaded> {
        let load = async { anyhow::Ok(self.loader.compile(&"".into(), self.fetch(path).await?.0, None).await?) };
        load.await.with_context(|| format!("cannot load {}", path.display()))
    }

    async fn fetch(&self, path: &Path) -> Result<(Vec<u8>, Option<Image>)> {
        let Some(registries) = &self.registries else { return Ok((read_file(path)?, None)) };
        let Some(name) = path.to_str().filter(|name| name.starts_with(SCHEME)) else {
            registries.trust.admit_unsigned()?;
            return Ok((read_file(path)?, None));
        };
        let image: Image = name.parse().map_err(|why: String| anyhow!(why))?;
        let mut session = registries.user_session(image.clone());
        let artifact = session.resolve().await?;
        let keys = self.handler.as_ref().map(HandlerSpec::public_keys).transpose()?.unwrap_or_default();
        session.verify(&artifact, &registries.trust.clone().and("spec.signature", keys)).await?;
        Ok((session.download(&artifact).await?, Some(image.pinned(&artifact.digest))))
    }

    /// With no Handler to grant egress, the module has what it declares, as far as the host's flags allow.
    pub async fn plan(&self, module: &LocalModule, scope: &Scope, account: Option<Account>) -> Result<Plan> {
        let granted = self.handler.as_ref().map_or(&module.program.descriptor.egress, |handler| &handler.egress);
        let mut egress = self.loader.ceilings.egress(granted);
        // The user who wrote the Handler is the host's administrator too, and need not say it twice.
        if self.handler.is_some() && egress.host_allows.is_empty() {
            egress.host_allows.clone_from(granted);
        }
        let record = self.record.or(self.handler.as_ref().and_then(|handler| handler.record));
        let access = Access { account, scope: scope.clone(), egress, ca_bundle: self.ca_bundle.clone(), record };
        let plan = Plan { program: module.program.clone(), access };
        self.loader.engine.vet(&plan).await.with_context(|| format!("cannot run {}", module.name()))?;
        Ok(plan)
    }

    /// Serves its webhooks, and shows it in the console. Each module is a tenant of its own, so that none can crowd
    /// out another.
    pub fn register(&self, plan: &Plan) -> Registration {
        let name = &plan.program.descriptor.name;
        let state = HandlerState { token_hash: self.token_hash.clone(), ..plan.into() };
        self.loader.engine.register(name.clone(), name.as_str().into(), state)
    }

    pub fn start(&self, plan: Plan) -> LocalHandler {
        let registration = self.register(&plan);
        let mut controllers = registration.deploy(None);
        controllers.install(plan);
        LocalHandler { controllers, registration, token_hash: self.token_hash.clone() }
    }
}
