//! Go: the standard toolchain makes a core module for WASI 0.1, which is then initialised, saved and
//! wrapped as a component.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use trimtab_sandbox::{Snapshot, Trial};
use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME as ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER as ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding};
use wit_parser::Resolve;

use super::Toolchain;
use crate::NewProject;
use crate::template::{Files, WIT};
use crate::tool::Tool;

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates/go");
static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/go");
const SDK_MANIFEST: &str = include_str!("../../../../guest-sdk/go/go.mod");
const SDK_CHECKSUMS: &str = include_str!("../../../../guest-sdk/go/go.sum");
const SDK_PATH: &str = "trimtab.dev/trimtab";

/// Each package follows those that it uses. A module keeps only the imports that it calls.
const WORLD: [&str; 5] = [
    WIT,
    include_str!("../../../../guest-sdk/python/src/trimtab/_wit/io.wit"),
    include_str!("../../../../guest-sdk/python/src/trimtab/_wit/clocks.wit"),
    include_str!("../../../../guest-sdk/python/src/trimtab/_wit/http.wit"),
    "package trimtab:go;
     world go { include trimtab:controller/module-with-webhooks@1.0.0; import wasi:http/outgoing-handler@0.2.0; }
     world without-webhooks { include trimtab:controller/module@1.0.0; import wasi:http/outgoing-handler@0.2.0; }",
];

const GO: Tool = Tool { program: "go", install: "install Go 1.26 or later (https://go.dev/dl)" };
const CONTROLLER_GEN: &str = "sigs.k8s.io/controller-tools/cmd/controller-gen";
const CONTROLLER_GEN_VERSION: &str = "v0.23.0";

const TRIAL: Trial = Trial {
    // The first names each package once it is initialised. A collection would read the clock.
    environment: &["GODEBUG=inittrace=1", "GOGC=off"],
    draws: |function| match function.strip_prefix("k8s.io_apimachinery_pkg_util_rand.") {
        Some(name) => name.starts_with("Int") || name == "String",
        None => function.starts_with("math_rand") && function.contains("runtimeSource"),
    },
    patience: Duration::from_secs(60),
};
/// It seeds itself from the clock as it is initialised, but the SDK's main package reseeds it in every run.
const RESEEDED: &str = "k8s.io/apimachinery/pkg/util/rand";
/// Every module links it, and it notes the time only to limit its rate of logging.
const HARMLESS: &str = "k8s.io/apimachinery/pkg/util/runtime";

pub(super) struct Go;

impl Toolchain for Go {
    fn names(&self) -> &'static [&'static str] {
        &["go", "golang"]
    }

    fn manifest(&self) -> &'static str {
        "go.mod"
    }

    fn files(&self, project: &NewProject) -> Result<Files> {
        let primary = project.primary()?;
        let folder = primary.group.split('.').next().filter(|word| !word.is_empty()).unwrap_or("core");
        let (_, requirements) = SDK_MANIFEST.split_once('\n').unwrap_or_default();
        let values = [("folder", folder), ("requirements", requirements.trim())];
        let mut files = Files::from_templates(&TEMPLATES, project, &values)?;
        files.add("go.sum", SDK_CHECKSUMS);
        add_sdk(&mut files, &SDK);
        Ok(files)
    }

    fn build(&self, dir: &Path) -> Result<PathBuf> {
        let target = dir.join("target");
        let scratch = fs::create_dir_all(&target).and_then(|()| tempfile::tempdir_in(&target));
        let scratch = scratch.with_context(|| format!("cannot write in {}", target.display()))?;
        let core = compile(dir, scratch.path())?;

        let name = dir.file_name().unwrap_or("module".as_ref()).display();
        let (module, stamp) = (target.join(format!("{name}.wasm")), target.join(".built-from"));
        let inputs = fingerprint(&core);
        if module.is_file() && fs::read_to_string(&stamp).is_ok_and(|built_from| built_from == inputs) {
            return Ok(module);
        }
        let snapshot = initialise(&core)?;
        // Without a snapshot the next build repeats the work, and with it the warning.
        let built_from = if snapshot.is_some() { &inputs } else { "" };
        let component = componentize(snapshot.unwrap_or(core)).context("cannot make a component of the program")?;
        // A running host may be watching the module, so it is replaced in one step.
        let staged = scratch.path().join("component.wasm");
        fs::write(&staged, component)
            .and_then(|()| fs::rename(&staged, &module))
            .and_then(|()| fs::write(&stamp, built_from))
            .with_context(|| format!("cannot write {}", module.display()))?;
        Ok(module)
    }
}

