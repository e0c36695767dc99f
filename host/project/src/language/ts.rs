//! TypeScript: the SDK's own script bundles the project and snapshots it in a JavaScript engine.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};

use super::Toolchain;
use crate::NewProject;
use crate::template::Files;
use crate::tool::Tool;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/ts");
static SDK: [(&str, Dir); 3] = [
    ("bin", include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/js/bin")),
    ("src", include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/js/src")),
    ("wit", include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/js/wit")),
];
const SDK_MANIFEST: &str = include_str!("../../../../guest-sdk/js/package.json");
const SDK_LOCK: &str = include_str!("../../../../guest-sdk/js/package-lock.json");

const VENDORED: &str = "vendor/trimtab-sdk";
const INSTALLED: &str = "node_modules/@trimtab/sdk";
/// Touched after an install. guest-sdk/js/rules.mk touches it too.
const STAMP: &str = "node_modules/.trimtab-installed";
const OTHER_LOCKS: [&str; 3] = ["pnpm-lock.yaml", "yarn.lock", "bun.lock"];

const OLDEST_NODE: u32 = 20;
const INSTALL: &str = "install Node.js 20 or later, with npm (https://nodejs.org)";
const NODE: Tool = Tool { program: "node", install: INSTALL };
const NPM: Tool = Tool { program: "npm", install: INSTALL };

/// Names that the template imports, which a kind of the same name would clash with.
const TAKEN: [&str; 2] = ["Conditions", "ConfigMap"];

pub(super) struct TypeScript;

impl Toolchain for TypeScript {
    fn names(&self) -> &'static [&'static str] {
        &["ts", "typescript", "js", "javascript"]
    }

    fn manifest(&self) -> &'static str {
        "package.json"
    }

    fn files(&self, project: &NewProject) -> Result<Files> {
        let sdk: Value = serde_json::from_str(SDK_MANIFEST)?;
        let kind = &project.kind;
        let type_name = if TAKEN.contains(&kind.as_str()) { format!("My{kind}") } else { kind.clone() };
        let tools = ["@types/node", "tsx", "typescript"]
            .map(|tool| (tool, sdk["devDependencies"][tool].as_str().unwrap_or_default()));

        let mut files = Files::from_templates(&TEMPLATES, project, &[&tools[..], &[("type", &type_name)]].concat())?;
        let vendored = vendored_manifest(&sdk);
        files.add("package-lock.json", format!("{:#}\n", pinned_versions(&project.name, &vendored, &tools)?));
        files.add(format!("{VENDORED}/package.json"), format!("{vendored:#}\n"));
        for (name, dir) in &SDK {
            files.add_dir(&format!("{VENDORED}/{name}"), dir);
        }
        Ok(files)
    }

    fn build(&self, dir: &Path) -> Result<PathBuf> {
        let version = NODE.run(dir, |node| node.arg("--version"))?;
        let major = version.trim_start_matches('v').split('.').next().and_then(|major| major.parse().ok());
        ensure!(major >= Some(OLDEST_NODE), "Node.js {} is too old: {INSTALL}", version.trim());

        install(dir)?;
        let sdk = dir.join(INSTALLED).canonicalize().with_context(|| {
            format!("{} has no {INSTALLED}: add the SDK to its dependencies, and install them", dir.display())
        })?;
        // npm leaves the dependencies of a linked package to it, unless it is inside the project.
        if !sdk.starts_with(dir) && sdk.join("package-lock.json").exists() {
            install(&sdk)?;
        }
        eprint!("{}", NODE.run(dir, |node| node.arg(sdk.join("bin/trimtab-build.js")))?);
        Ok(dir.join("target/module.wasm"))
    }
}

/// Installs the packages if they may be out of date, unless another package manager looks after them.
fn install(dir: &Path) -> Result<()> {
    let modified = |file| fs::metadata(dir.join(file)).and_then(|metadata| metadata.modified()).ok();
    let current = modified(STAMP) >= modified("package.json").max(modified("package-lock.json"));
    if current || OTHER_LOCKS.iter().any(|lock| dir.join(lock).exists()) {
        return Ok(());
    }
    eprintln!("Installing the npm packages of {}", dir.display());
    // A build must not write the lock file: `trimtab dev` would take that for an edit.
    NPM.run(dir, |npm| {
        npm.args(["install", "--no-save", "--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"])
    })?;
    let stamp = dir.join(STAMP);
    fs::create_dir_all(dir.join("node_modules"))
        .and_then(|()| fs::write(&stamp, ""))
        .with_context(|| format!("cannot write {}", stamp.display()))
}

/// The copy is used as TypeScript, so it needs no build and no tools of its own.
fn vendored_manifest(sdk: &Value) -> Value {
    let exports = sdk["exports"].as_object().into_iter().flatten();
    let sources = exports.map(|(name, targets)| (name.clone(), targets["trimtab-source"].clone()));
    let kept = ["name", "version", "license", "type", "engines", "bin", "dependencies"];
    let fields = kept.into_iter().map(|key| (key, sdk[key].clone()));
    fields.chain([("exports", sources.collect())]).collect()
}

/// The SDK's lock file with the project at its root, so that it gets the versions that the SDK is tested with.
fn pinned_versions(name: &str, vendored: &Value, tools: &[(&str, &str)]) -> Result<Value> {
    let mut lock: Value = serde_json::from_str(SDK_LOCK)?;
    lock["name"] = name.into();
    let packages = lock["packages"].as_object_mut().context("the SDK's lock file has no packages")?;
    packages.retain(|path, _| !path.starts_with("node_modules/@biomejs/"));
    let root = json!({
        "name": name,
        "dependencies": { "@trimtab/sdk": format!("file:{VENDORED}") },
        "devDependencies": tools.iter().copied().collect::<Value>(),
    });
    packages.insert(String::new(), root);
    packages.insert(INSTALLED.into(), json!({ "resolved": VENDORED, "link": true }));
    packages.insert(VENDORED.into(), vendored.clone());
    Ok(lock)
}
