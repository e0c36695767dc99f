//! One try at getting a Handler's module ready to run.

use std::sync::Arc;

use trimtab_core::{Error, Result, Tenant, reason};

use crate::engine::{Access, Plan, Program};
use crate::fetch::{Fetched, Source};
use crate::supervisor::Recipe;
use crate::supervisor::serve::Context;
use crate::supervisor::spec::INVALID_SPEC;

pub struct Load {
    pub context: Arc<Context>,
    pub access: Access,
    pub recipe: Recipe,
    /// The stamp of the source when it was last tried.
    pub known: Option<String>,
    /// The recipe and digest that ran before a restart, if nothing runs now.
    pub fallback: Option<(Recipe, String)>,
}

#[derive(Default)]
pub struct Attempt {
    /// Present if trying the same source again would end the same way.
    pub stamp: Option<String>,
    pub unchanged: bool,
    pub trouble: Option<Error>,
    pub good: Option<(Recipe, Arc<Program>)>,
}

impl Load {
    pub async fn run(self) -> Attempt {
        let _turn = self.context.serve.loader.engine.turn_to_load(&self.tenant()).await;
        let (stamp, loaded) = match self.fetch(&self.recipe, self.known.as_deref()).await {
            Ok(Fetched { stamp, wasm: Some(wasm) }) => (Some(stamp), Some(self.build(&self.recipe, wasm).await)),
            Ok(Fetched { stamp, wasm: None }) => (Some(stamp), None),
            Err(error) => (None, Some(Err(error))),
        };
        let mut attempt = match loaded {
            Some(Ok(program)) => return Attempt { stamp, good: Some((self.recipe, program)), ..Attempt::default() },
            Some(Err(error)) => Attempt {
                stamp: stamp.filter(|_| !error.is(reason::UNAVAILABLE)),
                trouble: Some(error),
                ..Attempt::default()
            },
            None => Attempt { stamp, unchanged: true, ..Attempt::default() },
        };
        // The same recipe has just been tried.
        if let Some((recipe, digest)) = self.fallback.as_ref().filter(|(recipe, _)| *recipe != self.recipe)
            && let Ok(Fetched { wasm: Some(Ok(wasm)), .. }) = self.fetch(recipe, None).await
            && crate::fetch::digest(&wasm) == *digest
        {
            attempt.good = self.build(recipe, Ok(wasm)).await.ok().map(|program| (recipe.clone(), program));
        }
        attempt
    }

    fn tenant(&self) -> Tenant {
        self.access.account.as_ref().map_or("", |account| &account.namespace).into()
    }

    async fn fetch(&self, recipe: &Recipe, known: Option<&str>) -> Result<Fetched> {
        let source: Source = serde_json::from_value(recipe.module.clone()).map_err(|error| {
            Error::new(INVALID_SPEC, format!("spec.module must hold exactly one of file and configMap: {error}"))
        })?;
        let serve = &self.context.serve;
        let api = serve.loader.engine.api().acting_as(self.access.account.clone(), Vec::new());
        source.fetch(&api, &self.tenant(), serve.module_dir.as_deref(), known).await
    }

    async fn build(&self, recipe: &Recipe, wasm: Result<Vec<u8>>) -> Result<Arc<Program>> {
        let (loader, tenant) = (&self.context.serve.loader, self.tenant());
        let (program, _) = loader.program(&tenant, loader.compile(&tenant, wasm?).await?, recipe).await?;
        loader.engine.vet(&Plan { program: program.clone(), access: self.access.clone() }).await?;
        Ok(program)
    }
}