/// Not under `vendor`, which means something else to Go.
fn add_sdk(files: &mut Files, folder: &Dir) {
    for file in folder.files() {
        let name = file.path().to_string_lossy();
        if name.starts_with("go.") || name.ends_with(".go") && !name.ends_with("_test.go") {
            files.add(Path::new("third_party/trimtab").join(file.path()), file.contents());
        }
    }
    folder.dirs().for_each(|inner| add_sdk(files, inner));
}

fn fingerprint(core: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    (core, env!("CARGO_PKG_VERSION"), WORLD, ADAPTER).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

fn compile(dir: &Path, scratch: &Path) -> Result<Vec<u8>> {
    // The CRDs reach the SDK in a file that exists only for the compiler.
    let (overlay, source, core) = (scratch.join("overlay.json"), scratch.join("crds"), scratch.join("core.wasm"));
    let literal = json!(json!(crds(dir)?).to_string()).to_string().replace('\u{feff}', "\\ufeff");
    let link = format!("//go:linkname trimtabCRDs {SDK_PATH}.generatedCRDs");
    fs::write(&source, format!("package main\n\nimport _ \"unsafe\"\n\n{link}\nvar trimtabCRDs = {literal}\n"))?;
    let in_project = dir.join("zz_trimtab_crds.go");
    fs::write(&overlay, json!({ "Replace": { in_project.to_string_lossy(): source.to_string_lossy() } }).to_string())?;

    GO.run(dir, |go| {
        go.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("CGO_ENABLED", "0"), ("PWD", &dir.to_string_lossy())]);
        go.args(["build", "-buildmode=c-shared", "-trimpath", "-buildvcs=false", "-ldflags=-checklinkname=0"]);
        go.arg("-overlay").arg(&overlay).arg("-o").arg(&core).arg(".")
    })?;
    let core = fs::read(&core)?;
    ensure!(
        exports(&core, "descriptor"),
        "{} is no module: its main package must import {SDK_PATH} and call trimtab.Export",
        dir.display()
    );
    Ok(core)
}

/// The CRDs of the project's packages that have a `+groupName` marker.
fn crds(dir: &Path) -> Result<Vec<Value>> {
    let listing = GO.run(dir, |go| go.args(["list", "-e", "-find", "-f", "{{.ImportPath}} {{.Dir}}", "./..."]))?;
    let packages = listing.lines().filter_map(|line| line.split_once(' '));
    let marked = packages.filter(|(_, folder)| has_group_marker(Path::new(folder)));
    let paths: Vec<_> = marked.map(|(package, _)| format!("paths={package}")).collect();
    if paths.is_empty() {
        return Ok(Vec::new());
    }
    let tools = dir.join("target").join(format!("controller-gen-{CONTROLLER_GEN_VERSION}"));
    let program = tools.join(format!("controller-gen{}", std::env::consts::EXE_SUFFIX));
    if !program.is_file() {
        eprintln!("installing controller-gen {CONTROLLER_GEN_VERSION}; the first time on a machine takes minutes");
        GO.run(dir, |go| {
            go.env("GOBIN", &tools).env_remove("GOOS").env_remove("GOARCH");
            go.args(["install", "-trimpath", "-ldflags=-s -w", &format!("{CONTROLLER_GEN}@{CONTROLLER_GEN_VERSION}")])
        })?;
    }
    let generator = Tool { program: &program.to_string_lossy(), install: "delete the folder `target`" };
    // Without the second option, the API server would drop the labels of an embedded Pod template.
    let options = "crd:allowDangerousTypes=true,generateEmbeddedObjectMeta=true";
    let yaml = generator.run(dir, |command| command.arg(options).args(paths).arg("output:crd:stdout"))?;
    let options = serde_saphyr::options! { budget: None, strict_booleans: true };
    serde_saphyr::from_multiple_with_options(&yaml, options).context("cannot read what controller-gen generated")
}

