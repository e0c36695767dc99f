//! Rust: a `cdylib` for `wasm32-wasip2` is a component as it stands.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::Toolchain;
use crate::NewProject;
use crate::template::{Files, WIT};
use crate::tool::Tool;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/rust");
static SDK_SOURCE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/rust/src");
const SDK_MANIFEST: &str = include_str!("../../../../guest-sdk/rust/Cargo.toml");
const GUESTS_LOCK: &str = include_str!("../../../../examples/Cargo.lock");

const TARGET: &str = "wasm32-wasip2";
const INSTALL: &str = "install Rust 1.95 or later with rustup (https://rustup.rs)";
const CARGO: Tool = Tool { program: "cargo", install: INSTALL };
const RUSTC: Tool = Tool { program: "rustc", install: INSTALL };

/// Names that the template or its derives use, which a struct of the same name would hide.
const TAKEN: &str = "Box Clone Condition ConfigMap Context Controller Debug Default Deserialize Err \
    Harness JsonSchema Module None ObjectMeta Ok Option Resource ResourceExt Result Self Serialize \
    Some String Vec";

pub(super) struct Rust;

impl Toolchain for Rust {
    fn names(&self) -> &'static [&'static str] {
        &["rust", "rs"]
    }

    fn manifest(&self) -> &'static str {
        "Cargo.toml"
    }

    fn files(&self, project: &NewProject) -> Result<Files> {
        let kind = &project.kind;
        let (type_name, root) = if project.group.is_some() && TAKEN.split(' ').any(|name| name == kind) {
            (format!("My{kind}"), format!(", root = \"My{kind}\""))
        } else {
            (kind.clone(), String::new())
        };
        let primary = project.primary()?;
        let package = primary.group.split('.').next().filter(|word| !word.is_empty());
        let module = format!("{}::{}", package.unwrap_or("core"), primary.version);
        let values = [("type", &*type_name), ("root", &root), ("module", &module)];

        let mut files = Files::from_templates(&TEMPLATES, project, &values)?;
        files.add("Cargo.lock", pinned_versions());
        files.add("vendor/trimtab-sdk/Cargo.toml", standalone_sdk_manifest());
        files.add("vendor/trimtab-sdk/wit/controller.wit", WIT);
        files.add_dir("vendor/trimtab-sdk/src", &SDK_SOURCE);
        Ok(files)
    }

    fn build(&self, dir: &Path) -> Result<PathBuf> {
        let libraries = RUSTC.run(dir, |rustc| rustc.args(["--print", "target-libdir", "--target", TARGET]))?;
        ensure!(
            Path::new(libraries.trim_end()).is_dir(),
            "Rust's {TARGET} target is not installed: run `rustup target add {TARGET}`"
        );
        let report = CARGO.run(dir, |cargo| {
            cargo.args(["build", "--lib", "--release", "--target", TARGET]);
            cargo.arg("--message-format=json-render-diagnostics")
        })?;
        let manifest = dir.join(self.manifest());
        report
            .lines()
            .filter_map(|line| serde_json::from_str::<Artifact>(line).ok())
            .filter(|artifact| artifact.manifest_path == manifest)
            .flat_map(|artifact| artifact.filenames)
            .find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
            .with_context(|| {
                format!(
                    "{} builds no module: it must be a package with `crate-type = [\"cdylib\"]` under [lib]",
                    manifest.display()
                )
            })
    }
}

/// A line of Cargo's report.
#[derive(Deserialize)]
struct Artifact {
    manifest_path: PathBuf,
    filenames: Vec<PathBuf>,
}

fn standalone_sdk_manifest() -> String {
    let lines = SDK_MANIFEST.split_inclusive('\n');
    lines.filter(|line| !line.starts_with("workspace =")).collect()
}

/// The versions that the SDK is tested with. The first build drops those that it does not need.
fn pinned_versions() -> String {
    let is_local = |entry: &&str| entry.starts_with("[[package]]") && !entry.contains("\nsource = ");
    GUESTS_LOCK.split_inclusive("\n\n").filter(|entry| !is_local(entry)).collect()
}
