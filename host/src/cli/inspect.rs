//! `trimtab inspect`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::json;
use trimtab_core::text::one_line;
use trimtab_core::units::show_duration;

use super::flags::{Bounds, ModuleFlags};
use super::print;
use crate::cluster::offline::Offline;
use crate::engine::Mode;
use crate::manifests::risks;
use crate::supervisor::{Local, LocalModule};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    module: ModuleArgument,
    #[arg(short, long, default_value = "text")]
    output: Output,
}

// A module to ask about itself, with no cluster.
#[derive(clap::Args)]
pub struct ModuleArgument {
    /// The .wasm file
    #[arg(value_name = "MODULE")]
    pub path: PathBuf,
    /// A YAML or JSON file that holds the module's config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl ModuleArgument {
    pub async fn load(&self, cache_dir: &Path) -> Result<(Local, LocalModule)> {
        let loader = Bounds::default().loader(Offline::new().api(), Mode::Live, cache_dir, false)?;
        let local = ModuleFlags { config: self.config.clone(), ..ModuleFlags::default() }.local(loader)?;
        let module = local.load(&self.path).await?;
        Ok((local, module))
    }
}

impl Inspect {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let (_, module) = self.module.load(cache_dir).await?;
        let (program, risks) = (&module.program, risks(&module.program.descriptor, &module.crds));
        print(&match self.output {
            Output::Text => describe(&module, risks)?,
            Output::Json => {
                let descriptor =
                    trimtab_core::descriptor::Descriptor { crds: module.crds.clone(), ..program.descriptor.clone() };
                format!(
                    "{:#}\n",
                    json!({"digest": program.digest, "size": module.size, "descriptor": descriptor, "risks": risks})
                )
            }
        })
    }
}

fn describe(module: &LocalModule, risks: Vec<String>) -> Result<String> {
    let (program, descriptor) = (&module.program, &module.program.descriptor);
    let title = format!("{} {}", descriptor.name, descriptor.version);
    let mut text = format!(
        "Module:  {}\nDigest:  {}\nSize:    {} KiB\n",
        title.trim(),
        program.digest,
        module.size.div_ceil(1024)
    );
    let controllers = descriptor.controllers.iter().zip(&program.controllers).map(|(declared, plan)| {
        let notes = [
            (!declared.primary.labels.is_empty()).then(|| format!("labels {}", declared.primary.labels)),
            (!declared.primary.fields.is_empty()).then(|| format!("fields {}", declared.primary.fields)),
            declared.finalizer.as_ref().map(|finalizer| format!("finalizer {finalizer}")),
            declared.ignore_status_changes.then(|| "ignores status changes".into()),
            Some(format!("workers {}; resync {}", plan.workers, show_duration(plan.resync))),
        ];
        format!(
            "{}: {} {} ({})",
            plan.name,
            plan.api_version,
            plan.kind,
            notes.into_iter().flatten().collect::<Vec<_>>().join("; ")
        )
    });
    let sections: [(&str, Vec<String>); 6] = [
        ("Controllers", controllers.collect()),
        ("Rules, in the Handler's namespaces", descriptor.rules.iter().map(ToString::to_string).collect()),
        ("Rules for the whole cluster", descriptor.cluster_rules.iter().map(ToString::to_string).collect()),
        ("Egress", descriptor.egress.iter().map(ToString::to_string).collect()),
        ("CRDs", module.crds.iter().filter_map(|crd| crd["metadata"]["name"].as_str()).map(Into::into).collect()),
        ("Risks. With all that it asks for, this module", risks),
    ];
    for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(text, "\n{heading}:")?;
        lines.iter().try_for_each(|line| writeln!(text, "  {}", one_line(line)))?;
    }
    Ok(text)
}