fn has_group_marker(folder: &Path) -> bool {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut sources = files.filter(|file| file.extension().is_some_and(|extension| extension == "go"));
    sources.any(|file| {
        let bytes = fs::read(file).unwrap_or_default();
        let source = trimtab_core::text::decode(&bytes);
        let mut comments = source.lines().filter_map(|line| line.strip_prefix("//"));
        comments.any(|comment| comment.trim_start().starts_with("+groupName="))
    })
}

/// The module with its packages initialised, unless that would change what a run sees.
fn initialise(core: &[u8]) -> Result<Option<Vec<u8>>> {
    let snapshot = trimtab_sandbox::snapshot(core, &TRIAL).map_err(|error| {
        let error = error.to_string();
        let lines: Vec<_> = error.lines().filter(|line| initialised_package(line).is_none()).collect();
        anyhow!("the program fails while its packages are initialised: {}", lines.join("\n"))
    })?;
    let cause = match (stale_package(&snapshot).map(str::to_owned), snapshot.wasm) {
        (None, Ok(wasm)) => return Ok(Some(wasm)),
        (None, Err(error)) => format!("its state cannot be saved: {error}"),
        (Some(package), _) => format!(
            "the package {package} reads the clock or draws a random value as it is initialised. Have it do \
             that on first use, with sync.OnceValue"
        ),
    };
    eprintln!("warning: this module will be initialised anew in every run, which is several times slower, as {cause}");
    Ok(None)
}

/// A package that would keep the build's time or entropy, such as a seed or a key, for every run.
fn stale_package(trial: &Snapshot) -> Option<&str> {
    // Before any output, it is the runtime that seeds itself.
    let readings = trial.readings.iter().filter(|&&offset| offset > 0);
    let mut packages = readings.map(|&at| trial.output[at..].lines().find_map(initialised_package).unwrap_or("main"));
    let reseeds = trial.output.lines().any(|line| initialised_package(line) == Some(SDK_PATH));
    packages.find(|&package| package != HARMLESS && !(reseeds && package == RESEEDED))
}

/// Reads `init PACKAGE @0.5 ms, 0.1 ms clock, 96 bytes, 2 allocs`.
fn initialised_package(line: &str) -> Option<&str> {
    Some(line.strip_suffix(" allocs")?.rsplit_once(" @")?.0.rsplit_once("init ")?.1)
}

fn exports(core: &[u8], interface: &str) -> bool {
    let export = format!("trimtab:controller/{interface}@");
    core.windows(export.len()).any(|window| window == export.as_bytes())
}

fn componentize(mut core: Vec<u8>) -> Result<Vec<u8>> {
    let mut resolve = Resolve::default();
    let packages: Vec<_> = WORLD.iter().map(|wit| resolve.push_str("go.wit", wit)).collect::<Result<_, _>>()?;
    // A project keeps the SDK that it was made with, which may be from before webhooks.
    let world = if exports(&core, "validator") { "go" } else { "without-webhooks" };
    let world = resolve.select_world(&packages[packages.len() - 1..], Some(world))?;
    wit_component::embed_component_metadata(&mut core, &resolve, world, StringEncoding::UTF8)?;
    ComponentEncoder::default().module(&core)?.adapter(ADAPTER_NAME, ADAPTER)?.encode()
}
