//! `trimtab render`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::{Value, json};
use trimtab_core::access::Scope;
use trimtab_core::schedule::Ending;

use super::bounds::Bounds;
use super::flags::ModuleFlags;
use super::once::Results;
use super::registry::PullFlags;
use super::stdout::print;
use crate::yaml;
use trimtab_cluster::offline::Offline;
use trimtab_engine::{KeyName, Lookup, Policy};
use trimtab_webhooks::Admitter;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Yaml,
    Json,
}

#[derive(clap::Args)]
pub struct Render {
    /// The .wasm file or oci:// name to run
    #[arg(value_name = "MODULE")]
    path: PathBuf,
    /// YAML or JSON files of objects and CRDs, folders of them, or - for standard input
    #[arg(short = 'f', long = "filename", required = true, num_args = 1.., value_name = "FILE")]
    files: Vec<PathBuf>,
    #[arg(short, long, default_value = "yaml")]
    output: Output,
    /// The namespace of objects that name none
    #[arg(short, long, default_value = "default", value_name = "NAME")]
    namespace: String,
    #[command(flatten)]
    module: ModuleFlags,
    #[command(flatten)]
    registry: PullFlags,
    #[command(flatten)]
    bounds: Bounds,
}

fn is_crd(object: &Value) -> bool {
    object["kind"] == "CustomResourceDefinition"
}

/// A file, or the YAML and JSON files in a folder.
fn expand(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files: Vec<PathBuf> = std::fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| {
        file.extension().is_some_and(|extension| ["yaml", "yml", "json"].iter().any(|known| extension == *known))
    });
    files.sort();
    Ok(files)
}

impl Render {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        Scope::of(std::slice::from_ref(&self.namespace))?;
        let mut given: Vec<(String, Value)> = Vec::new();
        for file in self.files.iter().map(|path| expand(path)).collect::<Result<Vec<_>>>()?.concat() {
            let place = |at: usize| format!("object {} of {}", at + 1, yaml::shown(&file));
            given.extend(yaml::read_objects(&file)?.into_iter().enumerate().map(|(at, object)| (place(at), object)));
        }
        let (cluster, policy) = (Offline::new(), Arc::new(UntilSettled::default()));
        let results = &policy.0;
        let local = self.module.local(self.bounds.loader(cluster.api(), policy.clone(), cache_dir, false)?)?;
        let local = local.pulling_from(self.registry.registries()?);
        let module = local.load(&self.path).await?;
        given
            .iter()
            .map(|(_, object)| object)
            .filter(|object| is_crd(object))
            .chain(&module.crds)
            .for_each(|crd| cluster.define(crd));
        let (plan, engine) = (local.plan(&module, &Scope::Cluster, None).await?, &local.loader.engine);
        let _registration = local.register(&plan);
        let served = match engine.look_up(&[module.name()], None) {
            Lookup::Listed { served, .. } => served,
            Lookup::Unknown | Lookup::Gone => None,
        };
        let admitter = served.map(|served| Admitter { engine, served, crds: &module.crds });
        for (place, mut object) in given {
            let kind = object["apiVersion"].as_str().zip(object["kind"].as_str());
            if let Some((admitter, resource)) =
                admitter.as_ref().zip(kind.and_then(|(version, kind)| cluster.find(version, kind)))
            {
                object = admitter
                    .admit(object, &resource, &self.namespace)
                    .await
                    .with_context(|| format!("cannot use {place}"))?;
            }
            cluster.load(object, &self.namespace).map_err(|why| anyhow!("cannot use {place}: {why}"))?;
        }
        let ended = results.await_end(&local.loader.engine, &[local.start(plan)]).await;
        if ended.is_ok() && results.is_empty() && !module.program.controllers.is_empty() {
            let kinds: Vec<&str> =
                module.program.controllers.iter().map(|controller| controller.kind.as_str()).collect();
            tracing::warn!("nothing ran: the files hold no {} that the module selects", kinds.join(" or "));
        }
        if let (Err(error), true) = (&ended, results.is_empty()) {
            bail!("{error:#}. For render, pass a CRD with -f");
        }

        let mut objects = cluster.objects();
        // Those that were given only taught us their kinds.
        objects.retain(|object| {
            !is_crd(object) || object["metadata"]["labels"][trimtab_core::write::OWNER_LABEL].is_string()
        });
        print(&match self.output {
            Output::Yaml => yaml::write_all(&objects)?,
            Output::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        })?;
        ended
    }
}

/// Keys run until nothing changes.
#[derive(Default)]
struct UntilSettled(Results);

impl Policy for UntilSettled {
    /// One at a time, so that keys that write to one object do so in the same order each time.
    fn limit_runs(&self, _: usize) -> usize {
        1
    }

    fn may_start(&self, key: KeyName<'_>) -> bool {
        const MAX_RUNS: u32 = 100;
        let may_start = self.0.start(key) <= MAX_RUNS;
        if !may_start {
            let (KeyName { handler, controller, .. }, object) = (key, key.primary.to_string());
            tracing::error!(
                handler,
                controller,
                object,
                "it has not settled after {MAX_RUNS} runs. Write only values that hold still"
            );
            self.0.note(key, false);
        }
        may_start
    }

    fn after_run(&self, key: KeyName<'_>, succeeded: bool, ending: &mut Ending) {
        self.0.finish(key, succeeded, ending);
    }

    fn allows_side_effects(&self) -> bool {
        false
    }
}
