//! `trimtab inspect`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};
use trimtab_core::descriptor::Descriptor;
use trimtab_core::text::one_line;
use trimtab_core::units::show_duration;

use super::bounds::Bounds;
use super::flags::ModuleFlags;
use super::registry::PullFlags;
use super::stdout::print;
use crate::manifests::{Surplus, risks, webhook_lines};
use trimtab_cluster::offline::Offline;
use trimtab_engine::Live;
use trimtab_supervisor::{Local, LocalModule};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Output {
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Inspect {
    #[command(flatten)]
    module: ModuleArgument,
    /// A later version. Shows how its access and CRDs differ from MODULE's
    new: Option<PathBuf>,
    #[arg(short, long, default_value = "text")]
    output: Output,
}

// A module to ask about itself, with no cluster.
#[derive(clap::Args)]
pub struct ModuleArgument {
    /// A .wasm file, or oci://REGISTRY/REPOSITORY:TAG
    #[arg(value_name = "MODULE")]
    pub path: PathBuf,
    /// A YAML or JSON file that holds the module's config
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    pub registry: PullFlags,
}

impl ModuleArgument {
    /// Takes only files, until it is given registries.
    pub fn local(&self, cache_dir: &Path) -> Result<Local> {
        let loader = Bounds::default().loader(Offline::new().api(), Arc::new(Live), cache_dir, false)?;
        ModuleFlags { config: self.config.clone(), ..ModuleFlags::default() }.local(loader)
    }
}

impl Inspect {
    pub async fn execute(self, cache_dir: &Path) -> Result<()> {
        let local = self.module.local(cache_dir)?.pulling_from(self.module.registry.registries()?);
        let module = local.load(&self.module.path).await?;
        if let Some(new) = &self.new {
            return print(&compare(&module, &local.load(new).await?, self.output)?);
        }
        let risks = risks(&module.program.descriptor, &module.crds);
        print(&match self.output {
            Output::Text => describe(&module, risks)?,
            Output::Json => {
                let mut report = identity(&module);
                (report["descriptor"], report["risks"]) = (json!(with_crds(&module)), json!(risks));
                format!("{report:#}\n")
            }
        })
    }
}

fn with_crds(module: &LocalModule) -> Descriptor {
    Descriptor { crds: module.crds.clone(), ..module.program.descriptor.clone() }
}

fn identity(module: &LocalModule) -> Value {
    let mut identity = json!({"digest": module.program.digest, "size": module.size});
    if let Some(image) = &module.image {
        identity["image"] = image.to_string().into();
    }
    identity
}

fn title(module: &LocalModule) -> String {
    one_line(format!("{} {}", module.name(), module.program.descriptor.version).trim()).into()
}

fn lines(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

fn compare(old: &LocalModule, new: &LocalModule, output: Output) -> Result<String> {
    let (before, after) = (with_crds(old), with_crds(new));
    let (added, removed) = (Surplus::of(&after, &before), Surplus::of(&before, &after));
    let asks_for_more = added.has_access();
    if matches!(output, Output::Json) {
        let (old, new) = (identity(old), identity(new));
        let report = json!({"old": old, "new": new, "asksForMore": asks_for_more, "added": added, "removed": removed});
        return Ok(format!("{report:#}\n"));
    }
    let mut text =
        format!("Old:  {} ({})\nNew:  {} ({})\n", title(old), old.program.digest, title(new), new.program.digest);
    let marked = |mark: char, it: Surplus| {
        [it.controllers, it.webhooks, lines(&it.rules), lines(&it.cluster_rules), lines(&it.egress), it.crds, it.risks]
            .map(|section| section.iter().map(|line| format!("{mark} {line}")).collect::<Vec<_>>())
    };
    let mut sections = marked('-', removed);
    sections.iter_mut().zip(marked('+', added)).for_each(|(section, added)| section.extend(added));
    write_sections(&mut text, sections)?;
    writeln!(text, "\nThe new version asks for {} access.", if asks_for_more { "more" } else { "no more" })?;
    Ok(text)
}

fn describe(module: &LocalModule, risks: Vec<String>) -> Result<String> {
    let (program, descriptor) = (&module.program, &module.program.descriptor);
    let image = module.image.as_ref().map(|image| format!("Image:   {image}\n")).unwrap_or_default();
    let size = module.size.div_ceil(1024);
    let mut text = format!("Module:  {}\n{image}Digest:  {}\nSize:    {size} KiB\n", title(module), program.digest);
    let controllers = descriptor.controllers.iter().zip(&program.controllers).map(|(declared, plan)| {
        let notes = [
            (!declared.primary.labels.is_empty()).then(|| format!("labels {}", declared.primary.labels)),
            (!declared.primary.fields.is_empty()).then(|| format!("fields {}", declared.primary.fields)),
            declared.finalizer.as_ref().map(|finalizer| format!("finalizer {finalizer}")),
            declared
                .failure_condition
                .as_ref()
                .map(|it| format!("shows its failures, in its own words, in condition {it}")),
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
    let crds = module.crds.iter().filter_map(|crd| crd["metadata"]["name"].as_str()).map(Into::into).collect();
    let (rules, cluster_rules) = (lines(&descriptor.rules), lines(&descriptor.cluster_rules));
    write_sections(
        &mut text,
        [
            controllers.collect(),
            webhook_lines(descriptor),
            rules,
            cluster_rules,
            lines(&descriptor.egress),
            crds,
            risks,
        ],
    )?;
    Ok(text)
}

fn write_sections(text: &mut String, sections: [Vec<String>; 7]) -> Result<()> {
    let headings = [
        "Controllers",
        "Webhooks",
        "Rules, in the Handler's namespaces",
        "Rules for the whole cluster",
        "Egress",
        "CRDs",
        "Risks. With all that it asks for, this module",
    ];
    for (heading, lines) in headings.iter().zip(sections).filter(|(_, lines)| !lines.is_empty()) {
        writeln!(text, "\n{heading}:")?;
        lines.iter().try_for_each(|line| writeln!(text, "  {}", one_line(line)))?;
    }
    Ok(())
}
